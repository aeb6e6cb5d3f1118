"""A baseline: one monitor's feature map, and what the reference's rows summed to under it."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from driftd.config.settings import MonitorSettings, Settings
from driftd.config.units import Span
from driftd.engine.maps.encoded import Conditions, Encoded
from driftd.engine.maps.field import FieldMap
from driftd.engine.maps.joint import JointMap
from driftd.engine.maps.probes import Atoms, Kind
from driftd.engine.panes import Cuts
from driftd.stats.dependence import sliding_sums
from driftd.stats.jit import jit

FeatureMap = FieldMap | JointMap
# A file may have been shuffled, and a sorted one says nothing of dependence. A stand-in is too short to trust.
Source = Literal["stream", "stand-in", "file", "sorted"]

RELEASE = "\0release"  # the column that holds each row's release


class Subject(NamedTuple):
    """What a baseline is of: a monitor, and which of the rows."""

    settings: MonitorSettings
    segment: str | None = None
    release: int = 0

    @property
    def name(self) -> str:
        return self.settings.title

    @property
    def key(self) -> str:
        return self.name if self[1:] == (None, 0) else repr((self.name, self.segment, self.release))

    @property
    def is_joint(self) -> bool:
        return len(self.settings.columns) > 1

    def in_segment(self, settings: Settings) -> Conditions:
        return ((settings.segment_by, self.segment),) if settings.segment_by and self.segment else ()

    def conditions(self, settings: Settings) -> Conditions:
        return self.in_segment(settings) + (((RELEASE, str(self.release)),) if settings.new_baseline_on else ())


def random_stream(seed: int, name: str, version: int, *purpose: int) -> np.random.Generator:
    """Seeded by name and version, so that adding a monitor changes no other and each baseline draws afresh."""
    return np.random.default_rng([seed, zlib.crc32(name.encode()), version, *purpose])


def running_totals(
    features: FeatureMap, rows: Encoded, cuts: Cuts, start: np.ndarray, previous: int
) -> tuple[np.ndarray, int]:
    """The totals before the first run and after each: the map's sums, then the rows in each phase of the season."""
    edges = rows.edges(cuts.edges)
    totals = np.empty((len(edges), len(start)))
    totals[0] = start
    previous = features.accumulate(rows, edges, totals, previous)
    _count_rows(edges, cuts.slots, totals, features.width)
    return totals, previous


@jit
def _count_rows(edges: np.ndarray, slots: np.ndarray, totals: np.ndarray, start: int) -> None:
    for phase in range(totals.shape[1] - start):
        rows = totals[0, start + phase]
        for run in range(len(edges) - 1):
            rows += (edges[run + 1] - edges[run]) * (slots[run] == phase)
            totals[run + 1, start + phase] = rows


class Window(NamedTuple):
    """Some panes, set against the reference."""

    panes: int
    rows: float
    sums: np.ndarray
    expected: np.ndarray
    peers: float  # the reference rows that they are compared with

    @property
    def deviation(self) -> np.ndarray:
        return np.asarray(self.sums - self.expected)

    @property
    def spread(self) -> float:
        """The deviation's variance, in variances of one row, if rows are independent."""
        return self.rows * (1 + self.rows / self.peers)


@dataclass(frozen=True)
class Baseline:
    subject: Subject
    version: int
    features: FeatureMap
    profile: np.ndarray  # (phase, column): the mean of one row
    phase_rows: np.ndarray
    blocks: np.ndarray  # the reference in order, as running_totals lays it out
    block: Span  # their length
    points: np.ndarray  # a sample of rows, for a joint map
    origin: Source
    share: float  # of the rows; less than 1 for a segment

    @cached_property
    def rows(self) -> float:
        return float(self.phase_rows.sum())

    @cached_property
    def peers(self) -> np.ndarray:
        """Rows behind each phase's mean. A phase that the reference missed says next to nothing."""
        return np.asarray(np.maximum(self.phase_rows, 0.01))

    @cached_property
    def probe_table(self) -> np.ndarray:
        """Each probe's start, stop and fewest rows, and 1 if it counts something that the reference never had."""
        probes = self.features.probes
        unheard = [p.kind in (Kind.FAULTS, Kind.ONSETS) and not self.profile[:, p.columns].any() for p in probes]
        return np.column_stack([[(probe.start, probe.stop, probe.min_rows) for probe in probes], unheard])

    @cached_property
    def atoms(self) -> Atoms:
        if isinstance(self.features, FieldMap):
            return self.features.atoms(self.phase_rows @ self.profile)
        return self.features.atoms(self.points, self.rows)

    def window(self, sums: np.ndarray, panes: int = 0) -> Window:
        width = self.features.width
        counts = sums[width:]
        rows = float(counts.sum())
        peers = rows**2 / float((counts**2 / self.peers).sum()) if rows else self.rows
        return Window(panes, rows, sums[:width], counts @ self.profile, peers)

    def row_covariance(self, readout: np.ndarray | slice) -> np.ndarray:
        """Of one row's sums, read through a matrix or a slice of columns."""
        values = self.row_deviations(readout)
        covariance = values.T @ values
        if isinstance(self.features, FieldMap) and len(self.profile) > 1:
            phases = _read(self.profile, readout)
            weights = self.phase_rows / self.rows
            between = (phases - weights @ phases) * np.sqrt(weights)[:, None]
            return np.asarray(covariance - 0.98 * between.T @ between)
        return np.asarray(covariance)

    def row_deviations(self, readout: np.ndarray | slice) -> np.ndarray:
        """Atoms about their mean, weighted so that their squares add up to a variance."""
        values, weights = _read(self.atoms.sums, readout), self.atoms.weights / self.rows
        weights = weights.astype(values.dtype)
        deviations = values - weights @ values
        return np.asarray(np.multiply(deviations, np.sqrt(weights)[:, None], out=deviations))

    def deviations(self, readout: np.ndarray | slice, length: int) -> np.ndarray:
        """Those of the reference's own windows of `length` blocks, scaled to the variance of one row."""
        phases = self.blocks[:, self.features.width :]
        counts, sums = (
            sliding_sums(each, length) for each in (phases, _read(self.blocks[:, : self.features.width], readout))
        )
        rows = counts.sum(axis=1)
        # A window is part of the mean that it is set against, which shrinks its deviation.
        spread = np.maximum(rows - (counts**2 / self.peers).sum(axis=1), rows / 4)
        deviations = counts @ -_read(self.profile, readout)
        deviations += sums
        deviations /= np.sqrt(np.where(rows > 0, spread, 1))[:, None]
        return np.asarray(deviations if rows.all() else deviations[rows > 0])


def _read(sums: np.ndarray, readout: np.ndarray | slice) -> np.ndarray:
    return sums[:, readout] if isinstance(readout, slice) else np.asarray(sums @ readout.astype(sums.dtype))
