"""Running totals, and enough of their past to give any window's sums by one subtraction.

For each step (1, 2, 4 ... panes) a ring keeps the totals at the last 16 multiples of that step. So memory grows with
the logarithm of the window, and a window costs the same whatever its length.
"""

from dataclasses import dataclass, field

import numpy as np

from driftd.engine.panes import Cuts, Ladder
from driftd.stats.jit import jit

DEPTH = 16  # the longest window spans at most 15 steps
_REBASE_AT = 2.0**50  # float64 holds whole numbers exactly up to 2**53


@dataclass
class History:
    born: int  # the pane count when it began
    now: int
    total: np.ndarray  # includes the open pane
    rings: np.ndarray  # (step, DEPTH, column)
    # The rows being judged: the totals after each run, and the run that ends each pane.
    totals: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    ends: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    @staticmethod
    def begin(pane: int, ladder: Ladder, width: int) -> "History":
        return History(pane, pane, np.zeros(width), np.zeros((int(ladder.steps[-1]).bit_length(), DEPTH, width)))

    def stage(self, totals: np.ndarray, cuts: Cuts) -> None:
        """Look at new rows. `totals` has a first row of `total`, then one for each run."""
        self.totals, self.ends = totals, cuts.ends

    def commit(self) -> None:
        _store(self.rings, self.total, self.totals, self.ends, self.now)
        self.now += len(self.ends)
        self.totals, self.ends = np.empty((0, 0)), self.ends[:0]

    def rebase(self) -> None:
        """Only differences count, so move the origin before the totals outgrow exactness."""
        if _largest(self.total) > _REBASE_AT:
            self.rings -= self.total
            self.total = np.zeros_like(self.total)

    def at(self, pane: int) -> np.ndarray:
        """The totals when `pane` panes had closed: a staged pane, or one of `marks`."""
        if pane > self.now:
            return np.asarray(self.totals[self.ends[pane - self.now - 1]])
        ring = min((pane & -pane or 2**62).bit_length(), len(self.rings)) - 1
        return np.asarray(self.rings[ring, (pane >> ring) % DEPTH])

    def marks(self, pane: int) -> list[int]:
        """The earlier panes that are still known at `pane`, oldest first."""
        steps = (2**ring for ring in range(len(self.rings)))
        known = {(pane // step - back) * step for step in steps for back in range(DEPTH)}
        return sorted(mark for mark in known if self.born <= mark < pane)


@jit
def _largest(total: np.ndarray) -> float:
    return float(np.abs(total).max())


@jit
def _store(rings: np.ndarray, total: np.ndarray, totals: np.ndarray, ends: np.ndarray, now: int) -> None:
    for column in range(len(total)):
        total[column] = totals[-1, column]
    for ring in range(len(rings)):
        last = (now + len(ends)) >> ring
        for mark in range(max((now >> ring) + 1, last - DEPTH + 1), last + 1):
            source, target = totals[ends[(mark << ring) - now - 1]], rings[ring, mark % DEPTH]
            for column in range(len(source)):
                target[column] = source[column]
