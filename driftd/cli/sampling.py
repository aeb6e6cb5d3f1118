"""A look at a topic's messages. Partitions are assigned and nothing is committed, so no group is touched."""

import time
from contextlib import closing
from typing import NamedTuple

import numpy as np

from driftd.config.schema import Kafka
from driftd.config.units import WEEK, Span
from driftd.errors import InputError
from driftd.sources.kafka.client import Client
from driftd.sources.kafka.source import CONNECTING, KafkaSource
from driftd.sources.stream import Messages

PATIENCE_SECONDS = 30
MAX_BYTES = 128 * 2**20  # of a sample
HISTORY = 4 * WEEK  # enough to show a weekly season
PROBES = 150  # about five a day of those
PROBE_MESSAGES = 100


def sample_topic(kafka: Kafka, topic: str, count: int) -> Messages:
    """About `count` of the newest messages, from one moment on in every partition."""
    polls: list[Messages] = []
    ends: dict[int, int] = {}
    messages = size = 0
    deadline = time.monotonic() + PATIENCE_SECONDS
    with closing(KafkaSource(kafka, topic, [Span(count)], metadata=True)) as source:
        while messages < 2 * count and size < MAX_BYTES and time.monotonic() < deadline:
            polls.append(source.poll())
            messages += len(polls[-1].values)
            size += sum(map(len, filter(None, polls[-1].values)))
            progress = source.progress()
            ends = ends or {partition: end for partition, (_, end) in progress.items()}
            caught_up = progress and all(at >= ends.get(partition, 0) for partition, (at, _) in progress.items())
            if caught_up or source.problem not in (None, CONNECTING):
                break
        if source.problem:
            raise InputError(source.problem)
    return _joined(polls)


class History(NamedTuple):
    messages: Messages  # short runs from all over it; `newest` itself if that leaves nothing out
    total: int  # of the messages in the stretch that they are drawn from
    whole: bool = False  # whether they are all that the topic holds


def probe_history(kafka: Kafka, topic: str, newest: Messages) -> History:
    """The last weeks of the fullest partition."""
    try:
        with closing(Client(kafka, topic, metadata=True)) as client:
            return _history(client, newest)
    except Exception as error:  # codecs and sockets raise their own kinds
        raise InputError(f"cannot read the history of {topic}: {error}") from None


def _history(client: Client, newest: Messages) -> History:
    partitions = client.partitions()
    ends, beginnings = client.ends(partitions), client.beginnings(partitions)
    firsts = ends | client.first_since(partitions, max(0, int(np.median(newest.timestamps)) - HISTORY))
    counts = {partition: ends[partition] - firsts[partition] for partition in partitions}
    covered = 1.1 * len(newest.values)  # transaction markers take offsets too
    if sum(counts.values()) > covered:
        fullest = max(counts, key=counts.__getitem__)
        if runs := _runs(client, fullest, range(firsts[fullest], ends[fullest])):
            return History(_joined(runs), sum(counts.values()))
    return History(newest, len(newest.values), sum(ends.values()) - sum(beginnings.values()) <= covered)


def _runs(client: Client, partition: int, offsets: range) -> list[Messages]:
    """None at all if they take too long or too much memory, since a part of the history would give the wrong rate."""
    runs, held, size, deadline = [], Messages(), 0, time.monotonic() + PATIENCE_SECONDS
    for first in offsets[:: max(PROBE_MESSAGES, len(offsets) // PROBES)]:
        if not (held.offsets >= first).any():
            client.assign({partition: first})
            polls = (client.poll(0.1) for _ in range(10))
            held = next((poll for poll in polls if poll.values), Messages())
        runs.append(held.where((held.offsets >= first) & (held.offsets < first + PROBE_MESSAGES)))
        size += sum(map(len, filter(None, runs[-1].values)))
        if size > MAX_BYTES or time.monotonic() > deadline:
            return []
    return [run for run in runs if run.values]


def _joined(polls: list[Messages]) -> Messages:
    polls = [Messages(), *polls]
    return Messages(
        [value for poll in polls for value in poll.values],
        np.concatenate([poll.partitions for poll in polls]),
        np.concatenate([poll.offsets for poll in polls]),
        np.concatenate([poll.timestamps for poll in polls]),
        keys=[key for poll in polls for key in poll.keys or ()],
        headers=[headers for poll in polls for headers in poll.headers or ()],
    )
