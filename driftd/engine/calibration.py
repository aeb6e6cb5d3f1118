"""From a monitor's share of the budget to a threshold for each probe at each window length.

The budget is split evenly over lengths, and each check gets the share of it that its step of stream has earned. The
chances of all checks add up to the budget, so it holds however much they overlap.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from driftd.config.settings import Settings
from driftd.engine.baseline import Baseline, Window, random_stream
from driftd.engine.maps.probes import Kind
from driftd.engine.noise import PERMUTED_ROWS, Inflation, Noise, Scale
from driftd.engine.panes import Ladder
from driftd.engine.trust import Stream, Traffic, Trust
from driftd.stats.dependence import from_runs, sticky_deviate
from driftd.stats.tails import quadratic_quantile

STRAYS = 2.5  # a deviation must be more than two rows can make

# Sums of sparse or skewed terms have heavier tails than a Gaussian. These keep the screen from firing on them all day.
_SKEW = {Kind.SHARES: 0.08, Kind.FAULTS: 0.04, Kind.ONSETS: 0.04, Kind.PRODUCTS: 0.3}


@dataclass(frozen=True)
class Level:
    """The null distribution at one window length."""

    rows: float  # on average
    scale: Scale
    margin: float
    inflation: float  # of the main kernel, in the reference
    surplus: float  # by how much the stream's dependence exceeds the reference's
    growth: float  # of the inflation, from half this length to this one
    worst_runs: float  # the inflation that runs cause in the field where they are longest
    widths: np.ndarray  # what to multiply each kernel's spectrum by
    typical_rows: float  # beyond these, more rows in the same time add no information; infinite if independent

    @staticmethod
    def of(
        noise: Noise, rows: float, blocks: float, surpluses: tuple[float, float] = (1, 1), typical_rows: float = np.inf
    ) -> "Level":
        """`surpluses` are those at half this length and at this length."""
        (scale, margin), inflation, surplus = noise.at(blocks), noise.factor(blocks), surpluses[1]
        growth = inflation * surplus / (noise.factor(blocks / 2) * surpluses[0])
        worst_runs = from_runs(inflation * surplus, growth, rows)
        if noise.scales and noise.joint:
            worst = noise.inflation.at(rows)
            worst_runs = max(worst_runs, from_runs(worst, worst / noise.inflation.at(rows / 2), rows))
        permuted = np.array([np.interp(rows, PERMUTED_ROWS, column, right=1) for column in noise.permuted.T])
        return Level(
            rows, scale, margin, inflation, surplus, growth, worst_runs, margin * surplus * permuted, typical_rows
        )

    def spread(self, window: Window) -> float:
        return window.spread * max(1.0, window.rows / self.typical_rows)

    def can_reach(self, chance: float) -> bool:
        """Whether any window this long could be that unlikely, or a single run could fill it."""
        return bool(sticky_deviate(np.inf, self.rows, self.worst_runs) > -ndtri(chance))

    def freedom(self, probe: int) -> float:
        """Errors in the eigenvalues average out over as many of them as matter."""
        spectrum = self.scale.spectra[probe]
        return float(self.scale.freedom * max(1.0, spectrum.sum() / max(spectrum[0], 1e-12)))


@dataclass(frozen=True)
class Calibration:
    levels: list[Level]
    chances: np.ndarray  # (level, probe): of a false alarm in one check
    thresholds: np.ndarray  # (level, kernel probe): on the squared norm, over the window's spread
    weights: np.ndarray  # (level, column): 1 over the threshold of the column's kernel
    limits: np.ndarray  # (level, column): a threshold for each column alone
    slacks: np.ndarray  # (level, column): added to the limit for each unit of deviation
    floors: np.ndarray  # (kernel probe,): on the squared norm itself
    typical_rows: np.ndarray
    stream: Stream
    dependent_stream: bool
    least_effect: float  # while on probation


def calibrate(
    baseline: Baseline,
    noise: Noise,
    share: float,
    settings: Settings,
    buffer: np.ndarray,
    traffic: Traffic,
    last: Calibration | None,
) -> Calibration:
    """`buffer` holds the stream's latest quiet blocks. They tell of dependence, and never move the reference."""
    rng = random_stream(settings.seed, baseline.subject.key, baseline.version, 1 + len(buffer))
    inflation = Inflation.of(baseline.features, buffer, settings.permutations, rng)
    stream = Stream.of(baseline, inflation, float(buffer[:, baseline.features.width :].sum()), traffic)
    trust = Trust(baseline, noise, stream, bool(settings.block_length))
    is_plain = last and not (last.least_effect or last.dependent_stream or trust.exceeded)
    if last and is_plain and np.allclose(stream.traffic, last.stream.traffic, rtol=0.1, atol=0):
        return last
    return recalibrate(baseline, noise, share, settings, stream)


def recalibrate(baseline: Baseline, noise: Noise, share: float, settings: Settings, stream: Stream) -> Calibration:
    assert settings.window and settings.false_alarms
    features, ladder, traffic = baseline.features, Ladder.up_to(settings.window), stream.traffic
    trust = Trust(baseline, noise, stream, bool(settings.block_length))
    levels, steady = [], not ladder.pane.timed or not (noise.scales or trust.exceeded)
    for length in ladder.lengths:
        rows, blocks = length * traffic.rows, length * traffic.of(baseline.block) / baseline.block.size
        typical = np.inf if steady else max(rows, 1)
        levels.append(Level.of(noise, rows, blocks, (trust.surplus(rows / 2), trust.surplus(rows)), typical))

    earned = ladder.steps * traffic.of(settings.false_alarms) / settings.false_alarms.size
    # A probe gets next to nothing at lengths that usually have too few rows for it.
    shares = np.array([[p.share * (1 if lv.rows >= p.min_rows else 0.01) for p in features.probes] for lv in levels])
    chances = np.clip(earned[:, None] * share * shares / shares.sum(), 1e-100, 0.01)
    typical_rows = np.array([level.typical_rows for level in levels])
    limits = _limits(baseline, noise, levels, chances)
    return Calibration(levels, chances, *limits, typical_rows, stream, trust.exceeded, trust.least_effect)


def _limits(
    baseline: Baseline, noise: Noise, levels: list[Level], chances: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    features, kernels = baseline.features, len(noise.row.spectra)
    thresholds, floors = np.empty((len(levels), kernels)), np.empty(kernels)
    limits = np.full((len(levels), max(probe.stop for probe in features.probes)), np.inf)
    weights, slacks = np.zeros_like(limits), np.zeros_like(limits)
    reference = baseline.phase_rows @ baseline.profile
    for index, probe in enumerate(features.probes):
        if probe.kind == Kind.KERNEL:
            floors[index] = STRAYS**2 * noise.reaches[index]
            for at, level in enumerate(levels):
                quantile = quadratic_quantile(
                    level.scale.spectra[index], -ndtri(chances[at, index]), level.freedom(index)
                )
                thresholds[at, index] = (
                    quantile * level.widths[index] if level.can_reach(chances[at, index]) else np.inf
                )
            weights[:, probe.columns] = 1 / np.maximum(thresholds[:, index, None], 1e-30)  # a constant's is 0
        elif probe.stop > probe.start:
            squares = ndtri(chances[:, index] / (2 * (probe.stop - probe.start)))[:, None] ** 2
            variances = np.array([level.scale.variances[probe.columns] * level.margin for level in levels])
            variances = np.maximum(variances, noise.row.variances[probe.columns]) * [[lv.surplus] for lv in levels]
            if probe.kind in (Kind.SHARES, Kind.PRODUCTS):
                variances = np.maximum(
                    variances, np.outer([lv.worst_runs for lv in levels], noise.row.variances[probe.columns])
                )
                variances[[not level.can_reach(chances[at, index]) for at, level in enumerate(levels)]] = np.inf
            if probe.kind == Kind.ONSETS:
                # Counting occurrences serves only where the reference had next to none; else the rows are counted.
                variances = np.where(reference[: probe.stop - probe.start] > 3, np.inf, 0 * variances)
            limits[:, probe.columns] = squares * (variances + probe.unit**2 / baseline.rows / 4)
            slacks[:, probe.columns] = np.maximum(squares * _SKEW[Kind(probe.kind)], STRAYS) * probe.unit
    return thresholds, weights, limits, slacks, floors
