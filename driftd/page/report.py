"""The data of a report: a backtest, recorded while a Watcher works, or a comparison of two tables."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from driftd.engine.compare import LEVEL, Comparison
from driftd.engine.events import Event, MonitorStatus, Status
from driftd.engine.merge import Origin
from driftd.engine.watcher import Watcher
from driftd.page import views
from driftd.page.history import History, Json
from driftd.page.timeline import MAX_POINTS
from driftd.values import Table, length, take

LONGEST_STEP = 1024  # rows, so that an event's picture is taken soon after it
READINGS = 24_000  # points times monitors, which bounds the time that charts add
FEWEST_POINTS = 96
ROWS_PER_POINT = 2000  # a point costs about as much as judging these, so a short file gets the fewest


class Recorder:
    """Feeds a Watcher in steps that are small enough to chart. Its events do not depend on the steps."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._history = History()
        self._affordable = MAX_POINTS
        self._unseen = 0  # rows since the last point
        self._shifts: dict[str, float] = {}
        self._incidents: set[tuple[str, str | None]] = set()

    def update(self, table: Table, origin: Origin | None, expected: float) -> Iterator[Event]:
        """`expected` is the best guess so far at how many rows there will be."""
        points = max(FEWEST_POINTS, min(self._affordable, int(expected) // ROWS_PER_POINT))
        spacing = max(1, int(expected) // points)
        step = min(spacing, LONGEST_STEP)
        for start in range(0, length(table) if origin is None else len(origin.offsets), step):
            part = slice(start, start + step)
            origins = origin and Origin(*(None if each is None else each[part] for each in origin))  # type: ignore[arg-type]
            events = self._watcher.update(take(table, part), origins)
            self._unseen += step
            if events or self._unseen >= spacing:
                yield from self.note(events)

    def note(self, events: list[Event]) -> list[Event]:
        """Take a point, with the events that the Watcher has just raised."""
        status, self._unseen = self._watcher.status(), 0
        self._history = self._history.extended(status, events, self._watcher.distributions, favour_recent=False)
        self._affordable = min(MAX_POINTS, READINGS // max(1, len(status.monitors)))
        self._shifts |= {each.name: each.detectable_shift for each in status.monitors if each.detectable_shift}
        self._incidents |= {(name, event.incident_id) for event in events for name in event.joined}
        return events

    def report(self, status: Status) -> Json:
        watcher, history = self._watcher, self._history
        data = views.overview(status, history, whole=True)
        incidents = Counter(name for name, _ in self._incidents)
        details = []
        for monitor, row in zip(status.monitors, data["monitors"], strict=True):
            shift = {"detectable_shift": self._shifts.get(monitor.name)}  # the last window may have been empty
            row |= shift | {"incidents": incidents[monitor.name]}
            details.append(views.monitor_view(monitor, history) | views.present(watcher, monitor.name))
            details[-1]["monitor"] |= shift
        data["monitors"].sort(key=lambda row: (-row["incidents"], row["type"] == "joint"))
        zone = watcher.settings.time_zone.key
        return data | {
            "kind": "replay",
            "zone": zone,
            "views": details,
            "series": views.largest_effects(history.timeline),
        }


def comparison_report(comparison: Comparison) -> Json:
    rows, details = [], []
    by_field = {each.field: each for found in comparison.distributions.values() for each in found}
    for finding in comparison.findings:
        own = comparison.distributions.get(finding.name)
        distributions = own or [by_field[field] for field in finding.fields if field in by_field]
        monitor = MonitorStatus(
            finding.name,
            finding.fields,
            "multivariate" if not own else "numeric" if own[0].edges else "categorical",
            "rff-mmd",
            "drifting" if finding.name in comparison.drifted else "ok",
            summary=finding.summary if (finding.p_value or 0) <= LEVEL else None,  # or it would describe noise
            effect=finding.effect,
            effect_ci=finding.effect_ci,
            psi=finding.psi,
        )
        shared: Json = {"p_value": finding.p_value, "events": []}
        rows.append(views.row(monitor) | shared)
        details.append({"monitor": asdict(monitor)} | views.pictures(distributions) | shared)
    left_out = list(comparison.left_out.items())
    return {"kind": "compare", "monitors": rows, "views": details, "events": [], "left_out": left_out}
