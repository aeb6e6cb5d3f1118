"""Monitors of the stream itself: how many records come, and how many of them are rejected.

Each queues its turns by pane: a Finding where trouble begins, None where it ends.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.special import pdtr, pdtrc

from driftd.config.settings import MonitorSettings, Settings
from driftd.config.units import SECOND, spell_duration
from driftd.engine.events import Finding, MonitorStatus, State
from driftd.engine.panes import Cuts, Season
from driftd.engine.rows import Rows
from driftd.engine.wording import number, percent, rounded

Turn = tuple[int, Finding | None]

TICKS = np.array([4, 16, 64])  # the lengths over which records are counted; the last is the window
FACTOR = 2.0  # a collapse or a surge is this far outside all that the reference saw
REJECT_BLOCK = 200  # rows
REJECT_RISE = 0.05  # of the messages; a few bad ones are no incident
_CHANCE = 1e-9
_CALM_TICKS, _CALM_BLOCKS = 16, 10


@dataclass
class Volume:
    settings: MonitorSettings
    tick: int
    to_learn: int  # ticks
    season: Season | None
    lows: np.ndarray  # (phase, length): the reference's extremes
    highs: np.ndarray
    counts: list[int] = field(default_factory=list)
    current: int | None = None
    filling: int = 0
    ticks: int = -1  # the first is partial
    calm: int = 0
    finding: Finding | None = None
    turns: list[Turn] = field(default_factory=list)

    @staticmethod
    def begin(monitor: MonitorSettings, settings: Settings, season: Season | None) -> "Volume":
        assert settings.window
        tick = max(1, settings.window.size // int(TICKS[-1])) if settings.window.timed else 10 * SECOND
        to_learn = max(
            (settings.reference.duration or settings.default_reference(True).size) // tick, 2 * int(TICKS[-1])
        )
        shape = (season.slots if season else 1, len(TICKS))
        return Volume(monitor, tick, to_learn, season, np.full(shape, np.inf), np.full(shape, -np.inf))

    def stage(self, rows: Rows, cuts: Cuts, records: int) -> None:
        assert rows.times is not None
        ticks = rows.times // self.tick
        starts = np.flatnonzero(np.diff(ticks, prepend=-1))
        before = rows.records_before(np.append(starts, len(ticks))).tolist()
        for row, (start, stop) in zip(starts.tolist(), pairwise(before), strict=True):
            tick = int(ticks[row])
            # A longer silence tells no more than a window of it.
            for closed in range(tick if self.current is None else self.current, tick)[: 2 * TICKS[-1]]:
                self._close(closed, cuts.pane_of(row), records + start)
            self.current, self.filling = tick, self.filling + stop - start

    def status(self, stale: bool) -> MonitorStatus:
        return _status(self.settings, "volume", self.finding, stale, warming=self.ticks < self.to_learn)

    def _close(self, tick: int, pane: int, record: int) -> None:
        self.ticks += 1
        self.counts, self.filling = [*self.counts[1 - TICKS[-1] :], self.filling][: self.ticks], 0
        sums = np.array([sum(self.counts[-length:]) if length <= len(self.counts) else np.nan for length in TICKS])
        phase = int(self.season.slot(np.array([tick * self.tick]))[0]) if self.season else 0
        low, high = self.lows[phase], self.highs[phase]
        if self.ticks <= self.to_learn:
            np.fmin(low, sums, out=low)
            np.fmax(high, sums, out=high)
            return
        chances = np.where(sums < low, pdtr(sums, low), pdtrc(sums - 1, high + 1))
        ratios = np.where(np.isfinite(low), np.maximum(low / np.maximum(sums, 0.5), sums / np.maximum(high, 0.5)), 0)
        if self.finding:
            self.calm = 0 if np.any((ratios > FACTOR**0.5) & (chances < _CHANCE**0.25)) else self.calm + 1
            if self.calm >= _CALM_TICKS:
                self.finding = None
                self.turns.append((pane, None))
        elif (beyond := np.flatnonzero((ratios > FACTOR) & (chances < _CHANCE))).size:
            at = beyond[0]
            summary = (
                f"traffic {'collapsed' if sums[at] < low[at] else 'surged'} to {number(sums[at])} records in "
                f"{spell_duration(int(TICKS[at]) * self.tick)}, was {number(low[at])} to {number(high[at])}"
            )
            self.finding, self.calm = (
                _finding(self.settings, summary, chances[at], ratios[at] - 1, record - sums[at]),
                0,
            )
            self.turns.append((pane, self.finding))


@dataclass
class Rejects:
    settings: MonitorSettings = field(default_factory=lambda: MonitorSettings(name="rejected records", type="volume"))
    rows: int = 0  # in the open block
    rejected: int = 0
    blocks: int = 0
    usual: float = 0.0  # the mean share in quiet blocks
    streak: int = 0  # of blocks that disagree with the present state
    seen: bool = False
    finding: Finding | None = None
    turns: list[Turn] = field(default_factory=list)

    def stage(self, rows: Rows, cuts: Cuts, records: int) -> None:
        assert rows.places is not None
        totals = self.rejected + np.cumsum(rows.places[:, 2])
        lasts = np.arange(REJECT_BLOCK - self.rows - 1, rows.records, REJECT_BLOCK)
        ends = rows.holding(lasts)
        rejects = np.diff(totals[ends], prepend=0).tolist()
        for row, last, rejected in zip(ends.tolist(), lasts.tolist(), rejects, strict=True):
            self._close(rejected, cuts.pane_of(row), records + last)
        self.rows, self.rejected = (self.rows + rows.records) % REJECT_BLOCK, int(totals[-1] - totals[ends[-1:]].sum())

    def status(self, stale: bool) -> MonitorStatus:
        return _status(self.settings, "rejects", self.finding, stale, warming=self.blocks < _CALM_BLOCKS)

    def _close(self, rejected: int, pane: int, record: int) -> None:
        share, self.seen = rejected / (rejected + REJECT_BLOCK), self.seen or rejected > 0
        rise = max(REJECT_RISE, 6 * (self.usual / REJECT_BLOCK) ** 0.5)
        high = self.blocks >= _CALM_BLOCKS and share > self.usual + (rise / 2 if self.finding else rise)
        self.streak = self.streak + 1 if high != bool(self.finding) else 0
        if self.finding and self.streak >= _CALM_BLOCKS:
            self.finding, self.streak = None, 0
            self.turns.append((pane, None))
        elif not self.finding and high and (self.streak >= 2 or share > 0.5):
            summary = f"{percent(share)} of messages are rejected, was {percent(self.usual)}"
            onset, effect = record - self.streak * REJECT_BLOCK, (share - self.usual) / max(self.usual, 0.01) ** 0.5
            self.finding, self.streak = _finding(self.settings, summary, None, effect, onset), 0
            self.turns.append((pane, self.finding))
        elif not self.finding and not high:
            self.blocks += 1
            self.usual += (share - self.usual) / self.blocks


def _finding(settings: MonitorSettings, summary: str, chance: float | None, effect: float, onset: float) -> Finding:
    p_value, size = None if chance is None else rounded(max(chance, 1e-300)), rounded(effect)
    return Finding(settings.title, summary, [], 0.0, p_value, size, [size, size], 0.0, max(0, int(onset)))


def _status(settings: MonitorSettings, kind: str, finding: Finding | None, stale: bool, warming: bool) -> MonitorStatus:
    state: State = "stale" if stale else "drifting" if finding else "warming_up" if warming else "ok"
    summary, effect = (finding.summary, finding.effect) if finding else (None, None)
    return MonitorStatus(settings.title, [], kind, "range", state, summary=summary, effect=effect, within_budget=False)
