"""A member of a consumer group, and a writer of transactions. After any fault, each is to be closed."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer, OffsetAndMetadata

from driftd.cluster.layout import MAX_MESSAGE_BYTES
from driftd.config.schema import Kafka
from driftd.sources.kafka.client import SHARED_OPTIONS, TIMEOUT_MS, Client, bootstrapped, connection_options
from driftd.threads import in_background

JOIN_SECONDS = 1.0  # of one poll while the group is not stable


class Record(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """It runs on the client's IO thread, where nothing may block, so it only takes a note."""

    def __init__(self, consumer: KafkaConsumer) -> None:
        self.consumer, self.moved = consumer, False

    def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        self.moved = True

    def on_partitions_lost(self, lost: Collection[Any]) -> None:
        self.moved = True
        for assignor in self.consumer._coordinator._assignors.values():  # a sticky one would go on claiming them
            assignor.member_assignment = None

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        self.moved = True
        for name in assigned:  # until the member says where it goes on
            self.consumer.seek(name, 0)
        self.consumer.pause(*assigned)


class Member(Client):
    def __init__(self, settings: Kafka, topic: str, **options: Any) -> None:
        timeout = settings.session_timeout
        super().__init__(settings, topic, session_timeout_ms=timeout, heartbeat_interval_ms=timeout // 10, **options)
        self._listener = _Listener(self._consumer)
        self._consumer.subscribe([topic], listener=self._listener)

    @property
    def settled(self) -> bool:
        """Whether it has the partitions that `share` last gave. If not, what was polled is void."""
        return not self._listener.moved and self._consumer.group_metadata().state == "<stable>"

    def share(self) -> list[int] | None:
        """Its partitions, all paused; or None, and then ask again at once: a join that ends between polls is lost."""
        self._consumer.pause(*self._consumer.assignment())
        if self._consumer.group_metadata().state != "<stable>":
            self._consumer.poll(JOIN_SECONDS * 1000)
            return None
        self._listener.moved = False
        return sorted(name.partition for name in self._consumer.assignment())

    def note(self, partition: int) -> str:
        """What was committed with the offset, once any open transaction has ended."""
        committed = self._consumer.committed(*self._named([partition]), True, 12 * TIMEOUT_MS)
        return str(committed.metadata or "") if committed else ""

    def seek(self, partition: int, offset: int) -> None:
        self._consumer.seek(*self._named([partition]), offset)

    def offsets(self, notes: Mapping[int, tuple[int, str]]) -> tuple[dict[Any, Any], Any]:
        """For a transaction. The broker refuses them if the group has moved on without this member."""
        offsets = {name: OffsetAndMetadata(*notes[name.partition], -1) for name in self._named(notes)}
        return offsets, self._consumer.group_metadata()

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=TIMEOUT_MS)  # time enough to leave the group


def producer(settings: Kafka, **options: Any) -> KafkaProducer:
    # The limit on a request is checked before compression, and the topic's after it.
    own = {"compression_type": "zstd", "max_request_size": 16 * MAX_MESSAGE_BYTES, "max_block_ms": 4 * TIMEOUT_MS}
    return bootstrapped(KafkaProducer, SHARED_OPTIONS | connection_options(settings) | own | options)


class Transactions:
    def __init__(self, settings: Kafka, identifier: str) -> None:
        """From here on, no earlier writer with this identifier can commit."""
        self._seconds = settings.session_timeout / 1000
        self._producer = producer(
            settings, transactional_id=identifier, transaction_timeout_ms=settings.session_timeout, retry_backoff_ms=20
        )
        try:
            self._producer.init_transactions()
        except Exception:
            self.close()
            raise

    def write(self, records: Iterable[Record], offsets: tuple[dict[Any, Any], Any] | None = None) -> None:
        """All or nothing. The client can wait for ever, so it waits on a thread of its own."""

        def transact() -> None:
            self._producer.begin_transaction()
            sent = [self._producer.send(r.topic, r.value, r.key, partition=r.partition) for r in records]
            if offsets:
                self._producer.send_offsets_to_transaction(*offsets)
            for each in sent:  # a record that fails before it is sent does not fail the commit
                each.get(self._seconds)
            self._producer.commit_transaction()

        in_background("transaction", transact).result(2 * self._seconds)

    def close(self) -> None:
        self._producer.close(timeout=0)
