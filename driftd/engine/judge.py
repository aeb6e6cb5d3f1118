"""Judging panes: every monitor sees the same panes, and their verdicts become events in the order of the stream."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property

from driftd.config.settings import Settings
from driftd.engine import evidence, report
from driftd.engine.baseline import Baseline, Subject
from driftd.engine.events import Event, Finding
from driftd.engine.incidents import Incidents, Moment
from driftd.engine.maps.encoded import Encoded
from driftd.engine.monitor import Alarm, Monitor
from driftd.engine.panes import Cuts, Ladder
from driftd.engine.rows import Rows
from driftd.engine.summary import Sums
from driftd.engine.traffic import Rejects, Volume
from driftd.engine.trail import Trail
from driftd.values import Table, take

_WEIGHT_PER_FIELD = 0.25  # of a joint monitor in the budget, where one field's own monitor has 1


@dataclass
class Judge:
    settings: Settings
    ladder: Ladder
    trail: Trail
    incidents: Incidents
    monitors: dict[str, Monitor] = field(default_factory=dict)  # by key
    traffic: list[Volume | Rejects] = field(default_factory=list)
    shares: dict[str, float] = field(default_factory=dict)  # of the budget
    judged: int = 0  # rows

    @property
    def now(self) -> Moment:
        return Moment(self.trail.records, self.trail.time())

    @property
    def appointment(self) -> int | None:
        """The next pane at which thresholds may be computed or take effect. Rows must be cut there."""
        return min((monitor.schedule.appointment for monitor in self.monitors.values()), default=None)

    def adopt(self, baselines: list[Baseline]) -> list[Event]:
        """Begin to watch with these baselines, in place of any for the same monitors."""
        replaced = {(baseline.subject.name, baseline.subject.release) for baseline in baselines}
        evidence.get_ready()
        fresh = [Monitor.begin(baseline, self.settings, self.ladder, self.trail.history.now) for baseline in baselines]
        events = self.drop(lambda subject: (subject.name, subject.release) in replaced, "a new baseline took over")
        self.monitors |= {monitor.subject.key: monitor for monitor in fresh}
        self.rebudget()
        return events

    def drop(self, chosen: Callable[[Subject], bool], reason: str) -> list[Event]:
        keys = [key for key, monitor in self.monitors.items() if chosen(monitor.subject)]
        keys += [each.settings.title for each in self.traffic if chosen(Subject(each.settings))]
        self.monitors = {key: monitor for key, monitor in self.monitors.items() if key not in keys}
        self.traffic = [each for each in self.traffic if each.settings.title not in keys]
        vars(self).pop("_quoted", None)
        return [event for key in keys if (event := self.incidents.remove(key, self.now, reason))]

    def rebudget(self) -> None:
        """Share the budget out. All of a monitor's segments together get as much as the monitor itself."""
        subjects = [monitor.subject for monitor in self.monitors.values()]
        segments = Counter((subject.name, subject.release) for subject in subjects if subject.segment)
        weights = {
            subject.key: max(1.0, min(len(subject.settings.columns), len(subjects)) * _WEIGHT_PER_FIELD)
            / (segments[subject.name, subject.release] if subject.segment else 1)
            for subject in subjects
        }
        total = sum(weights[subject.key] for subject in subjects if subject.settings.method == "rff-mmd") or 1
        self.shares = {key: weight / total for key, weight in weights.items()}
        for key, monitor in self.monitors.items():
            monitor.rebudget(self.shares[key], self.settings)

    def judge(self, rows: Rows, cuts: Cuts, executor: Executor | None) -> list[Event]:
        encoded, records = Encoded(rows.table, len(rows)), self.trail.records
        self.trail.stage(rows, cuts, self._quoted)
        for each in self.traffic if len(rows) else ():
            each.stage(rows, cuts, records)
        maps = (monitor.baseline.features for monitor in self.monitors.values())
        sums = {} if rows.counts is None else dict(zip(self.monitors, Sums.of(rows, maps), strict=True))
        turns: dict[str, Alarm | int | None] = {}
        may_blame = False
        # Joint monitors go first, since only they ask about another's panes. The rest can then let go of theirs at
        # once, and the next monitor finds that memory still in cache.
        for key, monitor in sorted(self.monitors.items(), key=lambda pair: not pair[1].subject.is_joint):
            if sums:
                monitor.stage_sums(sums[key], cuts)
            else:
                monitor.stage(encoded.where(monitor.subject.conditions(self.settings)), cuts)
            if (turn := monitor.next_turn(cuts.first + 1, cuts.last)) or may_blame:
                turns[key], may_blame = turn, may_blame or monitor.subject.is_joint
            else:
                monitor.history.commit()
        events = self._follow({key: turns[key] for key in self.monitors if key in turns}, cuts.last)
        self.judged += rows.records * any(monitor.calibration for monitor in self.monitors.values())
        for key in turns:
            self.monitors[key].history.commit()
        self.trail.commit()
        return events + self._keep_schedules(executor)

    @cached_property
    def _quoted(self) -> list[str]:
        return sorted({name for monitor in self.monitors.values() for name in self._quotable(monitor)})

    def _quotable(self, monitor: Monitor) -> set[str]:
        """The fields that the monitor's sentences need of the latest rows."""
        first = monitor.baseline.features.coders[0]
        return {*dict(monitor.subject.conditions(self.settings))} | ({first.field} if first.type != "vector" else set())

    def _follow(self, turns: dict[str, Alarm | int | None], last: int) -> list[Event]:
        events: list[Event] = []
        while True:
            due = {key: turn.pane if isinstance(turn, Alarm) else turn for key, turn in turns.items() if turn}
            pane = min([*due.values(), *(each.turns[0][0] for each in self.traffic if each.turns), last + 1])
            if pane > last:
                return events
            changing = {key: turns[key] for key in due if due[key] == pane}
            findings = self._raise({key: turn for key, turn in changing.items() if isinstance(turn, Alarm)})
            ended = [key for key, turn in changing.items() if not isinstance(turn, Alarm)]
            for key in ended:
                self.monitors[key].alarm = None
            for key in changing | findings:
                turns[key] = self.monitors[key].next_turn(pane + 1, last)
            for each in self.traffic:
                if each.turns and each.turns[0][0] <= pane:
                    finding = each.turns.pop(0)[1]
                    findings |= {each.settings.title: finding} if finding else {}
                    ended += [] if finding else [each.settings.title]
            events += self._announce(pane, findings, ended)

    def _announce(self, pane: int, findings: dict[str, Finding], ended: list[str]) -> list[Event]:
        trail, events = self.trail, []
        now = Moment(trail.record(pane), trail.time(pane))
        if findings:
            record, marks = next(iter(findings.values())).onset_record, trail.history.marks(pane)
            start = next((mark for mark in reversed(marks) if trail.record(mark) <= record), marks[0])
            locations = trail.locations(self.incidents.topic, start, pane)
            events.append(self.incidents.add(findings, now, Moment(record, trail.time(start)), locations))
        return events + [event for key in ended if (event := self.incidents.remove(key, now))]

    def _raise(self, alarms: dict[str, Alarm]) -> dict[str, Finding]:
        """Findings, the most telling first. A field that a joint monitor blames is heard too, and comes before it."""
        for key, alarm in alarms.items():
            self.monitors[key].sound(alarm)
        # Where the whole has changed, so has each segment, and that is no news.
        subjects = {key: self.monitors[key].subject for key in alarms}
        keys = [
            key for key, s in subjects.items() if not (s.segment and self.monitors[s._replace(segment=None).key].alarm)
        ]
        findings = {key: self._find(self.monitors[key]) for key in keys}
        for key in (key for key in keys if len(findings[key].fields) <= 2 and subjects[key].is_joint):
            for other in self.monitors.values():
                is_blamed = other.subject.settings.columns in [(name,) for name in findings[key].fields]
                is_heard = is_blamed and other.subject[1:] == subjects[key][1:] and not other.alarm
                if is_heard and (trace := other.trace(alarms[key].pane)):
                    other.sound(trace)
                    findings[other.subject.key] = self._find(other)

        def rank(key: str) -> tuple[bool, float, float, str]:
            return (
                self.monitors[key].subject.is_joint,
                findings[key].p_value or 1,
                -findings[key].effect,
                key,
            )

        return {key: findings[key] for key in sorted(findings, key=rank)}

    def _find(self, monitor: Monitor) -> Finding:
        assert monitor.alarm
        onset, record = self.trail.record(monitor.alarm.onset), self.trail.record(monitor.alarm.pane)
        return report.finding(monitor, onset, self.latest(monitor, onset, record), self.settings.segment_by)

    def latest(self, monitor: Monitor, start: int, stop: int) -> Table:
        """The monitor's last rows between two records."""
        rows = self.trail.rows(start, stop, self._quotable(monitor))
        index = Encoded(rows.table, len(rows)).where(monitor.subject.conditions(self.settings)).index
        return rows.table if index is None else take(rows.table, index)

    def _keep_schedules(self, executor: Executor | None) -> list[Event]:
        """A monitor that turns out blunt says so, once."""
        notes, pane_time = [], self.trail.pane_time(self.ladder)
        for key, monitor in self.monitors.items():
            calibration = monitor.keep_schedule(self.shares[key], self.settings, pane_time, executor)
            is_news = calibration and not (calibration.least_effect or monitor.warned or monitor.subject.segment)
            if is_news and (note := monitor.reach.limitation):
                monitor.warned = True
                notes.append(f"{monitor.subject.name}: {note}")
        more = f" (and {len(notes) - 1} more monitors; see their status)" if len(notes) > 1 else ""
        return [self.incidents.health(self.now, notes[0] + more)] if notes else []
