"""How far a reference can be trusted to show how rows depend on each other, given what the stream has shown.

A shuffled reference hides how the stream swings, and at first a swing looks like a change. So a monitor whose reference
may have been shuffled is on probation: its thresholds are wider, and only faults and large changes count.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from driftd.config.units import Span
from driftd.engine.baseline import Baseline
from driftd.engine.maps.joint import JointMap
from driftd.engine.noise import Inflation, Noise
from driftd.stats.dependence import WINDOWS_PER_ESTIMATE

PROBATION = {512: 1.7, 2048: 0.35}  # until the stream has shown this many rows, the least effect that counts
STREAM_MARGIN = 1.4  # two standard errors of an inflation measured on the stream
_FIRST_ROWS = 64  # with fewer, the stream's dependence is anyone's guess
_MOST_PER_BLOCK = 32  # however many rows a few panes hold, they tell little of how the stream swings


class Traffic(NamedTuple):
    """What a pane holds on average."""

    rows: float
    milliseconds: float

    def of(self, unit: Span) -> float:
        return self.milliseconds if unit.timed else self.rows


class Stream(NamedTuple):
    """What a buffer of quiet panes showed."""

    inflation: Inflation
    rows: float  # that count towards probation, of all segments
    traffic: Traffic

    @staticmethod
    def of(baseline: Baseline, inflation: Inflation, rows: float, traffic: Traffic) -> "Stream":
        if baseline.block.timed and len(baseline.blocks) >= WINDOWS_PER_ESTIMATE:
            # The first few panes may be the dead of night; the reference has seen the whole day.
            rate = baseline.rows / len(baseline.blocks) / baseline.block.size
            traffic = traffic._replace(rows=rate * traffic.milliseconds)
        return Stream(inflation, min(rows, _MOST_PER_BLOCK * inflation.blocks) / baseline.share, traffic)


def can_begin(baseline: Baseline, noise: Noise, rows: float) -> bool:
    """Whether the stream has shown enough rows for a first calibration."""
    is_ordered = baseline.origin == "stream" or noise.inflation.clear
    return rows >= _FIRST_ROWS * baseline.share or (rows > 0 and is_ordered)


@dataclass(frozen=True)
class Trust:
    baseline: Baseline
    noise: Noise
    stream: Stream
    declared: bool  # the settings give a block length, which stands whatever the stream shows

    @cached_property
    def in_order(self) -> bool:
        known = self.noise.inflation
        return known.clear or (known.blocks >= 8 and self.baseline.origin in ("stream", "stand-in"))

    @cached_property
    def on_probation(self) -> bool:
        return not (self.declared or self.in_order or self.stream.rows >= max(PROBATION))

    @cached_property
    def exceeded(self) -> bool:
        """Whether the stream's rows depend on each other more than the reference's do."""
        seen, known = self.stream.inflation, self.noise.inflation
        if not self.in_order:
            return seen.clear
        # This reference has shown its dependence over many more rows, so it takes strong evidence to overrule it.
        usual = known.at(seen.lengths[-1]) if known.clear else 0.7
        return bool(seen.clear and seen.blocks >= 2 * WINDOWS_PER_ESTIMATE and seen.factors[-1] > 2.5 * usual)

    @property
    def least_effect(self) -> float:
        if self.baseline.origin == "stand-in":
            return max(PROBATION.values())
        return max(effect for rows, effect in PROBATION.items() if self.stream.rows < rows) if self.on_probation else 0

    def surplus(self, rows: float) -> float:
        """By how much the variance of a window this long is taken to exceed what the reference says."""
        seen, known, features = self.stream.inflation, self.noise.inflation, self.baseline.features
        if self.declared or not (self.on_probation or self.exceeded):
            return 1.0
        if not self.exceeded:
            # A long vector's gauges are a few of its axes, and the worst of them says little of all the others.
            weight = 1 / features.sketched if isinstance(features, JointMap) and not features.owners else 1
            seeming = 1 + weight * (seen.factors[0] - 1)
            return float(seeming * (1 + 2 * np.sqrt(2 / max(seen.blocks, 1))) + weight * seen.swell * rows)
        if self.on_probation and not seen.resolved:
            return max(1.0, rows)
        return max(1.0, STREAM_MARGIN * seen.at(rows) / (known.at(rows) if known.clear else 1))
