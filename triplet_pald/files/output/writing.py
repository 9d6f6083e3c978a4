"""Answers and other tables, written as files, with their sources as they may leave a study."""

import binascii
import gzip
import hashlib
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from triplet_pald.arrays import Ints
from triplet_pald.disk.atomic_write import DEFAULT_MODE, atomic_write
from triplet_pald.disk.local_paths import ids_without_folders, names_without_folders, without_folders
from triplet_pald.disk.plain_files import FilePath
from triplet_pald.errors import InputError
from triplet_pald.files.answer_details import kind_columns
from triplet_pald.files.output.encoders import SUFFIXES, encode
from triplet_pald.matching.erased import is_distinctive
from triplet_pald.matching.fingerprints import numbered
from triplet_pald.triplets import UNNAMED, Choice, Reason, Source, Triplets, is_pseudonym

_PAGE_CELLS = 1_000_000

_PROLIFIC_ID = re.compile(r"(?<![^\W_])[0-9a-f]{24}(?![^\W_])", re.IGNORECASE)
"""A reason may name someone whom the study no longer knows, since they were erased."""
_SOMEONE = "[an id]"
_SHORTEST_NUMERIC_ID = 4
"""A shorter number in a reason is more likely a count."""


class OptionalColumns(NamedTuple):
    """Whether a table of answers has the column of counts, and those of kinds. All its pages must agree."""

    counts: bool
    kinds: bool

    @classmethod
    def of(cls, triplets: Triplets) -> "OptionalColumns":
        """The columns that some triplets need."""
        return cls(triplets.has_counts, not triplets.is_plain)


def write_table(
    frame: pd.DataFrame, path: FilePath, *, force: bool = False, mode: int = DEFAULT_MODE
) -> None:
    """Write a table in the container that its suffix names. The index is written too if it has a name."""
    write_pages(_pages(frame), path, force=force, mode=mode)


def encode_table(frame: pd.DataFrame, name: str, stream: IO[bytes]) -> None:
    """Write to a stream what `write_table` writes to a file of this name."""
    _encode_pages(_pages(frame), name, stream)


def write_triplets(triplets: Triplets, path: FilePath, *, force: bool = False) -> None:
    """Write answers as a table that `read_triplets` reads back. The file appears whole or not at all.

    Parameters
    ----------
    triplets : Triplets
        The answers. The table has the columns of `Triplets.to_frame`.
    path : str or path
        Its name ends in .csv, .tsv, .xlsx, .json, .jsonl, .parquet or .npy, which .gz or .zip may follow.
    force : bool, default False
        Whether to replace a file that triplet-pald did not write, or that has changed since.

    Examples
    --------
    >>> import tempfile
    >>> triplets = Triplets.of(["cat", "dog", "eel"], [0], [1], [2], [0])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_triplets(triplets, f"{folder}/answers.csv")
    ...     pd.read_csv(f"{folder}/answers.csv").loc[0, "anchor":"choice"].tolist()
    ['cat', 'dog', 'eel', 'left']
    """
    # Small numbers tell answers apart only within these triplets, so ids for them must not look lasting.
    triplets = replace(numbered(triplets), sources=published_sources(triplets.sources, None, {}))
    short = ids_without_folders(triplets.items)
    triplets = replace(triplets, items=tuple(short.get(name, name) for name in triplets.items))
    step, optional = _PAGE_CELLS // 10, OptionalColumns.of(triplets)
    parts = (triplets[start : start + step] for start in range(0, triplets.rows or 1, step))
    write_pages((answer_table(part, optional) for part in parts), path, force=force, mode=triplets.mode)


def triplets_frame(triplets: Triplets) -> pd.DataFrame:
    """The product's own table, with ids for its answers that last."""
    return answer_table(numbered(triplets))


def write_pages(
    pages: Iterable[pd.DataFrame], path: FilePath, *, force: bool = False, mode: int = DEFAULT_MODE
) -> None:
    """Write a table that comes as one or more pages, holding one at a time."""
    with atomic_write(path, force=force, mode=mode) as stream:
        _encode_pages(pages, Path(path).name, stream)


def _pages(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    step = _PAGE_CELLS // max(frame.shape[1], 1) + 1
    return (frame.iloc[start : start + step] for start in range(0, len(frame) or 1, step))


def _encode_pages(pages: Iterable[pd.DataFrame], name: str, stream: Any) -> None:
    inner = re.sub(r"\.(gz|zip)\Z", "", name, flags=re.IGNORECASE)
    suffix = Path(inner).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(
            f"Cannot tell how to write {name}. End its name in {', '.join(SUFFIXES)}; .gz or .zip may follow."
        )
    with ExitStack() as stack:
        if name.lower().endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile(inner, "wb", 6, stream, mtime=0))
        elif inner != name:
            bundle = stack.enter_context(zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED))
            stream = stack.enter_context(bundle.open(inner, "w", force_zip64=True))
        encode(pages, stream, suffix)


def answer_table(triplets: Triplets, optional: OptionalColumns | None = None) -> pd.DataFrame:
    """The product's own table, or one page of a table that has these optional columns."""
    needed = OptionalColumns.of(triplets)
    optional = optional or needed
    if (needed.counts and not optional.counts) or (needed.kinds and not optional.kinds):
        raise InputError("Answers of a new kind came in while the table was being written. Write it again.")

    def named(values: Iterable[str | None], codes: Any) -> Any:
        return pa.array(list(values), pa.string()).take(codes).to_pandas()

    sides = {side: named(triplets.items, getattr(triplets, side)) for side in ("anchor", "left", "right")}
    reasons = (None if reason is Reason.UNKNOWN else reason.name.lower() for reason in Reason)
    table = pd.DataFrame(
        {
            **sides,
            "choice": named((choice.name.lower() for choice in Choice), triplets.choice),
            "source": named((source.name for source in triplets.sources), triplets.source),
            "seconds": triplets.seconds,
            "answered_at": pd.to_datetime(triplets.answered_at, utc=True),
            "reason": named(reasons, triplets.reason),
            "answer_id": _answer_ids(triplets.answer).to_pandas(),
            "source_kind": named((source.kind for source in triplets.sources), triplets.source),
            "exclusion": named((source.exclusion for source in triplets.sources), triplets.source),
        }
    )
    if any(source.condition for source in triplets.sources):
        table["condition"] = named((source.condition for source in triplets.sources), triplets.source)
    if optional.counts:
        table["count"] = triplets.count
    if optional.kinds:
        for title, (codes, values) in kind_columns(triplets).items():
            table[title] = named(values, codes)
    return table


def _answer_ids(numbers: Ints) -> Any:
    """Answers' numbers as "a" and sixteen hex digits, since a spreadsheet would round a number so long."""
    digits = np.frombuffer(binascii.hexlify(numbers.astype(">i8").tobytes()), "S16")
    return pc.binary_join_element_wise("a", pa.array(digits).cast(pa.string()), "")


def pseudonym(source: Source, secret: bytes) -> str:
    """For a person, a name that is the same in each export of a study, and that only the study can trace."""
    if source.kind != "person" or source.name == UNNAMED or is_pseudonym(source.name):
        return source.name
    digest = hashlib.blake2b(source.name.encode(), digest_size=6, key=secret, person=b"name")
    return f"person-{digest.hexdigest()}"


def published_sources(
    sources: Sequence[Source], secret: bytes | None, platform_ids: Mapping[str, str]
) -> tuple[Source, ...]:
    """The sources for an export. A reason or a condition may name anyone, also by a platform id.

    Parameters
    ----------
    secret
        The study's secret, if people are to have pseudonyms.
    platform_ids
        The name of each survey participant's source, by the id that their platform gave them.
    """
    chosen = {source.name: pseudonym(source, secret) if secret else source.name for source in sources}
    public = names_without_folders(chosen.values())
    names = {name: public[chosen[name]] for name in chosen}
    stand_ins = {**platform_ids, **names}
    in_reasons = _replacer(
        {
            private: name
            for private, name in stand_ins.items()
            if not (private.isdigit() and len(private) < _SHORTEST_NUMERIC_ID)
        }
    )
    # A condition such as "B" may be a source's name too, and must stay the same for all who are in it.
    in_conditions = _replacer(
        {private: name for private, name in stand_ins.items() if is_distinctive(private)}
    )
    given = dict.fromkeys(source.condition for source in sources if source.condition)
    cleaned = {condition: in_conditions(condition) for condition in given}
    conditions = names_without_folders(cleaned.values())
    return tuple(
        source._replace(
            name=names[source.name],
            exclusion=source.exclusion
            and without_folders(_PROLIFIC_ID.sub(_SOMEONE, in_reasons(source.exclusion))),
            condition=source.condition and conditions[cleaned[source.condition]],
        )
        for source in sources
    )


def _replacer(stand_ins: Mapping[str, str]) -> Callable[[str], str]:
    """A function that puts each name's stand-in wherever a text has the name as whole words, in any case."""
    replacements = {
        private.lower(): name for private, name in stand_ins.items() if private and name != private
    }

    def replace(text: str) -> str:
        lowered = text.lower()
        if mentioned := sorted((name for name in replacements if name in lowered), key=len, reverse=True):
            whole_words = rf"(?i)(?<![^\W_])({'|'.join(map(re.escape, mentioned))})(?![^\W_])"
            return re.sub(whole_words, lambda found: replacements.get(found[0].lower(), _SOMEONE), text)
        return text

    return replace
