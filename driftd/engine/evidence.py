"""Weighing a window that crossed a threshold.

Thresholds assume Gaussian sums, which short windows, rare values and episodes are not. So the rows are projected on
the direction in which the window strayed, and that one sum must be as unlikely as the budget demands, twice over:

- among permutations of the pooled rows, each row counted as less than one by how much rows depend on each other;
- among the reference's own windows, by Student's t, with few degrees of freedom if a few episodes carry the variance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr

from driftd.engine.baseline import Baseline, Window
from driftd.engine.calibration import Level
from driftd.engine.maps.field import FieldMap
from driftd.engine.maps.joint import CLIP
from driftd.engine.maps.probes import Kind, Probe
from driftd.stats import dependence
from driftd.stats.tails import permutation_deviate, quadratic_deviate

_MAX_SEARCHED = 6  # dimensions paid for having chosen the direction; beyond these the Gaussian tail is the stricter
_EPISODIC = 6  # kurtosis of the reference's windows
_LONGEST_FAULT = 16  # a run of faults counts as one occurrence for at most this share of the window


@dataclass(frozen=True)
class Evidence:
    p_value: float | None  # None from a detector of river's
    probe: int
    column: int
    direction: np.ndarray
    size: float  # the root of twice the divergence, for each row; for a bell curve, the shift
    least_effect: float  # a cautious bound, which a large change passes without the full estimate


def get_ready() -> None:
    """On a first start, compiling the confirmation would otherwise hold up the first alert for seconds."""
    permutation_deviate(np.arange(2.0), np.ones(2), np.ones(2))


def weigh(
    baseline: Baseline, level: Level, window: Window, index: int, column: int, chance: float, longest: float
) -> Evidence | None:
    """The evidence against one probe, if its p-value is at most `chance`. `longest` is the longest window's rows."""
    probe, deviation = baseline.features.probes[index], window.deviation
    spread = level.spread(window)
    direction, gaussian = np.zeros(len(deviation)), 0.0
    if probe.kind == Kind.KERNEL:
        norm, spectrum = float(np.sum(deviation[probe.columns] ** 2)), level.scale.spectra[index]
        gaussian = ndtr(-quadratic_deviate(spectrum, norm / spread / level.widths[index], level.freedom(index)))
        if gaussian > chance or not norm:
            return None
        direction[probe.columns] = deviation[probe.columns] / np.sqrt(norm)
        searched, looks = min(_MAX_SEARCHED, max(1.0, spectrum.sum() / max(spectrum[0], 1e-12))), 1
    else:
        direction[column] = np.sign(deviation[column])
        searched, looks = 1, probe.stop - probe.start

    rows = deviate = max(0.0, permutation_deviate(*_pooled(baseline, window, probe, direction)))
    if probe.kind != Kind.ONSETS:
        inflation, among_windows = level.margin, np.inf
        longest_run = longest / _LONGEST_FAULT if probe.kind == Kind.FAULTS else np.inf
        at_best = dependence.sticky_deviate(rows, window.rows, min(level.worst_runs, longest_run))
        if level.scale.length and looks * chdtrc(searched, at_best**2) <= chance:
            unknown = min(level.inflation, longest_run)
            inflation, among_windows = _dependence_along(baseline, level, window, direction, spread, unknown)
        inflation *= level.surplus * spread / window.spread
        if abs(direction @ window.expected) * window.peers <= 3 * window.rows:
            inflation = min(inflation, max(1.0, longest_run))
        runs = dependence.from_runs(inflation, level.growth, window.rows)
        in_runs = dependence.sticky_deviate(rows, window.rows, runs)
        deviate = max(0.0, min(rows / np.sqrt(inflation), at_best, in_runs, among_windows))
    p_value = float(max(gaussian, min(1.0, looks * chdtrc(searched, deviate**2)), 1e-300))
    size = float(rows / np.sqrt(window.rows))
    return (
        Evidence(p_value, index, column, direction, size, size * (1 - 3 / max(deviate, 3)))
        if p_value <= chance
        else None
    )


def _pooled(
    baseline: Baseline, window: Window, probe: Probe, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values that a row can have along the direction, and how many rows of the reference and the window do."""
    seen, expected = direction @ window.sums, direction @ window.expected
    if probe.kind in (Kind.SHARES, Kind.FAULTS, Kind.ONSETS):
        reference = np.array([window.rows - abs(expected), abs(expected)]) * window.peers / window.rows
        return np.array([0, direction.sum()]), reference, np.array([window.rows - abs(seen), abs(seen)])
    values = (
        baseline.atoms.sums[:, probe.columns] @ direction[probe.columns].astype(baseline.atoms.sums.dtype)
    ).astype(float)
    if isinstance(baseline.features, FieldMap):
        return values, window.expected[: len(values)] * window.peers / window.rows, window.sums[: len(values)]
    # Sums do not tell how a joint window's rows lie. Assume the worst: that as few rows as possible make the excess.
    reach = CLIP**2 if probe.kind == Kind.PRODUCTS else probe.unit
    values = values - values.mean()
    reach = max(reach - expected / window.rows, values.max(), (seen - expected) / window.rows)
    extremes, each = (seen - expected) / reach, 1 / len(values)
    reference = np.append(np.full(len(values), each), each / 4) * window.peers
    return (
        np.append(values, reach),
        reference,
        np.append(np.full(len(values), (window.rows - extremes) * each), extremes),
    )


def _dependence_along(
    baseline: Baseline, level: Level, window: Window, direction: np.ndarray, spread: float, unknown: float
) -> tuple[float, float]:
    """The inflation in this direction, and the window's deviate among the reference's windows.

    `unknown` is the inflation assumed of values that the reference hardly holds.
    """
    readout = direction[:, None]
    prior = np.zeros(1)
    if isinstance(baseline.features, FieldMap):
        # The bins where the excess lies may come in longer runs than the field as a whole does.
        bins, ratios = baseline.features.bins, np.zeros(len(direction))
        if direction[: baseline.features.bins].any() and np.count_nonzero(direction) == 1:
            ratios = direction
        else:
            ratios[:bins] = window.deviation[:bins] / (window.expected[:bins] + window.rows / window.peers)
        readout = np.stack([direction, ratios], axis=1)
        per_bin = baseline.atoms.sums @ readout
        prior = (
            (((per_bin - window.expected @ readout / window.rows) ** 2)[window.sums[:bins] > 0]).sum(axis=0)
            / baseline.rows
        )
    elif np.count_nonzero(direction[baseline.features.absences]):
        prior = np.ones(1) / baseline.rows
    windows = baseline.deviations(readout, level.scale.length)
    independent = np.diag(baseline.row_covariance(readout)) + prior + 1e-12
    variances = np.maximum((windows**2).mean(axis=0) * level.margin + prior * unknown, 1e-12)
    # States that come often show in the direction's own windows. Rare episodes may show only in the bins' runs.
    is_episodic = np.mean(windows[:, -1] ** 4) > _EPISODIC * np.mean(windows[:, -1] ** 2) ** 2
    is_unknown = np.mean(windows[:, -1] ** 2) * level.margin <= 3 * prior[-1] * unknown
    inflation = max(1.0, float((variances / independent)[: 2 if is_episodic or is_unknown else 1].max()))
    if (windows[:, 0] ** 2).mean() * level.margin <= 3 * prior[0] * unknown:
        return inflation, np.inf
    t = direction @ window.deviation / np.sqrt(variances[0] * spread * level.surplus)
    # Longer windows are means of several such windows, and so are nearer to Gaussian.
    parts = max(1.0, window.rows * len(baseline.blocks) / baseline.rows / level.scale.length)
    return inflation, dependence.window_deviate(t, windows[:, 0], level.scale.length, parts, level.scale.kurtosis)
