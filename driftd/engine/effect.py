"""A window's effect size, with an interval that allows for dependence."""

import numpy as np

from driftd.engine.baseline import Baseline, Window
from driftd.engine.calibration import Level
from driftd.engine.maps.coders import SPECIAL, NumericCoder
from driftd.engine.maps.field import FieldMap
from driftd.engine.maps.probes import Kind
from driftd.stats.effect import CONFIDENCE_Z, Effect, binned_effect, population_stability, smooth_excess

_PSI_BINS = 10  # deciles, as PSI is usually reported


def effect_of(baseline: Baseline, level: Level, halves: np.ndarray, stream_inflation: float) -> Effect:
    """`halves` are the sums of two parts of the window."""
    whole = baseline.window(halves.sum(axis=0))
    if isinstance(baseline.features, FieldMap):
        return _of_field(baseline, baseline.features, level, whole, stream_inflation)
    return _along_direction(baseline, level, whole, [baseline.window(half) for half in halves], stream_inflation)


def _of_field(baseline: Baseline, features: FieldMap, level: Level, window: Window, stream_inflation: float) -> Effect:
    readout = _groups(features, light=float(np.clip(50 / baseline.rows, 1 / 400, 1 / 60)))
    p, q = window.expected @ readout / window.rows, window.sums @ readout / window.rows
    excess = smooth_excess(p, stream_inflation) if stream_inflation > 1 else np.zeros((len(p), len(p)))
    if level.scale.length:
        windows = baseline.deviations(readout, level.scale.length)
        added = windows.T @ windows / len(windows) * level.margin**0.5 - baseline.row_covariance(readout)
        scale = np.where(p > 0, np.maximum(p, 1 / baseline.rows), np.inf) ** -0.5
        values, axes = np.linalg.eigh(added * np.outer(scale, scale))
        excess += (axes * np.maximum(values, -0.9)) @ axes.T
    effect = binned_effect(p, q, (window.peers, window.rows), excess)
    if not isinstance(features.coder, NumericCoder):
        return effect
    deciles = _deciles(features)
    p, q = window.expected @ deciles / window.rows, window.sums @ deciles / window.rows
    return effect._replace(psi=population_stability(p, q, (window.peers, window.rows)))


def _along_direction(
    baseline: Baseline, level: Level, whole: Window, halves: list[Window], stream_inflation: float
) -> Effect:
    """The shift in standard deviations along a direction learnt from other rows: each half teaches the other."""
    width, middle = baseline.features.width, len(baseline.blocks) // 2
    # Half of the reference goes with each half of the window, since an error common to both would look like a shift.
    early = baseline.window(baseline.blocks[:middle].sum(axis=0, dtype=np.float64))
    drift = early.deviation / early.rows if 0 < early.rows < baseline.rows else np.zeros(width)
    offsets = (drift, -drift * early.rows / max(baseline.rows - early.rows, 1))
    shifts = [half.deviation / max(half.rows, 1) - offset for half, offset in zip(halves, offsets, strict=True)]
    best = Effect(0.0, 0.0, 0.0, 0.0)
    for probe in baseline.features.probes:
        readout = np.zeros((width, 2))
        for index, shift in enumerate(shifts):
            part = shift[probe.columns]
            if probe.kind != Kind.KERNEL:
                spreads = np.sqrt(level.scale.variances[probe.columns] + probe.unit**2 * 1e-4)
                part = np.sign(part) * (np.arange(len(part)) == np.argmax(np.abs(part) / spreads))
            readout[probe.columns, index] = part / max(np.linalg.norm(part), 1e-12)
        variances = np.diag(baseline.row_covariance(readout)) + probe.unit**2 * 1e-4
        size = float(np.mean([shifts[1 - i] @ readout[:, i] / np.sqrt(variances[i]) for i in (0, 1)]))
        inflation = stream_inflation
        if level.scale.length:
            inflation *= max(
                1, np.mean(baseline.deviations(readout, level.scale.length) ** 2 / variances) * level.margin
            )
        # Where the direction is all noise, the two halves' errors are one and the same.
        error = CONFIDENCE_Z * np.sqrt(1.5 * inflation * (1 + max(size, 0)) * whole.spread / whole.rows**2)
        if not best.high or size / error > best.size / (best.high - best.size):
            best = Effect(max(size, 0), max(size - error, 0), max(size, 0) + error, max(size, 0) ** 2)
    return best


def _groups(features: FieldMap, light: float) -> np.ndarray:
    """A readout that adds up neighbouring light bins of a number, whose own ratios would be mostly noise."""
    begins = np.ones(features.bins, bool)
    if isinstance(features.coder, NumericCoder):
        is_light = features.coder.shares < light
        begins[SPECIAL + 1 :] = ~(is_light[SPECIAL + 1 :] & is_light[SPECIAL:-1])
    return _readout(features, np.cumsum(begins) - 1)


def _deciles(features: FieldMap) -> np.ndarray:
    assert isinstance(features.coder, NumericCoder)
    order, groups = features.coder.order, np.full(features.bins, _PSI_BINS)
    shares = features.coder.shares[order]
    groups[order] = np.minimum((np.cumsum(shares) - shares / 2) * _PSI_BINS, _PSI_BINS - 1)
    return _readout(features, groups)


def _readout(features: FieldMap, groups: np.ndarray) -> np.ndarray:
    readout = np.zeros((features.width, groups.max() + 1))
    readout[np.arange(features.bins), groups] = 1
    return readout
