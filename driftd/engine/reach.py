"""How small a change a calibrated monitor can find, and if that is not small, why."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from driftd.engine.baseline import Baseline
from driftd.engine.calibration import Calibration
from driftd.engine.maps.coders import NumericCoder
from driftd.engine.maps.field import FieldMap
from driftd.engine.noise import Noise
from driftd.stats.dependence import sticky_deviate

TOO_BLUNT = 1.0  # standard deviations; a monitor that would miss this much should say so
_BLIND = 99.0  # stands for any shift at all
_SHIFTS = np.geomspace(0.002, 3, 150)
_UNSTEADY = 1.4  # growth of the inflation with each doubling of length


class Reach(NamedTuple):
    shift: float | None = None  # lasting, in standard deviations, that the best window finds half the time
    limitation: str | None = None  # why the monitor can hold the budget only by being blunt, and what would help

    @staticmethod
    def of(baseline: Baseline, noise: Noise, calibration: Calibration, min_effect: float) -> "Reach":
        variance = noise.row.spectra[0][0]
        if variance < 1e-9 * baseline.features.probes[0].unit ** 2:
            return Reach()  # a constant has no standard deviation
        shift = max(min_effect, _least_shift(baseline, calibration, variance))
        if shift <= TOO_BLUNT or calibration.least_effect:
            return Reach(shift)
        found = f"shifts above {shift:.1f} standard deviations" if shift < _BLIND else "missing, new and far-out values"
        return Reach(shift, f"within the budget it detects only {found}: {_cause(baseline, calibration)}")


def effective_size(baseline: Baseline, calibration: Calibration) -> float:
    """The independent rows that the reference is worth."""
    level = calibration.levels[-1]
    return max(1.0, baseline.rows / (level.inflation * level.surplus))


def _least_shift(baseline: Baseline, calibration: Calibration, variance: float) -> float:
    squares, found = _squared_shifts(baseline, variance), []
    for level, threshold, chances in zip(calibration.levels, calibration.thresholds, calibration.chances, strict=True):
        spread = 1 / level.rows + 1 / baseline.rows
        crosses = squares >= (threshold[0] - level.scale.spectra[0][1:].sum() * level.widths[0]) * spread
        confirmed = sticky_deviate(_SHIFTS / np.sqrt(spread), level.rows, level.worst_runs) >= -ndtri(chances[0] / 2)
        found.append(_SHIFTS[crosses & confirmed].min(initial=_BLIND))
    return float(min(found))


def _squared_shifts(baseline: Baseline, variance: float) -> np.ndarray:
    """What each of _SHIFTS adds to the main kernel's squared norm. For a number it levels off, as the scores do."""
    features = baseline.features
    if not (isinstance(features, FieldMap) and isinstance(features.coder, NumericCoder)):
        return np.asarray(_SHIFTS**2 * variance)
    order, main = features.coder.order, features.probes[0]
    shares = baseline.atoms.weights[order] / max(baseline.atoms.weights[order].sum(), 1)
    bounds = ndtri(np.clip(np.append(0, np.cumsum(shares)), 0, 1))
    moves = np.diff(ndtr(bounds - np.multiply.outer([1, -1], _SHIFTS)[..., None])) - shares
    return np.asarray(((moves @ features.table[order, : main.stop - main.start]) ** 2).sum(axis=-1).max(axis=0))


def _cause(baseline: Baseline, calibration: Calibration) -> str:
    top, below, worth = calibration.levels[-1], calibration.levels[-2:][0], effective_size(baseline, calibration)
    if calibration.dependent_stream:
        reference = "a longer reference" if baseline.origin == "stream" else "a reference in stream order"
        return f"the stream swings more than the reference does; use {reference}, or a longer window"
    if top.inflation > _UNSTEADY * below.inflation:
        season = "" if len(baseline.profile) > 1 else ", or set a season if it follows the clock"
        return f"the reference is unsteady; use a longer or calmer one{season}"
    if baseline.rows < 2 * top.rows or worth < 100:
        return f"the reference is worth only {worth:.0f} independent records; use a longer one"
    return f"a window is worth only {max(1, top.rows / top.inflation):.0f} independent records; use a longer one"
