"""What each view draws, as JSON. A position is in milliseconds where records carry times, and else in records."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from driftd.engine.events import Distribution, MonitorStatus, Status
from driftd.engine.watcher import Watcher
from driftd.page.history import History, Json
from driftd.page.shapes import shape
from driftd.page.timeline import EFFECT, FIGURES, Timeline, milliseconds

SPARK_POINTS = 60
SPARK_MS = 6 * 3_600_000
SHOWN_FINDINGS = 8  # of an event
SHOWN_FIELDS = 4
SHOWN_EVENTS = 40  # on the live page, which asks every few seconds


def overview(status: Status, history: History, whole: bool = False) -> Json:
    """Sparklines and events are the recent ones, unless the `whole` stream is wanted."""
    timeline, events = history.timeline, history.events if whole else history.events[-SHOWN_EVENTS:]
    sparks = dict(zip(timeline.names, _sparks(timeline, whole), strict=True))
    return {
        "timed": status.time is not None,
        "now": _position(status.records, status.time),
        "note": status.note,
        "left_out": list(status.left_out.items()),
        "monitors": [row(monitor) | {"spark": sparks.get(monitor.name, [])} for monitor in status.monitors],
        "open": _open(status, timeline),
        "events": [_event(entry, timeline) for entry in events],
        "forgotten": history.forgotten + len(history.events) - len(events),
    }


def monitor_view(monitor: MonitorStatus, history: History) -> Json:
    """All but its `present`."""
    timeline = history.timeline
    known = monitor.name in timeline.names
    figures = timeline.readings[:, timeline.names.index(monitor.name)].T if known else np.empty((len(FIGURES), 0))
    own = [
        entry | {"monitors": [finding for finding in entry["monitors"] if finding["name"] == monitor.name]}
        for entry in history.events
    ]
    incidents = {entry["incident_id"] for entry in own if entry["monitors"]}
    return {
        "monitor": asdict(monitor),
        "series": {"at": timeline.axis.tolist() if known else []}
        | dict(zip(FIGURES, map(_listed, figures), strict=True)),
        "events": [
            _event(entry, timeline)
            for entry in own
            if entry["monitors"] or (entry["event"] == "resolved" and entry["incident_id"] in incidents)
        ],
    }


def present(watcher: Watcher, name: str, segment: str | None = None) -> Json:
    """The part of a monitor's view that only the thread that feeds the Watcher can take."""
    return pictures(watcher.distributions(name, segment)) | {
        "min_effect": watcher.settings.min_effect_of(watcher.monitor_settings(name)),
        "baselines": [asdict(record) for record in watcher.baselines() if record.monitor == name],
    }


def pictures(distributions: Iterable[Distribution]) -> Json:
    """Of a joint monitor's fields, the most changed."""
    ranked = sorted(distributions, key=lambda each: np.sqrt(np.multiply(each.reference, each.current).clip(0)).sum())
    return {"shapes": list(map(shape, ranked[:SHOWN_FIELDS])), "more_shapes": len(ranked[SHOWN_FIELDS:])}


def largest_effects(timeline: Timeline) -> Json:
    """Over all monitors."""
    effects = np.fmax.reduce(timeline.readings[:, :, EFFECT], axis=1, initial=np.nan)
    return {"at": timeline.axis.tolist(), "effect": _listed(effects)}


def row(monitor: MonitorStatus) -> Json:
    keys = ("name", "type", "state", "summary", "note", "effect", "effect_ci", "detectable_shift")
    drifting = sum(segment.state == "drifting" for segment in monitor.segments)
    return {key: getattr(monitor, key) for key in keys} | {"drifting_segments": drifting}


def _open(status: Status, timeline: Timeline) -> Json | None:
    """The open incident, without the monitors that have left it."""
    if not (incident := status.incident):
        return None
    staying = {monitor.name for monitor in status.monitors if monitor.state in ("drifting", "stale")}
    findings = [finding for finding in incident.monitors if finding.name in staying] or incident.monitors
    return _event(replace(incident, monitors=findings).to_dict(), timeline)


def _event(entry: Json, timeline: Timeline) -> Json:
    def onset(record: int) -> float:
        exact = record == entry["onset_record"]
        return _position(record, entry["onset_time"]) if exact else timeline.position_of(record)

    findings = entry["monitors"]
    return {
        "kind": entry["event"],
        "incident": entry["incident_id"],
        "summary": entry["summary"],
        "at": _position(entry["record"], entry["time"]),
        "record": entry["record"],
        "onset": None if entry["onset_record"] is None else onset(entry["onset_record"]),
        "findings": [finding | {"onset": onset(finding["onset_record"])} for finding in findings[:SHOWN_FINDINGS]],
        "more": max(0, len(findings) - SHOWN_FINDINGS),
        "locations": entry["locations"],
    }


def _position(record: int, time: str | None) -> int:
    return record if (moment := milliseconds(time)) is None else moment


def _sparks(timeline: Timeline, whole: bool) -> list[list[Any]]:
    """For each monitor, its peaks in even stretches. A point stands for all that came since the one before."""
    axis = timeline.axis
    if len(axis) < 2:
        return [[] for _ in timeline.names]
    first = axis[0] if whole or not timeline.timed else max(axis[0], axis[-1] - SPARK_MS)
    starts = np.searchsorted(axis, np.linspace(first, axis[-1], min(len(axis), SPARK_POINTS), endpoint=False))
    peaks = np.fmax.reduceat(timeline.readings[:, :, EFFECT], starts).T
    return list(np.where(np.isfinite(peaks), peaks.astype(float).round(2).astype(object), np.array(None)).tolist())


def _listed(values: np.ndarray) -> list[float | None]:
    return [float(f"{value:.3g}") if np.isfinite(value) else None for value in values.tolist()]
