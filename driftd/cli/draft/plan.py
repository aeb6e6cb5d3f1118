"""The settings that suit a survey's fields and traffic."""

from dataclasses import dataclass

import numpy as np

from driftd.cli.draft import ENVELOPE_FIELDS, SAMPLE, Survey
from driftd.cli.draft.clock import Clock, choose_clock
from driftd.cli.draft.season import Season, find_season
from driftd.config.settings import MIN_REFERENCE
from driftd.config.units import DAY, HOUR, Span, parse_duration
from driftd.errors import InputError
from driftd.values import NO_TIME, Table, infer_types, length, take
from driftd.values.infer import FieldType
from driftd.values.tables import to_list

_ROUND = "30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 3d 7d 14d 28d 91d 364d"
ROUND = [parse_duration(text) for text in _ROUND.split()]
WINDOW_ROWS, REFERENCE_ROWS = 1000, 5000  # wanted, so that a change of a tenth of a standard deviation can show
LEAST_ROWS = 1000  # in a reference by time, or of a topic, which will have more
REFERENCE_PARTS = 3  # a reference takes at most a third of what there is, so that there is something to judge
MAX_MONITORS = 1000


@dataclass
class Plan:
    types: dict[str, FieldType]
    left_out: dict[str, str]
    clock: Clock | None
    reference: Span
    window: Span
    rate: float | None = None  # rows a millisecond
    season: Season | None = None  # seen; it is used if the reference holds two cycles

    @property
    def follows_season(self) -> bool:
        return bool(self.season and self.reference.timed and self.reference.size >= 2 * self.season.length)


def make_plan(survey: Survey, time_field: str | None) -> Plan:
    table = {name: column for name, column in survey.sample.table.items() if name not in ENVELOPE_FIELDS}
    types, left_out = infer_types(table)
    clock = choose_clock(survey, [name for name, why in left_out.items() if why == "a timestamp"], time_field)
    plan = Plan(types, left_out, clock, *_by_records(survey))
    if clock and clock.field:
        types.pop(clock.field, None)
        left_out.pop(clock.field, None)
    if clock:
        _go_by_time(plan, survey, clock.read(survey.history))
    _leave_out_absent(plan, _opening(plan, survey))
    for name in list(types)[MAX_MONITORS:]:
        del types[name]
        left_out[name] = f"past the first {MAX_MONITORS} fields"
    if not types:
        reasons = "; ".join(f"{name!r} is {why}" for name, why in list(left_out.items())[:10]) or "they have none"
        hint = "; if a list holds the records, give --rows-at" * any("list" in why for why in left_out.values())
        raise InputError(f"no field of the records in {survey.name} can be monitored: {reasons}{hint}")
    return plan


def at_least(duration: float) -> int:
    return next((each for each in ROUND if each >= duration), ROUND[-1])


def _at_most(duration: float) -> int:
    return max((each for each in ROUND if each <= duration), default=0)


def _by_records(survey: Survey) -> tuple[Span, Span]:
    rows = max(LEAST_ROWS if survey.is_topic else MIN_REFERENCE, min(SAMPLE, survey.rows // REFERENCE_PARTS))
    rows -= rows % 10 ** (len(str(rows)) - 1)
    return Span(rows), Span(min(4096, 2 ** (rows.bit_length() - 1)))


def _go_by_time(plan: Plan, survey: Survey, stamps: np.ndarray) -> None:
    """Leaves the plan by records if the history is too short or too thin."""
    known = stamps[stamps != NO_TIME]
    if not len(known) or not (span := float(np.ptp(np.quantile(known, [0.001, 0.999]))) / 0.998):
        return
    plan.rate = rate = survey.rows / span
    plan.season = find_season(survey.history.table, stamps, plan.types)
    reference = _at_most(min(at_least(max(DAY, REFERENCE_ROWS / rate)), span / REFERENCE_PARTS))
    if plan.season and (cycles := int(span * (1 if survey.is_topic else 2 / 3) / plan.season.length)) >= 2:
        reference = max(min(cycles, 4), reference // plan.season.length) * plan.season.length
    window = min(at_least(max(HOUR, WINDOW_ROWS / rate)), _at_most(reference / 4))
    if window and reference * rate >= (MIN_REFERENCE if plan.season else LEAST_ROWS):
        plan.reference, plan.window = Span(reference, timed=True), Span(window, timed=True)


def _opening(plan: Plan, survey: Survey) -> Table:
    """The rows with which the reference would begin."""
    table, rows = survey.sample.table, np.arange(length(survey.sample.table))
    if survey.is_topic and not survey.is_whole and plan.clock and plan.rate:  # it goes back a reference and a window
        back = sum(span.size if span.timed else span.size / plan.rate for span in (plan.reference, plan.window))
        stamps = plan.clock.read(survey.history)
        table, rows = survey.history.table, np.flatnonzero(stamps >= np.quantile(stamps, 0.999) - back)
    return take(table, rows[: LEAST_ROWS if plan.reference.timed else plan.reference.size])


def _leave_out_absent(plan: Plan, opening: Table) -> None:
    """A monitor's field has to be in the reference, and a new or rare one may not be."""
    for name in list(plan.types):
        if name not in opening or all(
            value is None for value in to_list(opening[name][:: len(opening[name]) // 500 + 1])
        ):
            del plan.types[name]
            plan.left_out[name] = "new or rare: the records that would be the reference lack it"
