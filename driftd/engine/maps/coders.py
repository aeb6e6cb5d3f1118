"""Coders turn one field's raw values into what the maps work on: a bin, or a scaled vector.

On the reference's quantile scale, units and outliers stop mattering, and a value's features are one table look-up.
"""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from driftd.errors import InputError
from driftd.stats.jit import jit
from driftd.stats.lanes import LANES, above, filled, load
from driftd.values import Column, factorize, numbers, vectors
from driftd.values.infer import MAX_VECTOR, FieldType
from driftd.values.labels import label_counts
from driftd.values.numbers import vector_size

# Every coder's first bins are for what a healthy field seldom holds.
MISSING, INVALID, FAR_BELOW, FAR_ABOVE = range(SPECIAL := 4)
UNSEEN = FAR_ABOVE

GRAIN = 32  # coordinates are whole numbers of these per standard deviation, which keeps matrix products exact
QUANTILE_BINS = 48  # with ties and tails there are then fewer edges than the 128 that `_bin` can search
OWN_BINS = 64  # categories with a bin to themselves; the rest share HASHED_BINS
HASHED_BINS = 16
MAX_KNOWN = 5000  # categories remembered, so that a new one can be told from a rare one

_ROW = 8  # edges that are compared at once
_FLOAT32_ERROR = 2.0**-23


@dataclass(frozen=True)
class NumericCoder:
    """Bin SPECIAL + i holds the values above edges[i], up to edges[i + 1]."""

    type: ClassVar[FieldType] = "numeric"
    field: str
    edges: np.ndarray
    centres: np.ndarray  # a typical value of each bin
    shares: np.ndarray  # of the sample that it was fitted on

    @staticmethod
    def fit(field: str, column: Column) -> "NumericCoder":
        values = numbers(column)[0]
        ordered = np.sort(np.clip(values[np.isfinite(values)], -1e300, 1e300))
        edges = _edges(ordered) if len(ordered) else np.zeros(1)
        bounds = np.searchsorted(ordered, edges, side="right")
        held = np.diff(bounds) > 0
        centres = np.concatenate([[np.nan, np.nan], edges[[0, -1]], (edges[:-1] + edges[1:]) / 2])
        centres[SPECIAL:][held] = ordered[(bounds[:-1] + bounds[1:])[held] // 2]
        return NumericCoder(field, edges, centres, np.append(np.zeros(SPECIAL), np.diff(bounds) / max(1, len(ordered))))

    @property
    def order(self) -> np.ndarray:
        """The bins that hold numbers, from low to high."""
        return np.concatenate([[FAR_BELOW], np.arange(SPECIAL, len(self.shares)), [FAR_ABOVE]])

    @property
    def scores(self) -> np.ndarray:
        """Each bin's normal score, and 0 where there is no number."""
        shares, scores = self.shares[self.order], np.zeros(len(self.shares))
        scores[self.order] = ndtri(np.clip(np.cumsum(shares) - shares / 2, 5e-4, 1 - 5e-4))
        return scores

    def encode(self, column: Column) -> np.ndarray:
        values, invalid = numbers(column)
        values = np.ascontiguousarray(values).view()
        values.flags.writeable = False  # as Arrow's are, so that one compiled version serves all
        return _bin(values, invalid, *self._search)

    @cached_property
    def _search(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The edges in rows, the last of each row, and the bin of a value by how many edges it passes."""
        rows = np.full((LANES + 1, _ROW), np.inf)
        rows.flat[: len(self.edges)] = self.edges
        return rows, rows[:-1, -1][None].copy(), self.order.astype(np.uint8)


@dataclass(frozen=True)
class CategoryCoder:
    type: ClassVar[FieldType] = "categorical"
    field: str
    levels: list[str]  # bin SPECIAL + i is levels[i], commonest first
    rare: dict[str, int] | None  # the other known categories; None where new ones are routine
    shares: np.ndarray

    @staticmethod
    def fit(field: str, column: Column) -> "CategoryCoder":
        ranked = sorted(label_counts(column).items(), key=lambda pair: (-pair[1], pair[0]))
        # The share of categories seen once estimates that of categories never seen (Good and Turing).
        repeated = [level for level, count in ranked if count > 1]
        closed = len(ranked) - len(repeated) <= 3 and len(repeated) <= MAX_KNOWN
        # Among many similar counts the largest are flukes, and their shares would fall in the stream.
        runner_up = ranked[OWN_BINS][1] if len(ranked) > OWN_BINS else 0 if closed else 2
        levels = [level for level, count in ranked[:OWN_BINS] if count > max(1, runner_up + 4 * runner_up**0.5)]
        rare = {level: _bucket(level) for level in repeated[len(levels) :]} if closed else None
        bins = SPECIAL + len(levels) + (0 if rare == {} else HASHED_BINS)
        codes = CategoryCoder(field, levels, rare, np.zeros(bins)).encode(column)
        return CategoryCoder(field, levels, rare, np.bincount(codes, minlength=bins) / len(codes))

    def encode(self, column: Column) -> np.ndarray:
        positions, labels = factorize(column)
        return np.array([self._own_bins.get(label) or self._shared_bin(label) for label in labels], np.uint8).take(
            positions
        )

    @cached_property
    def _own_bins(self) -> dict[str | None, int]:
        return {level: SPECIAL + index for index, level in enumerate(self.levels)}

    def _shared_bin(self, label: str | None) -> int:
        if label is None:
            return MISSING
        bucket = _bucket(label) if self.rare is None else self.rare.get(label)
        return UNSEEN if bucket is None else SPECIAL + len(self.levels) + bucket


@dataclass(frozen=True)
class VectorCoder:
    type: ClassVar[FieldType] = "vector"
    field: str
    centre: np.ndarray
    scale: float

    @staticmethod
    def fit(field: str, column: Column) -> "VectorCoder":
        size = vector_size(column)
        if not size or size > MAX_VECTOR:
            raise InputError(
                f"field {field!r} is no vector: it needs lists of one length, at most {MAX_VECTOR} numbers"
            )
        matrix = vectors(column[:: len(column) // 4096 + 1], size)[0].astype(np.float64)
        matrix = (
            matrix[np.isfinite(matrix).all(axis=1)] if np.isfinite(matrix).all(axis=1).any() else np.zeros((1, size))
        )
        centre = np.median(matrix, axis=0)
        squares = ((matrix - centre) ** 2).mean(axis=1)
        scale = np.sqrt(np.median(squares[squares > 0])) if squares.any() else 1.0
        return VectorCoder(field, centre.astype(np.float32), float(scale))

    def encode(self, column: Column) -> np.ndarray:
        """Coordinates in GRAINs, and a last column that is 1 where there is no vector."""
        return _standardise(vectors(column, len(self.centre))[0], self.centre, np.float32(GRAIN / self.scale))


Coder = NumericCoder | CategoryCoder | VectorCoder
CODERS: dict[FieldType, type[Coder]] = {"numeric": NumericCoder, "categorical": CategoryCoder, "vector": VectorCoder}


def _bucket(label: str) -> int:
    return zlib.crc32(label.encode()) % HASHED_BINS


def _edges(ordered: np.ndarray) -> np.ndarray:
    """Equal shares, finer in the tails, a bin for each heavy tie, and one on each side just beyond the range."""
    levels, counts = np.unique(ordered, return_counts=True)
    gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
    # Wide enough that a value stays in its bin when it has passed through float32.
    margin = np.minimum(np.abs(levels) * _FLOAT32_ERROR, np.minimum(gaps[:-1], gaps[1:]) / 4)
    under, over = np.nextafter(levels - margin, -np.inf), levels + margin
    bins = int(np.clip(len(ordered) // 20, 4, QUANTILE_BINS))
    tails = np.array([tail for tail in (1 / 100, 1 / 250, 1 / 1000) if tail * len(ordered) >= 10])
    shares = np.concatenate([np.arange(1, bins) / bins, tails, 1 - tails])
    heavy = counts >= len(ordered) / bins
    cuts = np.searchsorted(np.cumsum(counts), shares * len(ordered))
    cuts = cuts[(cuts < len(levels) - 1) & ~heavy[cuts]]
    low, high = np.quantile(ordered, [0.05, 0.95])
    reach = [under[0] - (low - levels[0]), under[0], over[-1], over[-1] + (levels[-1] - high)]
    return np.unique(np.concatenate([levels[cuts] + gaps[cuts + 1] / 2, under[heavy], over[heavy], reach]))


@jit
def _bin(values: np.ndarray, invalid: np.ndarray, rows: np.ndarray, lasts: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """A search without branches: a value is set against the last edge of each row, and then against that row."""
    codes = np.empty(len(values), np.uint8)
    last = load(lasts, 0, 0, LANES)
    for at in range(len(values)):
        value = filled(values[at])
        row = above(value, last, LANES)
        passed = np.uint64(row * _ROW + above(value, load(rows, row, 0, _ROW), _ROW))
        codes[at] = bins[passed] if values[at] == values[at] else INVALID if invalid[at] else MISSING
    return codes


@jit
def _standardise(matrix: np.ndarray, centre: np.ndarray, gain: np.float32) -> np.ndarray:
    size, limit = len(centre), np.float32(16 * GRAIN)
    coded = np.empty((len(matrix), size + 1), np.float32)
    for row in range(len(matrix)):
        source, target, broken = matrix[row], coded[row], 0
        for k in range(size):
            broken += not abs(source[k]) < np.float32(np.inf)
            target[k] = np.rint(min(max((source[k] - centre[k]) * gain, -limit), limit))
        if broken:
            target[:] = 0
        target[size] = broken > 0
    return coded
