"""One topic's way from its source into its Watcher, and every decision on that way that rests on the clock."""

import logging
import time

import numpy as np

from driftd.config.units import spell_duration
from driftd.daemon.idleness import Idleness
from driftd.daemon.intake import Counts, Intake
from driftd.daemon.reports import health, occurrence
from driftd.daemon.saved import Frozen, SavedTopic, Stall
from driftd.engine.events import Event
from driftd.engine.merge import Origin
from driftd.engine.watcher import Watcher
from driftd.errors import InputError
from driftd.faults import faults
from driftd.sources.stream import Progress
from driftd.values import Table
from driftd.web.snapshot import SourceStatus

log = logging.getLogger(__name__)

OUTAGE_MS = 30_000  # without a broker before monitors turn stale; a restart or a change of leader is quicker


class Pipeline:
    def __init__(
        self, intake: Intake, watcher: Watcher, idle_after: int, stale_after: int, saved: SavedTopic | None = None
    ) -> None:
        """Durations are in milliseconds."""
        self.intake, self.source, self.watcher = intake, intake.source, watcher
        self.topic = self.source.topic
        self.decided = False  # the clock has decided something; whoever saves that clears it
        self.halted: InputError | None = None  # what users must fix before reading goes on
        self._idle_after, self._stale_after = idle_after, stale_after
        self._idleness = Idleness(idle_after / 1000)
        self._assigned: list[int] = []
        self._problem = self.source.problem  # the last one logged
        self._progress: dict[int, Progress] = {}
        self._last_answer = self._last_problem = time.monotonic()
        self._settled = False
        self._restore(saved or SavedTopic())
        self._frozen: Frozen | None = None
        status = watcher.status()
        intake.counts = Counts(judged_before=status.judged, late_before=status.late)

    @property
    def problem(self) -> str | None:
        return str(self.halted) if self.halted else self.intake.outage or self.source.problem

    def start(self) -> None:
        if self.intake.dead_letters is not None:
            self.intake.dead_letters.start()

    def close(self) -> None:
        self.source.close()
        if self.intake.dead_letters is not None:
            self.intake.dead_letters.stop()

    def step(self, survey: bool, wait: float = 0.1) -> list[Event]:
        """Handle one poll. With `survey`, also ask the source how far each partition reaches."""
        if self.halted:
            time.sleep(wait)
            return []
        try:
            rows = self.intake.read(wait, self.watcher.fields)
            now = time.monotonic()
            self._follow_source()
            events = self._report_gaps() + self._feed(rows, survey, now)
        except InputError as error:
            return self._halt(error)
        if not self.intake.outage:
            self._bookmark = self.source.bookmark
        self.source.pause(self.watcher.ahead())
        return events + self._report_silence(now)

    def freeze(self) -> Frozen:
        letters = self.intake.dead_letters
        topic = SavedTopic.model_construct(
            bookmark=self._bookmark,
            after_reject=dict(self.intake.after_reject),
            dead_letters=[] if letters is None else letters.pending(),
            stall=self._stall,
            cluster=self._cluster,
        )
        self._frozen = Frozen(topic, self.watcher.pieces())
        return self._frozen

    def status(self) -> SourceStatus:
        counts = self.intake.counts
        return SourceStatus(
            topic=self.topic,
            problem=self.problem,
            rows=counts.rows,
            rejected=dict(counts.rejected),
            gaps=counts.gaps,
            lag={partition: max(0, end - position) for partition, (position, end) in self._progress.items()},
            last_row_at=counts.last_row_at,
            judged_before=counts.judged_before,
            late_before=counts.late_before,
        )

    def _restore(self, saved: SavedTopic) -> None:
        self._bookmark, self._stall, self.intake.after_reject = saved.bookmark, saved.stall, dict(saved.after_reject)
        self._cluster = saved.cluster

    def _feed(self, rows: tuple[Table, Origin] | None, survey: bool, now: float) -> list[Event]:
        was_idle = self._idleness.idle
        if rows:
            self._idleness.saw_rows(np.flatnonzero(np.bincount(rows[1].partitions)).tolist(), now)
        if survey:
            self._progress = self.source.progress()
            self._idleness.saw_progress({} if self.intake.outage else self._progress, now)

        # The order matters: wait again before any row can run ahead, and stop waiting only once all rows are in.
        for partition in was_idle - self._idleness.idle:
            self.watcher.wake(partition)
        events = self.watcher.update(*rows) if rows else []
        if rows:
            if self._stall and events and events[0].event == "health":
                events[0] = health(events[0], "records", healthy=True)
            self._stall, self._settled = None, False
        for partition in sorted(self._idleness.idle - was_idle):
            events += self.watcher.idle(partition, time.time_ns() // 10**6)
            self.decided = True
        if not self._settled and self._pane_is_over(now):
            events += self.watcher.settle()
            self._settled = self.decided = True
        return events

    def _pane_is_over(self, now: float) -> bool:
        if not (self._assigned and self._idleness.idle == set(self._assigned) and self.watcher.pane_ms):
            return False
        patience = self.watcher.pane_ms + self.watcher.settings.allowed_lateness
        return bool(now - self.intake.counts.quiet_since >= patience / 1000)

    def _follow_source(self) -> None:
        partitions, problem = self.source.partitions, self.problem
        if problem is None and (self._problem or partitions != self._assigned):
            log.info("Reading %s (partitions: %d)", self.topic, len(partitions))
        elif problem and problem != self._problem:
            faults.warning("Retrying: %s", problem)
        self._problem = problem
        if partitions == self._assigned:
            return
        # What was idle at the last checkpoint may have a backlog by now.
        self.watcher.assign(partitions)
        self._idleness = Idleness(self._idle_after / 1000)
        for partition in partitions:
            self.watcher.wake(partition)
        self._assigned, self.decided = partitions, True  # where reading starts may rest on the clock too

    def _report_gaps(self) -> list[Event]:
        events: list[Event] = []
        while self.source.gaps:
            sentence, rewound = self.source.gaps.pop(0)
            self.intake.counts.gaps += 1
            if rewound:
                self.watcher.rewind(rewound)
            for gone in sorted(set(rewound) - set(self.source.partitions)):
                events += self.watcher.idle(gone)
            status = self.watcher.status()
            events.append(occurrence("offsets", sentence, self.topic, status, key=self.source.bookmark.topic_id))
        return events

    def _report_silence(self, now: float) -> list[Event]:
        if problem := self.problem:
            self._last_problem = now
            down = now - self._last_answer >= min(OUTAGE_MS, self._stale_after) / 1000
            return self._stall_as("down", problem) if down else []
        self._last_answer = now
        just_back = now - self._last_problem < self._idle_after / 1000  # a backlog may be on its way
        if just_back or now - self.intake.counts.quiet_since < self._stale_after / 1000:
            return []
        return self._stall_as("silent", f"no usable record from {self.topic} for {spell_duration(self._stale_after)}")

    def _stall_as(self, kind: Stall, reason: str) -> list[Event]:
        known, self._stall = self._stall == kind, kind
        return [] if known else [health(event, "records", healthy=False) for event in self.watcher.stall(reason)]

    def _halt(self, error: InputError) -> list[Event]:
        """The engine may have taken half a batch, so go back to the last checkpoint and stay there."""
        if self._frozen is None:
            raise error
        log.error("Stopped reading %s until the config is fixed and reloaded: %s", self.topic, error)
        self.watcher = self.watcher.load(b"".join(self._frozen.engine), self.watcher.executor)
        self._restore(self._frozen.topic)
        self.halted, self._progress, self.intake.busy = error, {}, False
        self.source.close()
        return self._stall_as("halted", f"{self.topic} cannot be watched: {error}")
