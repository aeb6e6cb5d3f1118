"""The engine's status: one entry for each monitor, whatever stage it is at."""

from dataclasses import replace

from driftd.config.settings import MonitorSettings
from driftd.engine import report
from driftd.engine.distributions import distribution
from driftd.engine.events import Distribution, MonitorStatus
from driftd.engine.keeper import Keeper
from driftd.engine.maps.field import FieldMap
from driftd.engine.monitor import Monitor
from driftd.engine.plan import Schema
from driftd.engine.traffic import Rejects


def at_work(keeper: Keeper) -> dict[str, dict[str | None, Monitor]]:
    """Monitors by name and segment. Of several releases, one that drifts is shown, else the newest."""
    shown: dict[str, dict[str | None, Monitor]] = {}
    for monitor in sorted(keeper.judge.monitors.values(), key=lambda m: (bool(m.alarm), m.subject.release)):
        shown.setdefault(monitor.subject.name, {})[monitor.subject.segment] = monitor
    return shown


def statuses(keeper: Keeper, stale: bool) -> list[MonitorStatus]:
    judge, shown = keeper.judge, at_work(keeper)

    def of(monitor: Monitor) -> MonitorStatus:
        # Figures move with the panes, but a sentence quotes the very latest rows.
        moment = monitor.history.now, stale, judge.trail.records if monitor.alarm else None
        if moment not in monitor.statuses:
            onset = judge.incidents.findings.get(monitor.subject.key)
            since = onset.onset_record if onset else 0
            latest = judge.latest(monitor, since, judge.trail.records) if monitor.alarm else {}
            monitor.statuses = {moment: report.status(monitor, latest, stale, keeper.settings.segment_by)}
        return monitor.statuses[moment]

    monitors = []
    for name, settings in keeper.planned.items():
        if name not in shown:
            monitors.append(_waiting(keeper, settings, stale))
            continue
        whole, segments = of(shown[name][None]), [of(monitor) for key, monitor in shown[name].items() if key]
        if whole.state == "ok" and (worst := next((each for each in segments if each.state == "drifting"), None)):
            whole = replace(whole, state="drifting", summary=worst.summary)
        monitors.append(replace(whole, segments=segments))
    return monitors + [each.status(stale) for each in judge.traffic if not isinstance(each, Rejects) or each.seen]


def _waiting(keeper: Keeper, monitor: MonitorSettings, stale: bool) -> MonitorStatus:
    learner = next(
        (
            each
            for each in keeper.learners
            if each.monitors is None or monitor.title in {m.title for m in each.monitors}
        ),
        None,
    )
    schema = keeper.known_schema or Schema()
    kind = "joint" if len(monitor.columns) > 1 else monitor.type or schema.types.get(monitor.columns[0]) or "unknown"
    return MonitorStatus(
        name=monitor.title,
        fields=list(monitor.columns),
        type=kind,
        method=monitor.method,
        state="warming_up" if learner and not stale else "stale",
        note=None if learner else "it has no usable reference",
        within_budget=monitor.method == "rff-mmd",
    )


def distributions(keeper: Keeper, name: str, segment: str | None) -> list[Distribution]:
    monitors = [each[segment] for each in at_work(keeper).values() if segment in each]
    asked = [monitor for monitor in monitors if monitor.subject.name == name]
    columns = asked[0].subject.settings.columns if asked else ()
    by_field = {monitor.subject.settings.columns: monitor for monitor in [*monitors, *asked]}
    shown = []
    for monitor in (by_field[(column,)] for column in columns if (column,) in by_field):
        if isinstance(features := monitor.baseline.features, FieldMap) and (window := report.current(monitor)):
            shown.append(distribution(features, window, keeper.judge.latest(monitor, 0, keeper.judge.trail.records)))
    return shown
