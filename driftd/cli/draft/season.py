"""Whether some field follows the day or the week.

Rows of one hour resemble each other for many reasons, so the evidence is the means of whole hours or days, and how
alike their pattern is from one cycle to the next.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import stats

from driftd.config.units import DAY, HOUR, WEEK
from driftd.values import NO_TIME, Column, Table, factorize, numbers

LEVELS = 3  # the commonest of a categorical field are looked at
MIN_SWING = 0.1  # in standard deviations, as the default min_effect
MIN_SHARE = 0.3  # of the variation between hours or days that the cycle must explain
CHANCE = {WEEK: 1e-2, DAY: 1e-4}  # of seeing a cycle in noise, for all fields; hours depend on each other more


class Season(NamedTuple):
    length: int
    field: str


def find_season(table: Table, stamps: np.ndarray, types: Mapping[str, str]) -> Season | None:
    """A weekly season also covers the daily one."""
    known = stamps != NO_TIME
    low, high = np.quantile(stamps[known], [0.001, 0.999])
    known &= (low <= stamps) & (stamps <= high)
    series = [(name, each[known]) for name in types if name in table for each in _series(table[name], types[name])]
    stamps = stamps[known]
    hours = next((h for h in (1, 2, 3, 4) if len(np.unique(stamps // (h * HOUR))) > 0.7 * (high - low) / (h * HOUR)), 6)
    for length, step in ((WEEK, DAY), (DAY, hours * HOUR)):
        if series and 2 * length <= high - low < 100_000 * step:
            slots = stamps // step - stamps.min() // step
            chance, name = min((_chance(values, slots, length // step), name) for name, values in series)
            if chance < CHANCE[length] / len(series):
                return Season(length, name)
    return None


def _series(column: Column, kind: str) -> Iterator[np.ndarray]:
    if kind == "numeric":
        yield stats.rankdata(numbers(column)[0], nan_policy="omit")
    elif kind == "categorical":
        positions = factorize(column)[0]
        for level in np.argsort(-np.bincount(positions))[:LEVELS]:
            yield (positions == level).astype(float)


def _chance(values: np.ndarray, slots: np.ndarray, period: int) -> float:
    """The p-value of an analysis of variance by place in the cycle, or 1 if the cycle is too slight to matter."""
    present = ~np.isnan(values)
    if not present.any() or not (spread := values[present].std()):
        return 1.0
    counts = np.bincount(slots[present], minlength=period + 1)
    filled = counts > 0
    means = np.bincount(slots[present], values[present] / spread, len(counts)) / np.maximum(counts, 1)
    cycle = np.ones(period)
    trend = np.convolve(means, cycle, "same")[filled] / np.convolve(filled, cycle, "same")[filled]
    swings, phases = means[filled] - trend, np.flatnonzero(filled) % period
    sizes = np.bincount(phases)
    pattern = (np.bincount(phases, swings) / np.maximum(sizes, 1))[phases]
    between = np.count_nonzero(sizes) - 1
    within = len(swings) - between - len(counts) / period  # taking out the trend costs about one for each cycle
    if between < 1 or within < between / 2:
        return 1.0
    noise = max(np.sum((swings - pattern) ** 2) / within, 1e-12)
    signal = pattern.var() - noise * between / len(swings)
    if signal < max(MIN_SWING**2, MIN_SHARE * (signal + noise)):
        return 1.0
    return float(stats.f.sf(pattern.var() * len(swings) / between / noise, between, within))
