"""A thin adapter over kafka-python, for one topic. After a failed read a client is to be closed, never used again:
kafka-python can spin for ever in the poll that follows a failed one."""

import logging
import re
from collections.abc import Collection, Mapping
from contextlib import ExitStack, closing
from difflib import get_close_matches
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from driftd.config.schema import Kafka
from driftd.sources.kafka.batches import PartitionRecords, Run, runs
from driftd.sources.stream import Messages

TIMEOUT_MS = 5000
WAIT_MS = 100  # for messages; a request for offsets queues behind a waiting fetch, so this is short
BATCH = 20_000  # messages; usually a whole fetch, so that partitions arrive together

SHARED_OPTIONS = {
    "client_id": "driftd",
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
    "bootstrap_timeout_ms": TIMEOUT_MS,
    "reconnect_backoff_max_ms": 1000,
}
OPTIONS = SHARED_OPTIONS | {
    "isolation_level": "read_committed",
    "auto_offset_reset": "none",
    "enable_auto_commit": False,
    "metadata_max_age_ms": 5000,  # new partitions are found well within the default allowed_lateness
    "fetch_max_wait_ms": WAIT_MS,
    "fetch_max_bytes": 8 * 2**20,
    "max_poll_records": BATCH,
}


# A broker that turns a client down hangs up, and kafka-python drops any reason that arrives with the hang-up.
_HUNG_UP = "the broker hung up; check the credentials, and that the tls and sasl settings suit this port"
_REFUSED = "the connection was refused; check the address, and that the broker is up"

logging.getLogger("kafka").addHandler(logging.NullHandler())
logging.getLogger("kafka").propagate = False  # it logs every retry; the daemon reports each fault once


class _Complaints(logging.Handler):
    """kafka-python raises a bare timeout for a refused connection or a bad certificate, and only logs the cause."""

    first = ""

    def emit(self, record: logging.LogRecord) -> None:
        if not self.first and (cause := re.search("Connection (?:failed|lost): (.*)", record.getMessage())):
            hung_up = re.search("disconnected|reset by peer|EOF", cause[1])
            reason = _REFUSED if "ECONNREFUSED" in cause[1] else cause[1].replace("KafkaConnectionError: ", "")
            self.first = _HUNG_UP if hung_up else reason


def connection_options(settings: Kafka) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap_servers": list(settings.bootstrap_servers),
        "security_protocol": "SSL" if settings.tls else "PLAINTEXT",
    }
    if settings.api_version:
        options["api_version"] = tuple(map(int, settings.api_version.split(".")))
    if settings.tls:
        options |= {"ssl_context": settings.tls.context(), "ssl_check_hostname": settings.tls.check_hostname}
    if settings.sasl:
        options |= {
            "security_protocol": "SASL_" + options["security_protocol"],
            "sasl_mechanism": settings.sasl.mechanism,
            "sasl_plain_username": settings.sasl.username,
            "sasl_plain_password": settings.sasl.password.get_secret_value(),
        }
    return options


def bootstrapped(kind: Any, options: dict[str, Any]) -> Any:
    """A consumer or a producer that has reached a broker."""
    complaints, logger = _Complaints(), logging.getLogger("kafka")
    logger.addHandler(complaints)
    try:
        with ExitStack() as on_failure:  # a constructor that fails leaves its thread and sockets behind

            def network(**config: Any) -> Any:
                client = on_failure.enter_context(closing(kind.DEFAULT_CONFIG["kafka_client"](**config)))
                # 3.0.13 accepts this option and does not pass it on, so a deleted topic would be created again.
                client.cluster.config["allow_auto_create_topics"] = False
                return client

            made = kind(kafka_client=network, **options)
            if kind is KafkaConsumer:
                made.bootstrap(TIMEOUT_MS)
            on_failure.pop_all()
            return made
    except errors.KafkaTimeoutError:
        raise ConnectionError(complaints.first or "no answer") from None
    finally:
        logger.removeHandler(complaints)


class Client:
    def __init__(self, settings: Kafka, topic: str, metadata: bool = False, **own_options: Any) -> None:
        """With `metadata`, messages come with their keys and headers."""
        self.topic, self._metadata = topic, metadata
        options = OPTIONS | connection_options(settings) | {"group_id": settings.group_id} | own_options
        self._consumer = bootstrapped(KafkaConsumer, options)
        if not metadata:
            self._consumer._fetcher.PartitionRecords = PartitionRecords

    def topic_id(self) -> str | None:
        """As of the latest metadata, at no cost. Brokers before 2.8 have none."""
        identifier = self._consumer._cluster.topic_id(self.topic)
        return str(identifier) if identifier else None

    def partitions(self) -> list[int]:
        """Empty if the topic does not exist."""
        return sorted(self._consumer.partitions_for_topic(self.topic))

    def existing_partitions(self) -> list[int]:
        """Raises LookupError if the topic does not exist."""
        if partitions := self.partitions():
            return partitions
        near = "".join(
            f"; did you mean {name}?" for name in get_close_matches(self.topic, self._consumer.topics(), 1, 0.8)
        )
        raise LookupError(f"the topic does not exist, or this user may not see it{near}")

    def beginnings(self, partitions: Collection[int]) -> dict[int, int]:
        return _numbered(self._consumer.beginning_offsets(self._named(partitions), TIMEOUT_MS))

    def ends(self, partitions: Collection[int]) -> dict[int, int]:
        """Where committed messages end."""
        return _numbered(self._consumer.end_offsets(self._named(partitions), TIMEOUT_MS))

    def first_since(self, partitions: Collection[int], time: int) -> dict[int, int]:
        """The first offset stamped `time` or later, for the partitions that have one."""
        found = self._consumer.offsets_for_times(dict.fromkeys(self._named(partitions), time), TIMEOUT_MS)
        return {name.partition: first.offset for name, first in found.items() if first}

    def assign(self, positions: Mapping[int, int]) -> None:
        self._consumer.assign(self._named(positions))
        for name in self._named(positions):
            self._consumer.seek(name, positions[name.partition])

    def poll(self, wait: float, limit: int = BATCH) -> Messages:
        batches = self._consumer.poll(wait * 1000, min(limit, BATCH))
        parts = [
            (name.partition, run)
            for name, taken in batches.items()
            for run in ([Run.of(taken)] if self._metadata else runs(taken))
        ]
        if not parts:
            return Messages()
        partitions, found = zip(*parts, strict=True)
        records = list(chain.from_iterable(batches.values())) if self._metadata else None
        return Messages(
            list(chain.from_iterable(run.values for run in found)),
            np.repeat(partitions, [len(run.values) for run in found]),
            np.concatenate([run.offsets for run in found]),
            np.concatenate([run.timestamps for run in found]),
            records and list(map(attrgetter("key"), records)),
            records and list(map(attrgetter("headers"), records)),
        )

    def position(self, partition: int) -> int:
        """The next offset to read, past any transaction markers and aborted messages."""
        return int(self._consumer.position(TopicPartition(self.topic, partition), TIMEOUT_MS))

    def high_watermark(self, partition: int) -> int:
        """As of the last fetch. Unlike `ends`, it counts open transactions."""
        return self._consumer.highwater(TopicPartition(self.topic, partition)) or 0

    def pause(self, partitions: set[int]) -> None:
        wanted, paused = set(self._named(partitions)), self._consumer.paused()
        self._consumer.pause(*wanted - paused)
        self._consumer.resume(*paused - wanted)

    def commit(self, positions: Mapping[int, int]) -> None:
        offsets = {name: OffsetAndMetadata(positions[name.partition], "", -1) for name in self._named(positions)}
        self._consumer.commit(offsets, TIMEOUT_MS)

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=WAIT_MS)

    def _named(self, partitions: Collection[int]) -> list[Any]:
        return [TopicPartition(self.topic, partition) for partition in partitions]


def _numbered(offsets: Mapping[Any, int]) -> dict[int, int]:
    return {name.partition: offset for name, offset in offsets.items()}
