"""One topic, read whole by this process, through outages.

Partitions are assigned, not shared with a group: a share of a keyed topic is a biased sample. The positions live
here and outlast any client, so every fault has the same cure: drop the client, connect again and seek.
"""

import time
from collections.abc import Iterator
from concurrent import futures
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from driftd.config.schema import Kafka
from driftd.errors import InputError
from driftd.faults import faults
from driftd.sources.kafka.client import WAIT_MS, Client, connection_options
from driftd.sources.kafka.start import Start, starting_offsets
from driftd.sources.stream import Bookmark, Gap, Messages, Progress
from driftd.threads import in_background

RETRY_SECONDS = 1.0
CONNECTING = "not connected yet"


class Connection(NamedTuple):
    client: Client
    bookmark: Bookmark
    gaps: list[Gap]


def client_type(settings: Kafka) -> type[Client]:
    if settings.client == "kafka-python":
        return Client
    try:
        from driftd.sources.kafka.confluent import ConfluentClient
    except ModuleNotFoundError:
        raise InputError("`client: confluent-kafka` needs an extra: pip install 'driftd[fast]'") from None
    return ConfluentClient


def connect(settings: Kafka, topic: str, start: Start, bookmark: Bookmark, metadata: bool = False) -> Connection:
    """Resume from `bookmark` as nearly as the log allows, or from `start` if it is empty."""
    client = client_type(settings)(settings, topic, metadata)
    try:
        partitions = client.existing_partitions()
        if bookmark.positions:
            bookmark, gaps = _resume(client, partitions, bookmark)
        else:
            positions, cutoff = starting_offsets(client, partitions, start)
            bookmark, gaps = Bookmark(positions, client.topic_id(), cutoff), []
        client.assign(bookmark.positions)
    except Exception:
        client.close()
        raise
    return Connection(client, bookmark, gaps)


def _resume(client: Client, partitions: list[int], bookmark: Bookmark) -> tuple[Bookmark, list[Gap]]:
    old, identifier = bookmark.positions, client.topic_id()
    beginnings, ends = client.beginnings(partitions), client.ends(partitions)
    shrunk = any(position > ends.get(each, -1) for each, position in old.items())
    if identifier != bookmark.topic_id if identifier and bookmark.topic_id else shrunk:
        sentence = f"{client.topic} was deleted and created again, and is read from its beginning"
        return Bookmark(beginnings, identifier), [Gap(sentence, tuple(sorted(old)))]

    positions = {each: max(beginnings[each], min(old.get(each, 0), ends[each])) for each in partitions}
    gaps = []
    for each, was in old.items():
        if each not in positions:
            raise LookupError(f"the broker does not list partition {each} yet")
        lost = f"offsets {min(was, positions[each])} to {max(was, positions[each]) - 1} of {client.topic}[{each}]"
        if positions[each] > was:
            gaps.append(Gap(f"{lost} were deleted before they were read"))
        elif positions[each] < was:
            gaps.append(Gap(f"{lost} are gone: the log was cut", (each,)))
    return Bookmark(positions, identifier, bookmark.cutoff), gaps


def _discard(attempt: Future[Connection]) -> None:
    if not attempt.exception():
        attempt.result().client.close()


class KafkaSource:
    finished = False

    def __init__(
        self, settings: Kafka, topic: str, start: Start, bookmark: Bookmark | None = None, metadata: bool = False
    ) -> None:
        """With `metadata`, messages come with their keys and headers. Nothing connects until the first poll."""
        connection_options(settings)  # a bad certificate file is an error now, not a retry later
        client_type(settings)  # and so is a missing extra
        self.topic = topic
        self.partitions: list[int] = []
        self.problem: str | None = CONNECTING
        self.gaps: list[Gap] = []
        self.bookmark = bookmark or Bookmark()
        self._settings = settings
        self._start = start
        self._metadata = metadata
        self._committed: dict[int, int] = {}
        self._client: Client | None = None
        self._attempt: Future[Connection] | None = None
        self._retry_at = 0.0

    def poll(self, wait: float = WAIT_MS / 1000) -> Messages:
        with self._recovering():
            if self._client is None:
                self._await_connection(wait)
                return Messages()
            messages = self._client.poll(wait)
            if self._still_the_same(self._client) and messages.values:
                last = np.flatnonzero(np.diff(messages.partitions, append=-1))
                self._move(
                    dict(zip(messages.partitions[last].tolist(), (messages.offsets[last] + 1).tolist(), strict=True))
                )
                return self.bookmark.cutoff.trim(messages)
        return Messages()

    def progress(self) -> dict[int, Progress]:
        if (client := self._client) is None:
            return {}
        with self._recovering():
            ends = client.ends(self.partitions)
            positions = {each: client.position(each) for each in self.partitions}
            if not self._still_the_same(client) or client.partitions() != self.partitions:
                self._disconnect()
                return {}
            self._move(positions)
            # An open transaction holds messages that are still to come, so its partition is not read to its end.
            return {
                each: Progress(position, max(ends[each], client.high_watermark(each)))
                for each, position in positions.items()
            }
        return {}

    def pause(self, partitions: set[int]) -> None:
        if self._client:
            self._client.pause(partitions)

    def commit(self, positions: dict[int, int]) -> None:
        if self._client and self._settings.group_id and positions != self._committed:
            try:
                self._client.commit(positions)
                self._committed = positions
            except Exception as error:  # only lag dashboards depend on it
                faults.warning("Cannot commit offsets to group %s: %s", self._settings.group_id, error)

    def close(self) -> None:
        self._disconnect()
        if self._attempt:
            self._attempt.add_done_callback(_discard)

    def _move(self, positions: dict[int, int]) -> None:
        self.bookmark = replace(self.bookmark, positions=self.bookmark.positions | positions)

    def _still_the_same(self, client: Client) -> bool:
        """The client would go on at the old offsets in a topic that was created again."""
        if not (same := client.topic_id() in (None, self.bookmark.topic_id)):
            self._disconnect()
        return same

    def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()

    @contextmanager
    def _recovering(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # codecs and sockets raise their own kinds
            self.problem = f"cannot read {self.topic} from {','.join(self._settings.bootstrap_servers)}: {error}"
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self._disconnect()

    def _await_connection(self, seconds: float) -> None:
        """Connecting can block past any timeout, so it has a thread that nothing waits for."""
        if self._attempt is None:
            if time.monotonic() < self._retry_at:
                time.sleep(seconds)
                return
            job = partial(connect, self._settings, self.topic, self._start, self.bookmark, self._metadata)
            self._attempt = in_background("kafka-connect", job)
        if futures.wait([self._attempt], seconds).done:
            attempt, self._attempt = self._attempt, None
            self._client, self.bookmark, gaps = attempt.result()
            self.partitions, self.problem = sorted(self.bookmark.positions), None
            self.gaps += gaps
