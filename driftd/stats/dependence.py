"""How much rows depend on their neighbours, read from how the variance of block sums grows with their length.

For independent rows a sum of n has n times a row's variance. The factor by which it has more is the inflation; the
effective sample size is n over that.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from driftd.stats.jit import jit
from driftd.stats.tails import student_deviate

WINDOWS_PER_ESTIMATE = 32  # a variance is trusted at lengths that fit this often into the data
_SIGNIFICANT = 4.5  # standard errors; many columns are looked at
_BEYOND_DOUBT = 9.0
_LEVEL = 0.003


def sliding_sums(blocks: np.ndarray, length: int) -> np.ndarray:
    """Sums of `length` consecutive rows of a matrix, a quarter of that apart."""
    if length == 1:
        return blocks
    step = max(1, length // 4)
    totals = _totals(np.ascontiguousarray(blocks, np.float64), step)
    return np.asarray(totals[length // step :] - totals[: -(length // step)])


@jit
def _totals(blocks: np.ndarray, step: int) -> np.ndarray:
    totals = np.zeros((len(blocks) // step + 1, blocks.shape[1]))
    for part in range(1, len(totals)):
        for k in range(blocks.shape[1]):
            totals[part, k] = totals[part - 1, k]
        for block in range((part - 1) * step, part * step):
            for k in range(blocks.shape[1]):
                totals[part, k] += blocks[block, k]
    return totals


def independent_sums(count: int, length: int) -> float:
    """How many independent sums `count` sliding sums of `length` blocks are worth in a variance."""
    return max(1.0, count / {1: 1, 2: 1.5}.get(length, 2.75))


def kurtosis(deviations: np.ndarray, spectrum: np.ndarray) -> float:
    """Of rows of several columns whose covariance has that spectrum: 3 if they are Gaussian."""
    norms = (deviations.astype(np.float64) ** 2).sum(axis=1)
    gaussian = spectrum.sum() ** 2 + 2 * (spectrum**2).sum()
    return float(3 * len(norms) * (norms**2).sum() / gaussian) if gaussian else 3.0


def window_deviate(t: float, deviations: np.ndarray, length: int, parts: float, elsewhere: float) -> float:
    """The deviate of a sum `t` standard deviations out, made of `parts` sums like these sliding ones.

    It is read off Student's distribution, with few degrees of freedom where a few episodes carry the variance, and
    where calm and wild stretches alternate. The next wild one may go another way, so the kurtosis `elsewhere` counts.
    """
    worth = independent_sums(len(deviations), length)
    own = float(np.mean(deviations**4) / np.mean(deviations**2) ** 2)
    excess = max(max(own, elsewhere) - 3 - np.sqrt(24 / worth), 0.0) / parts
    mixing = excess / (4 * excess + 6)  # 1 / freedom of the t with that kurtosis
    freedom = 1 / (max(own - 1, 2) / (2 * worth) + mixing)
    return student_deviate(t / np.sqrt(1 - 2 * mixing), max(freedom, 1.0))


def from_runs(inflation: float, growth: float, rows: float) -> float:
    """The part of a window's inflation that runs of like rows can explain.

    A faint, slow swell doubles the inflation with each doubling of length, yet leaves it far below the window's rows.
    """
    return float(inflation * min(1, max(2 / growth - 1, 2 * inflation / max(rows, 1), 0)))


def sticky_deviate(deviate: Any, rows: float, inflation: float) -> Any:
    """What a deviate for independent rows is worth if rows repeat their predecessor often enough for that inflation.

    Such a chain has the heaviest tails that its inflation allows (León and Perron, 2004): however extreme a value is,
    a run of it costs only the chance of going on.
    """
    if inflation <= 1.001:
        return deviate
    going_on = np.log((inflation + 1) / (inflation - 1))
    return np.sqrt(-2 * rows * going_on * np.expm1(-(deviate**2) / (2 * rows * inflation * going_on)))


@jit
def without_drift(sums: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Deviations from each column's best line and best single step, so that a drift is not learnt as noise."""
    blocks, columns = sums.shape
    before = np.cumsum(rows)
    slope = before - (before * rows).sum() / before[-1]
    slope /= np.sqrt((slope * slope * rows).sum())
    means, trends = np.zeros(columns), np.zeros(columns)
    for block in range(blocks):
        for k in range(columns):
            means[k] += sums[block, k] / before[-1]
            trends[k] += sums[block, k] * slope[block]

    # A step after a block, less its parts along the level and the slope, has this squared length.
    tilts = np.cumsum(slope * rows)
    lengths = np.maximum(before - before**2 / before[-1] - tilts**2, 1e-9)
    residuals, running = np.empty((blocks, columns)), np.zeros(columns)
    best, gains, heights = np.zeros(columns, np.int64), np.zeros(columns), np.zeros(columns)
    for block in range(blocks):
        for k in range(columns):
            residuals[block, k] = sums[block, k] - rows[block] * (means[k] + trends[k] * slope[block])
            running[k] += residuals[block, k]
            height = running[k] / lengths[block]
            if height * running[k] > gains[k] and block < blocks - 1:
                best[k], gains[k], heights[k] = block, height * running[k], height
    levels, leans = before[best] / before[-1], tilts[best]
    for block in range(blocks):
        for k in range(columns):
            residuals[block, k] -= rows[block] * heights[k] * ((block <= best[k]) - levels[k] - leans[k] * slope[block])
    return residuals


def inflated(standardised: np.ndarray, leading: int) -> np.ndarray:
    """Which columns of block deviations vary by clearly more than 1, as they would not with independent rows."""
    squares = standardised**2
    ratio = np.maximum(squares.mean(axis=0), 1e-12)
    error = np.sqrt(np.maximum(squares.var(axis=0) / ratio**2, 2) / len(squares))
    # Dependence nearly always shows in the few leading columns, so they need less proof than the many others.
    needed = np.where(np.arange(len(ratio)) < leading, -ndtri(_LEVEL / leading), _SIGNIFICANT)
    # One burst of a rare value has a huge error by that measure, yet chance does not triple a variance.
    return np.asarray((np.log(ratio) > needed * error) | (ratio > 3 + 30 / len(squares)))


def ordered(standardised: np.ndarray, permutations: int, rng: np.random.Generator) -> bool:
    """Whether the order of the blocks matters: a permutation test on the growth of variance with length."""
    blocks = np.ascontiguousarray(standardised, np.float32)
    observed = _growth(blocks, np.arange(len(blocks)))
    if not _SIGNIFICANT < observed < _BEYOND_DOUBT:
        return observed > _SIGNIFICANT
    reached = 0
    for _ in range(permutations):
        reached += _growth(blocks, rng.permutation(len(blocks))) >= observed
        if reached > _LEVEL * permutations:
            return False
    return True


@jit
def _growth(blocks: np.ndarray, order: np.ndarray) -> float:
    """The most that any column's variance grows from single blocks to longer sums, in standard errors."""
    sums, columns = blocks[order], blocks.shape[1]
    base, worst, count = np.zeros(columns), 0.0, len(blocks)
    while count >= 16:
        second, fourth = np.zeros(columns), np.zeros(columns)
        for i in range(count):
            for k in range(columns):
                square = np.float64(sums[i, k]) ** 2
                second[k] += square
                fourth[k] += square * square
        if count == len(blocks):
            base = second
        for k in range(columns):
            if second[k] > base[k] > 0:
                error = np.sqrt(max(fourth[k] * count / second[k] ** 2 - 1, 2.0) / count)
                worst = max(worst, np.log(second[k] / base[k]) / error)
        count //= 2
        for i in range(count):
            for k in range(columns):
                sums[i, k] = sums[2 * i, k] + sums[2 * i + 1, k]
    return worst
