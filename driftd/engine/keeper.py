"""The life of baselines: learnt from the stream, put to work, replaced on request, and kept for a rollback."""

from collections.abc import Collection
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

import numpy as np

from driftd.config.settings import MonitorSettings, Settings
from driftd.config.units import Span
from driftd.engine.baseline import RELEASE, Baseline, Source
from driftd.engine.events import BaselineRecord, Event
from driftd.engine.incidents import Incidents
from driftd.engine.judge import Judge
from driftd.engine.learner import CHUNK_ROWS, Learner
from driftd.engine.maps.encoded import Encoded
from driftd.engine.panes import MAX_PANES, Cutter, Ladder, season_of
from driftd.engine.plan import Schema, plan
from driftd.engine.releases import Releases
from driftd.engine.rows import Rows
from driftd.engine.traffic import Rejects, Volume
from driftd.engine.trail import Trail
from driftd.engine.wording import quote
from driftd.errors import InputError

KEPT_VERSIONS = 3  # of each monitor, the active one included


@dataclass
class Version:
    record: BaselineRecord
    baselines: list[Baseline]  # the monitor's own, then its segments'


@dataclass
class Keeper:
    judge: Judge
    cutter: Cutter
    releases: Releases | None
    learners: list[Learner] = field(default_factory=list)
    versions: dict[str, list[Version]] = field(default_factory=dict)
    schema: Schema | None = None
    version: int = 0

    def __post_init__(self) -> None:
        self._plan: tuple[Settings, Schema | None, dict[str, MonitorSettings]] | None = None

    @staticmethod
    def begin(settings: Settings, incidents: Incidents, records: int = 0) -> "Keeper":
        assert settings.window
        ladder = Ladder.up_to(settings.window)
        judge = Judge(settings, ladder, Trail.begin(ladder, records), incidents)
        releases = Releases(settings.new_baseline_on) if settings.new_baseline_on else None
        keeper = Keeper(judge, Cutter(ladder.pane, season_of(settings)), releases)
        keeper.watch_traffic()
        return keeper

    @property
    def settings(self) -> Settings:
        return self.judge.settings

    @property
    def known_schema(self) -> Schema | None:
        return self.schema or next((learner.schema for learner in self.learners if learner.schema), None)

    @property
    def planned(self) -> dict[str, MonitorSettings]:
        """The monitors of fields, as far as they are known yet."""
        settings, schema = self.settings, self.known_schema
        if self._plan is None or self._plan[0] is not settings or self._plan[1] is not schema:
            monitors = plan(settings, schema) if schema else map(settings.completed, settings.watched)
            self._plan = settings, schema, {monitor.title: monitor for monitor in monitors}
        return self._plan[2]

    def consume(self, rows: Rows | None, executor: Executor | None) -> list[Event]:
        events: list[Event] = []
        done = 0
        while rows and done < len(rows):
            # A short remainder would cost as much as a whole chunk.
            size = CHUNK_ROWS if len(rows) - done > 1.5 * CHUNK_ROWS else len(rows) - done
            part = self._with_releases(rows.take(slice(done, done + size)), events)
            own = [self._own_rows(learner, part) for learner in self.learners]
            limits = [self._limit(learner, part, index) for learner, index in zip(self.learners, own, strict=True)]
            if room := min([len(part), *limits]):
                cuts = self.cutter.cut(room, None if part.times is None else part.times[:room], self._appointment())
                part, done = part.take(slice(cuts.rows)), done + cuts.rows
                if self.releases:
                    self.releases.note(part.table[RELEASE], self.judge.trail.records)
                events += self.judge.judge(part, cuts, executor)
                events += self._teach(part)
                if self.releases and cuts.last // MAX_PANES > cuts.first // MAX_PANES:
                    events += self._retire(self.releases)
                ready = [learner for learner in self.learners if learner.full]
            else:
                ready = [learner for learner, limit in zip(self.learners, limits, strict=True) if not limit]
            for learner in ready:
                events += self._graduate(learner)
        return events

    def learn(self, monitors: tuple[MonitorSettings, ...] | None, reason: str, stand_in: bool = False) -> None:
        """Learn from the rows to come. A stand-in, learnt from one window, catches gross faults meanwhile."""
        settings, self.version = self.settings, self.version + 1
        window = settings.window
        assert window
        goal = settings.reference.span or settings.default_reference(window.timed or bool(settings.season))
        goals: list[tuple[Span, Source]] = [(goal, "stream")]
        if stand_in and (goal.timed != window.timed or goal.size > 2 * window.size) and not settings.season:
            goals.insert(0, (window if window.timed else Span(max(window.size, 1000)), "stand-in"))
        release = max(self.releases.numbers.values(), default=0) if self.releases else 0
        for span, origin in goals:
            cutter = Cutter(self.cutter.pane, self.cutter.season)
            self.learners.append(Learner(settings, monitors, span, cutter, self.version, reason, origin, release))

    def adopt(self, learner: Learner) -> list[Event]:
        baselines = learner.finish()
        events, now = self.judge.adopt(baselines), self.judge.now
        self.schema, self.version = self.schema or learner.schema, max(self.version, learner.version)
        if learner.origin == "stand-in":
            return events
        for name in dict.fromkeys(baseline.subject.name for baseline in baselines):
            own = [baseline for baseline in baselines if baseline.subject.name == name]
            record = BaselineRecord(name, learner.version, learner.rows, now.record, now.time, learner.reason, True)
            self.versions[name] = [*self.versions.get(name, []), Version(record, own)][-KEPT_VERSIONS:]
        if self.settings.reference.rolling and learner.monitors:
            self.learn(learner.monitors, "rolling")
        return events

    def stop(self, names: Collection[str], reason: str) -> list[Event]:
        """These monitors neither judge nor learn any more."""
        for learner in self.learners:
            learner.forget(set(names))
        self.learners = [learner for learner in self.learners if learner.monitors != ()]
        return self.judge.drop(lambda subject: subject.name in names, reason)

    def accept(self, names: Collection[str] | None) -> list[Event]:
        chosen = self._chosen(names)
        events = self.stop(chosen, "the present was accepted as the new baseline")
        if self.schema and (monitors := tuple(monitor for name, monitor in self.planned.items() if name in chosen)):
            self.learn(monitors, "accepted", stand_in=True)
        self.watch_traffic()
        return events

    def rollback(self, names: Collection[str] | None) -> list[Event]:
        """Back to the last baseline if another is still being learnt, else to the one before it."""
        active = {record.monitor for record in self.records() if record.active}
        chosen = list(self.planned) if names is None else self._chosen(names)
        earlier = {
            name: kept[: -1 if name in active else None] for name, kept in self.versions.items() if name in chosen
        }
        lacking = sorted(name for name in chosen if not earlier.get(name))
        if lacking and (names is not None or len(lacking) == len(chosen)):
            raise InputError(f"there is no earlier baseline of {', '.join(lacking) or 'any monitor'}")
        earlier = {name: kept for name, kept in earlier.items() if kept}
        events = self.stop(earlier, "the baseline was rolled back")
        self.versions |= earlier
        release = max(self.releases.numbers.values(), default=0) if self.releases else 0
        baselines = [baseline for kept in earlier.values() for baseline in kept[-1].baselines]
        return events + self.judge.adopt([replace(b, subject=b.subject._replace(release=release)) for b in baselines])

    def records(self) -> list[BaselineRecord]:
        at_work = {(m.subject.name, m.baseline.version) for m in self.judge.monitors.values()}
        records = (version.record for kept in self.versions.values() for version in kept)
        return [replace(record, active=(record.monitor, record.version) in at_work) for record in records]

    def watch_traffic(self) -> None:
        """Begin the traffic monitors that are called for and not at work."""
        judge, settings = self.judge, self.settings
        volumes = (settings.completed(monitor) for monitor in settings.monitors if monitor.type == "volume")
        wanted: list[Volume | Rejects] = [Volume.begin(monitor, settings, self.cutter.season) for monitor in volumes]
        wanted += [Rejects(settings.completed(Rejects().settings))] if judge.incidents.topic else []
        present = {each.settings.title: each for each in judge.traffic}
        judge.traffic = [replace(present.get(each.settings.title, each), settings=each.settings) for each in wanted]

    def _chosen(self, names: Collection[str] | None) -> list[str]:
        known = [*self.planned, *(each.settings.title for each in self.judge.traffic)]
        if unknown := [name for name in names or () if name not in known]:
            raise InputError(f"there is no monitor named {unknown[0]!r}; there are {', '.join(known[:20])}")
        return known if names is None else list(names)

    def _appointment(self) -> int | None:
        """Releases are looked over at a steady pace, and monitors keep schedules of their own."""
        review = (self.cutter.closed // MAX_PANES + 1) * MAX_PANES if self.releases else None
        return min(filter(None, [review, self.judge.appointment]), default=None)

    def _with_releases(self, rows: Rows, events: list[Event]) -> Rows:
        if not self.releases:
            return rows
        numbers, news = self.releases.meet(Encoded(rows.table, len(rows)))
        if news:
            self.learn(
                tuple(self.planned.values()) if self.schema else None, f"new {self.releases.name}", stand_in=True
            )
            notice = f"{self.releases.name} {quote(news)} is new; it is learning a baseline of its own"
            events.append(self.judge.incidents.health(self.judge.now, notice))
        rows = rows.take(slice(len(numbers)))
        return replace(rows, table=rows.table | {RELEASE: numbers})

    def _retire(self, releases: Releases) -> list[Event]:
        """A release ends once it has been absent for a window."""
        trail = self.judge.trail
        marks = [
            m for m in trail.history.marks(trail.history.now) if m <= trail.history.now - self.judge.ladder.lengths[-1]
        ]
        ended = releases.retire(trail.record(marks[-1]) if marks else 0)
        self.learners = [learner for learner in self.learners if learner.release not in ended]
        if not ended:
            return []
        events = self.judge.drop(
            lambda s: s.release in ended and bool(s.settings.columns), f"its {releases.name} has ended"
        )
        self.judge.rebudget()
        return events

    def _own_rows(self, learner: Learner, rows: Rows) -> np.ndarray | None:
        return np.flatnonzero(rows.table[RELEASE] == learner.release) if self.releases else None

    def _limit(self, learner: Learner, rows: Rows, own: np.ndarray | None) -> int:
        """How many of the rows may pass before the learner has all that it wants."""
        if own is None:
            return learner.room(len(rows), rows.times)
        room = learner.room(len(own), None if rows.times is None else rows.times[own])
        if learner.goal == Span(learner.rows + room) and room:
            return int(own[room - 1]) + 1
        return int(own[room]) if room < len(own) else len(rows)

    def _teach(self, rows: Rows) -> list[Event]:
        events = []
        for learner in list(self.learners):
            own = self._own_rows(learner, rows)
            try:
                if part := rows if own is None else rows.take(own):
                    learner.add(part)
            except InputError as error:
                events.append(self._give_up(learner, error))
        return events

    def _graduate(self, learner: Learner) -> list[Event]:
        try:
            learner.finish()
        except InputError as error:
            return [self._give_up(learner, error)]
        # A stand-in that is still learning has been overtaken.
        self.learners = [
            each
            for each in self.learners
            if each is not learner and not (each.version == learner.version and each.origin == "stand-in")
        ]
        return self.adopt(learner)

    def _give_up(self, learner: Learner, error: InputError) -> Event:
        """Only the first reference is worth stopping for: later, other monitors are at work."""
        if self.schema is None:
            raise error
        self.learners = [each for each in self.learners if each is not learner]
        names = ", ".join(monitor.title for monitor in (learner.monitors or ())[:10])
        return self.judge.incidents.health(self.judge.now, f"no usable reference for {names}: {error}")
