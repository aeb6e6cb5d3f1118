"""How far a window strays from the reference when nothing has changed.

With independent rows that is the permutation distribution of the rows, which follows from one row's covariance.
Otherwise it is measured on the reference's own windows, at each length that fits into it often enough.
"""

from dataclasses import dataclass

import numpy as np

from driftd.config.units import Span
from driftd.engine.baseline import Baseline, FeatureMap
from driftd.engine.maps.joint import JointMap
from driftd.engine.maps.probes import Kind
from driftd.stats import dependence
from driftd.stats.dependence import WINDOWS_PER_ESTIMATE, sliding_sums
from driftd.stats.jit import jit
from driftd.stats.lanes import LANES, filled, load, store, total
from driftd.stats.tails import KNOWN, quadratic_quantile

PERMUTED_ROWS = 2 ** np.arange(3, 8)  # longer windows are close to Gaussian
_POOL = 2**12  # rows that stand for the reference in a permutation
_FITTED = 5  # degrees of freedom that a line and the best step take from the blocks
_PERMUTED_DEVIATE, _PERMUTED_SHARE = 2.33, 0.02  # the top 1% in theory may hold up to 2% of the permutations


@dataclass(frozen=True)
class Scale:
    """Second moments of a window's deviation, for each row in it."""

    length: int  # in blocks; 0 for single rows
    spectra: list[np.ndarray]  # for each kernel probe
    variances: np.ndarray  # of each column
    freedom: float
    kurtosis: float  # in the wildest kernel, over all its directions

    @staticmethod
    def of(features: FeatureMap, deviations: np.ndarray, length: int, freedom: float) -> "Scale":
        """The squares of `deviations` add up to the variance."""
        kernels = [deviations[:, probe.columns] for probe in features.probes if probe.kind == Kind.KERNEL]
        spectra = [_spectrum(part) for part in kernels]
        kurtosis = max(map(dependence.kurtosis, kernels, spectra)) if length else 3.0
        return Scale(length, spectra, np.einsum("ij,ij->j", deviations, deviations, dtype=float), freedom, kurtosis)


@dataclass(frozen=True)
class Inflation:
    """The worst field's inflation of variance by length, from its gauges."""

    lengths: np.ndarray  # in rows
    factors: np.ndarray
    growth: float  # with each doubling beyond those
    clear: bool  # whether independence is ruled out
    resolved: bool  # whether the lengths reach past the dependence
    blocks: int
    swell: float  # the share of the variance that seems to be slow, clear or not

    @staticmethod
    def of(features: FeatureMap, blocks: np.ndarray, permutations: int, rng: np.random.Generator) -> "Inflation":
        rows = blocks[:, features.width :].sum(axis=1, dtype=np.float64)
        blocks, rows = blocks[rows > 0], rows[rows > 0]
        if len(rows) < 8:
            return Inflation(np.ones(1), np.ones(1), 1.0, False, False, len(rows), 0.0)
        gauges = features.gauges(blocks)
        residuals = dependence.without_drift(gauges.sums, rows)
        # A row's variance about the same line and step.
        variances = (gauges.squares - ((gauges.sums**2 - residuals**2) / rows[:, None]).sum(axis=0)) / rows.sum()
        residuals *= np.where(variances > 1e-6 * gauges.squares / rows.sum(), variances, np.inf) ** -0.5

        def standardised(sums: np.ndarray, length: int) -> np.ndarray:
            spread = sliding_sums(rows[:, None], length) * max(0.4, 1 - _FITTED * length / len(rows))
            return np.asarray(sliding_sums(sums, length) / np.sqrt(spread))

        lengths, single = _doubling(len(rows) // WINDOWS_PER_ESTIMATE), standardised(residuals, 1)
        chosen = dependence.inflated(single, gauges.leading)
        clear = chosen.any() or dependence.ordered(single, permutations, rng)
        chosen[: gauges.leading] = True
        by_gauge = np.array([(standardised(residuals[:, chosen], length) ** 2).mean(axis=0) for length in lengths])
        factors = np.maximum(by_gauge.max(axis=1), 1)
        error = np.sqrt(2 * lengths / len(rows) * (0.5 + 2 * np.log(gauges.leading)))
        swell = np.max(np.maximum(factors - 1 - error, 0) / (lengths * rows.mean()))
        # While whole windows still move as one, the dependence may reach any distance.
        resolved = len(lengths) > 1 and factors[-1] < lengths[-1] * rows.mean() / 5
        growth = float(np.clip(factors[-1] / factors[-2], 1, 2)) if resolved else 2.0
        return Inflation(lengths * rows.mean(), factors, growth, bool(clear), bool(resolved), len(rows), float(swell))

    def at(self, rows: float) -> float:
        beyond = max(0.0, np.log2(max(rows, 1) / self.lengths[-1]))
        return float(min(max(rows, 1), np.interp(rows, self.lengths, self.factors) * self.growth**beyond))


@dataclass(frozen=True)
class Noise:
    row: Scale
    scales: list[Scale]  # none if rows are independent
    margins: np.ndarray  # what to multiply by at 1, 2, 4 ... blocks
    reaches: np.ndarray  # of each kernel probe: the largest squared deviation of one row
    permuted: np.ndarray  # (PERMUTED_ROWS, kernel probe): how much wider than theory the permutations came out
    inflation: Inflation
    joint: bool  # whose directions mix fields, and so hide the runs of any one

    @staticmethod
    def of(baseline: Baseline, block: Span | None, permutations: int, rng: np.random.Generator) -> "Noise":
        """`block` overrides the longest length at which dependence is measured."""
        features, tested = baseline.features, slice(baseline.features.width)
        row = Scale.of(features, baseline.row_deviations(slice(features.width)), 0, KNOWN)
        sums, mean = baseline.atoms.sums, baseline.phase_rows @ baseline.profile / baseline.rows
        offsets = (sums[:, probe.columns] - mean[probe.columns] for probe in features.probes[: len(row.spectra)])
        reaches = np.array([np.vecdot(each, each).max(initial=1) for each in offsets])
        permuted = _permute(baseline, row, permutations, rng)
        inflation = Inflation.of(
            features, baseline.blocks[: 0 if baseline.origin == "sorted" else None], permutations, rng
        )
        joint = isinstance(features, JointMap)
        single = baseline.deviations(tested, 1)
        if len(single) < 4 or block == Span(1) or (baseline.origin == "sorted" and not block):
            return Noise(row, [], np.ones(1), reaches, permuted, inflation, joint)
        if not (block or inflation.clear or len(baseline.profile) > 1 or dependence.ordered(single, permutations, rng)):
            excess = (single[:, features.probes[0].columns] ** 2).sum(axis=1).mean() / max(row.spectra[0].sum(), 1e-12)
            return Noise(row, [], np.array([max(1.0, excess)]), reaches, permuted, inflation, joint)

        longest = len(single) // WINDOWS_PER_ESTIMATE
        if block:
            per_block = baseline.block.size if block.timed == baseline.block.timed else baseline.rows / len(single)
            longest = min(int(2 * block.size / per_block - 1), len(single) // 4)
        scales = []
        for length in _doubling(longest):
            windows = baseline.deviations(tested, length)
            freedom = dependence.independent_sums(len(windows), length)
            scales.append(Scale.of(features, windows / np.sqrt(len(windows)), int(length), freedom))
        margins = np.ones(1) if block else _margins(baseline, scales)
        return Noise(row, scales, margins, reaches, permuted, inflation, joint)

    def at(self, blocks: float) -> tuple[Scale, float]:
        """The nearest scale that was measured, and a factor for what that leaves out."""
        octave = max(0, round(np.log2(max(blocks, 1))))
        margin = float(self.margins[min(octave, len(self.margins) - 1)])
        return self.scales[min(octave, len(self.scales) - 1)] if self.scales else self.row, margin

    def factor(self, blocks: float) -> float:
        """The inflation of the main kernel's variance."""
        scale, margin = self.at(blocks)
        return max(1.0, margin * float(scale.spectra[0][0] / max(self.row.spectra[0][0], 1e-12)))


def _doubling(longest: int) -> np.ndarray:
    return np.asarray(2 ** np.arange(max(1, longest).bit_length()))


def _spectrum(deviations: np.ndarray) -> np.ndarray:
    narrow = deviations if len(deviations) >= deviations.shape[1] else deviations.T
    values = np.linalg.eigvalsh((narrow.T @ narrow).astype(np.float64))[::-1] if narrow.size else np.zeros(1)
    return np.ascontiguousarray(np.maximum(values, 0))


def _margins(baseline: Baseline, scales: list[Scale]) -> np.ndarray:
    """Past the longest scale measured, variance is taken to keep growing as it did, or as the few windows there say."""
    tops = np.array([[spectrum[0] for spectrum in scale.spectra] for scale in scales]) + 1e-12
    growth = float(np.clip(tops[-1, 0] / tops[-2, 0], 1, 2)) if len(scales) > 1 else 1.5
    columns, blocks = baseline.features.probes[0].columns, len(baseline.blocks)
    lengths = _doubling(64 * blocks)
    margins = growth ** np.maximum(0, np.arange(len(lengths)) - len(scales) + 1.0)
    for octave in range(len(scales), max(1, blocks // 4).bit_length()):
        seen = (baseline.deviations(columns, lengths[octave]) ** 2).sum(axis=1).mean()
        margins[octave:] = np.maximum(margins[octave:], seen / (scales[-1].spectra[0].sum() + 1e-12))
    # The reference's own mean is as uncertain as a window of its length.
    variances = margins * tops[np.minimum(np.arange(len(lengths)), len(scales) - 1), 0]
    whole, share = variances[blocks.bit_length() - 1], lengths / blocks
    return np.asarray(margins * np.maximum(1, (1 + share * whole / variances) / (1 + share)))


def _permute(baseline: Baseline, row: Scale, permutations: int, rng: np.random.Generator) -> np.ndarray:
    """Draw short windows at random from the reference's rows, and widen the theory where their tail is heavier."""
    (sums, weights), kernels = baseline.atoms, baseline.features.probes[: len(row.spectra)]
    bounds = np.array([probe.start for probe in kernels] + [kernels[-1].stop])
    values = sums[:, bounds[0] : bounds[-1]]
    values = np.ascontiguousarray(values - (weights / weights.sum()).astype(values.dtype) @ values, np.float32)
    pool = np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(_POOL) + 0.5) / _POOL).astype(np.uint16)
    lots = rng.bit_generator.random_raw((permutations, PERMUTED_ROWS[-1] // 4)).view(np.uint16)
    norms = _prefix_norms(values, bounds - bounds[0], pool, lots)
    rank = round((1 - _PERMUTED_SHARE) * (permutations - 1))
    theory = [quadratic_quantile(spectrum, _PERMUTED_DEVIATE, KNOWN) or np.inf for spectrum in row.spectra]
    return np.asarray(np.maximum(np.partition(norms, rank)[..., rank] / np.outer(PERMUTED_ROWS, theory), 1))


@jit
def _prefix_norms(values: np.ndarray, bounds: np.ndarray, pool: np.ndarray, lots: np.ndarray) -> np.ndarray:
    """(PERMUTED_ROWS, kernel, draw): the squared norm of the sum of a draw's first rows."""
    norms = np.zeros((len(PERMUTED_ROWS), len(bounds) - 1, len(lots)), np.float32)
    drawn, sums = np.empty(lots.shape[1], np.uint16), np.empty((len(PERMUTED_ROWS), values.shape[1]), np.float32)
    for draw in range(len(lots)):
        for at in range(len(drawn)):
            drawn[at] = pool[np.uint64(lots[draw, at] % _POOL)]
        for k in range(0, bounds[-1], LANES):
            running, taken = filled(np.float32(0)), 0
            for index, rows in enumerate(PERMUTED_ROWS):
                for at in range(np.uint64(taken), np.uint64(rows)):
                    running += load(values, drawn[at], k, bounds[-1])
                store(sums, index, k, bounds[-1], running * running)
                taken = int(rows)
        for index in range(len(PERMUTED_ROWS)):
            for kernel in range(len(bounds) - 1):
                for k in range(bounds[kernel], bounds[kernel + 1], LANES):
                    norms[index, kernel, draw] += total(load(sums, index, k, bounds[kernel + 1]))
    return norms
