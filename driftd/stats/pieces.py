"""Exact running totals at the speed of float32: runs of rows are summed in short pieces, and carried in float64."""

from typing import Any

import numpy as np

from driftd.stats.jit import inlined, jit
from driftd.stats.lanes import DOUBLES, halves, load, prefetch, store

PIECE_ROWS = 256  # this many whole numbers of up to 2**16 add up exactly in float32
_AHEAD = 4  # rows of totals; they are written in strips, which the processor does not foresee


@jit
def pieces_of(edges: np.ndarray) -> np.ndarray:
    """Each edge between pieces, with the row of totals that the piece before it goes to. An empty run has one piece."""
    pieces, count = np.empty((len(edges) + (edges[-1] - edges[0]) // PIECE_ROWS, 2), np.int64), 0
    for run in range(len(edges)):
        for edge in range(edges[max(0, run - 1)] + PIECE_ROWS, edges[run], PIECE_ROWS):
            pieces[count], count = (edge, run), count + 1
        pieces[count], count = (edges[run], run), count + 1
    return pieces[:count]


@inlined
def carry(totals: np.ndarray, pieces: np.ndarray, piece: int, start: int, stop: int, sums: Any) -> None:
    """Add a piece's sums, in lanes of float32, to the totals before it."""
    before, after, (low, high) = pieces[piece, 1], pieces[piece + 1, 1], halves(sums)
    prefetch(totals, after + _AHEAD, start)
    prefetch(totals, after + _AHEAD, start + DOUBLES)
    store(totals, after, start, stop, load(totals, before, start, stop) + low)
    store(totals, after, start + DOUBLES, stop, load(totals, before, start + DOUBLES, stop) + high)
