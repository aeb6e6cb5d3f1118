"""Where the stream stood at each pane that a monitor can point back to: record, time and offsets."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from driftd.engine.events import Location
from driftd.engine.history import History
from driftd.engine.panes import Cuts, Ladder
from driftd.engine.rows import Rows
from driftd.engine.summary import FIRST, SKIP
from driftd.values.times import spell_time

LATEST_ROWS = 1024  # kept whole, to put names and numbers into a sentence
_RECORD, _TIME, _OFFSETS = range(3)


@dataclass
class Trail:
    history: History  # offsets are the next to come, or 0 before a partition's first row
    partitions: list[int] = field(default_factory=list)
    first_offsets: list[int] = field(default_factory=list)
    latest: deque[Rows] = field(default_factory=deque)
    latest_rows: int = 0
    began: int | None = None  # the first row's time

    def __post_init__(self) -> None:
        self.recall: Callable[[Rows], Rows] = lambda summarised: Rows({})  # gives the rows that they stand for
        self._borrowed = False

    @staticmethod
    def begin(ladder: Ladder, records: int) -> "Trail":
        history = History.begin(0, ladder, _OFFSETS)
        history.total[_RECORD] = history.rings[..., _RECORD] = records
        return Trail(history)

    @property
    def records(self) -> int:
        return int(self.history.total[_RECORD])

    def stage(self, rows: Rows, cuts: Cuts, fields: list[str]) -> None:
        if rows.places is not None:
            self._meet(rows.places[:, 0], rows.places[:, 1] if rows.counts is None else rows.table[FIRST])
        totals = np.tile(self.history.total, (len(cuts.edges), 1))
        totals[:, _RECORD] += rows.records_before(cuts.edges)
        if rows.times is not None and len(rows):
            if self.began is None:
                self.began = totals[0, _TIME] = self.history.rings[..., _TIME] = int(rows.times[0])
            totals[1:, _TIME] = rows.times[cuts.edges[1:] - 1]
        if rows.places is not None and len(rows):
            known = np.argsort(self.partitions)
            columns = _OFFSETS + known[np.searchsorted(self.partitions, rows.places[:, 0], sorter=known)]
            runs = np.repeat(np.arange(1, len(totals)), np.diff(cuts.edges))
            totals[runs, columns] = rows.places[:, 1] + 1
            np.maximum.accumulate(totals[:, _OFFSETS:], axis=0, out=totals[:, _OFFSETS:])
        self.history.stage(totals, cuts)
        if rows.counts is not None:
            self.latest.append(Rows({name: rows.table[name] for name in (FIRST, SKIP)}, None, rows.places, rows.counts))
        elif len(rows):
            self._borrowed = True
            self.latest.append(
                Rows({name: rows.table[name] for name in fields if name in rows.table}, np.empty(len(rows)))
            )
        self.latest_rows += rows.records

    def commit(self) -> None:
        self.history.commit()
        while self.latest and self.latest_rows - self.latest[0].records >= LATEST_ROWS:
            self.latest_rows -= self.latest.popleft().records
        if self._borrowed:  # the caller may reuse its arrays, and they may be large
            last = self.latest.pop()
            self.latest.append(last.take(slice(-LATEST_ROWS, None)).copy())
            self.latest_rows, self._borrowed = self.latest_rows - max(0, len(last) - LATEST_ROWS), False

    def record(self, pane: int) -> int:
        return int(self.history.at(pane)[_RECORD])

    def time(self, pane: int | None = None) -> str | None:
        totals = self.history.total if pane is None else self.history.at(pane)
        return spell_time(int(totals[_TIME])) if self.began is not None else None

    def pane_time(self, ladder: Ladder) -> float:
        """Milliseconds, on average. Without times nothing rests on it."""
        if ladder.pane.timed:
            return ladder.pane.size
        if self.began is None:
            return 1.0
        return float(max(1, self.history.total[_TIME] - self.began) / max(1, self.history.now))

    def rewind(self, partitions: Iterable[int]) -> None:
        for index in (self.partitions.index(partition) for partition in partitions if partition in self.partitions):
            self.history.total[_OFFSETS + index] = self.history.rings[..., _OFFSETS + index] = 0
            self.first_offsets[index] = 0

    def locations(self, topic: str | None, start: int, stop: int) -> list[Location]:
        before, after = self.history.at(start)[_OFFSETS:], self.history.at(stop)[_OFFSETS:]
        spans = sorted(zip(self.partitions, np.maximum(before, self.first_offsets), after, strict=True))
        return [Location(topic or "", at, int(first), int(end) - 1) for at, first, end in spans if end > first]

    def rows(self, start: int, stop: int, fields: set[str]) -> Rows:
        """Those fields of the last rows before record `stop`, back to record `start` at most."""
        end = int((self.history.totals[-1] if self.history.totals.size else self.history.total)[_RECORD])
        oldest = end - self.latest_rows
        start, stop, found = max(start, stop - LATEST_ROWS) - oldest, stop - oldest, []
        for _, alike in groupby(self.latest, lambda rows: rows.counts is None):
            rows = Rows.join([each.only(fields | {FIRST, SKIP}) for each in alike])
            found.append(self._between(rows, max(0, start), max(0, min(stop, rows.records))))
            start, stop = start - rows.records, stop - rows.records
        return Rows.join([rows for rows in found if rows] or [Rows({})])

    def _between(self, rows: Rows, start: int, stop: int) -> Rows:
        if rows.counts is None or start >= stop:
            return rows.take(slice(start, stop))
        first, last = rows.holding(np.array([start, stop - 1]))
        before = int(rows.records_before(first))
        whole = self.recall(rows.take(slice(first, last + 1)))
        return Rows(whole.table, np.empty(len(whole))).take(slice(start - before, stop - before))

    def _meet(self, partitions: np.ndarray, offsets: np.ndarray) -> None:
        new = ~np.isin(partitions, self.partitions)
        partitions, firsts = np.unique(partitions[new], return_index=True)
        if len(partitions):
            self.partitions += partitions.tolist()
            self.first_offsets += offsets[new][firsts].tolist()
            self.history.total = np.pad(self.history.total, (0, len(partitions)))
            self.history.rings = np.pad(self.history.rings, ((0, 0), (0, 0), (0, len(partitions))))
