"""The quick unpacking of record batches agrees with kafka-python's own."""

from types import SimpleNamespace

import pytest
from crc32c import crc32c
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher, IsolationLevel
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from driftd.sources.kafka.batches import PartitionRecords, Run, runs

PARTITION = TopicPartition("topic", 0)
APPENDED, TRANSACTIONAL, CONTROL = 0x08, 0x10, 0x20
PLAIN = [(1, 5, None, b"value", [])] * 3
blobs = st.none() | st.binary(max_size=200)
headers = st.lists(st.tuples(st.text(max_size=3), blobs), max_size=2)
records = st.lists(st.tuples(st.integers(1, 3), st.integers(0, 2**50), blobs, blobs, headers), min_size=1, max_size=5)


def sealed(data):
    data[17:21] = crc32c(data[21:]).to_bytes(4)
    return bytes(data)


def batch(messages, codec=0, base=0, attributes=0):
    """Each message has its step in offset, as after compaction, then its time, key, value and headers."""
    builder, offset = DefaultRecordBatchBuilder(2, codec, False, 7, 0, 0, 2**24), -1
    for step, *rest in messages:
        builder.append(offset := offset + step, *rest)
    data = builder.build()
    data[:8] = base.to_bytes(8)
    data[22] |= attributes
    return sealed(data)


def marker(base, committed):
    return batch([(1, 5, bytes([0, 0, 0, committed]), b"\0" * 6, [])], base=base, attributes=TRANSACTIONAL | CONTROL)


def unpacked(kind, data, first=0, wanted=1000, **options):
    part, found = kind(first, PARTITION, MemoryRecords(data), **options), []
    while part:
        taken = part.take(wanted)
        for run in runs(taken) if kind is PartitionRecords else [Run.of(taken)]:
            found += zip(run.offsets.tolist(), run.timestamps.tolist(), run.values, strict=True)
    return found, part.next_fetch_offset, part.leader_epoch


def agreed(data, *arguments, **options):
    own = unpacked(PartitionRecords, data, *arguments, **options)
    assert own == unpacked(Fetcher.PartitionRecords, data, *arguments, **options)
    return [offset for offset, _, _ in own[0]]


@given(st.lists(st.tuples(records, st.sampled_from([1, 20]), st.integers(0, 4), st.booleans()), min_size=1), st.data())
def test_records_and_position_agree_without_kafka_pythons_help(batches, data):
    log = b"".join(
        batch(messages * repeats, codec, 1000 * index, APPENDED * appended) + marker(1000 * index + 999, True)
        for index, (messages, repeats, codec, appended) in enumerate(batches)
    )
    log += batch(PLAIN, base=10**6)[: data.draw(st.integers(0, 70))]
    first, wanted = data.draw(st.integers(0, 60)), data.draw(st.integers(1, 200))
    expected = unpacked(Fetcher.PartitionRecords, log, first, wanted)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Fetcher.PartitionRecords, "take")
        assert unpacked(PartitionRecords, log, first, wanted) == expected


def test_a_take_ends_with_the_batch_that_fills_it():
    part = PartitionRecords(0, PARTITION, MemoryRecords(b"".join(batch(PLAIN, base=base) for base in (0, 3, 6))))
    assert (len(part.take(4)), part.next_fetch_offset) == (6, 6)


def test_an_aborted_transaction_is_left_out():
    log = batch(PLAIN, attributes=TRANSACTIONAL) + marker(3, False) + batch(PLAIN, base=4, attributes=TRANSACTIONAL)
    aborted = [SimpleNamespace(producer_id=7, first_offset=0)]
    assert agreed(log, isolation_level=IsolationLevel.READ_COMMITTED, aborted_transactions=aborted) == [4, 5, 6]


@pytest.mark.parametrize("wanted", [1, 1000])
def test_an_old_message_format_is_read(wanted):
    old = LegacyRecordBatchBuilder(1, 0, 2**20)
    old.append(3, 5, None, b"old" * 30)
    assert agreed(batch(PLAIN) + bytes(old.build()) + batch(PLAIN, base=4), 0, wanted) == list(range(7))


@pytest.mark.parametrize("seal", [bytes, sealed])
def test_a_damaged_batch_is_an_error_once_those_before_it_are_taken(seal):
    damaged = bytearray(batch(PLAIN, base=3))
    damaged[61] = 0xFF  # the first record's length
    part = PartitionRecords(0, PARTITION, MemoryRecords(batch(PLAIN) + seal(damaged)))
    assert (len(part.take(1000)), part.next_fetch_offset) == (3, 3)
    with pytest.raises(CorruptRecordError):
        part.take(1000)
