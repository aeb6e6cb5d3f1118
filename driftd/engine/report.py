"""A monitor's figures and words, for events and for the status."""

from dataclasses import replace

import numpy as np

from driftd.engine.baseline import Baseline, Window
from driftd.engine.events import Finding, MonitorStatus
from driftd.engine.explain import explain
from driftd.engine.monitor import Monitor
from driftd.engine.reach import TOO_BLUNT, effective_size
from driftd.engine.wording import quote, rounded
from driftd.stats.effect import Effect
from driftd.values import Table


def finding(monitor: Monitor, onset_record: int, latest: Table, segment_by: str | None) -> Finding:
    alarm = monitor.alarm
    assert alarm
    window, effect = monitor.window(alarm.onset, alarm.pane), monitor.effect(alarm.onset, alarm.pane)
    found = describe(
        monitor.baseline, window, effect, alarm.evidence.p_value, alarm.evidence.column, latest, onset_record
    )
    return replace(found, summary=_in_segment(monitor, segment_by, found.summary), segment=monitor.subject.segment)


def describe(
    baseline: Baseline,
    window: Window,
    effect: Effect,
    p_value: float | None,
    column: int,
    latest: Table,
    onset_record: int,
) -> Finding:
    summary, fields = explain(baseline, window, column, latest)
    return Finding(
        name=baseline.subject.name,
        summary=summary,
        fields=fields,
        mmd2=mmd2(baseline, window),
        p_value=None if p_value is None else rounded(p_value),
        effect=rounded(effect.size),
        effect_ci=[rounded(effect.low), rounded(effect.high)],
        psi=rounded(effect.psi),
        onset_record=onset_record,
    )


def mmd2(baseline: Baseline, window: Window) -> float:
    """The main kernel's RFF-MMD², where being missing is a point of its own."""
    features, shift = baseline.features, window.deviation / window.rows
    main = features.probes[0]
    return rounded(np.sum((shift[main.columns] / main.unit) ** 2) + np.sum(shift[features.absences] ** 2))


def current(monitor: Monitor) -> Window | None:
    """The longest window that ends now, or the part of it since the onset of a change."""
    now = monitor.history.now
    since = max(now - monitor.ladder.lengths[-1], monitor.alarm.onset if monitor.alarm else 0)
    start = next((mark for mark in monitor.history.marks(now) if mark >= since), None)
    window = None if start is None else monitor.window(start, now)
    return window if window and window.rows > 1 else None


def status(monitor: Monitor, latest: Table, stale: bool, segment_by: str | None) -> MonitorStatus:
    baseline, calibration, window, now = monitor.baseline, monitor.calibration, current(monitor), monitor.history.now
    coders = baseline.features.coders
    is_young = not calibration or calibration.least_effect > TOO_BLUNT
    is_silent = not window and now - monitor.history.born >= monitor.ladder.lengths[-1]
    bare = MonitorStatus(
        name=monitor.subject.name,
        fields=[coder.field for coder in coders],
        type=coders[0].type if len(coders) == 1 else "joint",
        method=monitor.subject.settings.method,
        state="stale" if stale or is_silent else "drifting" if monitor.alarm else "warming_up" if is_young else "ok",
        within_budget=not monitor.detector,
        baseline=baseline.version,
        segment=monitor.subject.segment,
    )
    if not calibration or not window:
        return bare
    effect, at = monitor.effect(now - window.panes, now), monitor.ladder.level(window.panes)
    threshold = calibration.thresholds[at, 0] * calibration.levels[at].spread(window)
    threshold = max(threshold, calibration.floors[0]) / (window.rows * baseline.features.probes[0].unit) ** 2
    summary = explain(baseline, window, monitor.alarm.evidence.column, latest)[0] if monitor.alarm else None
    return replace(
        bare,
        note=monitor.reach.limitation,
        summary=summary and _in_segment(monitor, segment_by, summary),
        mmd2=mmd2(baseline, window),
        threshold=None if threshold == np.inf or monitor.detector else rounded(threshold),
        effect=rounded(effect.size),
        effect_ci=[rounded(effect.low), rounded(effect.high)],
        psi=rounded(effect.psi),
        effective_sample_size=rounded(effective_size(baseline, calibration)),
        detectable_shift=monitor.reach.shift and rounded(monitor.reach.shift),
    )


def _in_segment(monitor: Monitor, segment_by: str | None, summary: str) -> str:
    return f"where {segment_by} is {quote(monitor.subject.segment)}, {summary}" if monitor.subject.segment else summary
