"""A stretch of stream of any length in bounded memory: equal blocks of panes, which pair up when there are too many."""

from dataclasses import dataclass

import numpy as np

from driftd.engine.panes import Cuts
from driftd.stats.jit import jit


@dataclass
class Series:
    capacity: int
    open_block: np.ndarray
    pieces: list[np.ndarray]
    resolution: int = 1  # panes in a block
    panes: int = 0

    @staticmethod
    def empty(capacity: int, width: int) -> "Series":
        return Series(capacity, np.zeros(width), [np.empty((0, width), np.float32)])

    @property
    def blocks(self) -> np.ndarray:
        self.pieces = [np.concatenate(self.pieces)] if len(self.pieces) > 1 else self.pieces
        return self.pieces[0]

    def extend(self, totals: np.ndarray, cuts: Cuts) -> None:
        """`totals` are running totals, before the first run and after each."""
        while (self.panes + len(cuts.ends)) // self.resolution > self.capacity:
            blocks = self.blocks
            paired = len(blocks) // 2 * 2
            self.open_block = self.open_block + blocks[paired:].sum(axis=0, dtype=np.float64)
            self.pieces, self.resolution = [blocks[:paired:2] + blocks[1:paired:2]], 2 * self.resolution
        ends = cuts.ends[(-self.panes - 1) % self.resolution :: self.resolution]
        blocks = _close_blocks(totals, np.ascontiguousarray(ends), self.open_block)
        self.pieces += [blocks] if len(blocks) else []
        self.panes += len(cuts.ends)


@jit
def _close_blocks(totals: np.ndarray, ends: np.ndarray, open_block: np.ndarray) -> np.ndarray:
    """The blocks that end after these runs. What follows the last is left in `open_block`."""
    blocks, start = np.empty((len(ends), len(open_block)), np.float32), 0
    for index, end in enumerate(ends):
        for k in range(len(open_block)):
            blocks[index, k], open_block[k] = open_block[k] + (totals[end, k] - totals[start, k]), 0
        start = end
    for k in range(len(open_block)):
        open_block[k] += totals[-1, k] - totals[start, k]
    return blocks
