"""Amounts of stream as people write them: `4096`, `20000 records`, `1h30m`, `1 per 30d`."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

MILLISECONDS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
SECOND, MINUTE, HOUR, DAY, WEEK = (MILLISECONDS[unit] for unit in "smhdw")
YEAR = 365 * DAY
_WORDS = {"year": YEAR, "month": 30 * DAY, "week": WEEK, "day": DAY, "hour": HOUR, "hr": HOUR}
_WORDS |= {"minute": MINUTE, "min": MINUTE, "second": SECOND, "sec": SECOND}
_MULTIPLES = {None: 1, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_NUMBER = r"\d+(?:\.\d+)?"
_TERM = rf"({_NUMBER})? *(?:({'|'.join(_WORDS)})s?|(ms|[wdhms]))(?![a-z]) *"
_RECORDS = rf"(\d{{1,3}}(?:[,_ ]\d{{3}})+|{_NUMBER}(?:e\+?\d\d?)?) *(thousand|million|billion)? *(?:records?|rows?)?"


@dataclass(frozen=True)
class Span:
    """A number of records, or of milliseconds if `timed`."""

    size: int
    timed: bool = False

    def __str__(self) -> str:
        return spell_duration(self.size) if self.timed else f"{self.size} records"


def spell_duration(milliseconds: int) -> str:
    unit = next(unit for unit, size in MILLISECONDS.items() if unit != "w" and milliseconds % size == 0)
    return f"{milliseconds // MILLISECONDS[unit]}{unit}"


def _plain(value: Any) -> str:
    return " ".join(str(value).lower().split())


def parse_duration(value: Any) -> int:
    """Milliseconds."""
    text = _plain(value)
    if not re.fullmatch(f"(?:{_TERM})+", text):
        raise ValueError(f"{value!r} is not a duration; write it like 30s, 15m, 6h or 7d")
    terms = re.findall(_TERM, text)
    return round(sum(float(count or 1) * (_WORDS.get(word) or MILLISECONDS[unit]) for count, word, unit in terms))


def parse_span(value: Any) -> Span:
    if records := re.fullmatch(_RECORDS, _plain(value)):
        span = Span(round(float(re.sub("[,_ ]", "", records[1])) * _MULTIPLES[records[2]]))
    else:
        try:
            span = Span(parse_duration(value), timed=True)
        except ValueError:
            raise ValueError(f"{value!r} is neither a number of records nor a duration such as 15m or 7d") from None
    if span.size < 1:
        raise ValueError(f"{value!r} must be more than zero")
    return span


def parse_budget(value: Any) -> Span:
    """The mean amount of stream between false alarms."""
    parts = re.fullmatch(rf"({_NUMBER}) *(?:per|in|/) *(.+)", _plain(value))
    if not parts or not float(parts[1]):
        raise ValueError(f"{value!r} is not a rate; write it like '1 per 30d' or '1 per 100000 records'")
    span = parse_span(parts[2])
    return Span(max(1, round(span.size / float(parts[1]))), span.timed)


def spell_budget(span: Span) -> str:
    return f"1 per {span}"


Duration = Annotated[int, PlainValidator(parse_duration, json_schema_input_type=str), PlainSerializer(spell_duration)]
Length = Annotated[Span, PlainValidator(parse_span, json_schema_input_type=str | int), PlainSerializer(str)]
Budget = Annotated[Span, PlainValidator(parse_budget, json_schema_input_type=str), PlainSerializer(spell_budget)]
