"""The size of a change: the L2 distance between two densities, on the reference's quantile scale.

There the reference is uniform, and the squared distance is the chi-square divergence, sum((q - p)² / p) over bins.
For a small shift of a bell curve its root is the shift in standard deviations. As in the U-statistic of Krishnamurthy
et al. (2015), whose kernel is here a bin, the share of it that is only noise is taken out.
"""

from typing import NamedTuple

import numpy as np

CONFIDENCE_Z = 1.645  # a 90% interval
RAREST = 1e-4  # the share assumed of a bin that the reference never fills


class Effect(NamedTuple):
    size: float
    low: float
    high: float
    psi: float


def binned_effect(p: np.ndarray, q: np.ndarray, rows: tuple[float, float], excess: np.ndarray) -> Effect:
    """From the shares and the rows of the reference and the window.

    `excess` is the covariance that dependence adds to one row's bin indicators, each scaled to variance 1.
    """
    floored = np.maximum(p, max(RAREST, 1 / rows[0]))
    of_reference, of_window = _covariance(p, excess) / rows[0], _covariance(q, excess) / max(rows[1] - 1, 1)
    noise = (of_reference + of_window) / np.sqrt(np.outer(floored, floored))
    estimate = np.sum((q - p) ** 2 / floored) - np.trace(noise)
    by_q, by_p = 2 * (q - p) / floored, (q / floored) ** 2 * (p > 0)
    linear, quadratic = by_q @ of_window @ by_q + by_p @ of_reference @ by_p, 2 * np.sum(noise**2)
    # The slopes are noisy themselves, which puts twice the quadratic term into the linear one.
    variance = max(linear - 2 * quadratic, 0) + quadratic
    # That variance grows in step with the divergence, so each end of the interval is found with its own.
    at_zero = min(
        quadratic, 2 * np.sum((of_reference * (1 + rows[0] / rows[1]) / np.sqrt(np.outer(floored, floored))) ** 2)
    )
    slope = CONFIDENCE_Z**2 * (variance - at_zero) / max(estimate, np.sqrt(at_zero), 1e-12)
    centre = max(estimate, 0) + slope / 2
    reach = np.sqrt(slope * max(estimate, 0) + slope**2 / 4 + CONFIDENCE_Z**2 * at_zero)
    size, low, high = np.sqrt(np.maximum([estimate, centre - reach, centre + reach], 0))
    return Effect(float(size), float(low), float(high), population_stability(p, q, rows))


def population_stability(p: np.ndarray, q: np.ndarray, rows: tuple[float, float]) -> float:
    """PSI, with half a row in each empty bin."""
    return float(np.sum((q - p) * np.log(np.maximum(q, 0.5 / rows[1]) / np.maximum(p, 0.5 / rows[0]))).clip(0))


def smooth_excess(p: np.ndarray, inflation: float) -> np.ndarray:
    """The excess of an autoregression with that inflation, in which each finer pattern of bins forgets sooner."""
    orders = np.arange(1, len(p))
    memory = ((inflation - 1) / (inflation + 1)) ** orders
    patterns = np.sqrt(2 * p)[:, None] * np.cos(np.pi * np.outer(np.cumsum(p) - p / 2, orders))
    return np.asarray(patterns * (2 * memory / (1 - memory)) @ patterns.T)


def _covariance(shares: np.ndarray, excess: np.ndarray) -> np.ndarray:
    root = np.sqrt(shares)
    centring = np.eye(len(shares)) - np.outer(root, root)
    return np.asarray(root[:, None] * (centring + centring @ excess @ centring) * root)
