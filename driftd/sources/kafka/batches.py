"""A fetch's record batches, unpacked together in one compiled pass. Left to itself, kafka-python spends longer on each
record than driftd takes to decode and judge it, and as long again on each batch.

A fetch with an aborted transaction, an old message format or anything that does not add up is left to kafka-python,
which also says what is wrong. The layout is that of Kafka's message format 2.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from crc32c import crc32c
from kafka import codec
from kafka.consumer.fetcher import Fetcher

from driftd.stats.jit import jit

_HEADER = np.dtype(
    [
        ("base_offset", ">i8"),
        ("length", ">i4"),
        ("leader_epoch", ">i4"),
        ("magic", "i1"),
        ("crc", ">u4"),
        ("attributes", ">i2"),
        ("last_delta", ">i4"),
        ("first_time", ">i8"),
        ("max_time", ">i8"),
        ("producer", "V14"),
        ("count", ">i4"),
    ]
)
_HEADER_BYTES, _COUNTED_FROM, _CHECKED_FROM = _HEADER.itemsize, 12, 21  # where the length and the CRC begin to apply
_CODEC, _APPEND_TIME, _CONTROL = 0x07, 0x08, 0x20  # among the attributes
_DECOMPRESS: list[Callable[[bytes], bytes]] = [
    bytes,
    codec.gzip_decode,
    codec.snappy_decode,
    codec.lz4_decode,
    codec.zstd_decode,
]


class Run(NamedTuple):
    """Some records of one partition."""

    offsets: np.ndarray
    timestamps: np.ndarray
    values: list[bytes | None]

    @staticmethod
    def of(records: list[Any]) -> "Run":
        offsets = np.array([record.offset for record in records], np.int64)
        timestamps = np.array([record.timestamp for record in records], np.int64)
        return Run(offsets, timestamps, [record.value for record in records])


def runs(taken: list[Run]) -> Iterator[Run]:
    """Each run once, from what a poll gives for a partition."""
    at = 0
    while at < len(taken):
        yield taken[at]
        at += len(taken[at].values)


class PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """Gives records as columns, without their keys and headers."""

    next_fetch_offset: int

    def __init__(self, fetch_offset: int, partition: Any, records: Any, **options: Any) -> None:
        super().__init__(fetch_offset, partition, records, **options)
        self._log = bytes(records._buffer)
        self._starts = _batch_starts(np.frombuffer(self._log, np.uint8))  # of those that are left
        self._is_plain = not self.aborted_transactions

    def take(self, wanted: int) -> list[Run]:
        """A run, once for each of its records, since the fetcher counts them. It may go on to the end of a batch."""
        if self._is_plain:
            try:
                run = self._unpack(wanted)
            except Exception:  # each codec raises its own kind
                self._is_plain, self.fetch_offset = False, self.next_fetch_offset
        if not self._is_plain:
            run = Run.of(super().take(wanted))
        return [run] * len(run.values)

    def _unpack(self, wanted: int) -> Run:
        log, first = self._log, self.next_fetch_offset
        windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(log, np.uint8), _HEADER_BYTES)
        headers = windows[self._starts[:wanted]].view(_HEADER)[:, 0]
        headers = headers[: np.searchsorted(np.cumsum(headers["count"]), wanted) + 1]
        starts = self._starts[: len(headers)]
        ends = starts + _COUNTED_FROM + headers["length"]
        checksums = list(map(crc32c, _slices(log, starts + _CHECKED_FROM, ends)))
        if np.any(headers["magic"] != 2) or checksums != headers["crc"].tolist():
            raise ValueError

        is_data = headers["attributes"] & _CONTROL == 0
        run = _records(headers[is_data], list(_slices(log, starts[is_data] + _HEADER_BYTES, ends[is_data])), first)
        # A batch keeps its last offset when compaction removes that record.
        self.next_fetch_offset = max(first, int(headers["base_offset"][-1] + headers["last_delta"][-1]) + 1)
        self.leader_epoch, self.bytes_read = int(headers["leader_epoch"][-1]), int(ends[-1])
        self._starts = self._starts[len(headers) :]
        if not len(self._starts):
            self.drain()
        return run


def _slices(log: bytes, starts: np.ndarray, ends: np.ndarray) -> Iterator[bytes]:
    return map(log.__getitem__, map(slice, starts.tolist(), ends.tolist()))


def _records(headers: np.ndarray, bodies: list[bytes], first: int) -> Run:
    """From offset `first` on, since a fetch may begin within a batch."""
    if (codecs := headers["attributes"] & _CODEC).any():
        bodies = [_DECOMPRESS[kind](body) for kind, body in zip(codecs.tolist(), bodies, strict=True)]
    counts, ends = headers["count"].astype(np.int64), np.cumsum(np.fromiter(map(len, bodies), np.int64))
    deltas, delays, sizes, packed = _walk(np.frombuffer(b"".join(bodies), np.uint8), counts, ends)
    is_appended = headers["attributes"] & _APPEND_TIME > 0
    times = np.repeat(np.where(is_appended, headers["max_time"], headers["first_time"]), counts)
    times += delays * np.repeat(~is_appended, counts)
    offsets = np.repeat(headers["base_offset"], counts) + deltas
    present, bounds = np.packbits(sizes >= 0, bitorder="little"), np.append(0, np.cumsum(np.maximum(sizes, 0)))
    values = pa.Array.from_buffers(pa.large_binary(), len(sizes), list(map(pa.py_buffer, (present, bounds, packed))))
    kept = slice(int(np.searchsorted(offsets, first)), None)
    return Run(offsets[kept], times[kept], values[kept].to_pylist())


@jit
def _batch_starts(log: np.ndarray) -> np.ndarray:
    """The last batch of a fetch may be cut short, and is then left out."""
    starts, found, at = np.empty(len(log) // _COUNTED_FROM, np.int64), 0, 0
    while at + _COUNTED_FROM <= len(log):
        length = 0
        for index in range(at + _COUNTED_FROM - 4, at + _COUNTED_FROM):
            length = length << 8 | log[index]
        if at + _COUNTED_FROM + length > len(log):
            break
        starts[found], found, at = at, found + 1, at + _COUNTED_FROM + length
    return starts[:found].copy()


@jit
def _walk(data: np.ndarray, counts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, ...]:
    """The records' offset deltas and time deltas, their values' sizes (-1 for a null), and the values end to end."""
    if np.any(counts < 0) or counts.sum() > len(data):
        raise ValueError
    deltas, delays, sizes = np.empty((3, counts.sum()), np.int64)
    packed, filled, record, at = np.empty(len(data), np.uint8), 0, 0, 0
    for batch in range(len(counts)):
        for _ in range(counts[batch]):
            length, at = _varint(data, at)
            if not 0 < length <= ends[batch] - at:
                raise ValueError
            end = at + length
            delays[record], at = _varint(data, at + 1)  # past the attributes
            deltas[record], at = _varint(data, at)
            size = 0
            for _ in range(2):  # the key, then the value
                size, at = _varint(data, at + max(size, 0))
                if max(size, 0) >= end - at:  # the count of headers follows
                    raise ValueError
            for index in range(np.uint64(max(size, 0))):
                packed[np.uint64(filled) + index] = data[np.uint64(at) + index]
            sizes[record], filled, record, at = size, filled + max(size, 0), record + 1, end
        if at != ends[batch]:
            raise ValueError
    return deltas, delays, sizes, packed


@jit
def _varint(data: np.ndarray, at: int) -> tuple[int, int]:
    """A zigzag number and the place after it, which lies past the data if the number is cut short."""
    bits = np.uint64(0)
    for index in range(at, min(at + 10, len(data))):
        bits |= np.uint64(data[index] & 0x7F) << np.uint64(7 * (index - at))
        if data[index] < 0x80:
            return np.int64(bits >> np.uint64(1)) ^ -np.int64(bits & np.uint64(1)), index + 1  # type: ignore[return-value]
    return 0, len(data) + 1
