"""Whom to pay. It rests on finishing and on attention checks, never on what a rater's answers were."""

from datetime import UTC, datetime
from typing import Any

from triplet_pald.store.survey_roster import IN_PROGRESS, Listed, roster
from triplet_pald.survey.endings import EARNED, completion_code
from triplet_pald.survey.survey import Survey

COLUMNS = ["platform_id", "pay", "status", "answered", "failed_checks", "minutes", "code", "consented_at"]
_DOUBTFUL_CHECKS = 2
"""Prolific lets a submission be rejected from this many failed checks on."""
ID_COLUMNS = ["pseudonym", "platform_id", "settings_version"]


def _pay(who: Listed) -> str:
    # One who finished has lost their place only if they answered faster than a person can.
    if who.status in EARNED and who.place_until and who.failed_checks < _DOUBTFUL_CHECKS:
        return "yes"
    return {"screened_out": "no", IN_PROGRESS: "not yet"}.get(who.status, "review")


def participant_rows(survey: Survey) -> list[dict[str, Any]]:
    """`COLUMNS` are for paying. `ID_COLUMNS` link a person to their answers, so the two are kept apart."""
    with survey.database.reading() as connection:
        everyone = roster(connection, survey.study.id)
    snapshot = survey.current()
    numbers = {version.id: number for number, version in enumerate(snapshot.versions, 1)}
    return [
        {
            "pseudonym": who.pseudonym,
            "platform_id": who.external_id,
            "pay": _pay(who),
            "status": who.status,
            "answered": who.answered,
            "failed_checks": who.failed_checks,
            "minutes": round((who.seen_at - who.consented_at) / 60e6, 1),
            "code": completion_code(snapshot, who.external_id) if who.status in EARNED else "",
            "consented_at": datetime.fromtimestamp(who.consented_at // 10**6, UTC).isoformat(),
            "settings_version": numbers[who.version_id],
        }
        for who in everyone
    ]
