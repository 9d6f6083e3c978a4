"""Studies, items, sources and answers, and their imports and erasures."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _reference(table: str, column: str, target: str, nullable: bool = False) -> sa.Column[int]:
    return sa.Column(
        column, sa.Integer, sa.ForeignKey(f"{target}.id", name=f"fk_{table}_{column}"), nullable=nullable
    )


def upgrade() -> None:
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("secret", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_studies"),
        sa.UniqueConstraint("name", name="uq_studies_name"),
    )
    op.create_table(
        "imports",
        sa.Column("id", sa.Integer),
        _reference("imports", "study_id", "studies"),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("triplets", sa.BigInteger, nullable=False),
        sa.Column("written_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_imports"),
    )
    op.create_table(
        "erasures",
        _reference("erasures", "study_id", "studies"),
        sa.Column("mark", sa.BigInteger),
        sa.PrimaryKeyConstraint("study_id", "mark", name="pk_erasures"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "items",
        sa.Column("id", sa.Integer),
        _reference("items", "study_id", "studies"),
        _reference("items", "import_id", "imports", nullable=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("retired_at", sa.BigInteger),
        sa.Column("text", sa.Text),
        sa.Column("media_type", sa.Text),
        sa.Column("media", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_items"),
        sa.UniqueConstraint("study_id", "name", name="uq_items_study_id_name"),
    )
    op.create_table(
        "sources",
        sa.Column("id", sa.Integer),
        _reference("sources", "study_id", "studies"),
        _reference("sources", "import_id", "imports", nullable=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("exclusion", sa.Text),
        sa.Column("excluded_at", sa.BigInteger),
        sa.Column("usage", sa.JSON),
        sa.Column("lease_holder", sa.Text),
        sa.Column("lease_renewed_at", sa.BigInteger),
        sa.PrimaryKeyConstraint("id", name="pk_sources"),
        sa.UniqueConstraint("study_id", "name", name="uq_sources_study_id_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "answers",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        _reference("answers", "study_id", "studies"),
        _reference("answers", "source_id", "sources"),
        _reference("answers", "anchor_id", "items"),
        _reference("answers", "left_id", "items"),
        _reference("answers", "right_id", "items"),
        sa.Column("choice", sa.SmallInteger, nullable=False),
        sa.Column("reason", sa.SmallInteger, nullable=False),
        sa.Column("answer", sa.BigInteger, nullable=False),
        sa.Column("seconds", sa.Double),
        sa.Column("answered_at", sa.BigInteger),
        _reference("answers", "import_id", "imports", nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_answers"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_answers_source_id", "answers", ["source_id"])
    _forbid_rewriting_answers()


def _forbid_rewriting_answers() -> None:
    trigger = "CREATE TRIGGER answers_are_final BEFORE UPDATE ON answers"
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"{trigger} BEGIN SELECT RAISE(ABORT, 'an answer is never rewritten'); END")
    else:
        op.execute(
            "CREATE FUNCTION refuse_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE EXCEPTION "
            "'an answer is never rewritten'; END $$"
        )
        op.execute(f"{trigger} FOR EACH ROW EXECUTE FUNCTION refuse_rewrite()")
