"""The engine's front door: rows in, events out.

The same rows and seed give the same events, however the rows are batched and whenever they arrive.
"""

from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Executor
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import ValidationError

from driftd.config.settings import MonitorSettings, Settings
from driftd.engine import overview, storage
from driftd.engine.events import BaselineRecord, Distribution, Event, Status
from driftd.engine.incidents import Incidents
from driftd.engine.keeper import Keeper
from driftd.engine.merge import REWIND_AFTER, Merger, Origin, stamped
from driftd.engine.reference import learn
from driftd.engine.reload import reload
from driftd.engine.rows import Rows
from driftd.errors import InputError
from driftd.values import NO_TIME, Table, as_table, length, take, times


class Watcher:
    """Watches a stream of rows for changes from a reference. The keywords are the config file's keys.

    `reference` is a table, `{"records": n}` or `{"duration": "7d"}`; left out, it is the start of the stream.

    >>> rng = np.random.default_rng(0)
    >>> watcher = Watcher({"age": rng.normal(40, 9, 5000)})
    >>> watcher.update({"age": rng.normal(40, 9, 5000)})
    []
    >>> [event.event for event in watcher.update({"age": rng.normal(49, 9, 500)})]
    ['drift']
    """

    _UNSAVED: ClassVar[tuple[str, ...]] = ("executor",)

    def __init__(self, reference: Any = None, **settings: Any) -> None:
        if isinstance(reference, Mapping) and reference and all(map(np.isscalar, reference.values())):
            settings, reference = {"reference": reference, **settings}, None
        try:
            parsed = Settings(**settings)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc'])) or 'settings'}: {e['msg']}" for e in error.errors())
            raise InputError("; ".join(problems).replace("Value error, ", "")) from None
        if parsed.reference.file:
            raise InputError("reference.file: a Watcher reads no files; pass the table itself")
        table = None if reference is None else as_table(reference)
        if table and parsed.time_field in table:
            table = take(table, np.argsort(times(table[parsed.time_field]), kind="stable"))
        self._begin(parsed, None if table is None else [table], None, None)

    @classmethod
    def from_settings(
        cls,
        settings: Settings,
        reference: Iterable[Any] | None = None,
        topic: str | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """`reference` is a file's chunks. With a `topic`, rows come with an Origin. `executor` runs calibration."""
        watcher = cls.__new__(cls)
        watcher._begin(settings, reference, topic, executor)
        return watcher

    def _begin(
        self, given: Settings, reference: Iterable[Any] | None, topic: str | None, executor: Executor | None
    ) -> None:
        self.timed = topic is not None or given.time_field is not None
        self.executor = executor
        settings = given.with_defaults(self.timed)
        self.merger = Merger(settings.allowed_lateness)
        self.keeper = Keeper.begin(settings, Incidents(topic, settings.seed))
        self.stalled: str | None = None
        self.warned_of_lateness = False
        if reference is None:
            self.keeper.learn(None, "the start of the stream")
        else:
            self.keeper.adopt(learn(reference, settings))

    @classmethod
    def load(cls, data: bytes, executor: Executor | None = None) -> Self:
        """Go on exactly as the watcher that was dumped would have."""
        watcher = cls.__new__(cls)
        vars(watcher).update(storage.loads(data), executor=executor)
        return watcher

    def dump(self) -> bytes:
        return b"".join(self.pieces())

    def pieces(self) -> list[bytes | memoryview]:
        """The dump, without a copy of the baselines."""
        return storage.pieces({name: value for name, value in vars(self).items() if name not in self._UNSAVED})

    @property
    def settings(self) -> Settings:
        return self.keeper.settings

    @property
    def fields(self) -> dict[str, str] | None:
        """The fields that are read, and as what; None until their types are fixed."""
        keeper, settings = self.keeper, self.settings
        if any(learner.schema is None for learner in keeper.learners):
            return None
        maps = [monitor.baseline.features for monitor in keeper.judge.monitors.values()]
        maps += [collector.features for learner in keeper.learners for collector in learner.collectors]
        fields: dict[str, str] = {
            name: "categorical" for name in (settings.segment_by, settings.new_baseline_on) if name
        }
        fields |= {coder.field: coder.type for features in maps for coder in features.coders}
        return fields | ({settings.time_field: "time"} if settings.time_field else {})

    @property
    def pane_ms(self) -> int | None:
        return self.keeper.cutter.pane.size if self.keeper.cutter.pane.timed else None

    def update(self, batch: Any, origin: Origin | None = None) -> list[Event]:
        """Take in some rows, and return the events that they raise."""
        table = as_table(batch)
        if not (length(table) if origin is None else len(origin.offsets)):
            return []
        return self._arrive(self.merger.push(self._stamped(table, origin)) if self.timed else Rows(table))

    def flush(self) -> list[Event]:
        """Judge the rows still held back, at the end of a finite stream."""
        return self._consume(self.merger.drain()) + self.settle()

    def settle(self) -> list[Event]:
        """Judge the open pane now, because no more rows will come for it."""
        cuts = self.keeper.cutter.close()
        return self.keeper.judge.judge(Rows({}), cuts, self.executor) if cuts else []

    def assign(self, partitions: Iterable[int]) -> None:
        """Wait for these partitions, so that reading one ahead of the others does not look like drift."""
        self.merger.assign(partitions)

    def idle(self, partition: int, now: int | None = None) -> list[Event]:
        """The partition is read to its end: stop waiting for it. `now`, in milliseconds, vouches for its last times."""
        return self._consume(self.merger.rest(partition, now))

    def wake(self, partition: int) -> None:
        """The partition may have rows again: wait for it."""
        self.merger.wake(partition)

    def ahead(self) -> set[int]:
        """The partitions to pause, because their rows pile up waiting for slower ones."""
        return self.merger.ahead()

    def stall(self, reason: str) -> list[Event]:
        """No rows are coming: monitors are stale until some do."""
        known, self.stalled = self.stalled == reason, reason
        return [] if known else [self._health(reason)]

    def rewind(self, partitions: Iterable[int]) -> None:
        """Their offsets start again."""
        self.keeper.judge.trail.rewind(partitions)

    def reconfigure(self, settings: Settings, reference: Iterable[Any] | None = None) -> list[Event]:
        """Unchanged monitors keep their state; new and changed ones warm up alone. On an error, nothing changes."""
        timed = self.keeper.judge.incidents.topic is not None or settings.time_field is not None
        settings = settings.with_defaults(timed)
        if dict(settings) == dict(self.settings):
            return []
        self.keeper, events = reload(self.keeper, settings, reference)
        self.timed, self.merger.lateness = timed, settings.allowed_lateness
        return events

    def start_over(self) -> bool:
        """If new settings have left it with nothing learnt, forget the rows so far, so that they can be given again."""
        keeper, judge = self.keeper, self.keeper.judge
        if keeper.versions or judge.monitors or judge.judged or judge.incidents.open:
            return False
        if not judge.trail.records or any(learner.rows for learner in keeper.learners):
            return False
        stalled, late = self.stalled, self.merger.late
        self._begin(self.settings, None, judge.incidents.topic, self.executor)
        self.stalled, self.merger.late, self.keeper.judge.incidents = stalled, late, judge.incidents
        return True

    def accept(self, names: Collection[str] | None = None) -> list[Event]:
        """Take the present as the new normal, for these monitors or for all."""
        return self.keeper.accept(names)

    def rollback(self, names: Collection[str] | None = None) -> list[Event]:
        return self.keeper.rollback(names)

    def baselines(self) -> list[BaselineRecord]:
        return self.keeper.records()

    def monitor_settings(self, name: str) -> MonitorSettings:
        """One that is gone, as in an event from before a reload, gets the defaults."""
        traffic = {each.settings.title: each.settings for each in self.keeper.judge.traffic}
        return (
            traffic.get(name) or self.keeper.planned.get(name) or self.settings.completed(MonitorSettings(field=name))
        )

    def distributions(self, name: str, segment: str | None = None) -> list[Distribution]:
        """The reference beside the current window, for each of the monitor's fields that has a monitor of its own."""
        return overview.distributions(self.keeper, name, segment)

    def status(self) -> Status:
        keeper, judge = self.keeper, self.keeper.judge
        schema = keeper.known_schema
        return Status(
            records=judge.trail.records,
            judged=judge.judged,
            late=self.merger.late,
            time=judge.trail.time(),
            note=self.stalled or (keeper.learners[-1].progress if keeper.learners else None),
            incident=judge.incidents.open,
            monitors=overview.statuses(keeper, stale=bool(self.stalled)),
            left_out=schema.unwatched(self.settings) if schema else {},
        )

    def _arrive(self, merged: Rows | None) -> list[Event]:
        events = [self._health("records are arriving again")] if self.stalled else []
        self.stalled = None
        events += self._consume(merged)
        if not self.warned_of_lateness and self.merger.late > 100 + self.keeper.judge.trail.records / 10:
            self.warned_of_lateness = True
            events.append(self._health("over a tenth of the records are too late to be judged; raise allowed_lateness"))
        return events

    def _consume(self, rows: Rows | None) -> list[Event]:
        return self.keeper.consume(rows, self.executor)

    def _health(self, summary: str) -> Event:
        return self.keeper.judge.incidents.health(self.keeper.judge.now, summary)

    def _stamped(self, table: Table, origin: Origin | None) -> Rows:
        rows = stamped(table, origin, self.settings.time_field)
        is_hopeless = self.merger.clock == NO_TIME and (origin is None or self.merger.late > REWIND_AFTER)
        if is_hopeless and np.all(rows.times == NO_TIME):
            raise self._timeless(f"; there are {', '.join(list(table)[:20])}")
        return rows

    def _timeless(self, hint: str = "") -> InputError:
        return InputError(f"time_field {self.settings.time_field!r} holds no readable time{hint}")
