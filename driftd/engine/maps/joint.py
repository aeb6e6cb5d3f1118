"""The feature map of several fields, or of a vector.

Each row becomes a point: normal scores for numbers, random positions for categories, scaled vectors. Its sums are
[Fourier features at two bandwidths | rows without each field | products of coordinates | gauges].
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations, pairwise

import numpy as np

from driftd.config.settings import MonitorSettings
from driftd.engine.maps.coders import GRAIN, INVALID, Coder, NumericCoder, VectorCoder
from driftd.engine.maps.encoded import Encoded
from driftd.engine.maps.probes import Atoms, Gauges, Kind, Probe
from driftd.stats import pieces
from driftd.stats.fourier import UNIT, gaussian_frequencies, sum_waves
from driftd.stats.jit import jit
from driftd.stats.lanes import LANES, filled, load, store

MAX_FREQUENCIES = 1024  # by default; cost per record grows with it
MAX_PAIRED = 64  # coordinates; their pairs number 2,016
_NARROW = 0.35  # the narrow kernel's bandwidth, as a share of the wide one's
_AXES = 8  # gauges of a point with too many coordinates to pair
CLIP = 2.5 * GRAIN  # so that no single row decides a product
_TILE = 128  # points that are filled in at a time, so that they stay in the first-level cache


def default_frequencies(dimension: int, window_rows: float) -> int:
    """More for more dimensions, and for longer windows, which can resolve finer changes."""
    wanted = 2 * np.sqrt(dimension) * np.log2(max(window_rows, 256))
    return int(np.clip(32 * np.ceil(wanted / 32), 64, MAX_FREQUENCIES))


@dataclass(frozen=True)
class JointMap:
    coders: list[Coder]
    positions: list[np.ndarray]  # each bin's coordinates; empty for a vector
    turns: np.ndarray  # frequencies over 2 pi: the wide kernel's, then the narrow one's
    axes: np.ndarray | None  # gauged in place of the coordinates, if those are too many to pair
    owners: list[int]  # the coder behind each coordinate, if they are paired
    probes: list[Probe]

    @staticmethod
    def fit(
        coders: list[Coder], sample: Encoded, settings: MonitorSettings, window_rows: float, rng: np.random.Generator
    ) -> "JointMap":
        positions = [_positions(coder, rng) for coder in coders]
        sizes = _sizes(coders, positions)
        points = _points(coders, positions, sample)[:: sample.rows // 1024 + 1, : sum(sizes)]
        # A vector weighs as much as one other field.
        weights = np.repeat([n**-0.5 if c.type == "vector" else 1 for c, n in zip(coders, sizes, strict=True)], sizes)
        weighted = points * weights
        distances = np.linalg.norm(weighted - rng.permutation(weighted), axis=1)
        median = np.median(distances[distances > 0]) if distances.any() else GRAIN
        bandwidth = settings.bandwidth * GRAIN if settings.bandwidth else median

        count = settings.frequencies or default_frequencies(sum(sizes), window_rows)
        parts, probes, start = [], [], 0
        for size, scale, share in ((count - count // 4, 1, 0.4), (max(1, count // 4), _NARROW, 0.2)):
            frequencies = gaussian_frequencies(rng, sum(sizes), size) / (scale * bandwidth)
            parts.append((np.rint(frequencies * weights[:, None] / (2 * np.pi) * 2**20) / 2**20).astype(np.float32))
            probes.append(Probe(Kind.KERNEL, start, start := start + 2 * size, share, UNIT * size**0.5, min_rows=16))
        turns = np.hstack(parts)
        probes.append(Probe(Kind.FAULTS, start, start := start + len(coders), 0.05))

        if sum(sizes) > MAX_PAIRED:
            return JointMap(coders, positions, turns, _principal_axes(points), [], probes)
        if pairs := sum(sizes) * (sum(sizes) - 1) // 2:
            probes.append(Probe(Kind.PRODUCTS, start, start + pairs, 0.35, GRAIN**2, min_rows=64))
        return JointMap(coders, positions, turns, None, np.repeat(range(len(coders)), sizes).tolist(), probes)

    @property
    def sketched(self) -> int:
        return len(self.owners) or _AXES

    @property
    def absences(self) -> slice:
        return self.probes[2].columns

    @property
    def gauged(self) -> int:
        """The first column of the gauges: each sketched coordinate, its energy, and the squares of both."""
        return self.probes[-1].stop

    @cached_property
    def width(self) -> int:
        return int(self.gauged + 4 * self.sketched)

    def pair(self, column: int) -> tuple[int, int]:
        """The coordinates whose product is in that column."""
        return list(combinations(range(len(self.owners)), 2))[column - self.probes[-1].start]

    def points(self, rows: Encoded) -> np.ndarray:
        return _points(self.coders, self.positions, rows)

    def accumulate(self, rows: Encoded, edges: np.ndarray, totals: np.ndarray, previous: int) -> int:
        """Fill in the running totals after each run."""
        pieces.accumulate(self._sum_pieces, self.points(rows), edges, totals, self.width)
        return previous

    def atoms(self, points: np.ndarray, rows: float) -> Atoms:
        sums = np.empty((len(points), self.width), np.float32)
        self._sum_pieces(points, np.arange(len(points) + 1), sums)
        return Atoms(sums, np.full(len(points), rows / len(points)))

    def gauges(self, blocks: np.ndarray) -> Gauges:
        sums, squares = np.hsplit(blocks[:, self.gauged : self.width].astype(np.float64), 2)
        absent = blocks[:, self.absences].astype(np.float64)
        return Gauges(np.hstack([sums, absent]), np.hstack([squares, absent]).sum(axis=0), self.sketched)

    def _sum_pieces(self, points: np.ndarray, bounds: np.ndarray, sums: np.ndarray) -> None:
        coordinates = points[:, : len(self.turns)]
        phases = coordinates @ self.turns
        for kernel in self.probes[:2]:
            sum_waves(phases, kernel.start // 2, kernel.stop // 2, bounds, sums)
        sketch = points if self.axes is None else np.rint(coordinates @ self.axes)
        _sum_moments(points, sketch, bounds, sums, (self.absences.start, self.absences.stop, self.gauged))


def _positions(coder: Coder, rng: np.random.Generator) -> np.ndarray:
    if isinstance(coder, VectorCoder):
        return np.empty((0, 0), np.float32)
    absent = np.arange(len(coder.shares)) <= INVALID
    if isinstance(coder, NumericCoder):
        places = coder.scores[:, None]
    else:
        # Corners of a polygon keep every two categories apart; two categories need only a line.
        angles = 2 * np.pi * (0.381966 * np.arange(len(absent)) + rng.random())
        places = np.stack([np.cos(angles), np.sin(angles)], axis=1) * 1.2
        places = (places - coder.shares @ places) * ~absent[:, None]
    return np.asarray(np.rint(places * GRAIN), np.float32)


def _points(coders: list[Coder], positions: list[np.ndarray], rows: Encoded) -> np.ndarray:
    """All the coordinates, then for each field 1 if the row lacks it."""
    if len(coders) == 1 and isinstance(coders[0], VectorCoder):
        return rows(coders[0])
    bounds = [0, *accumulate(_sizes(coders, positions))]
    points = np.zeros((rows.rows, bounds[-1] + len(coders)), np.float32)
    codes, tables = np.empty((len(coders), rows.rows), np.uint8), np.zeros((points.shape[1], 256), np.float32)
    tables[bounds[-1] :, : INVALID + 1], columns = 1, []
    for field, (coder, table, (start, stop)) in enumerate(zip(coders, positions, pairwise(bounds), strict=True)):
        if isinstance(coder, VectorCoder):
            points[:, start:stop], points[:, bounds[-1] + field] = rows(coder)[:, :-1], rows(coder)[:, -1]
            continue
        codes[field], tables[start:stop, : len(table)] = rows(coder), table.T
        columns += [(field, column) for column in range(start, stop)]
        columns += [(field, bounds[-1] + field)] if codes[field].min(initial=255) <= INVALID else []
    _look_up(codes, tables, np.array(columns, np.int64).reshape(-1, 2), points)
    return points


def _sizes(coders: list[Coder], positions: list[np.ndarray]) -> list[int]:
    pairs = zip(coders, positions, strict=True)
    return [len(coder.centre) if isinstance(coder, VectorCoder) else table.shape[1] for coder, table in pairs]


def _principal_axes(points: np.ndarray) -> np.ndarray:
    """Scaled so that points spread by about one GRAIN along each, and rounded so that products are exact."""
    _, singular, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    spread = np.maximum(singular[:_AXES] / np.sqrt(len(points)), GRAIN)
    return np.asarray(np.rint(axes[:_AXES].T / spread * GRAIN * 2**12) / 2**12, np.float32)


@jit
def _look_up(codes: np.ndarray, tables: np.ndarray, columns: np.ndarray, points: np.ndarray) -> None:
    """Each of `columns` is a field, and the column of `points` that it fills from that row of `tables`."""
    for start in range(0, len(points), _TILE):
        for field, column in columns:
            for row in range(np.uint64(start), np.uint64(min(start + _TILE, len(points)))):
                points[row, np.uint64(column)] = tables[np.uint64(column), codes[np.uint64(field), row]]


@jit
def _sum_moments(
    points: np.ndarray, sketch: np.ndarray, bounds: np.ndarray, sums: np.ndarray, columns: tuple[int, int, int]
) -> None:
    """`columns` are where the absences, the products and the gauges begin."""
    absences, products, gauged = columns
    size, flags = (sums.shape[1] - gauged) // 4, points.shape[1] - (products - absences)
    y, zeros = np.empty((pieces.PIECE_ROWS, size), np.float32), filled(np.float32(0))
    for piece in range(len(sums)):
        first, rows = bounds[piece], bounds[piece + 1] - bounds[piece]
        for k in range(0, products - absences, LANES):
            absent = zeros
            for row in range(rows):
                absent += load(points, first + row, flags + k, points.shape[1])
            store(sums, piece, absences + k, products, absent)

        for k in range(0, size, LANES):
            plain = energy = square = energy_square = zeros
            for row in range(rows):
                value = min(max(load(sketch, first + row, k, size), -CLIP), CLIP)
                store(y, row, k, size, value)
                rounded = round(value * value * (1 / 64))
                plain, square = plain + value, square + value * value
                energy, energy_square = energy + rounded, energy_square + rounded * rounded
            for index, gauge in enumerate((plain, energy, square, energy_square)):
                store(sums, piece, gauged + index * size + k, gauged + (index + 1) * size, gauge)

        column = products
        for a in range(size if products < gauged else 0):
            for b in range(a + 1, size, LANES):
                product = zeros
                for row in range(rows):
                    product += load(y, row, b, size) * y[np.uint64(row), np.uint64(a)]
                store(sums, piece, column, column := column + min(LANES, size - b), product)
