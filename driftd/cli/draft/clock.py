"""Which of a stream's times to go by."""

from typing import NamedTuple

import numpy as np

from driftd.cli.draft import ENVELOPE_TIMES, Stretch, Survey
from driftd.config.units import HOUR, MINUTE, YEAR
from driftd.errors import InputError
from driftd.values import NO_TIME, length, times

NEARLY_ALL = 0.999
MAX_TIES = 8  # rows to a time, where times are coarser than a minute: a pane's worth


class Clock(NamedTuple):
    field: str | None  # None for Kafka's timestamps
    lateness: int  # that nearly all rows are within

    def read(self, stretch: Stretch) -> np.ndarray:
        if self.field is None and stretch.stamps is not None:
            return np.where(stretch.stamps < 0, NO_TIME, stretch.stamps)
        if self.field not in stretch.table:
            return np.full(length(stretch.table), NO_TIME)
        return times(stretch.table[self.field])


def choose_clock(survey: Survey, candidates: list[str], given: str | None) -> Clock | None:
    """The field that keeps the best order, since a record that is late by its clock is skipped."""
    if given:
        if np.all(Clock(given, 0).read(survey.sample) == NO_TIME):
            raise InputError(f"--time-field: {given!r} holds no times; these do: {', '.join(candidates) or 'none'}")
        return _measured(given, survey)
    envelope = survey.decoding.get("envelope")
    # A row's own times go back whenever an old row is updated, which the sample may not show.
    names = [] if envelope == "debezium" else candidates
    names = [*names, *filter(None, [ENVELOPE_TIMES.get(envelope or "")])]
    fitting = [clock for name in names if _fits(clock := _measured(name, survey), survey)]
    return min(fitting, key=lambda clock: clock.lateness, default=_measured(None, survey) if survey.is_topic else None)


def _measured(field: str | None, survey: Survey) -> Clock:
    worst = 0.0
    for stretch in (survey.sample, survey.history):
        stamps = Clock(field, 0).read(stretch)
        runs = [stamps[(stretch.partitions == each) & (stamps != NO_TIME)] for each in np.unique(stretch.partitions)]
        behind = np.concatenate([[0], *(np.maximum.accumulate(run) - run for run in runs)])
        worst = max(worst, np.quantile(behind, NEARLY_ALL))
    return Clock(field, int(worst))


def _fits(clock: Clock, survey: Survey) -> bool:
    stamps, history = clock.read(survey.sample), clock.read(survey.history)
    known = stamps != NO_TIME
    if known.mean() < NEARLY_ALL or np.mean(history != NO_TIME) < NEARLY_ALL:
        return False
    ticks = np.unique(stamps[known])
    if abs(ticks).max() < YEAR:
        return False  # a spreadsheet's day numbers, or time elapsed: the unit is unknown
    if len(ticks) < 2 or (np.diff(ticks).min() > MINUTE and len(stamps) > MAX_TIES * len(ticks)):
        return False
    if survey.sample.stamps is not None and np.median(stamps[known] - survey.sample.stamps[known]) > MINUTE:
        return False  # such as a date of expiry
    return bool(clock.lateness <= min(HOUR, max(MINUTE / 4, np.ptp(history[history != NO_TIME]) / 100)))
