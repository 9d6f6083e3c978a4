"""Knowing erased answers and names again, from fingerprints that do not spell them out.

An erased person's answers can return in many forms: the original file or an export, under their name, their
platform id or their pseudonym, with or without times, durations and ids. Other people give like answers all
the time, so content alone never counts. It takes the content together with the person or with exact timing.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum

import numpy as np

from triplet_pald.arrays import Bools, Ints
from triplet_pald.hashing import Keys
from triplet_pald.matching.fingerprints import (
    TELLING_ROWS,
    Fingerprints,
    among,
    counted_off,
    find,
    group_sums,
    mix,
    mostly,
    source_keys,
    spelling_keys,
)
from triplet_pald.triplets import MINUTE, Triplets

REDACTED = "[erased]"

_SECOND = MINUTE // 60
_FEWEST_CLUES = 3
"""Fewer rows than this can agree by chance, in their timing or under a name that two people have."""
_WORD = re.compile(r"[^\W_]+")
_MOST_WORDS = 16


class _Clue(IntEnum):
    """Keeps the kinds of fingerprint apart. Studies store them, so these numbers must never change."""

    PERSON = 1
    TIME = 2
    DURATION = 3
    ALL_ANSWERS = 4


def answer_fingerprints(triplets: Triplets, aliases: Collection[str], secret: bytes) -> set[int]:
    """The fingerprints by which `erased_rows` knows one source's answers again, under any of its aliases."""
    rows = Fingerprints.of(triplets, secret)
    keys = [key[telling] for key, telling in _keys_of_whole_answers(rows)]
    keys += [key[values != 0] for key, values, _ in _keys_of_timing(rows)]
    for alias in np.union1d(source_keys(aliases, secret), spelling_keys(aliases, secret)):
        keys.append(_keys_of_person(np.full(triplets.rows, alias), rows.triplet))
    if triplets.rows >= TELLING_ROWS:
        keys.append(_key_of_all(rows.triplet))
    return set(np.concatenate(keys).view(np.int64).tolist())


def erased_rows(table: Fingerprints, known: Fingerprints, erased: Keys, *, said_to_be_new: bool) -> Bools:
    """Find the rows of a table that were erased from a study.

    Parameters
    ----------
    table, known
        The rows of the table, and those that the study has.
    erased
        The study's fingerprints of what was erased.
    said_to_be_new
        Whether the user has said that like answers were given anew. Only sure signs count then.
    """
    found = np.zeros(len(table.number), bool)
    if not len(erased):
        return found
    for key, _ in _keys_of_whole_answers(table):
        found |= among(key, erased)

    # Two people may have one name. If the rows have timing, and it did not match, all of them must agree.
    by_person = table.named & among(_keys_of_person(table.source, table.triplet), erased)
    has_no_timing = (table.time == 0) & (table.duration == 0)
    found |= by_person & (has_no_timing | table.pseudonymous)
    if not said_to_be_new:
        found |= _agreeing(table.source, by_person, share=1)
        found |= _under_another_spelling(table, known, erased)
        found |= _under_another_name(table, known, erased)
        if not found.any():
            found = _without_any_sign(table, known, erased)
    # Someone who withdrew also withdrew the answers that the study never had.
    return found | (table.named & mostly(table.source, found))


def _agreeing(source: Keys, matches: Bools, share: float) -> Bools:
    """All rows of the sources that have at least this share of matches, and too many for chance."""
    count = group_sums(source, matches)
    return (count >= share * group_sums(source)) & (count >= _FEWEST_CLUES)


def _under_another_spelling(table: Fingerprints, known: Fingerprints, erased: Keys) -> Bools:
    """The rows of a new name that is an erased one in another case or punctuation, and has its answers.

    "ann" and "Ann" may be two people, who agree on most of a fixed list of questions. So nearly all of the
    answers must be the same: not all, since the file may have a few that the study never had.
    """
    is_stranger = table.named & ~among(table.source, known.source)
    matches = is_stranger & among(_keys_of_person(table.spelling, table.triplet), erased)
    return _agreeing(table.source, matches, share=0.9)


def _under_another_name(table: Fingerprints, known: Fingerprints, erased: Keys) -> Bools:
    """Rows with the content and the exact timing of erased ones, from a new name or from none."""
    found = np.zeros(len(table.number), bool)
    is_stranger = ~table.named | ~among(table.source, known.source)
    for key, values, is_exact in _keys_of_timing(table):
        matches = is_stranger & among(key, erased)
        # A session's time, or a fixed duration, is the same in every row and so is only one clue.
        exact_matches = np.flatnonzero(matches & is_exact)
        _, first = np.unique(mix(table.source, values)[exact_matches], return_index=True)
        is_clue = np.zeros(len(found), bool)
        is_clue[exact_matches[first]] = True
        has_clues = group_sums(table.source, is_clue) >= _FEWEST_CLUES
        found |= matches & has_clues & (~table.named | mostly(table.source, matches))
    return found


def _without_any_sign(table: Fingerprints, known: Fingerprints, erased: Keys) -> Bools:
    """In a table without names, the rows that the study lacks, if together they are one erased person's."""
    if not table.named.any():
        unknown = find(table.triplet, known.triplet) < 0
        for rows in (unknown, np.ones_like(unknown)):
            if _key_of_all(table.triplet[rows])[0] in erased:
                return rows
    return np.zeros(len(table.number), bool)


def _keys_of_whole_answers(rows: Fingerprints) -> list[tuple[Keys, Bools]]:
    """Keys that are a sure sign by themselves, each with the rows for which it is worth storing."""
    is_timed = rows.time != 0
    return [
        (mix(rows.identity(), rows.content), np.ones_like(rows.named)),
        (mix(rows.source, rows.content, rows.time // MINUTE), is_timed),
        (mix(rows.content, rows.source, rows.duration), rows.named & ((rows.duration != 0) | ~is_timed)),
    ]


def _keys_of_timing(rows: Fingerprints) -> list[tuple[Keys, Ints, Bools]]:
    """Keys that need no name, each with the values that it rests on and the rows where those are exact."""
    seconds = rows.time // _SECOND
    return [
        (_tagged(_Clue.TIME, mix(rows.triplet, seconds)), seconds, rows.time % MINUTE != 0),
        (_tagged(_Clue.DURATION, mix(rows.triplet, rows.duration)), rows.duration, rows.duration % 1000 != 0),
    ]


def _keys_of_person(source: Keys, triplet: Keys) -> Keys:
    return _tagged(_Clue.PERSON, counted_off(mix(source, triplet)))


def _key_of_all(triplet: Keys) -> Keys:
    return _tagged(_Clue.ALL_ANSWERS, triplet.sum(keepdims=True))


def _tagged(clue: _Clue, keys: Keys) -> Keys:
    return mix(np.full(len(keys), clue.value), keys)


def name_fingerprints(names: Iterable[str], secret: bytes) -> set[int]:
    """The fingerprints by which `ErasedNames` finds these names in a text."""
    spellings = (_WORD.findall(name)[:_MOST_WORDS] for name in names)
    return {_words_fingerprint(words, secret) for words in spellings if words}


def is_distinctive(name: str) -> bool:
    """Whether a name is long enough that whatever else contains it means the same person.

    >>> is_distinctive("p1"), is_distinctive("5f3a9c01d2")
    (False, True)
    """
    return len(name) >= 8


class ErasedNames:
    """Finds the names and platform ids of erased people in a text, whatever their case and punctuation.

    >>> names = ErasedNames(name_fingerprints(["ann-4471"], b"key"), b"key")
    >>> names.redact("same household as ANN_4471, not ann-44712")
    'same household as [erased], not ann-44712'
    """

    def __init__(self, fingerprints: Collection[int], secret: bytes) -> None:
        self._fingerprints = frozenset(fingerprints)
        self._secret = secret

    def redact(self, text: str, *, short_numbers: bool = False) -> str:
        """Blank out each mention. A short number is more likely a count, and stays unless asked for."""
        for start, end in reversed(list(self._mentions(text))):
            mention = text[start:end]
            if short_numbers or not (mention.isdigit() and len(mention) < 4):
                text = text[:start] + REDACTED + text[end:]
        return text

    def is_part_of(self, name: str) -> bool:
        """Whether another source's name gives an erased one away, as "5f3a9c01d2_retest" would."""
        return any(is_distinctive(name[start:end]) for start, end in self._mentions(name))

    def is_whole(self, name: str) -> bool:
        """Whether a name is itself one that was erased."""
        if not self._fingerprints:
            return False
        return not self._fingerprints.isdisjoint(name_fingerprints([name], self._secret))

    def _mentions(self, text: str) -> Iterator[tuple[int, int]]:
        """Where each mention starts and ends. The longest wins, and they do not overlap."""
        if not self._fingerprints:
            return
        found = list(_WORD.finditer(text))
        words = [word[0] for word in found]
        first = 0
        while first < len(words):
            for stop in range(min(first + _MOST_WORDS, len(words)), first, -1):
                if _words_fingerprint(words[first:stop], self._secret) in self._fingerprints:
                    yield found[first].start(), found[stop - 1].end()
                    first = stop
                    break
            else:
                first += 1


def _words_fingerprint(words: list[str], secret: bytes) -> int:
    spelling = " ".join(words).casefold().encode()
    digest = hashlib.blake2b(spelling, digest_size=8, key=secret, person=b"erased name").digest()
    return int.from_bytes(digest, "little", signed=True)
