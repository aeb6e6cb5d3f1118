"""Rows on their way through the engine, with when and where each came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from driftd import values
from driftd.values import Table


@dataclass(frozen=True)
class Rows:
    table: Table
    times: np.ndarray | None = None  # milliseconds
    places: np.ndarray | None = None  # for each row: its partition, its offset, and the rejects just before it
    counts: np.ndarray | None = None  # in a summary each row stands for this many, and has the last one's offset

    def __len__(self) -> int:
        return values.length(self.table) if self.times is None else len(self.times)

    @property
    def records(self) -> int:
        return len(self) if self.counts is None else int(self.counts.sum())

    def records_before(self, edges: np.ndarray) -> np.ndarray:
        return edges if self.counts is None else np.append(0, np.cumsum(self.counts))[edges]

    def holding(self, records: np.ndarray) -> np.ndarray:
        """The rows that stand for these records."""
        return records if self.counts is None else np.searchsorted(np.cumsum(self.counts), records, side="right")

    def take(self, index: slice | np.ndarray) -> "Rows":
        return Rows(
            values.take(self.table, index),
            None if self.times is None else self.times[index],
            None if self.places is None else self.places[index],
            None if self.counts is None else self.counts[index],
        )

    def only(self, names: Iterable[str]) -> "Rows":
        """A column with no name keeps the length, should these rows have none of the others."""
        table = {name: self.table[name] for name in names if name in self.table}
        return replace(self, table={"": np.empty(len(self))} | table)

    def copy(self) -> "Rows":
        """For rows that outlive the call, since the caller may reuse its arrays. Arrow's cannot change."""
        table = {name: each.copy() if isinstance(each, np.ndarray) else each for name, each in self.table.items()}
        return Rows(table, *(None if each is None else each.copy() for each in (self.times, self.places, self.counts)))

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        times = [part.times for part in parts if part.times is not None]
        places = [part.places for part in parts if part.places is not None]
        counts = [part.counts for part in parts if part.counts is not None]
        return Rows(
            values.concat([part.table for part in parts]),
            np.concatenate(times) if times else None,
            np.concatenate(places) if len(places) == len(parts) else None,
            np.concatenate(counts) if counts else None,
        )
