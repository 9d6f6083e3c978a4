"""The noise ceiling: the accuracy of someone who knew the likeliest answer to every question.

If a question's likeliest answer has the chance p, nobody can predict more than p of its answers. The ceiling
is the mean of p. The share of the majority among a few votes would overstate it, and the agreement of two
votes would understate it. So the distribution of p over the questions is estimated, by maximum likelihood,
from the counts of the picks in the questions that were asked more than once.

Among more than two options, the second likeliest has a chance of its own, and the others share the rest.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from triplet_pald.answer_kinds import MOST_OPTIONS, AnswerKind, Responses
from triplet_pald.arrays import Floats, Ints
from triplet_pald.hashing import GOLDEN, Keys, scramble
from triplet_pald.triplets import Choice, Triplets

FEWEST_QUESTIONS = 10
_TOP_CHANCES, _SECOND_CHANCES = 50, 4
"""The size of the grid on which the distribution is estimated."""
_EM_ROUNDS, _RESAMPLES = 200, 200
_MOST_VOTES = 100
"""More votes are scaled down to this many, which tell a question's chance well enough."""


class NoiseCeiling(NamedTuple):
    """The highest accuracy that any model can have on the questions that were repeated.

    Attributes
    ----------
    accuracy : float
        The estimate.
    low, high : float
        A 95% bootstrap interval, with the questions as the sample.
    questions : int
        How many repeated questions it rests on.
    """

    accuracy: float
    low: float
    high: float
    questions: int

    def __str__(self) -> str:
        return (
            f"The noise ceiling is {self.accuracy:.1%} (95% interval {self.low:.1%} to {self.high:.1%}), "
            f"from {self.questions:,} repeated questions."
        )


def noise_ceiling(triplets: Triplets) -> NoiseCeiling | None:
    """Estimate the ceiling, or return None if fewer than ten questions were repeated.

    Raters agree with themselves more than with others, and a model predicts raters at large. So
    each source has one vote on a question, unless only repeats within a source are there to go by. Where
    the answers are to several tasks, the ceiling is that of the one with the most repeated questions.
    """
    answers = triplets.select(triplets.is_comparison & (triplets.choice <= Choice.RIGHT)).answers()
    _, example, question = np.unique(question_hashes(answers), return_index=True, return_inverse=True)
    first_rows = np.unique(question * len(triplets.sources) + answers.source, return_index=True)[1]
    is_first = np.bincount(first_rows, minlength=len(answers))
    # Any of the picks counts where they have no order, and otherwise only the first.
    picks = np.where(answers.kind == AnswerKind.NEAREST, answers.pick_count, 1)
    task = ((answers.option_count * (MOST_OPTIONS + 1) + picks) * len(AnswerKind) + answers.kind)[example]
    # In a table of counts, one source stands for a crowd.
    for votes in (answers.count,) if triplets.has_counts else (is_first, answers.count):
        is_repeated = np.bincount(question, votes) > 1
        repeats_by_task = np.bincount(task[is_repeated], minlength=1)
        if repeats_by_task.max() >= FEWEST_QUESTIONS:
            rows = np.flatnonzero((is_repeated & (task == repeats_by_task.argmax()))[question])
            counts = _pick_counts(answers.take(rows), question[rows], votes[rows], picks[rows[0]])
            return _from_counts(counts, picks[rows[0]])
    return None


def question_hashes(answers: Responses) -> Keys:
    """Return a hash of each answer's question, whatever the order in which its options were shown."""
    options = scramble(answers.options.astype(np.uint64) + GOLDEN).sum(axis=1, where=answers.options >= 0)
    # A tie has no picks, and yet answers the same question as a single pick.
    picks = np.maximum(answers.pick_count, 1)
    task = ((answers.anchor + 1) * (MOST_OPTIONS + 1) + picks) * len(AnswerKind) + answers.kind
    return scramble(options + scramble(task.astype(np.uint64)))


def _pick_counts(answers: Responses, question: Ints, votes: Ints, picks: int) -> Floats:
    """Return a row for each question, with the votes for each of its options.

    Of several `picks` in no order, one is drawn for each answer, which keeps the counts multinomial.
    """
    options = answers.options[:, : answers.option_count[0]]
    drawn = np.random.default_rng(0).integers(picks, size=len(answers))
    picked = answers.picked_items[np.arange(len(answers)), drawn]
    question = np.unique(question, return_inverse=True)[1]
    counts = np.zeros((question.max() + 1, options.shape[1]))
    np.add.at(counts, (question, (options < picked[:, None]).sum(axis=1)), votes)
    return counts


def _grid(options: int, picks: int) -> tuple[Floats, Floats, Floats]:
    """Return the chances of the likeliest option, of the second, and of each other, at each grid point."""
    steps = [(np.arange(size) + 0.5) / size for size in (_TOP_CHANCES, _SECOND_CHANCES if options > 2 else 1)]
    along_top, along_second = (axis.ravel() for axis in np.meshgrid(*steps))
    top = 1 / options + along_top * (1 / picks - 1 / options)
    least, most = (1 - top) / (options - 1), np.minimum(top, 1 - top)
    second = least + along_second * (most - least)
    return top, second, (1 - top - second) / (options - 2) if options > 2 else second


def _from_counts(counts: Floats, picks: int) -> NoiseCeiling:
    counts = np.sort(
        np.round(counts * np.minimum(_MOST_VOTES / counts.sum(axis=1, keepdims=True), 1)), axis=1
    )
    # Questions with the same counts are alike, so the work grows only with the number of such patterns.
    patterns, questions = np.unique(counts, axis=0, return_counts=True)
    top, second, other = _grid(counts.shape[1], picks)
    is_distinct = ~np.eye(counts.shape[1], dtype=bool)[:, :, None]

    def log_likelihoods(pattern: Floats) -> Floats:
        """Sum over which two options are the likeliest and the second."""
        as_top, as_second = (np.outer(pattern, np.log(chance / other)) for chance in (top, second))
        summed = logsumexp(as_top[:, None] + as_second, axis=(0, 1), b=is_distinct)
        return np.asarray(summed + pattern.sum() * np.log(other))

    likelihoods = softmax([log_likelihoods(pattern) for pattern in patterns], axis=1)
    resamples = np.random.default_rng(0).multinomial(len(counts), questions / len(counts), _RESAMPLES)
    estimates = _mixtures(likelihoods, np.vstack([questions, resamples])) @ (top * picks)
    low, high = np.quantile(estimates[1:], [0.025, 0.975]).tolist()
    return NoiseCeiling(float(estimates[0]), low, high, len(counts))


def _mixtures(likelihoods: Floats, samples: Ints) -> Floats:
    """Fit a distribution over the grid to each sample, by expectation–maximisation.

    Pairs of votes fix only the mixture's variance. The rest then stays close to the uniform start.
    """
    shares = samples / samples.sum(axis=1, keepdims=True)
    mixtures = np.full((len(samples), likelihoods.shape[1]), 1 / likelihoods.shape[1])
    for _ in range(_EM_ROUNDS):
        mixtures *= (shares / np.maximum(mixtures @ likelihoods.T, np.finfo(float).tiny)) @ likelihoods
    return mixtures
