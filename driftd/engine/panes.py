"""Panes, and the ladder of window lengths built from them.

A pane is a run of rows in merged order: 8 records, or a slice of event time. Its edges depend on the data alone.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from driftd.config.settings import Settings
from driftd.config.units import MINUTE, Span

PANE_RECORDS = 8
PANES_PER_TIME_WINDOW = 512
MAX_PANES = 2048  # cut at a time
CHECKS_PER_WINDOW = 8  # of the longest; with 16 marks in a ring, its length is then right to within an eighth

_SLOTS = 48  # phases of a season: half an hour each, within these bounds
_MAX_SLOTS = 336
_QUARTER_HOUR = 15 * MINUTE  # clocks change on a quarter hour


@dataclass(frozen=True)
class Ladder:
    """Window lengths in panes, doubling from one pane up to the window, and the steps at which they are judged."""

    pane: Span
    lengths: np.ndarray
    steps: np.ndarray

    @staticmethod
    def up_to(window: Span) -> "Ladder":
        pane = Span(max(1, window.size // PANES_PER_TIME_WINDOW), True) if window.timed else Span(PANE_RECORDS)
        panes = window.size // pane.size
        lengths = 2 ** np.arange(panes.bit_length())
        # Every quarter of the length, but no sooner than this: probes of many columns begin at 8 panes.
        steps = np.maximum(lengths // 4, np.clip(lengths // 2, 1, 4))
        steps = np.minimum(steps, max(1, lengths[-1] // CHECKS_PER_WINDOW))
        longest = panes // steps[-1] * steps[-1]
        if longest >= 1.5 * lengths[-1]:
            lengths, steps = np.append(lengths, longest), np.append(steps, steps[-1])
        lengths[-1] = longest
        return Ladder(pane, lengths, steps)

    def level(self, panes: int) -> int:
        """The first level at least that long, or the last."""
        return min(int(np.searchsorted(self.lengths, panes)), len(self.lengths) - 1)


@dataclass(frozen=True)
class Season:
    period: int
    zone: str

    @property
    def slots(self) -> int:
        return min(max(_SLOTS, self.period // (2 * _QUARTER_HOUR)), _MAX_SLOTS)

    def slot(self, times: np.ndarray) -> np.ndarray:
        """Each time's phase, by the clock on the wall."""
        quarters, index = np.unique(times // _QUARTER_HOUR, return_inverse=True)
        zone = ZoneInfo(self.zone)
        moments = (datetime.fromtimestamp(quarter * _QUARTER_HOUR / 1000, UTC) for quarter in quarters.tolist())
        offsets = np.array([moment.astimezone(zone).utcoffset() for moment in moments], "timedelta64[ms]")
        return np.asarray((times + offsets.view(np.int64)[index]) % self.period * self.slots // self.period)


def season_of(settings: Settings) -> Season | None:
    return Season(settings.season, settings.time_zone.key) if settings.season else None


class Cuts(NamedTuple):
    """Rows cut into runs, each within one pane and one phase of the season."""

    edges: np.ndarray  # run i is rows edges[i] to edges[i + 1]
    slots: np.ndarray  # each run's phase
    ends: np.ndarray  # for each pane that closed, how many runs lie before its end
    first: int  # the number of panes closed before these

    @property
    def rows(self) -> int:
        return int(self.edges[-1])

    def pane_of(self, row: int) -> int:
        """The pane that holds this row. It may not have closed yet."""
        return self.first + 1 + int(np.searchsorted(self.edges[self.ends], row, side="right"))

    @property
    def last(self) -> int:
        return self.first + len(self.ends)


@dataclass
class Cutter:
    pane: Span
    season: Season | None = None
    closed: int = 0  # panes
    position: int | None = None  # the rows in the open pane, or its number in time
    filled: bool = False

    def cut(self, rows: int, times: np.ndarray | None, until: int | None = None) -> Cuts:
        """Cut some rows, or fewer: stop as soon as `until` panes have closed in all."""
        wanted = MAX_PANES if until is None else min(until - self.closed, MAX_PANES)
        if self.pane.timed:
            assert times is not None
            numbers = times // self.pane.size
            # A row for a pane that was closed early goes into the open one.
            if self.position is not None and numbers[0] == self.position - 1:
                numbers = np.maximum(numbers, self.position)
            moves = np.diff(numbers, prepend=numbers[0] if self.position is None else self.position)
            # Past a window of silence, more empty panes change nothing.
            moves = np.minimum(np.abs(moves), 2 * PANES_PER_TIME_WINDOW)
            stop = int(np.searchsorted(np.cumsum(moves), wanted))
            closes = np.repeat(np.arange(min(stop + 1, rows)), moves[: stop + 1])
            self.position, rows = int(numbers[min(stop, rows - 1)]), min(stop, rows)
        else:
            filled = self.position or 0
            rows = min(rows, wanted * self.pane.size - filled)
            closes = np.arange(self.pane.size - filled, rows + 1, self.pane.size)
            self.position = (filled + rows) % self.pane.size
        self.filled = bool(closes[-1] < rows if len(closes) else rows or self.filled)
        return self._runs(rows, times, closes)

    def reach(self, time: int) -> Cuts | None:
        """Close the panes before this time, as a row there would."""
        if self.position is None or time // self.pane.size <= self.position:
            return None
        return self.cut(1, np.array([time]), self.closed + 1)

    def close(self) -> Cuts | None:
        """End the open pane early, if it has rows."""
        if not self.filled:
            return None
        self.position, self.filled = (self.position or 0) + 1 if self.pane.timed else 0, False
        return self._runs(0, None, np.zeros(1, np.int64))

    def _runs(self, rows: int, times: np.ndarray | None, closes: np.ndarray) -> Cuts:
        is_edge = np.zeros(rows + 1, bool)
        is_edge[closes] = is_edge[0] = is_edge[rows] = True
        slots = np.zeros(rows, np.int64)
        if self.season and times is not None and rows:
            slots = self.season.slot(times[:rows])
            is_edge[1:rows] |= slots[1:] != slots[:-1]
        edges = np.flatnonzero(is_edge)
        self.closed += len(closes)
        return Cuts(edges, slots[edges[:-1]], np.searchsorted(edges, closes), self.closed - len(closes))
