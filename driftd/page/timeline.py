"""Every monitor's figures along the stream, in a fixed number of points.

A point that has to go is merged into the next, which keeps each monitor's larger effect: thinning hides no peak.
"""

from dataclasses import dataclass, field

import numpy as np

from driftd.engine.events import MonitorStatus, Status

MAX_POINTS = 480  # about one for every two pixels of a chart; 10 kB a monitor
FIGURES = ("effect", "low", "high", "mmd2", "threshold")
EFFECT = FIGURES.index("effect")


@dataclass(frozen=True)
class Timeline:
    names: list[str] = field(default_factory=list)
    places: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # record, and milliseconds or NaN
    readings: np.ndarray = field(default_factory=lambda: np.empty((0, 0, len(FIGURES)), np.float32))

    @property
    def timed(self) -> bool:
        return bool(len(self.places)) and not np.isnan(self.places[:, 1]).any()

    @property
    def axis(self) -> np.ndarray:
        return self.places[:, int(self.timed)]

    def extended(self, status: Status, favour_recent: bool) -> "Timeline":
        """With the status as its last point. Points at or past that one go: a restart reads some rows again."""
        if not (len(self.places) or status.judged) or not status.monitors:
            return self
        place = np.array([status.records, milliseconds(status.time)], float)
        earlier = (self.places[:, 0] < place[0]) & ~(self.places[:, 1] > place[1])
        names = [monitor.name for monitor in status.monitors]
        latest = np.array([_reading(monitor) for monitor in status.monitors], np.float32).reshape(1, -1, len(FIGURES))
        readings = np.concatenate([self._readings_of(names)[earlier], latest])
        timeline = Timeline(names, np.vstack([self.places[earlier], place]), readings)
        return timeline._thinned(favour_recent) if len(readings) > MAX_POINTS else timeline

    def position_of(self, record: int) -> float:
        """On the axis."""
        return float(np.interp(record, self.places[:, 0], self.axis)) if self.timed else record

    def _readings_of(self, names: list[str]) -> np.ndarray:
        if names == self.names:
            return self.readings
        columns = {name: column for column, name in enumerate(self.names)}
        padded = np.pad(self.readings, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        return padded[:, [columns.get(name, -1) for name in names]]

    def _thinned(self, favour_recent: bool) -> "Timeline":
        """Without the point that leaves the least gap; to favour the recent, the least for its age."""
        axis = self.axis
        gaps = (axis[2:] - axis[:-2]) / (axis[-1] - axis[:-2] + 1 if favour_recent else 1)
        gone = 1 + int(gaps[:-1].argmin())
        readings = np.delete(self.readings, gone, axis=0)
        larger = np.nan_to_num(self.readings[gone, :, EFFECT], nan=-2) > np.nan_to_num(
            readings[gone, :, EFFECT], nan=-1
        )
        readings[gone, larger] = self.readings[gone, larger]
        return Timeline(self.names, np.delete(self.places, gone, axis=0), readings)


def milliseconds(time: str | None) -> int | None:
    return None if time is None else int(np.datetime64(time.removesuffix("Z"), "ms").astype(np.int64))


def _reading(monitor: MonitorStatus) -> list[float | None]:
    if monitor.state == "stale":
        return [None] * len(FIGURES)
    low, high = monitor.effect_ci or (None, None)
    return [monitor.effect, low, high, monitor.mmd2, monitor.threshold]
