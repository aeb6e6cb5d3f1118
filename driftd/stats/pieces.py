"""Exact running totals at the speed of float32: runs of rows are summed in short pieces, and carried in float64."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from driftd.stats.jit import jit

PIECE_ROWS = 256  # this many whole numbers of up to 2**16 add up exactly in float32
_AT_ONCE = 2**19  # numbers; fewer cost more in calls, and more fall out of cache

# Given some rows and the edges of their pieces, it fills in each piece's sums.
Summer = Callable[[np.ndarray, np.ndarray, np.ndarray], None]


def accumulate(summer: Summer, x: np.ndarray, edges: np.ndarray, totals: np.ndarray, width: int) -> None:
    """Fill in the first `width` columns of the totals after each run of rows x[edges[i]:edges[i + 1]]."""
    bounds, targets = _pieces(edges)
    numbers = (np.arange(len(bounds)) + (bounds - bounds[0]) // 4) * width  # in sums and phases, up to each edge
    firsts = np.unique(np.searchsorted(numbers[:-1], np.arange(0, numbers[-1], _AT_ONCE), side="right") - 1)
    for first, last in pairwise([*firsts.tolist(), len(bounds) - 1]):
        sums = np.empty((last - first, width), np.float32)
        summer(x[bounds[first] : bounds[last]], bounds[first : last + 1] - bounds[first], sums)
        _carry(sums, targets[first : last + 1], totals)


@jit
def _pieces(edges: np.ndarray) -> np.ndarray:
    """The edges between pieces, and the row of totals that the piece before each goes to. Every run has a piece."""
    pieces, count = np.empty((2, len(edges) + (edges[-1] - edges[0]) // PIECE_ROWS), np.int64), 0
    for run in range(len(edges)):
        for edge in range(edges[max(0, run - 1)] + PIECE_ROWS, edges[run], PIECE_ROWS):
            pieces[0, count], pieces[1, count], count = edge, run, count + 1
        pieces[0, count], pieces[1, count], count = edges[run], run, count + 1
    return pieces[:, :count].copy()


@jit
def _carry(sums: np.ndarray, targets: np.ndarray, totals: np.ndarray) -> None:
    running = totals[targets[0], : sums.shape[1]].copy()
    for piece in range(len(sums)):
        target = totals[targets[piece + 1]]
        for k in range(len(running)):
            running[k] += sums[piece, k]
            target[k] = running[k]
