"""What the engine is told: the keys that a config file and `Watcher(...)` share."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from driftd.config.units import DAY, HOUR, MINUTE, Budget, Duration, Length, Span
from driftd.errors import InputError
from driftd.values.infer import FieldType

MIN_REFERENCE = 100  # fewer rows cannot place even a few quantiles
MIN_WINDOW = 8  # one pane
MAX_FREQUENCIES = 4096
MAX_SEGMENTS = 200

ANY_CASE = BeforeValidator(lambda value: re.sub("[ _]", "-", value.lower()) if isinstance(value, str) else value)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)


class Reference(Strict):
    """What normal looks like: a file, or the stream's first records or hours."""

    file: Path | None = None
    records: int | None = Field(None, ge=MIN_REFERENCE)
    duration: Duration | None = Field(None, gt=0)
    rolling: bool = False

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if sum(value is not None for value in (self.file, self.records, self.duration)) > 1:
            raise ValueError("give only one of file, records and duration")
        return self

    @property
    def span(self) -> Span | None:
        return Span(self.records) if self.records else Span(self.duration, timed=True) if self.duration else None


class MonitorDefaults(Strict):
    min_effect: NonNegativeFloat | None = None
    bandwidth: PositiveFloat | None = None
    frequencies: int | None = Field(None, ge=2, le=MAX_FREQUENCIES)
    # These route a monitor's alerts, and change nothing that it computes.
    severity: Annotated[Literal["critical", "warning", "info"], ANY_CASE] | None = None
    labels: dict[Annotated[str, Field(pattern=r"^[a-zA-Z_][a-zA-Z0-9_]*$")], str] = {}
    alerts: tuple[str, ...] | None = None  # names of sinks; None for all


class MonitorSettings(MonitorDefaults):
    name: str = ""
    field: str | None = None
    fields: tuple[str, ...] = ()
    type: Annotated[Literal[FieldType, "volume"], ANY_CASE] | None = None
    method: Annotated[Literal["rff-mmd", "adwin", "page-hinkley", "kswin"], ANY_CASE] = "rff-mmd"
    options: dict[str, Annotated[int | float | str, Field(union_mode="left_to_right")]] = {}  # of river's detector

    @property
    def columns(self) -> tuple[str, ...]:
        return self.fields if self.field is None else (self.field,)

    @property
    def title(self) -> str:
        return self.name or "+".join(self.columns) or "volume"

    @property
    def computes(self) -> tuple[object, ...]:
        """All that its baseline and its sums depend on."""
        return self.columns, self.type, self.method, self.options, self.bandwidth, self.frequencies

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.type == "volume":
            if self.columns or self.method != "rff-mmd":
                raise ValueError("a volume monitor counts records, and takes no field or method")
        elif (self.field is None) == (not self.fields):
            raise ValueError("give either field or fields")
        if len(self.columns) > 1 and (self.type or self.method != "rff-mmd"):
            raise ValueError("type and method apply to a monitor of one field")
        if self.options and self.method == "rff-mmd":
            raise ValueError("options are for the methods from river")
        return self


class Settings(Strict):
    """Keys left at None take a default that depends on whether records carry times."""

    reference: Reference = Reference()
    window: Length | None = None
    time_field: str | None = None
    allowed_lateness: Duration = 30_000
    false_alarms: Budget | None = None
    min_effect: NonNegativeFloat = 0.1
    season: Duration | None = None
    time_zone: ZoneInfo = ZoneInfo("UTC")
    monitors: tuple[MonitorSettings, ...] = ()
    defaults: MonitorDefaults = MonitorDefaults()
    exclude: tuple[str, ...] = ()
    segment_by: str | None = None
    max_segments: int = Field(20, ge=1, le=MAX_SEGMENTS)
    new_baseline_on: str | None = None
    block_length: Length | None = None
    permutations: PositiveInt = Field(1000, ge=100, le=100_000)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, count in Counter(monitor.title for monitor in self.monitors).items():
            if count > 1:
                raise ValueError(f"{count} monitors are named {name!r}; give each its own name")
        if self.window and not self.window.timed and self.window.size < MIN_WINDOW:
            raise ValueError(f"window must hold at least {MIN_WINDOW} records, not {self.window.size}")
        if self.season is not None and self.season < MINUTE:
            raise ValueError("season must be at least 1m; usually it is 1d or 7d")
        return self

    @property
    def watched(self) -> tuple[MonitorSettings, ...]:
        """The monitors of fields."""
        return tuple(monitor for monitor in self.monitors if monitor.columns)

    def completed(self, monitor: MonitorSettings) -> MonitorSettings:
        given = {key: value for key, value in self.defaults if getattr(monitor, key) is None}
        severity = monitor.severity or self.defaults.severity or "warning"
        return monitor.model_copy(
            update=given | {"labels": self.defaults.labels | monitor.labels, "severity": severity}
        )

    def min_effect_of(self, monitor: MonitorSettings) -> float:
        return self.min_effect if monitor.min_effect is None else monitor.min_effect

    def default_reference(self, timed: bool) -> Span:
        return Span(4 * self.season if self.season else DAY, True) if timed else Span(20_000)

    def with_defaults(self, timed: bool) -> "Settings":
        """The engine's keys alone, each filled in, for a stream whose records do or do not carry times."""
        spans = {"window": self.window, "false_alarms": self.false_alarms, "reference": self.reference.span}
        by_time = [key for key, span in spans.items() if span and span.timed] + ["season"] * bool(self.season)
        by_time += ["a volume monitor"] * (len(self.watched) < len(self.monitors))
        if by_time and not timed:
            raise InputError(f"{by_time[0]} is in time, but the records carry no times; set time_field")
        reference = self.reference
        if not reference.span and not reference.file:
            span = self.default_reference(timed)
            reference = reference.model_copy(update={"duration" if timed else "records": span.size})
        elif self.season and reference.duration and reference.duration < 2 * self.season:
            raise InputError("reference.duration must be at least two cycles of the season")
        # A reference that knows nothing of time cannot say how an hour varies.
        counted = not timed or self.reference.records or (self.reference.file and not self.time_field)
        window = self.window or (Span(4096) if counted else Span(HOUR, timed=True))
        budget = self.false_alarms or (Span(30 * DAY, timed=True) if timed else Span(10**7))
        keys: dict[str, Any] = {key: getattr(self, key) for key in Settings.model_fields}
        keys.update(reference=reference, window=window, false_alarms=budget)
        return Settings.model_construct(**keys)
