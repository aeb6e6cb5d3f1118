"""A stretch of time in a topic, for `replay`. No consumer group is joined, and nothing is committed.

The engine stops waiting for a partition only where the stretch ends in it, so the events rest on no clock.
"""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from driftd.cli.files import Step
from driftd.config.schema import Kafka, Watch
from driftd.daemon.intake import Intake
from driftd.decode import ROUTINE
from driftd.decode.decoder import Decoder
from driftd.engine.watcher import Watcher
from driftd.errors import InputError
from driftd.sources.files.remarks import Remarks
from driftd.sources.kafka.client import Client
from driftd.sources.kafka.source import KafkaSource
from driftd.sources.stream import Bookmark, Messages

WAIT_SECONDS = 0.1
PATIENCE_SECONDS = 30  # with a broker or a schema registry that fails, once reading has begun
BEYOND = 1000  # messages in a row past the end finish a partition; one with a wrong clock must not


class _Bounded(KafkaSource):
    """Gives only the messages that are stamped within `span`, and that were written by the time it was made."""

    def __init__(self, kafka: Kafka, topic: str, span: range, metadata: bool) -> None:
        kafka = kafka.model_copy(update={"group_id": None})
        try:
            with closing(Client(kafka, topic)) as client:
                partitions = client.existing_partitions()
                self._ends = client.ends(partitions)
                self.starts, stops = (self._ends | client.first_since(partitions, at) for at in (span.start, span.stop))
        except Exception as error:  # the client raises many kinds
            raise InputError(f"cannot read {topic} from {','.join(kafka.bootstrap_servers)}: {error}") from None
        super().__init__(kafka, topic, "earliest", Bookmark(self.starts), metadata)
        self.expected = max(1, sum(stops.values()) - sum(self.starts.values()))  # offsets
        self._span = span
        self._beyond: Counter[int] = Counter()  # how many of each partition's last messages lay past the span

    def poll(self, wait: float = WAIT_SECONDS) -> Messages:
        messages = super().poll(wait)
        early = messages.timestamps < self._span.stop
        keep = early & (messages.timestamps >= self._span.start)
        for partition in np.unique(messages.partitions).tolist():
            own = np.flatnonzero(messages.partitions == partition)
            within = np.append(-1 - self._beyond[partition], np.flatnonzero(early[own]))
            last = next(iter(within[np.diff(within, append=len(own)) > BEYOND]), within[-1])
            keep[own] &= (np.arange(len(own)) <= last) & (messages.offsets[own] < self._ends.get(partition, 0))
            self._beyond[partition] = len(own) - 1 - last
        if not messages.values:
            self.progress()  # moves the positions past transaction markers
        return messages.where(keep)

    def has_more(self, partition: int) -> bool:
        return self.bookmark.positions[partition] < self._ends[partition] and self._beyond[partition] < BEYOND


class _Skipped(Remarks):
    def sentences(self) -> list[str]:
        skipped = [f"skipped {count:,} as {reason}" for reason, count in self.rejected.items()]
        return skipped + [f"left out {self.filtered:,} filtered records and tombstones"] * bool(self.filtered)


class Stretch:
    def __init__(self, kafka: Kafka, topic: str, span: range, watch: Watch, watcher: Watcher) -> None:
        """`span` is in milliseconds, of the messages' Kafka timestamps."""
        self.name, self.rows = topic, 0
        self.progress: float | None = 0.0
        self.remarks: Remarks = _Skipped()
        self._watcher, decoder = watcher, Decoder(watch)
        self._source = _Bounded(kafka, topic, span, decoder.needs_metadata)
        self._intake = Intake(self._source, decoder)

    def __iter__(self) -> Iterator[Step]:
        source, intake, watcher = self._source, self._intake, self._watcher
        watcher.assign(source.starts)
        reading, answered = set(source.starts), time.monotonic()
        with closing(source):
            while reading:
                rows = intake.read(WAIT_SECONDS, watcher.fields)
                if source.gaps:
                    raise InputError(f"{source.gaps[0].sentence}; start later with --from")
                if problem := intake.outage or source.problem:
                    if time.monotonic() - answered > PATIENCE_SECONDS:
                        raise InputError(problem)
                    continue
                finished = tuple(sorted(each for each in reading if not source.has_more(each)))
                reading.difference_update(finished)
                self._count()
                yield Step(*rows, finished) if rows else Step({}, None, finished)
                source.pause(watcher.ahead() | (set(source.partitions) - reading))
                answered = time.monotonic()

    def _count(self) -> None:
        source, counts = self._source, self._intake.counts
        self.rows = counts.rows
        self.progress = min(
            1, (sum(source.bookmark.positions.values()) - sum(source.starts.values())) / source.expected
        )
        self.remarks.filtered = sum(counts.rejected[reason] for reason in ROUTINE)
        self.remarks.rejected = +Counter({why: count for why, count in counts.rejected.items() if why not in ROUTINE})
