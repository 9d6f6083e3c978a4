"""Each answer's kind, its options as shown and its picks. A plain triplet has NULL for all three.

Earlier revisions kept only the triplets of an odd one out or a most central item, which tell its kind.
"""

import numpy as np
import sqlalchemy as sa
from alembic import op

from triplet_pald.answer_kinds import unpadded
from triplet_pald.matching.unlabelled_kinds import with_kinds_recognised
from triplet_pald.triplets import Triplets

revision = "0008"
down_revision = "0007"

_FINAL = (
    "id, study_id, source_id, anchor_id, left_id, right_id, choice, reason, answer, seconds, answered_at, "
    "count, kind, options, picks"
)


def upgrade() -> None:
    op.add_column("answers", sa.Column("kind", sa.SmallInteger))
    op.add_column("answers", sa.Column("options", sa.Text))
    op.add_column("answers", sa.Column("picks", sa.Text))
    several_rows = "SELECT DISTINCT source_id FROM answers GROUP BY source_id, answer HAVING count(*) > 1"
    for source in op.get_bind().scalars(sa.text(several_rows)).all():
        _give_kinds(source)

    has_kind = sa.text("kind IS NOT NULL")
    op.create_index(
        "ix_answers_with_kind", "answers", ["study_id"], sqlite_where=has_kind, postgresql_where=has_kind
    )
    trigger = f"CREATE TRIGGER answers_are_final BEFORE UPDATE OF {_FINAL} ON answers"
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP TRIGGER answers_are_final")
        op.execute(f"{trigger} BEGIN SELECT RAISE(ABORT, 'an answer is never rewritten'); END")
    else:
        op.execute("DROP TRIGGER answers_are_final ON answers")
        op.execute(f"{trigger} FOR EACH ROW EXECUTE FUNCTION refuse_rewrite()")


def _give_kinds(source: int) -> None:
    query = sa.text(
        "SELECT id, anchor_id, left_id, right_id, choice, reason, answer, coalesce(count, 1) FROM answers "
        "WHERE source_id = :source ORDER BY id"
    )
    with op.get_bind().execute(query, {"source": source}) as result:
        row_id, anchor, left, right, choice, reason, answer, count = np.array(result.cursor.fetchall()).T
    # The items' row ids serve as their positions.
    rows = Triplets.of((), anchor, left, right, choice, reason=reason, answer=answer, count=count)
    rows = with_kinds_recognised(rows)
    if rows.responses is None or rows.response is None:
        return
    told = rows.responses.take(rows.response[rows.response >= 0])
    columns = (
        row_id[rows.response >= 0].tolist(),
        told.kind.tolist(),
        map(str, unpadded(told.options)),
        map(str, unpadded(told.picks)),
    )
    op.get_bind().execute(
        sa.text("UPDATE answers SET kind = :kind, options = :options, picks = :picks WHERE id = :id"),
        [
            dict(zip(("id", "kind", "options", "picks"), row, strict=True))
            for row in zip(*columns, strict=True)
        ],
    )
