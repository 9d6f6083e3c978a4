"""Counts a source's replies by where the picked options were shown, to measure its bias for each position."""

import numpy as np

from triplet_pald.sampling.question_kinds import Reply
from triplet_pald.triplets import Choice, Triplets

_LEFT, _RIGHT = int(Choice.LEFT), int(Choice.RIGHT)


class PositionTally:
    """Options are shuffled, so a source that ignores their order picks each position equally often.

    Parameters
    ----------
    stored : Triplets
        The source's earlier replies.
    options : int
        The number of options in the questions whose positions are counted.

    Attributes
    ----------
    total : int
        All replies, skips included.
    """

    def __init__(self, stored: Triplets, options: int) -> None:
        # The left option of an implied triplet is the one that was shown earlier.
        self._sides: list[int] = np.bincount(stored.choice, minlength=2)[:2].tolist()
        if stored.is_plain:
            self.total = stored.rows
            self._first_picks = self._sides[:] if options == 2 else [0] * options
        else:
            given = stored.answers()
            self.total = len(given)
            first = given.picks[given.has_anchor & (given.option_count == options), 0]
            self._first_picks = np.bincount(first[first >= 0], minlength=options).tolist()

    def add(self, options: int, reply: Reply) -> None:
        """Count a reply to a question with so many options."""
        self.total += 1
        if isinstance(reply, tuple):
            first, unpicked = reply[0], list(range(options))
            for place in reply:
                shown_earlier = unpicked.index(place)
                del unpicked[shown_earlier]
                self._sides[_LEFT] += len(unpicked) - shown_earlier
                self._sides[_RIGHT] += shown_earlier
        elif reply <= _RIGHT:
            first = reply
            self._sides[reply] += 1
        else:
            return
        if options == len(self._first_picks):
            self._first_picks[first] += 1

    @property
    def side_bias(self) -> float:
        """The share of the comparisons of two options that went to the one shown earlier, less ½."""
        return self._sides[_LEFT] / sum(self._sides) - 0.5 if any(self._sides) else 0.0

    @property
    def position_bias(self) -> tuple[float, ...]:
        """For each position, the share of the answers that put its option nearest, less an even share."""
        answers, even = sum(self._first_picks), 1 / len(self._first_picks)
        return tuple(count / answers - even if answers else 0.0 for count in self._first_picks)
