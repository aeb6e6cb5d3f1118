"""A stream that needs no broker: real sensor readings, as JSON, with a fault injected partway."""

import json
import time
from collections.abc import Generator, Hashable
from itertools import islice

import numpy as np
from river.datasets import Shuttle

from driftd.sources.stream import Bookmark, Gap, Messages, Progress

FIELD = "f3"
OFFSET = 4  # under half of the field's standard deviation
FAULT = range(20_000, 28_000)
POLL_SECONDS = 0.05
LINGERING = FAULT[500:]  # slowed, which leaves time to look at the page; the fault is caught before it
SLOWDOWN = 12

STORY = (
    "The stream is the Statlog Shuttle data set, bundled with river: nine sensors, in their original order.\n"
    f"INJECTED FAULT: from record {FAULT.start + 1:,} to {FAULT.stop:,}, sensor {FIELD} reads {OFFSET} too high."
)


def _readings(repeat: bool) -> Generator[tuple[int, dict[Hashable, int]]]:
    while True:
        for row, (readings, _label) in enumerate(Shuttle()):
            readings[FIELD] += OFFSET * (row in FAULT)
            yield row, readings
        if not repeat:
            return


class DemoSource:
    topic = "shuttle"

    def __init__(self, rate: int, repeat: bool = False) -> None:
        """`rate` is in records a second."""
        self.partitions = [0]
        self.problem: str | None = None
        self.gaps: list[Gap] = []
        self.bookmark = Bookmark()
        self.finished = False
        self._readings = _readings(repeat)
        self._batch = max(1, round(rate * POLL_SECONDS))
        self._pause = self._batch / rate
        self._position = 0
        self._row = 0  # of the data set

    def poll(self, wait: float) -> Messages:
        time.sleep(self._pause + (SLOWDOWN - 1) * POLL_SECONDS * (self._row in LINGERING))
        rows = list(islice(self._readings, self._batch))
        values: list[bytes | None] = [json.dumps(readings).encode() for _, readings in rows]
        self._row = rows[-1][0] if rows else 0
        offsets = self._position + np.arange(len(values))
        self._position += len(values)
        self.finished = not values
        return Messages(values, np.zeros_like(offsets), offsets, np.full_like(offsets, time.time_ns() // 10**6))

    def progress(self) -> dict[int, Progress]:
        return {0: Progress(self._position, self._position)}

    def pause(self, partitions: set[int]) -> None:
        """One partition has no other to wait for."""

    def commit(self, positions: dict[int, int]) -> None:
        """There is nowhere to publish a position."""

    def close(self) -> None:
        self._readings.close()
