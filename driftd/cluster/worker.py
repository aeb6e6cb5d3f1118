"""A replica's share of one topic: read, summarised, and written in one transaction with the offsets."""

import logging
import time
import uuid
from collections import Counter
from contextlib import ExitStack, closing
from typing import cast

import numpy as np

from driftd.cluster.board import Board
from driftd.cluster.clients import Member, Record, Transactions
from driftd.cluster.plan import Plan, digest
from driftd.cluster.role import Role
from driftd.config.schema import Watch
from driftd.daemon.intake import Intake
from driftd.decode.decoder import Decoder
from driftd.engine import storage
from driftd.engine.merge import stamped
from driftd.engine.summariser import Summariser
from driftd.engine.summary import Cursor
from driftd.sinks.dead_letters import DeadLetters
from driftd.sources.kafka.producer import Producer
from driftd.sources.stream import Messages, Stream

log = logging.getLogger(__name__)

FETCHING = {"fetch_max_wait_ms": 500, "max_partition_fetch_bytes": 2**22}  # few partitions should still fill a poll
COMMIT_SECONDS = 1.0
COMMIT_ROWS = 100_000  # held at a time
# While a baseline is being learnt, the judge reads every row again. Running further ahead would only give it more.
LEAD_OFFSETS = 60_000


class Worker(Role):
    def __init__(self, board: Board, topic: str, watch: Watch) -> None:
        """Raises InputError if the settings give no decoder."""
        super().__init__(board.layout, f"summarise {topic}")
        self.topic, self.watch = topic, watch
        self._board, self._decoder, self._decoding = board, Decoder(watch), digest(watch)
        self._letters: DeadLetters | None = None
        self._share: list[int] | None = None
        self._identifier = f"{self.layout.group}.worker.{uuid.uuid4().hex}"

    def poll(self, wait: float) -> Messages:
        """All that an Intake asks of its source."""
        messages = self._member.poll(wait)
        return self._plan.cutoff.trim(messages) if self._member.settled else Messages()

    def close(self) -> None:
        super().close()
        if self._letters:
            log.error("Gave up on %d rejects that %s did not take", len(self._letters), self.watch.dead_letter_topic)

    def _work(self, stack: ExitStack) -> None:
        if not self._follows_plan():
            return  # outside the group, which leaves the partitions to the replicas that do
        kafka = self.layout.kafka
        self._writer = stack.enter_context(closing(Transactions(kafka, self._identifier)))
        metadata = self._decoder.needs_metadata or bool(self.watch.dead_letter_topic)
        self._member = stack.enter_context(closing(Member(kafka, self.topic, metadata=metadata, **FETCHING)))
        if target := self.watch.dead_letter_topic:
            waiting = self._letters.pending() if self._letters else ()
            self._letters = DeadLetters(f"dead-letters:{self.topic}", Producer(kafka, target), waiting)
            self._letters.start()
            stack.callback(self._letters.stop)
        while not self._stopped.is_set() and self._follows_plan():
            if (share := self._member.share()) is not None:
                self._summarise(share)

    def _follows_plan(self) -> bool:
        if (plan := self._board.plans.get(self.topic)) and plan.decoding != self._decoding:
            self.problem = (
                f"this replica's config decodes {self.topic} unlike the judging replica's, so it takes no part"
            )
        if not plan or plan.decoding != self._decoding:
            return False
        self._plan: Plan = plan
        return True

    def _summarise(self, share: list[int]) -> None:
        """Until the group or the plan changes. What was not committed by then is read again."""
        member, plan, recipe = self._member, self._plan, self._plan.recipe
        lanes = self._take_over([partition for partition in share if partition in self._plan.starts])
        if share != self._share:
            log.info("Summarising %s (partitions: %s)", self.topic, ", ".join(map(str, share)) or "none")
            self._share = share
        intake, heard = Intake(cast(Stream, self), self._decoder, self._letters), dict.fromkeys(lanes, time.monotonic())
        due, committed_rows, self._reported = time.monotonic() + COMMIT_SECONDS, 0, Counter[str]()
        while not self._stopped.is_set() and member.settled and self._board.plans[self.topic] is plan:
            member.pause(set(share) - {partition for partition in lanes if recipe.maps or not self._leads(partition)})
            if read := intake.read(0.5, recipe.fields):
                rows = stamped(*read, recipe.time_field)
                partitions = read[1].partitions
                starts = np.flatnonzero(np.diff(partitions, prepend=-1)).tolist()
                for start, stop in zip(starts, [*starts[1:], None], strict=True):
                    lanes[partition := int(partitions[start])].add(rows.take(slice(start, stop)))
                    heard[partition] = time.monotonic()
            self.problem, held = intake.outage, intake.counts.rows - committed_rows
            if member.settled and not intake.outage and (time.monotonic() >= due or held >= COMMIT_ROWS):
                self._commit(lanes, intake, heard)
                due, committed_rows = time.monotonic() + COMMIT_SECONDS, intake.counts.rows

    def _take_over(self, partitions: list[int]) -> dict[int, Summariser]:
        member, lanes = self._member, {}
        cursors = {partition: self._plan.cursor(partition, member.note(partition)) for partition in partitions}
        beginnings, ends = (member.beginnings(partitions), member.ends(partitions)) if partitions else ({}, {})
        for partition, cursor in cursors.items():
            offset = min(max(cursor.offset, beginnings[partition]), ends[partition])
            member.seek(partition, offset)
            # A summary that does not follow on from the last makes the judge look into what was lost.
            lanes[partition] = Summariser(partition, cursor if offset == cursor.offset else Cursor(-1))
        return lanes

    def _leads(self, partition: int) -> bool:
        starts = self._plan.starts
        judged = max(starts[partition].offset, self._board.positions.get(self.topic, {}).get(partition, 0))
        return self._member.position(partition) > judged + LEAD_OFFSETS // len(starts)

    def _commit(self, lanes: dict[int, Summariser], intake: Intake, heard: dict[int, float]) -> None:
        member, plan = self._member, self._plan
        records: list[Record] = []
        target, rejected = self.layout.summaries(self.topic), dict(Counter(intake.counts.rejected) - self._reported)
        for partition, lane in lanes.items():
            position = member.position(partition)
            is_quiet = time.monotonic() - heard[partition] >= self.layout.kafka.idle_after / 1000
            now = time.time_ns() // 10**6 if is_quiet and position >= member.high_watermark(partition) > 0 else None
            for summary in lane.summaries(plan.recipe, position, intake.after_reject.get(partition, 0), now):
                value = storage.dumps((summary, {} if records else rejected))
                records.append(Record(target, partition, plan.epoch.encode(), value))
        if not records:
            return
        while (letters := self._letters) and not letters.problem and not self._stopped.wait(0.01):
            pass  # dead letters go out before the offsets pass them
        cursors = {record.partition: lanes[record.partition].cursor for record in records}
        self._writer.write(records, member.offsets({p: (each.offset, plan.note(each)) for p, each in cursors.items()}))
        self._reported = Counter(intake.counts.rejected)
