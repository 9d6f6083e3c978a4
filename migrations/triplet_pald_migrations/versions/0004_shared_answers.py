"""The answers that an import shares with earlier ones, and which pass to it when those are undone."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_FINAL = "id, study_id, source_id, anchor_id, left_id, right_id, choice, reason, answer, seconds, answered_at"


def upgrade() -> None:
    batch = sa.ForeignKey("imports.id", name="fk_shared_answers_import_id")
    op.create_table(
        "shared_answers",
        sa.Column("import_id", sa.Integer, batch),
        sa.Column("first_id", sa.BigInteger),
        sa.Column("last_id", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("import_id", "first_id", name="pk_shared_answers"),
    )
    trigger = f"CREATE TRIGGER answers_are_final BEFORE UPDATE OF {_FINAL} ON answers"
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP TRIGGER answers_are_final")
        op.execute(f"{trigger} BEGIN SELECT RAISE(ABORT, 'an answer is never rewritten'); END")
    else:
        op.execute("DROP TRIGGER answers_are_final ON answers")
        op.execute(f"{trigger} FOR EACH ROW EXECUTE FUNCTION refuse_rewrite()")
