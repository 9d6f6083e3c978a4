"""A participant's way through a survey: consent, questions and an ending.

Each request is one transaction, and all that it leaves behind is in the database. So any server can take the
next request, also after a restart.
"""

import secrets
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from triplet_pald.errors import InputError, TripletPaldError
from triplet_pald.store.survey_participants import (
    FOR_GOOD,
    TRANSITIONS,
    Participant,
    ParticipantStore,
    State,
)
from triplet_pald.store.tables import now
from triplet_pald.survey import agenda as agendas
from triplet_pald.survey import pay, question_handling
from triplet_pald.survey.access import Admission
from triplet_pald.survey.management import Survey
from triplet_pald.survey.question_queue import QuestionQueue
from triplet_pald.survey.snapshot import Snapshot
from triplet_pald.triplets import Reason, new_answer_numbers

T = TypeVar("T")
PageReply = dict[str, Any]

_MOST_BROKEN_ITEMS = 10
_TURNED_AWAY = {
    "no_consent": "Taking part needs consent.",
    "no_id": "This study needs the participant's id on the platform, as external_id.",
    "unavailable": "The study is not open.",
    "full": "The study is full.",
    "crowded": "Too many participants have come from this network address.",
}


class RefusalError(TripletPaldError):
    """A participant's request that is turned down. `details` go into the reply."""

    def __init__(self, kind: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.kind = kind
        self.details = details


class ParticipantFlow:
    """Takes the requests of one survey's participants. docs/survey.md describes the replies.

    Parameters
    ----------
    survey : Survey
    questions : QuestionQueue
        Where fresh questions come from.

    Examples
    --------
    >>> from triplet_pald import Study
    >>> survey = Survey(Study())
    >>> survey.study.add_items(["cat", "dog", "eel"])
    3
    >>> survey.create("open", "answers_per_participant = 1")
    >>> flow = ParticipantFlow(survey, QuestionQueue(survey.study, sampler=None))
    >>> welcome = flow.join("ada", consent=True, address="192.0.2.1")
    >>> flow.answer(welcome["token"], welcome["question"]["id"], "left", seconds=1.8)["ending"]["outcome"]
    'complete'
    """

    def __init__(self, survey: Survey, questions: QuestionQueue) -> None:
        self.survey = survey
        self._questions = questions
        self._admission = Admission()
        self._answer_numbers: list[int] = []

    def answer(
        self, token: str, question: str, choice: question_handling.Chosen, seconds: float | None
    ) -> PageReply:
        """Store the answer to an issued question, even if the session has ended since.

        Parameters
        ----------
        token : str
            The participant's, from `join`.
        question : str
            The question's id. A question that has its answer already keeps that one.
        choice : str, int or list of int
            "left" or "right", the position of the odd or the most central one, or the positions picked in a
            grid, in the order picked. Where the settings allow it, "tie" or "skip".
        seconds : float or None
            How long the participant took.

        Returns
        -------
        dict
            The next questions, or the ending.
        """
        serial = _serial(token, question)
        snapshot, participant = self._transact(self._store_answer, token, serial, choice, seconds)
        reply = self._reply(snapshot, participant)
        if serial in participant.agenda["dropped"]:
            message = "The question was taken back, and its answer is not stored."
            raise RefusalError("withdrawn", message, **reply)
        return reply

    def _store_answer(
        self,
        store: ParticipantStore,
        snapshot: Snapshot,
        token: str,
        serial: int,
        choice: question_handling.Chosen,
        seconds: float | None,
    ) -> Participant:
        participant = _holder_of_question(store, token, serial)
        entry = agendas.take(participant.agenda, serial)
        if entry is None:
            return self._come_back(store, snapshot, participant)
        asked = tuple(entry[1:])
        if snapshot.shown.keys() >= set(asked[:-1]):
            try:
                rows = question_handling.rows_of(choice, snapshot.settings_of[participant.version_id], asked)
            except InputError as error:
                raise RefusalError("bad_request", str(error)) from error
            store.add_answer(participant, asked, rows, self._new_answer_number(), seconds)
            participant.answered += 1
            if asked[-1] == Reason.CHECK and not question_handling.passes_check(rows):
                participant.failed_checks += 1
        else:
            # Undoing an import has taken one of the items out of the study.
            participant.agenda["dropped"].append(serial)
        self._advance(store, snapshot, participant)
        return participant

    def _advance(self, store: ParticipantStore, snapshot: Snapshot, participant: Participant) -> None:
        """Bring a participant's state, questions and place up to date, and save them."""
        moment = now()
        state = _state_from_answers(snapshot, participant)
        if state is None and participant.state is State.IN_PROGRESS:
            state = _reason_to_stop(store, snapshot, participant, moment)
            if state is None:
                self._plan_questions(store, snapshot, participant)
                participant.place_until = moment + int(snapshot.settings.abandon_minutes * 60e6)
                if not participant.agenda["queue"]:
                    state = State.COMPLETE
        if state in TRANSITIONS[participant.state]:
            pay.end_session(store, snapshot, participant, state)
        participant.seen_at = moment
        store.save(participant)

    def _plan_questions(self, store: ParticipantStore, snapshot: Snapshot, participant: Participant) -> None:
        agenda = participant.agenda
        agendas.prune(agenda, snapshot.askable, participant.answered)
        if agendas.runs_low(agenda, participant.answered):
            settings = snapshot.settings_of[participant.version_id]
            planner = agendas.Planner(
                settings,
                in_use=snapshot.in_use,
                unusable=snapshot.retired.union(agenda["broken"]),
                draw=partial(self._questions.draw, snapshot, settings.items_shown - 1),
                random=agendas.generator(settings, agenda),
            )
            planner.top_up(agenda, store.history(participant) if participant.answered else [])
        agendas.issue(agenda)

    def _come_back(
        self, store: ParticipantStore, snapshot: Snapshot, participant: Participant
    ) -> Participant:
        """A request that brings no answer renews a session in progress, and leaves an ended one as it is."""
        if participant.state is State.IN_PROGRESS:
            self._advance(store, snapshot, participant)
        return participant

    def report_broken(self, token: str, question: str, positions: Sequence[int]) -> PageReply:
        """Replace the present question, whose media at these positions did not load. Any anchor is at 0."""
        serial = _serial(token, question)
        return self._reply(*self._transact(self._store_fault, token, serial, positions))

    def _store_fault(
        self, store: ParticipantStore, snapshot: Snapshot, token: str, serial: int, positions: Sequence[int]
    ) -> Participant:
        participant = _holder_of_question(store, token, serial)
        queue = participant.agenda["queue"]
        if queue and queue[0][0] == serial:
            shown = queue[0][1:-1]
            if max(positions) >= len(shown):
                raise RefusalError("bad_request", f"positions must be from 0 to {len(shown) - 1}.")
            items = {shown[position] for position in positions} & snapshot.shown.keys()
            if any("url" not in snapshot.shown[item] for item in items):
                raise RefusalError("bad_request", "Only media can fail to load.")
            agendas.mark_broken(participant.agenda, items)
        return self._come_back(store, snapshot, participant)

    def join(
        self,
        external_id: str,
        consent: bool,
        address: str,
        version: int | None = None,
        condition: str | None = None,
    ) -> PageReply:
        """Give a place to someone who consents, or take up where they left off.

        Parameters
        ----------
        external_id : str
            Their id on the recruiting platform. If it is empty, they are anonymous.
        consent : bool
        address : str
            Their network address, which is never stored.
        version : int, optional
            The version of the wording that they read.
        condition : str, optional
            The experimental condition that their link names. That of their first visit stays.

        Returns
        -------
        dict
            Their token, the wording and practice questions, with the next questions or the ending.
        """
        if not consent:
            raise self._declined(external_id)
        return self._welcome(
            *self._transact(self._enrol, external_id, address, version, condition, check=True)
        )

    def _declined(self, external_id: str) -> RefusalError:
        """Someone who has consented in another window must not be told that nothing was recorded."""
        snapshot, known = self._transact(lambda store, _: store.by_external_id(external_id), check=True)
        refusal = _turned_away(snapshot, "no_consent", external_id)
        if known and known.state is State.IN_PROGRESS:
            refusal.details["ending"]["text"] = "stopped"
        elif known:
            refusal.details["ending"] = self._ending(snapshot, known)
        return refusal

    def _enrol(
        self,
        store: ParticipantStore,
        snapshot: Snapshot,
        external_id: str,
        address: str,
        version: int | None,
        condition: str | None,
    ) -> Participant:
        store.lock_places()
        if known := store.by_external_id(external_id):
            return self._come_back(store, snapshot, known)
        if version not in (None, snapshot.version.id):
            wording = snapshot.wording(snapshot.version.id)
            raise RefusalError("reworded", "The wording has changed. Ask again.", wording=wording)
        self._check_may_enter(snapshot, external_id)
        moment = now()
        token = secrets.token_urlsafe(24)
        if obstacle := self._admission.claim_place(store, snapshot.settings, token, address, moment):
            raise _turned_away(snapshot, obstacle, external_id)
        newcomer = Participant(
            source_id=0,
            version_id=snapshot.version.id,
            external_id=external_id or f"anonymous-{secrets.token_hex(16)}",
            token=token,
            consented_at=moment,
            seen_at=moment,
            place_until=FOR_GOOD,
            answered=0,
            failed_checks=0,
            code=None,
            ended_version_id=None,
            state=State.IN_PROGRESS,
            agenda=agendas.new_agenda(snapshot.settings, store.arrival_number()),
        )
        store.add(newcomer, condition or None)
        self._advance(store, snapshot, newcomer)
        return newcomer

    def resume(self, external_id: str, address: str = "") -> PageReply:
        """Where someone stands, without making them a participant. Empty for a newcomer who may consent."""
        snapshot, participant = self._transact(self._find, external_id, address, check=True)
        return self._welcome(snapshot, participant) if participant else {}

    def _find(
        self, store: ParticipantStore, snapshot: Snapshot, external_id: str, address: str
    ) -> Participant | None:
        if known := store.by_external_id(external_id):
            return self._come_back(store, snapshot, known)
        self._check_may_enter(snapshot, external_id)
        if snapshot.settings.max_participants:
            obstacle = self._admission.obstacle(store.place_holders(now()), snapshot.settings, address)
            if obstacle:
                raise _turned_away(snapshot, obstacle, external_id)
        return None

    def _transact(
        self, step: Callable[..., T], *arguments: object, check: bool = False
    ) -> tuple[Snapshot, T]:
        return self.survey.transact(step, *arguments, check=check)

    def _check_may_enter(self, snapshot: Snapshot, external_id: str) -> None:
        if not external_id and snapshot.settings.platform.name != "none":
            raise _turned_away(snapshot, "no_id", external_id)
        if not self._is_open(snapshot) or len(snapshot.in_use) < snapshot.settings.items_shown:
            raise _turned_away(snapshot, "unavailable", external_id)

    def _is_open(self, snapshot: Snapshot) -> bool:
        return snapshot.state == "open"

    def _new_answer_number(self) -> int:
        while True:
            try:
                return self._answer_numbers.pop()
            except IndexError:
                self._answer_numbers = new_answer_numbers(1024).tolist()

    def _reply(self, snapshot: Snapshot, participant: Participant) -> PageReply:
        settings = snapshot.settings_of[participant.version_id]
        session = _session(participant.token)
        entries = participant.agenda["queue"][: agendas.ISSUED_AT_ONCE]
        questions = [question_handling.as_shown(snapshot, settings, session, entry) for entry in entries]
        return {
            "question": questions[0] if questions else None,
            "upcoming": questions[1:],
            "answered": participant.answered,
            "total": participant.agenda["total"],
            "ending": None if participant.state is State.IN_PROGRESS else self._ending(snapshot, participant),
        }

    def _ending(self, snapshot: Snapshot, participant: Participant) -> PageReply:
        return pay.recorded_ending(snapshot, participant)

    def _welcome(self, snapshot: Snapshot, participant: Participant) -> PageReply:
        settings = snapshot.settings_of[participant.version_id]
        practice = []
        has_items = len(snapshot.in_use) >= settings.items_shown
        if participant.state is State.IN_PROGRESS and not participant.answered and has_items:
            random = agendas.generator(settings, participant.agenda)
            for serial in range(settings.practice):
                entry = [serial, *random.sample(snapshot.in_use, settings.items_shown), Reason.RANDOM]
                practice.append(question_handling.as_shown(snapshot, settings, "practice", entry))
        return {
            "token": participant.token,
            "session": _session(participant.token),
            **self._reply(snapshot, participant),
            "practice": practice,
            "wording": snapshot.wording(participant.version_id),
        }


def _session(token: str) -> str:
    """The start of a participant's question ids. It sets them apart, and says nothing of who they are."""
    return f"{zlib.crc32(token.encode()):08x}"


def _serial(token: str, question: str) -> int:
    """The serial in a question's id, or 0 if the id is not one of this participant's."""
    session, _, digits = question.partition("-")
    return int(digits) if digits.isdecimal() and session == _session(token) else 0


def _holder_of_question(store: ParticipantStore, token: str, serial: int) -> Participant:
    """The participant with this token, if they were issued this question and no earlier one is open."""
    participant = store.by_token(token)
    if participant is None:
        raise RefusalError("unknown_token", "The token is not that of a participant in this study.")
    if not 0 < serial <= participant.agenda["issued"]:
        raise RefusalError("not_issued", "This question was not issued to this participant.")
    queue = participant.agenda["queue"]
    if queue and serial != queue[0][0] and any(serial == entry[0] for entry in queue):
        raise RefusalError("out_of_turn", "An earlier question is open.")
    return participant


def _state_from_answers(snapshot: Snapshot, participant: Participant) -> State | None:
    """The ending that a participant's own answers have brought about, if any."""
    limit = snapshot.settings_of[participant.version_id].end_after_failed_checks
    if limit and participant.failed_checks >= limit:
        return State.FAILED_CHECKS
    if participant.answered >= participant.agenda["total"]:
        return State.COMPLETE
    return None


def _reason_to_stop(
    store: ParticipantStore, snapshot: Snapshot, participant: Participant, moment: int
) -> State | None:
    """The ending that keeps a participant from their next question, if any."""
    places = snapshot.settings.max_participants
    if places and participant.place_until <= moment:
        store.lock_places(wait=False)
        if store.places_taken(moment) >= places:
            return State.TIMED_OUT
    # Reporting items as broken must not be a short way to the completion code.
    broken, items = len(participant.agenda["broken"]), len(snapshot.in_use)
    leaves_no_question = items - broken < snapshot.settings_of[participant.version_id].items_shown
    if broken >= min(_MOST_BROKEN_ITEMS, items / 3) or (broken and leaves_no_question):
        return State.MEDIA_FAILED
    return None


def _turned_away(snapshot: Snapshot, outcome: str, external_id: str) -> RefusalError:
    ending = pay.ending_of_visitor(snapshot, outcome, external_id)
    return RefusalError(outcome, _TURNED_AWAY[outcome], ending=ending)
