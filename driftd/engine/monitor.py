"""One monitor at work: its running sums, its thresholds, and whether it is drifting."""

from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise, takewhile

import numpy as np

from driftd.config.settings import Settings
from driftd.engine.baseline import Baseline, Subject, Window, random_stream, running_totals
from driftd.engine.calibration import Calibration, calibrate, recalibrate
from driftd.engine.detectors import Detector
from driftd.engine.effect import effect_of
from driftd.engine.events import MonitorStatus
from driftd.engine.evidence import Evidence, weigh
from driftd.engine.history import History
from driftd.engine.maps.coders import SPECIAL
from driftd.engine.maps.encoded import Encoded
from driftd.engine.maps.field import FieldMap
from driftd.engine.maps.probes import Kind
from driftd.engine.noise import Noise
from driftd.engine.panes import CHECKS_PER_WINDOW, Cuts, Ladder
from driftd.engine.reach import Reach
from driftd.engine.schedule import Schedule, finished
from driftd.engine.screen import screen
from driftd.engine.summary import Sums
from driftd.engine.trust import STREAM_MARGIN, Traffic, can_begin
from driftd.stats.effect import RAREST, Effect
from driftd.values import numbers

CALM_REVIEWS = CHECKS_PER_WINDOW // 2  # half a window without a trace of the change ends it
_EASE = 0.35  # of the thresholds, for a trace
_TRACE_CHANCE = 3e-4
_REVIEWED_LEVELS = 4


@dataclass(frozen=True)
class Alarm:
    pane: int
    onset: int  # the last pane before the change
    evidence: Evidence


@dataclass
class Monitor:
    baseline: Baseline
    noise: Noise
    ladder: Ladder
    min_effect: float
    history: History
    schedule: Schedule
    detector: Detector | None
    previous: int = SPECIAL
    calibration: Calibration | None = None
    alarm: Alarm | None = None
    fired: list[int] = field(default_factory=list)  # the panes in which the detector did
    calm: int = 0
    warned: bool = False

    def __post_init__(self) -> None:
        self.statuses: dict[object, MonitorStatus] = {}  # the last one, by what it rests on besides the calibration

    @staticmethod
    def begin(baseline: Baseline, settings: Settings, ladder: Ladder, pane: int) -> "Monitor":
        subject, width = baseline.subject, baseline.blocks.shape[1]
        rng = random_stream(settings.seed, subject.key, baseline.version, 0)
        noise = Noise.of(baseline, settings.block_length, settings.permutations, rng)
        history, schedule = History.begin(pane, ladder, width), Schedule.begin(ladder, width, pane)
        detector = None if subject.settings.method == "rff-mmd" else Detector(subject.settings, settings.seed)
        return Monitor(baseline, noise, ladder, settings.min_effect_of(subject.settings), history, schedule, detector)

    @property
    def subject(self) -> Subject:
        return self.baseline.subject

    @cached_property
    def reach(self) -> Reach:
        assert self.calibration
        return Reach() if self.detector else Reach.of(self.baseline, self.noise, self.calibration, self.min_effect)

    def keep_schedule(
        self, share: float, settings: Settings, pane_time: float, executor: Executor | None
    ) -> Calibration | None:
        """Start or collect a calibration if it is time. Returns one that takes effect now."""
        schedule, baseline, pane = self.schedule, self.baseline, self.history.now
        if schedule.quiet and schedule.pending is None and pane >= schedule.due:
            blocks = schedule.buffer.blocks
            rows = float(blocks[:, baseline.features.width :].sum())
            traffic = Traffic(max(rows, 1) / (len(blocks) * schedule.buffer.resolution), pane_time)
            job = partial(calibrate, baseline, self.noise, share, settings, blocks, traffic, self.calibration)
            schedule.start(
                job if can_begin(baseline, self.noise, rows) else None, rows / baseline.share, pane, executor
            )
        calibration = schedule.collect(pane)
        if not schedule.quiet and pane >= schedule.due:
            schedule.spoil(pane) if self.alarm else schedule.restart(pane)
        if calibration:
            self._use(calibration)
        return calibration

    def rebudget(self, share: float, settings: Settings) -> None:
        renew = partial(recalibrate, self.baseline, self.noise, share, settings)
        if self.calibration:
            self._use(renew(self.calibration.stream))
        if self.schedule.pending:
            self.schedule.pending = finished(renew(self.schedule.pending.result().stream))

    def stage(self, rows: Encoded, cuts: Cuts) -> None:
        self.history.rebase()
        totals, self.previous = running_totals(self.baseline.features, rows, cuts, self.history.total, self.previous)
        self._stage(totals, cuts)
        if self.detector:
            fired = self.detector.detect(numbers(rows.column(self.subject.settings.columns[0]))[0])
            panes = [cuts.pane_of(row if rows.index is None else rows.index[row]) for row in fired]
            self.fired = [pane for pane in self.fired if pane > cuts.first] + panes

    def stage_sums(self, sums: Sums, cuts: Cuts) -> None:
        self.history.rebase()
        totals, self.previous = sums.running_totals(self.baseline.features, cuts, self.history.total, self.previous)
        self._stage(totals, cuts)

    def next_turn(self, first: int, last: int) -> Alarm | int | None:
        """In these staged panes: a quiet monitor's next alarm, or where a drifting one recovers."""
        if self.alarm:
            return self.next_recovery(first, last)
        return self._next_detection(first, last) if self.detector else self.next_alarm(first, last)

    def sound(self, alarm: Alarm) -> None:
        self.alarm, self.calm = alarm, 0
        self.schedule.spoil(alarm.pane)

    def next_alarm(self, first: int, last: int) -> Alarm | None:
        """The first change that shows in the staged panes from `first` to `last`."""
        if first > last or not self.calibration or not len(hits := self._screen(first, last, trace=False)):
            return None
        hits = hits[np.argsort(hits[:, 0], kind="stable")]
        starts = np.flatnonzero(np.diff(hits[:, 0], prepend=-1, append=-1))
        alarms = (self._confirm(hits[start:stop], trace=False) for start, stop in pairwise(starts))
        return next(filter(None, alarms), None)

    def trace(self, pane: int, shortest: int = 0) -> Alarm | None:
        """A change by a lower standard: enough to keep an incident open, or to be named in one."""
        if not self.calibration:
            return None
        hits = self._screen(pane, pane, trace=True)
        return self._confirm(hits[hits[:, 1] >= shortest], trace=True)

    def next_recovery(self, first: int, last: int) -> int | None:
        """The staged pane at which the change has been gone long enough."""
        assert self.alarm
        step, longest = int(self.ladder.steps[-1]), int(self.ladder.lengths[-1])
        # A short change is not over until it has left the longest window, or it would be found there again.
        first = max(first, self.alarm.pane + longest - (CALM_REVIEWS - 1) * step)
        panes = [p for p in range(-(-first // step) * step, last + 1, step) if self.window(p - step, p).rows]
        shortest = max(0, len(self.ladder.lengths) - _REVIEWED_LEVELS)
        while panes:
            # Only the last trace among the reviews that could end it counts, so look for it from their end.
            ahead, panes = panes[: CALM_REVIEWS - self.calm], panes[CALM_REVIEWS - self.calm :]
            calm = sum(1 for _ in takewhile(lambda pane: not self.trace(pane, shortest), reversed(ahead)))
            self.calm = calm + self.calm * (calm == len(ahead))
            if self.calm >= CALM_REVIEWS:
                return ahead[-1]
        return None

    def window(self, start: int, stop: int) -> Window:
        return self.baseline.window(self.history.at(stop) - self.history.at(start), stop - start)

    def effect(self, start: int, stop: int) -> Effect:
        assert self.calibration
        level = self.calibration.levels[self.ladder.level(stop - start)]
        inflation = max(1.0, level.surplus / STREAM_MARGIN) if self.calibration.dependent_stream else 1.0
        totals = np.array([self.history.at(mark) for mark in (*self.history.marks(stop), stop) if mark >= start])
        rows = totals[:, self.baseline.features.width :].sum(axis=1)
        middle = np.abs(rows - (rows[0] + rows[-1]) / 2).argmin()
        return effect_of(self.baseline, level, np.diff(totals[[0, middle, -1]], axis=0), inflation)

    def _use(self, calibration: Calibration) -> None:
        if calibration is not self.calibration:
            self.calibration, self.statuses = calibration, {}
            vars(self).pop("reach", None)

    def _stage(self, totals: np.ndarray, cuts: Cuts) -> None:
        self.history.stage(totals, cuts)
        self.schedule.buffer.extend(totals, cuts)

    def _next_detection(self, first: int, last: int) -> Alarm | None:
        pane = next((pane for pane in self.fired if first <= pane <= last), None)
        if pane is None or not self.calibration:
            return None
        location, alarms = self.baseline.features.probes[0].start, []
        for sign in (1, -1):
            evidence = Evidence(None, 0, location, sign * np.eye(1, self.baseline.features.width, location)[0], 0, 0)
            alarms.append(Alarm(pane, self._onset(pane, evidence), evidence))
        return max(alarms, key=lambda alarm: self._strength(alarm.onset, pane, alarm.evidence))

    def _screen(self, first: int, last: int, trace: bool) -> np.ndarray:
        history, baseline, limits = self.history, self.baseline, self.calibration
        assert limits
        bins = baseline.features.bins if isinstance(baseline.features, FieldMap) else 0
        return screen(
            (history.rings, history.totals, history.ends, history.now, history.born),
            (self.ladder.lengths, self.ladder.steps),
            (baseline.profile, baseline.peers),
            baseline.probe_table,
            (limits.weights, limits.limits, limits.slacks, limits.floors, limits.typical_rows),
            first,
            last,
            _EASE if trace else 1.0,
            (bins, max(RAREST, 1 / baseline.rows), self._least_effect(trace)),
        )

    def _least_effect(self, trace: bool) -> float:
        return self.min_effect / (2 if trace else 1)

    def _confirm(self, hits: np.ndarray, trace: bool) -> Alarm | None:
        """`hits` are those of one pane."""
        assert self.calibration
        found, least = [], self._least_effect(trace)
        for pane, at, probe, column in sorted(hits.tolist(), key=lambda hit: (-hit[1], hit[2])):
            start, level = pane - int(self.ladder.lengths[at]), self.calibration.levels[at]
            window, chance = self.window(start, pane), self.calibration.chances[at, probe]
            chance = max(chance, min(chance**0.5, _TRACE_CHANCE)) if trace else chance
            longest = window.rows / window.panes * self.ladder.lengths[-1]
            evidence = weigh(self.baseline, level, window, probe, column, chance, longest)
            if evidence and self._passes_probation(evidence):
                if self.alarm and evidence.least_effect >= least:
                    return self.alarm
                found.append((evidence, start))
        effects: dict[int, float] = {}
        for evidence, start in sorted(found, key=lambda pair: pair[0].p_value or 0):
            if evidence.least_effect < least and start not in effects:
                effects[start] = self.effect(start, pane).low
            if max(evidence.least_effect, effects.get(start, 0)) >= least:
                return self.alarm or Alarm(pane, self._onset(pane, evidence), evidence)
        return None

    def _passes_probation(self, evidence: Evidence) -> bool:
        assert self.calibration
        is_fault = self.baseline.features.probes[evidence.probe].kind in (Kind.FAULTS, Kind.ONSETS)
        return is_fault or bool(self.alarm) or evidence.size >= self.calibration.least_effect

    def _onset(self, pane: int, evidence: Evidence) -> int:
        """The likeliest start of a step along the direction of the change."""
        return max(reversed(self.history.marks(pane)), key=lambda mark: self._strength(mark, pane, evidence))

    def _strength(self, start: int, stop: int, evidence: Evidence) -> float:
        window = self.window(start, stop)
        return float(evidence.direction @ window.deviation / np.sqrt(window.spread)) if window.rows else -np.inf
