"""A run that stores an oracle's distances, similarities or vectors, and asks no questions.

The numbers settle every question at once. Each pair or item is measured once, over all runs.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing
from itertools import chain, compress, repeat
from time import monotonic

import numpy as np

from triplet_pald.arrays import Bools, Floats, Ints
from triplet_pald.collect.calls import CallPool, call_oracle, worker_count
from triplet_pald.collect.distance_oracles import DistanceOracle, PairOracle, VectorOracle
from triplet_pald.collect.oracle import changed_oracle_error
from triplet_pald.collect.recorder import Recorder
from triplet_pald.engine.pald import free_memory
from triplet_pald.errors import InputError
from triplet_pald.progress import Progress
from triplet_pald.store import answers
from triplet_pald.store.measurements import MeasurementTable, measured_kinds, read_measurements
from triplet_pald.wording import counted

_MEASURED_AGAIN = 8
"""How many stored pairs or vectors a resumed run measures again, to see that the oracle is the same."""
_VECTORS_AT_ONCE = 256
_BYTES_FOR_EACH_CELL = 16
"""Analysing a stored matrix takes 8 bytes for a cell's value, and 8 for its rank, focus size and weight."""

_Pair = tuple[tuple[str, int], tuple[str, int]]
"""Two items, each as its id and its row id."""


def check_table_fits(oracle: DistanceOracle, item_count: int) -> None:
    """Refuse, before the first call, a matrix that could not be analysed in the memory that is free."""
    if not isinstance(oracle, PairOracle):
        return
    needed, free = _BYTES_FOR_EACH_CELL * item_count**2, free_memory()
    if needed > free:
        raise InputError(
            f"Analysing every pair of {item_count:,} items needs {needed / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:,.1f} GB is free, so nothing was measured. Use fewer items, or vectors."
        )


def store_distances(
    oracle: DistanceOracle,
    recorder: Recorder,
    workers: int | None,
    executor: Executor | None,
    progress: Progress,
) -> None:
    """Measure what is not yet stored, after checking that the oracle still measures as it did."""
    database, study, source = recorder.database, recorder.study, recorder.source
    with database.reading() as connection:
        if measured_kinds(connection, study).get(source, oracle.kind) != oracle.kind:
            raise changed_oracle_error(recorder.name)
    if answers.read_answers(database, study, source=source).rows:
        raise InputError(
            f"{recorder.name} has answered questions under a budget. To measure, give another source name."
        )
    recorder.measured_kind = oracle.kind
    stored = read_measurements(database, study, source, oracle.kind)
    if isinstance(oracle, VectorOracle):
        _store_vectors(oracle, stored, recorder, progress)
    elif isinstance(oracle, PairOracle):
        _check_stored_pairs(oracle, stored, recorder, progress)
        missing = np.tril(np.isnan(stored.values))
        progress.say(f"Expect {counted(int(missing.sum()), 'call')} to {recorder.name}: one for each pair.")
        workers = worker_count(oracle, workers, executor)
        if workers == 1 and executor is None:
            _store_pairs_in_turn(oracle, missing, recorder)
        else:
            with closing(CallPool[tuple[int, int]](workers, executor)) as pool:
                _store_pairs_side_by_side(oracle, missing, recorder, pool, progress)


def _store_vectors(
    oracle: VectorOracle, stored: MeasurementTable, recorder: Recorder, progress: Progress
) -> None:
    names = np.array(stored.items, object)
    is_missing = np.isnan(stored.values[:, 0])
    checked = _a_few(np.flatnonzero(~is_missing))
    if len(checked):
        progress.say(f"Getting {counted(len(checked), 'stored vector')} again, to check {recorder.name}.")
        vectors, _ = call_oracle(oracle.vectors, names[checked].tolist())
        _require_same(vectors, stored.values[checked], recorder.name)

    missing = names[is_missing].tolist()
    progress.say(f"Getting {counted(len(missing), 'vector')} from {recorder.name}.")
    for start in range(0, len(missing), _VECTORS_AT_ONCE):
        batch = missing[start : start + _VECTORS_AT_ONCE]
        vectors, _ = call_oracle(oracle.vectors, batch)
        for name, vector in zip(batch, vectors, strict=True):
            recorder.add_vector(recorder.item_ids[name], vector)
        if recorder.save_if_due():
            recorder.show_progress(recorder.calls / len(missing))


def _store_pairs_in_turn(oracle: PairOracle, missing: Bools, recorder: Recorder) -> None:
    pairs, count = _pairs(missing, recorder.item_ids), int(missing.sum())
    while recorder.calls < count:
        call_oracle(_measure_for_a_moment, oracle, pairs, recorder)
        if recorder.save_if_due():
            recorder.show_progress(recorder.calls / count)


def _measure_for_a_moment(oracle: PairOracle, pairs: Iterator[_Pair], recorder: Recorder) -> None:
    """Measure the next pairs for a tenth of a second, in a loop that adds little to an instant function."""
    deadline = monotonic() + 0.1
    for (item, item_id), (other, other_id) in pairs:
        recorder.add_pair(item_id, other_id, oracle.measure(other, item))
        if monotonic() > deadline:
            return


def _store_pairs_side_by_side(
    oracle: PairOracle,
    missing: Bools,
    recorder: Recorder,
    pool: CallPool[tuple[int, int]],
    progress: Progress,
) -> None:
    pairs, count = _pairs(missing, recorder.item_ids), int(missing.sum())
    try:
        while True:
            while pool.has_room and (pair := next(pairs, None)):
                (item, item_id), (other, other_id) = pair
                pool.start((item_id, other_id), oracle.measure, other, item)
            if pool.is_idle:
                return
            pair_ids, value, _ = pool.next_finished()
            recorder.add_pair(*pair_ids, value)
            if recorder.save_if_due():
                recorder.show_progress(recorder.calls / count)
    except BaseException as cause:
        for pair_ids, value, _ in pool.salvage(cause, progress):
            recorder.add_pair(*pair_ids, value)
        raise


def _pairs(missing: Bools, row_ids: dict[str, int]) -> Iterator[_Pair]:
    """The pairs that are marked in a matrix, row by row."""
    items = list(row_ids.items())
    rows = (
        zip(repeat(item), compress(items, row.tolist())) for item, row in zip(items, missing, strict=True)
    )
    return chain.from_iterable(rows)


def _check_stored_pairs(
    oracle: PairOracle, stored: MeasurementTable, recorder: Recorder, progress: Progress
) -> None:
    checked = _a_few(np.argwhere(np.tril(~np.isnan(stored.values), -1)))
    if len(checked):
        progress.say(f"Measuring {counted(len(checked), 'stored pair')} again, to check {recorder.name}.")
        names = stored.items
        values = [call_oracle(oracle.measure, names[other], names[item])[0] for item, other in checked]
        _require_same(np.array(values), stored.values[*checked.T], recorder.name)


def _a_few(rows: Ints) -> Ints:
    return rows[np.random.default_rng(0).choice(len(rows), min(_MEASURED_AGAIN, len(rows)), replace=False)]


def _require_same(now: Floats, before: Floats, source: str) -> None:
    # The tolerance is loose enough for a model that now runs on other hardware.
    if now.shape != before.shape or not np.allclose(now, before, rtol=1e-4, atol=1e-4 * abs(before).mean()):
        raise changed_oracle_error(source)
