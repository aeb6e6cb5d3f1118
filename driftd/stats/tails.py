"""Far tails of permutation distributions, by saddlepoint approximation.

A budget of one false alarm a month needs probabilities near 1e-12, which no number of drawn permutations reaches.
These functions cost the same at any depth. Each returns a deviate: the z with the same tail under N(0, 1).
"""

import math

import numpy as np

from driftd.stats.jit import jit

KNOWN = 1e9  # degrees of freedom that stand for a spectrum known exactly


@jit
def quadratic_deviate(spectrum: np.ndarray, value: float, freedom: float) -> float:
    """How far out `value` lies for sum(spectrum * chi²), its scale estimated with `freedom` degrees of freedom.

    That is the event sum(spectrum * chi²) - value * chi²_freedom / freedom > 0 (Kuonen, 1999).
    """
    top = spectrum.max()
    if value <= 0 or top <= 0:
        return -40.0 if value <= 0 else 40.0
    weights, level = spectrum / top, value / top
    low, high, s = -0.5 * freedom / level, 0.5, 0.0
    curve = 1.0
    for _ in range(200):
        own = level / (1 + 2 * s * level / freedom)
        slope, curve = -own, 2 * own * own / freedom
        for weight in weights:
            tilted = weight / (1 - 2 * s * weight)
            slope += tilted
            curve += 2 * tilted * tilted
        if abs(slope) < 1e-7 * math.sqrt(curve):
            break
        low, high = (s, high) if slope < 0 else (low, s)
        s = s - slope / curve if low < s - slope / curve < high else (low + high) / 2
    rate = freedom * math.log1p(2 * s * level / freedom) + np.log1p(-2 * s * weights).sum()
    return _corrected(math.copysign(math.sqrt(max(rate, 0.0)), s), s * math.sqrt(curve))


@jit
def quadratic_quantile(spectrum: np.ndarray, deviate: float, freedom: float) -> float:
    """The value at which `quadratic_deviate` reaches a positive `deviate`."""
    low = spectrum.sum()
    if low <= 0:
        return 0.0
    high = 2 * low
    while quadratic_deviate(spectrum, high, freedom) < deviate and high < 1e12 * spectrum.sum():
        low, high = high, 4 * high
    while high > 1.002 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if quadratic_deviate(spectrum, middle, freedom) < deviate else (low, middle)
    return float(high)


def permutation_deviate(values: np.ndarray, reference: np.ndarray, window: np.ndarray) -> float:
    """How far above chance the window's sum of `values` lies, if its rows were drawn from both samples pooled.

    `reference` and `window` count the rows that have each value. This is Skovgaard's (1987) double saddlepoint.
    """
    pooled = reference + window
    held = pooled > 0
    x = values[held]
    return _double_saddlepoint(x, np.sort(x), pooled[held], window[held])


@jit
def _double_saddlepoint(values: np.ndarray, ordered: np.ndarray, pooled: np.ndarray, window: np.ndarray) -> float:
    drawn, total = window.sum(), pooled.sum()
    if not 0 < drawn < total:
        return 0.0
    x = values - (values * pooled).sum() / total
    spread, gap = math.sqrt((x * x * pooled).sum() / total), 0.0
    if not spread > 1e-9 * max(-ordered[0], ordered[-1]):
        return 0.0
    for index in range(1, len(ordered)):
        gap = max(gap, ordered[index] - ordered[index - 1])
    x = x / spread
    # Sums move in jumps where values are sparse; half the widest gap is the continuity correction.
    observed = (x * window).sum() - gap / spread / 2
    if observed <= 0:
        return 0.0

    share = drawn / total
    a, b = math.log(share / (1 - share)), 0.0
    base = best = a * drawn + total * math.log1p(-share)
    determinant = 1.0
    for _ in range(100):
        ga, gb, haa, hab, hbb = drawn, observed, 0.0, 0.0, 0.0
        for k in range(len(x)):
            chance = 1 / (1 + math.exp(-a - b * x[k]))
            weight = pooled[k] * chance * (1 - chance)
            ga, gb = ga - pooled[k] * chance, gb - pooled[k] * chance * x[k]
            haa, hab, hbb = haa + weight, hab + weight * x[k], hbb + weight * x[k] ** 2
        determinant = max(haa * hbb - hab * hab, 1e-300)
        da, db = (hbb * ga - hab * gb) / determinant, (haa * gb - hab * ga) / determinant
        if ga * da + gb * db < 1e-6:
            break
        step = min(1.0, 8 / max(abs(da + db * x.min()), abs(da + db * x.max())))
        while step > 1e-12:
            trial = (a + step * da) * drawn + (b + step * db) * observed
            for k in range(len(x)):
                trial -= pooled[k] * np.logaddexp(0.0, a + step * da + (b + step * db) * x[k])
            if trial >= best:
                a, b, best = a + step * da, b + step * db, trial
                break
            step /= 2
        else:
            break
    root = math.sqrt(2 * max(best - base, 0.0))
    return _corrected(root, b * math.sqrt(determinant / (total * share * (1 - share))))


@jit
def student_deviate(t: float, freedom: float) -> float:
    """The deviate of Student's t (Wallace, 1959)."""
    return (8 * freedom + 1) / (8 * freedom + 3) * math.copysign(math.sqrt(freedom * math.log1p(t * t / freedom)), t)


@jit
def _corrected(root: float, wald: float) -> float:
    """Barndorff-Nielsen's r*. The correction is singular at the centre, where nobody needs it."""
    return root if abs(root) < 1e-3 or wald / root <= 0 else root + math.log(wald / root) / root
