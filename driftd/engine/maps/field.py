"""The feature map of one numeric or categorical field.

Its sums are [rows in each bin | occurrences of each special bin | Fourier features]. Features are looked up by bin,
and are turned to their principal axes, which keeps the MMD and leaves a handful of columns whatever R is.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftd.config.settings import MonitorSettings
from driftd.engine.maps.coders import FAR_BELOW, INVALID, SPECIAL, CategoryCoder, NumericCoder
from driftd.engine.maps.encoded import Encoded
from driftd.engine.maps.probes import Atoms, Gauges, Kind, Probe
from driftd.stats.fourier import UNIT, fourier_features, gaussian_frequencies
from driftd.stats.jit import jit
from driftd.stats.lanes import LANES, load, store

FREQUENCIES = 128  # as many as there can be bins, so that no change of shares is out of sight
BANDWIDTH = 2.0  # in normal scores; the narrow kernel has a third of it
_MAX_AXES = 32
_NEAR_FAR = 1.6  # a row after one this far out continues an excursion, and begins none


@dataclass(frozen=True)
class FieldMap:
    coder: NumericCoder | CategoryCoder
    table: np.ndarray  # (bin, feature)
    continues: np.ndarray  # (special bin, bin of the row before)
    probes: list[Probe]  # the first is the MMD that is reported

    @staticmethod
    def fit(coder: NumericCoder | CategoryCoder, settings: MonitorSettings, rng: np.random.Generator) -> "FieldMap":
        bins = len(coder.shares)
        continues = np.eye(SPECIAL, max(bins, SPECIAL + 1), dtype=bool)  # the first row is taken to follow bin SPECIAL
        counting = [
            Probe(Kind.SHARES, SPECIAL, bins, 0.15, min_rows=64),
            Probe(Kind.FAULTS, 0, SPECIAL, 0.05),
            Probe(Kind.ONSETS, bins, bins + SPECIAL, 0.05),
        ]
        if isinstance(coder, CategoryCoder):
            return FieldMap(coder, np.empty((bins, 0)), continues, [Probe(Kind.KERNEL, SPECIAL, bins, 0.3), *counting])

        continues[FAR_BELOW:, :bins] |= np.abs(coder.scores) > _NEAR_FAR
        bandwidth, count = settings.bandwidth or BANDWIDTH, settings.frequencies or FREQUENCIES
        wide, variances = _principal_features(coder, gaussian_frequencies(rng, 1, count) / bandwidth, 0.999)
        narrow, fine = _principal_features(coder, gaussian_frequencies(rng, 1, count) * 3 / bandwidth, 0.99)
        # A kernel sees little but location. With its axes weighted alike, the wide one finds changes of spread and
        # the narrow one changes of shape.
        spread, shape = _whitened(wide[:, :2], variances[:2]), _whitened(narrow, fine)
        kernels, start = [], bins + SPECIAL
        for features, share in ((wide, 0.35), (spread, 0.2), (shape, 0.2)):
            kernels.append(Probe(Kind.KERNEL, start, start := start + features.shape[1], share, UNIT))
        return FieldMap(coder, np.rint(np.hstack([wide, spread, shape]) * UNIT), continues, kernels + counting)

    @property
    def coders(self) -> list[NumericCoder | CategoryCoder]:
        return [self.coder]

    @cached_property
    def bins(self) -> int:
        return len(self.table)

    @cached_property
    def width(self) -> int:
        return self.bins + SPECIAL + len(self.table.T)

    @property
    def absences(self) -> slice:
        return slice(0, INVALID + 1)

    def accumulate(self, rows: Encoded, edges: np.ndarray, totals: np.ndarray, previous: int) -> int:
        """Fill in the running totals after each run. Takes and returns the bin of the row before."""
        return _accumulate(rows(self.coder), edges, self.table, self.continues, totals, previous)

    @cached_property
    def alike(self) -> np.ndarray:
        """For each bin, the first that any next row continues or does not continue in the same way."""
        return np.asarray((self.continues.T[:, None] == self.continues.T).all(axis=2).argmax(axis=1), np.uint8)

    def add_occurrences(
        self, sums: np.ndarray, at: np.ndarray, codes: np.ndarray, before: np.ndarray, sign: int
    ) -> None:
        """Those of rows in these bins, after rows in the bins `before`, to these rows of `sums`."""
        special = np.flatnonzero(codes < SPECIAL)
        begun = special[~self.continues[codes[special], before[special]]]
        np.add.at(sums, (at[begun], self.bins + codes[begun].astype(int)), sign)

    def atoms(self, reference: np.ndarray) -> Atoms:
        return Atoms(np.hstack([np.eye(self.bins), np.zeros((self.bins, SPECIAL)), self.table]), reference[: self.bins])

    def gauges(self, blocks: np.ndarray) -> Gauges:
        common = np.eye(self.bins, 1, -int(np.argmax(self.coder.shares)))
        leading = self.table[:, :2] if self.table.size else common
        readout, counts = np.hstack([leading, np.eye(self.bins)]), blocks[:, : self.bins].astype(np.float64)
        return Gauges(counts @ readout, counts.sum(axis=0) @ readout**2, leading.shape[1])


def _principal_features(coder: NumericCoder, frequencies: np.ndarray, kept: float) -> tuple[np.ndarray, np.ndarray]:
    """Centred features of each bin on the axes that hold a share `kept` of their variance, and those variances."""
    order = coder.order
    features = fourier_features(coder.scores[order, None], frequencies)
    weights = 0.97 * coder.shares[order] + 0.03 / len(order)
    features -= weights @ features / weights.sum()
    weighted = features * np.sqrt(weights)[:, None]
    # There are fewer bins than features, so the axes are found among the bins.
    variances, loadings = np.linalg.eigh(weighted @ weighted.T)
    variances, loadings = np.maximum(variances[::-1], 0), loadings[:, ::-1]
    count = min(int(np.searchsorted(np.cumsum(variances), kept * variances.sum())) + 1, _MAX_AXES)
    # A row with no number sits at the centre, so that a gap in the data is not also a change in its values.
    table = np.zeros((len(coder.shares), count))
    table[order] = loadings[:, :count] * np.sqrt(variances[:count] / weights[:, None])
    return table, variances[:count]


def _whitened(features: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """With a ridge, and small enough to add up exactly."""
    return np.asarray(features / np.sqrt(variances + 0.02 * variances[0] + 1e-12) / 8)


@jit
def _accumulate(
    codes: np.ndarray, edges: np.ndarray, table: np.ndarray, continues: np.ndarray, totals: np.ndarray, previous: int
) -> int:
    bins, features = table.shape
    start, stop, counts = bins + SPECIAL, bins + SPECIAL + features, totals[:1].copy()
    for run in range(len(edges) - 1):
        for row in range(np.uint64(edges[run]), np.uint64(edges[run + 1])):
            code = codes[row]
            counts[0, code] += 1
            if code < SPECIAL and not continues[code, previous]:
                counts[0, bins + code] += 1
            previous = code
        for k in range(0, start, LANES):
            store(totals, run + 1, k, start, load(counts, 0, k, start))
    for k in range(0, features, LANES):
        sums = load(totals, 0, start + k, stop)
        for run in range(len(edges) - 1):
            for row in range(np.uint64(edges[run]), np.uint64(edges[run + 1])):
                sums += load(table, codes[row], k, features)
            store(totals, run + 1, start + k, stop, sums)
    return int(previous)
