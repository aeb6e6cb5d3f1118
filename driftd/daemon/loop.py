"""The main loop. One thread polls, decodes and judges; all other threads see only what it hands them.

An event, and anything that the clock or a person decided, shows nowhere until a checkpoint holds it: not in a sink,
a snapshot or the answer to a command. So whatever a crash undoes was never seen. If checkpoints fail, things show
all the same, because an alert matters more than its record.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any

from driftd.config.schema import Config
from driftd.daemon.dispatch import Dispatcher
from driftd.daemon.news import News
from driftd.daemon.pipeline import Pipeline
from driftd.daemon.reports import announcement
from driftd.daemon.routing import CONSOLE, Post, Router
from driftd.daemon.saved import SavedDaemon
from driftd.daemon.saver import Saver
from driftd.daemon.topics import Topics
from driftd.engine.events import Event, Status
from driftd.errors import InputError
from driftd.sinks.courier import Courier
from driftd.state.checkpoint import Checkpoint
from driftd.web.snapshot import SinkStatus, Snapshot, TopicStatus

TICK_SECONDS = 1.0
WAIT_SECONDS = 0.1  # for messages, over all topics
COMMIT_SECONDS = 10.0
DRAIN_SECONDS = 5.0

Call = tuple[Callable[[], Any], Future[Any], bool]  # and whether it changes state


@dataclass
class Unsaved:
    """What waits for the checkpoint that is being written."""

    posts: list[Post]
    statuses: dict[str, Status] | None  # None if it holds nothing that must wait
    answers: list[tuple[Future[Any], Any]]
    positions: dict[str, dict[int, int]]


class Loop:
    def __init__(
        self, topics: Topics, saved: SavedDaemon, saver: Saver, own_url: str, show: Callable[[Event], None]
    ) -> None:
        """`configure` must come before `run`."""
        self.topics = topics
        self.router = Router(saved.routing, own_url)
        self.observers: list[Callable[[Snapshot, list[Event]], None]] = []  # called with each snapshot
        self.reload_problem: str | None = None
        self.snapshot: Snapshot | None = None
        self._dispatcher = Dispatcher(saved.sinks, show, lambda name: name in self.router.muted())
        self._saver, self._failing = saver, saved.failing
        self._calls: SimpleQueue[Call] = SimpleQueue()
        self._closed = False
        self._unsaved: Unsaved | None = None
        self._answers: list[tuple[Future[Any], Any]] = []
        self._shown: dict[str, Status] = {}
        self._events = Counter(dict.fromkeys(("drift", "update", "resolved", "health"), 0))
        self._news = News()
        self._delivered = 0
        self._next_commit = 0.0
        self._committed: dict[str, dict[int, int]] = {}  # the positions last saved and handed to the sources

    def configure(self, config: Config) -> None:
        """Does all that can fail first, so that an InputError leaves everything as it was."""
        self._saver.finished(wait=True)
        self._conclude()
        built, frozen = self.topics.prepare(config)
        sinks = self._dispatcher.prepare(config)
        removed = self.topics.install(built, frozen)
        self.router.configure(config, [each.topic for each in self.topics])
        self._dispatcher.install(sinks)
        self._saver.every = config.checkpoint_seconds
        for name, saved in removed.items():
            self._dispatcher.held += self.router.abandon(name)
            if saved.stall:
                self.announce("records", f"{name} is no longer watched", True, name)
        for pipeline, events in built:
            self.report(events, pipeline)
        self._checkpoint(wait=True, show=True)

    def report(self, events: Iterable[Event], pipeline: Pipeline | None = None) -> None:
        for event in events:
            self._dispatcher.held += self.router.route(event, pipeline.watcher if pipeline else None)

    def announce(self, condition: str, summary: str, healthy: bool | None, topic: str | None = None) -> None:
        records = sum(status.records for status in self._shown.values())
        self.report([announcement(condition, summary, healthy, topic, records)])

    def run(self, stopped: Callable[[], bool]) -> None:
        ticks, next_tick = count(), 0.0
        while not (stopped() or self._hopeless() or all(each.source.finished for each in self.topics)):
            tick = time.monotonic() >= next_tick
            self._poll(next(ticks) % len(self.topics) if tick else None)
            self._serve_calls()
            if self._saver.finished():
                self._conclude()
                quiet = all(each.source.bookmark.positions == self._committed.get(each.topic) for each in self.topics)
                if self._saver.due(self._urgent() or self._dispatcher.done != self._delivered, quiet):
                    self._checkpoint()
            if tick:
                self._tick()
                next_tick = time.monotonic() + TICK_SECONDS
        for pipeline in self.topics:
            self.report(pipeline.watcher.flush() if pipeline.source.finished else [], pipeline)
        self._checkpoint(wait=True, show=True)
        self._dispatcher.drain(DRAIN_SECONDS)
        self._next_commit = 0.0
        self._checkpoint(wait=True)
        if self._hopeless():
            raise InputError("\n".join(str(each.halted) for each in self.topics))

    def submit(self, function: Callable[[], Any], changes: bool) -> Future[Any]:
        """Have it run between two polls. If it `changes` state, the answer waits for a checkpoint. For any thread."""
        answer: Future[Any] = Future()
        self._calls.put((function, answer, changes))
        if self._closed:
            self._refuse_calls()
        return answer

    def close(self) -> None:
        self._closed = True
        self._refuse_calls()
        self.topics.close()
        self._dispatcher.close()
        self._saver.close()

    def _hopeless(self) -> bool:
        """A config that has never worked is an error. One that has stopped working is waited on to be fixed."""
        return all(
            each.halted and each.watcher.status().judged <= each.intake.counts.judged_before for each in self.topics
        )

    def _poll(self, surveyed: int | None) -> None:
        """A survey waits for the broker, so topics take turns at it."""
        for index, pipeline in enumerate(self.topics):
            others_busy = any(each.intake.busy for each in self.topics if each is not pipeline)
            wait = 0 if others_busy else WAIT_SECONDS / len(self.topics)
            self.report(pipeline.step(index == surveyed, wait), pipeline)

    def _serve_calls(self) -> None:
        for _ in range(self._calls.qsize()):
            function, answer, changes = self._calls.get()
            if not answer.set_running_or_notify_cancel():
                continue
            try:
                result = function()
            except Exception as error:
                answer.set_exception(error)
                if changes and not isinstance(error, InputError):
                    raise  # the state may be half changed, and must not be saved
            else:
                if changes:
                    self._answers.append((answer, result))
                else:
                    answer.set_result(result)

    def _refuse_calls(self) -> None:
        with suppress(Empty):
            while answer := self._calls.get_nowait()[1]:
                if answer.set_running_or_notify_cancel():
                    answer.set_exception(OSError("the daemon is stopping; nothing was done"))

    def _urgent(self) -> bool:
        return bool(self._dispatcher.held or self._answers or any(each.decided for each in self.topics))

    def _checkpoint(self, wait: bool = False, show: bool = False) -> None:
        self._saver.finished(wait=True)
        self._conclude()
        began, self._delivered = time.monotonic(), self._dispatcher.done
        statuses = self._statuses() if show or self._urgent() else None
        frozen = self.topics.freeze() if self._saver.folder else {}
        daemon = SavedDaemon.model_construct(
            topics={name: each.topic for name, each in frozen.items()},
            routing=self.router.saved,
            sinks=self._dispatcher.save(),
            failing=self._failing,
        )
        engines = {name: each.engine for name, each in frozen.items()}
        self._saver.begin(Checkpoint(daemon.to_json(), engines), began)
        positions = {name: each.topic.bookmark.positions for name, each in frozen.items()}
        self._unsaved, self._answers = Unsaved(list(self._dispatcher.held), statuses, self._answers, positions), []
        for pipeline in self.topics:
            pipeline.decided = False
        if self._saver.finished(wait):
            self._conclude()

    def _conclude(self) -> None:
        unsaved, self._unsaved = self._unsaved, None
        if unsaved is None:
            return
        problem = self._saver.status.problem
        if unsaved.statuses is not None:
            # The snapshot comes first, so that whoever gets an event finds it in the metrics.
            self._shown = unsaved.statuses
            self._publish([notice.report for sink, notice in unsaved.posts if sink == CONSOLE])
        self._dispatcher.release(unsaved.posts)
        for answer, result in unsaved.answers:
            if problem:
                answer.set_exception(OSError(f"done, but a restart would undo it: {problem}"))
            else:
                answer.set_result(result)
        if self._failing != bool(problem):
            self._failing = bool(problem)
            self.announce("checkpoint", problem or "checkpoints are being saved again", not problem)
        if not problem and time.monotonic() >= self._next_commit:
            for pipeline in self.topics:
                if positions := unsaved.positions.get(pipeline.topic):
                    pipeline.source.commit(positions)
            self._committed, self._next_commit = unsaved.positions, time.monotonic() + COMMIT_SECONDS

    def _statuses(self) -> dict[str, Status]:
        statuses = {each.topic: each.watcher.status() for each in self.topics}
        for each in self.topics:
            self._dispatcher.held += self.router.catch_up(statuses[each.topic], each.watcher)
        return statuses

    def _tick(self) -> None:
        if not (self._urgent() or (self._unsaved and self._unsaved.statuses is not None)):
            self._shown = self._statuses()
        self._publish([])

    def _publish(self, events: list[Event]) -> None:
        self._events.update(event.event for event in events)
        couriers: list[Courier[Any]] = [each for name, each in self._dispatcher.outboxes.items() if name != CONSOLE]
        couriers += [each.intake.dead_letters for each in self.topics if each.intake.dead_letters is not None]
        self.snapshot = Snapshot(
            taken=time.monotonic(),
            topics=[TopicStatus(self._shown[each.topic], each.status()) for each in self.topics],
            sinks=[SinkStatus(c.name, len(c), c.failures, c.dropped, c.problem) for c in couriers],
            events=dict(self._events),
            muted=self.router.muted(),
            checkpoint=self._saver.status,
            reload_problem=self.reload_problem,
        )
        for topic, status in self._shown.items():
            self._news.announce(topic, status)
        for observe in self.observers:
            observe(self.snapshot, events)
