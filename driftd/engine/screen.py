"""The hot loop: each window that is due, against the thresholds. What crosses one is then weighed in `evidence`.

Windows of one length go a tile at a time, and the innermost loops run over a tile with a few columns in lanes.
"""

from typing import Any, NamedTuple

import numpy as np

from driftd.engine.history import DEPTH
from driftd.stats.jit import inlined, jit
from driftd.stats.lanes import LANES, above, load, total

_TILE = 64  # windows; their totals stay in cache from one probe to the next
_DOUBT = 4  # standard errors of a chi-square


class Tile(NamedTuple):
    """Window j is later[ends[j]] - earlier[starts[j]]."""

    later: np.ndarray
    earlier: np.ndarray
    ends: np.ndarray
    starts: np.ndarray
    counts: np.ndarray  # (phase, window): rows
    spreads: np.ndarray
    profile: np.ndarray
    scores: np.ndarray  # a window crosses where its score exceeds its spread


@jit
def screen(
    history: tuple[np.ndarray, np.ndarray, np.ndarray, int, int],
    ladder: tuple[np.ndarray, np.ndarray],
    reference: tuple[np.ndarray, np.ndarray],
    probes: np.ndarray,
    calibration: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    first: int,
    last: int,
    ease: float,
    gate: tuple[int, float, float],
) -> np.ndarray:
    """A row (pane, level, probe, column) for each crossing of a threshold times `ease`, in panes `first` to `last`.

    `probes` is the baseline's table of them, in which the kernels come first. `gate` is for `_may_matter`.
    """
    rings, totals, runs, now, born = history
    lengths, steps = ladder
    profile, peers = reference
    weights, limits, slacks, floors, typical = calibration
    hits, found = np.empty((len(probes) * np.sum(last // steps - (first - 1) // steps), 4), np.int64), 0
    ends, starts = np.empty(_TILE, np.uint64), np.empty(_TILE, np.uint64)
    counts, rows, spreads, scores = np.empty((len(peers), _TILE)), np.empty(_TILE), np.empty(_TILE), np.empty(_TILE)
    kernels, left, right = len(floors), probes[0, 0], probes[len(floors) - 1, 1]

    for level in range(len(lengths)):
        length, step, ring = lengths[level], steps[level], int(np.log2(steps[level]))
        pane = -(-max(first, born + length) // step) * step
        while pane <= last:
            # A tile's windows all begin in a ring, or all in the staged panes.
            is_old = pane - length <= now
            due = min(_TILE, ((min(last, now + length) if is_old else last) - pane) // step + 1)
            for j in range(due):
                since = pane + j * step - length
                ends[j] = runs[np.uint64(since + length - now - 1)]
                starts[j] = (since >> ring) % DEPTH if is_old else runs[np.uint64(since - now - 1)]
            tile = Tile(totals, rings[ring] if is_old else totals, ends, starts, counts, spreads, profile, scores)
            most = _measure(tile, due, peers, ease, typical[level], rows)

            # Kernels that share their lanes are tried together first: none crosses unless their sum does.
            are_calm = right - left <= LANES and not _squares_cross(tile, due, left, right, weights, level)
            for probe in range(kernels if are_calm else 0, len(probes)):
                start, stop, fewest, is_unheard = probes[probe, 0], probes[probe, 1], probes[probe, 2], probes[probe, 3]
                if most < fewest or (is_unheard and _is_still(tile, due, start, stop)):
                    continue
                if probe < kernels:
                    crosses = start < stop and _squares_cross(tile, due, start, stop, weights, level)
                else:
                    crosses = _columns_cross(tile, due, start, stop, limits, slacks, level)
                for j in range(due if crosses else 0):
                    floor = floors[probe] * weights[level, start] if probe < kernels else 0.0
                    is_hit = scores[j] > max(floor, spreads[j]) and rows[j] >= fewest
                    if is_hit and _may_matter(tile, j, rows[j], *gate):
                        column = start if probe < kernels else _worst(tile, j, start, stop, limits, slacks, level)
                        hits[found], found = (pane + j * step, level, probe, column), found + 1
            pane += due * step
    return hits[:found]


@inlined
def _measure(tile: Tile, due: int, peers: np.ndarray, ease: float, typical: float, rows: np.ndarray) -> float:
    """Fill in each window's rows and spread. Returns the most rows."""
    rows[:], tile.spreads[:], most = 0, 0, 0
    for phase in range(len(peers)):
        column, each = np.uint64(tile.profile.shape[1] + phase), 1 / peers[phase]
        for j in range(due):
            tile.counts[phase, j] = tile.later[tile.ends[j], column] - tile.earlier[tile.starts[j], column]
        for j in range(due):
            rows[j] += tile.counts[phase, j]
            tile.spreads[j] += tile.counts[phase, j] * (1 + tile.counts[phase, j] * each)
    each = 1 / typical
    for j in range(due):
        tile.spreads[j] *= ease * max(1.0, rows[j] * each)
        most = max(most, int(rows[j]))
    return most


@inlined
def _is_still(tile: Tile, due: int, start: int, stop: int) -> bool:
    """Whether these columns, which only ever rise, have counted nothing in any of the windows."""
    moved = 0
    for k in range(start, stop, LANES):
        moved += above(
            load(tile.later, tile.ends[due - 1], k, stop), load(tile.earlier, tile.starts[0], k, stop), LANES
        )
    return not moved


@inlined
def _squares_cross(tile: Tile, due: int, start: int, stop: int, weights: np.ndarray, level: int) -> bool:
    tile.scores[:], crossings = 0, 0
    for k in range(start, stop, LANES):
        mean, weight = load(tile.profile, 0, k, stop), load(weights, level, k, stop)
        for j in range(due):
            deviation = _deviation(tile, j, k, stop, mean)
            tile.scores[j] += total(deviation * deviation * weight)
    for j in range(due):
        crossings += tile.scores[j] > tile.spreads[j]
    return crossings > 0


@inlined
def _columns_cross(
    tile: Tile, due: int, start: int, stop: int, limits: np.ndarray, slacks: np.ndarray, level: int
) -> bool:
    tile.scores[:], crosses = 0, False
    for k in range(start, stop, LANES):
        mean, limit, slack = load(tile.profile, 0, k, stop), load(limits, level, k, stop), load(slacks, level, k, stop)
        for j in range(due):
            size = abs(_deviation(tile, j, k, stop, mean))
            if above(size * (size - slack), limit * tile.spreads[j], LANES):
                tile.scores[j], crosses = np.inf, True
    return crosses


@inlined
def _may_matter(tile: Tile, j: int, rows: float, bins: int, rarest: float, least_effect: float) -> bool:
    """Whether a field's effect can be that large, with the benefit of the doubt. A monitor without bins gets it all.

    A lasting change below `min_effect` crosses thresholds in every window, and weighing each would slow all to a crawl.
    """
    squares = noise = 0.0
    for k in range(bins):
        deviation = _one_deviation(tile, j, k)
        expected = tile.later[tile.ends[j], k] - tile.earlier[tile.starts[j], k] - deviation
        squares += deviation**2 / max(expected, rarest * rows)
        noise += expected / max(expected, rarest * rows)
    return not bins or squares - noise + _DOUBT * np.sqrt(2 * noise) >= least_effect**2 * rows


@inlined
def _worst(tile: Tile, j: int, start: int, stop: int, limits: np.ndarray, slacks: np.ndarray, level: int) -> int:
    column, worst = start, 0.0
    for k in range(start, stop):
        size = abs(_one_deviation(tile, j, k))
        ratio = size * (size - slacks[level, k]) / limits[level, k]
        column, worst = (k, ratio) if ratio > worst else (column, worst)
    return column


@inlined
def _one_deviation(tile: Tile, j: int, k: int) -> Any:
    return total(_deviation(tile, j, k, k + 1, load(tile.profile, 0, k, k + 1)))


@inlined
def _deviation(tile: Tile, j: int, start: int, stop: int, mean: Any) -> Any:
    """`mean` is the first phase's, which is the only one without a season."""
    sums = load(tile.later, tile.ends[j], start, stop) - load(tile.earlier, tile.starts[j], start, stop)
    for phase in range(1, len(tile.profile)):
        sums -= load(tile.profile, phase, start, stop) * tile.counts[phase, j]
    return sums - mean * tile.counts[0, j]
