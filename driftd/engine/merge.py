"""One order for the rows of several partitions, whatever order they were read in.

Each partition has a clock: the latest time among its rows so far. A row takes its partition's clock as its time,
and rows leave in order of (time, partition, offset) once no live partition can still deliver an earlier one. So a
backlog read one keyed partition at a time comes out mixed as it was written.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from driftd.engine.rows import Rows
from driftd.stats.jit import jit
from driftd.values import NO_TIME, Table, length, times

WITNESSES = 16  # a leap in time is believed once this many later rows agree with it
REWIND_AFTER = 1000  # this many late rows in a row mean that the clock was wrong, not they
MAX_WAITING = 200_000  # rows held for slower partitions before the faster ones should pause

_ON_TIME, _LATE, _REWOUND = 0, 1, 2


class Origin(NamedTuple):
    """Where each row came from. Timestamps are in milliseconds."""

    partitions: np.ndarray
    offsets: np.ndarray
    timestamps: np.ndarray
    after_reject: np.ndarray | None = None  # how many messages were rejected just before, in the same partition


def stamped(table: Table, origin: Origin | None, time_field: str | None) -> Rows:
    """The rows with their own times, or else Kafka's."""
    count = length(table) if origin is None else len(origin.offsets)
    stamps = times(table[time_field]) if time_field in table else np.full(count, NO_TIME)
    if origin is None:
        return Rows(table, stamps)
    if time_field is None:
        stamps = np.where(origin.timestamps < 0, NO_TIME, times(origin.timestamps.astype("datetime64[ms]")))
    rejects = np.zeros(count) if origin.after_reject is None else origin.after_reject
    places = np.stack([origin.partitions, origin.offsets, rejects], axis=1, dtype=np.int64, casting="unsafe")
    return Rows(table, stamps, places)


@dataclass
class Lane:
    """One partition's rows that have not left yet."""

    clock: int = NO_TIME
    late_streak: int = 0
    idle: bool = False
    doubted: Rows | None = None  # from a leap in time on
    waiting: list[Rows] = field(default_factory=list)


@dataclass
class Merger:
    lateness: int
    lanes: dict[int, Lane] = field(default_factory=dict)
    clock: int = NO_TIME  # of the last row to leave
    late: int = 0

    def assign(self, partitions: Iterable[int]) -> None:
        for partition in partitions:
            self.lanes.setdefault(int(partition), Lane())

    def push(self, rows: Rows) -> Rows | None:
        """Take rows in; return those whose turn has come."""
        if rows.places is None:
            self._admit(0, rows, final=False)
        else:
            if np.count_nonzero(np.diff(rows.places[:, 0])) >= len(np.unique(rows.places[:, 0])):
                rows = rows.take(np.argsort(rows.places[:, 0], kind="stable"))
            assert rows.places is not None
            for start, stop in pairwise(np.flatnonzero(np.diff(rows.places[:, 0], prepend=-1, append=-1)).tolist()):
                self._admit(int(rows.places[start, 0]), rows.take(slice(start, stop)).copy(), final=False)
        return self._release()

    def push_own(self, partition: int, rows: Rows) -> Rows | None:
        """As `push`, for one partition's rows that need no copy."""
        self._admit(partition, rows, final=False)
        return self._release()

    def push_clocked(self, parts: Iterable[tuple[int, Rows]]) -> Rows | None:
        """As `push`, for partitions' rows that have been through a merger of their own."""
        for partition, rows in parts:
            lane = self.lanes.setdefault(partition, Lane())
            assert rows.times is not None
            lane.idle, rewound = False, rows.times < np.append(lane.clock, rows.times[:-1])
            self._queue(lane, rows, np.where(rewound, _REWOUND, _ON_TIME))
        return self._release()

    def rest(self, partition: int, now: int | None) -> Rows | None:
        """Stop waiting for a partition until it has rows again. A leap in time is believed if it is not past `now`."""
        lane = self.lanes.setdefault(partition, Lane())
        if now is not None and (rows := lane.doubted) and rows.times is not None:
            lane.doubted = Rows(
                rows.table, np.where(rows.times > now + self.lateness, NO_TIME, rows.times), rows.places
            )
            self._admit(partition, None, final=True)
        lane.idle = True
        return self._release()

    def wake(self, partition: int) -> None:
        self.lanes.setdefault(partition, Lane()).idle = False

    def drain(self) -> Rows | None:
        """Let every row leave, since no more will come."""
        for partition, lane in self.lanes.items():
            self._admit(partition, None, final=True)
            lane.idle = True
        return self._release()

    def ahead(self, at_all: bool = False) -> set[int]:
        share, watermark = (0 if at_all else MAX_WAITING) / max(1, len(self.lanes)), self._watermark()
        held = {partition: sum(map(len, lane.waiting)) for partition, lane in self.lanes.items()}
        return {p for p, lane in self.lanes.items() if held[p] > share and (lane.clock, p) > watermark}

    def _admit(self, partition: int, rows: Rows | None, final: bool) -> None:
        lane = self.lanes.setdefault(partition, Lane())
        if not (parts := [part for part in (lane.doubted, rows) if part]):
            return
        rows = Rows.join(parts)
        assert rows.times is not None
        clocks, fates, lane.late_streak = _run_clock(rows.times, lane.clock, lane.late_streak, self.lateness, final)
        lane.idle, settled = False, len(clocks)
        lane.doubted = rows.take(slice(settled, None)).copy() if settled < len(rows) else None
        if settled:
            self._queue(lane, replace(rows.take(slice(settled)), times=clocks), fates)

    def _queue(self, lane: Lane, rows: Rows, fates: np.ndarray) -> None:
        clocks = rows.times
        assert clocks is not None
        lane.clock = int(clocks[-1])
        floor = np.full(len(rows), self.clock)
        if (rewinds := np.flatnonzero(fates == _REWOUND)).size:
            floor[rewinds[0] :] = self.clock = NO_TIME
        # Only a partition that was idle, or is new, can be behind the rows that have left.
        kept = (fates != _LATE) & (clocks + self.lateness >= floor) & (clocks != NO_TIME)
        rows = replace(rows, times=np.maximum(clocks, floor))
        self.late += int((~kept).sum() if rows.counts is None else rows.counts[~kept].sum())
        if kept.any():
            lane.waiting.append(rows if kept.all() else rows.take(np.flatnonzero(kept)))

    def _watermark(self) -> tuple[float, int]:
        live = ((lane.clock, partition) for partition, lane in self.lanes.items() if not lane.idle)
        return min(live, default=(np.inf, 0))

    def _release(self) -> Rows | None:
        time, slowest = self._watermark()
        leaving = []
        for partition, lane in sorted(self.lanes.items()):
            while lane.waiting:
                rows = lane.waiting[0]
                assert rows.times is not None
                due = int(np.searchsorted(rows.times, time, side="right" if partition < slowest else "left"))
                if due < len(rows) and partition != slowest:
                    leaving += [rows.take(slice(due))] if due else []
                    lane.waiting[0] = rows.take(slice(due, None)) if due else rows
                    break
                leaving.append(lane.waiting.pop(0))
        if not leaving:
            return None
        rows = Rows.join(leaving)
        assert rows.times is not None
        self.clock = int(min(rows.times.max(), time))
        return rows if len(self.lanes) == 1 else rows.take(np.argsort(rows.times, kind="stable"))


@jit
def _run_clock(
    times: np.ndarray, clock: int, streak: int, lateness: int, final: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """The clock and the fate of each row, up to the first leap that lacks witnesses."""
    clocks, fates = np.empty(len(times), np.int64), np.zeros(len(times), np.uint8)
    for row in range(len(times)):
        time = times[row]
        if time != NO_TIME and (clock == NO_TIME or time > clock + lateness):
            witnesses = times[row + 1 : row + 1 + WITNESSES]
            if len(witnesses) < WITNESSES and not final:
                return clocks[:row], fates[:row], streak
            against = 0
            for witness in witnesses:
                against += witness != NO_TIME and witness < time - lateness
            if against > 2:  # one or two are late themselves
                time = NO_TIME if clock != NO_TIME else witnesses[witnesses != NO_TIME].min()
        if time != NO_TIME and clock != NO_TIME and time < clock - lateness:
            streak += 1
            fates[row] = _LATE if streak < REWIND_AFTER else _REWOUND
        elif time != NO_TIME:
            streak = 0
        if fates[row] == _REWOUND:
            clock, streak = time, 0
        clock = max(clock, time)
        clocks[row] = clock
    return clocks, fates, streak
