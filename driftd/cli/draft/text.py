"""A plan as commented YAML. Whatever comes from the data is quoted or escaped, so that it stays text."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from driftd.cli.draft import ENVELOPE_FIELDS, Survey
from driftd.cli.draft.plan import Plan, at_least
from driftd.cli.files import counted, grouped
from driftd.cli.output import printable
from driftd.config.settings import Settings
from driftd.config.units import DAY, HOUR, MINUTE, SECOND, Span, spell_duration

COMMENT_COLUMN = 32

_ENVELOPES = {
    "connect": "Kafka Connect's wrapper; its decimals are read as numbers",
    "debezium": "the rows after each create and update; see debezium_operations",
    "cloudevents": "each event's data",
    "kserve": "the model's inputs; `kserve-response` watches its outputs",
    "kserve-response": "the model's outputs",
}
_UNITS = {"a second": SECOND, "a minute": MINUTE, "an hour": HOUR, "a day": DAY}


class Placeholder(str):
    """The name of an environment variable, written in place of the secret that it holds."""


def write(survey: Survey, plan: Plan, kafka: dict[str, Any] | None) -> str:
    sections = [
        _heading(survey),
        _source(survey, kafka),
        _decoding(survey, plan),
        _time(plan),
        _lengths(survey, plan),
        _monitors(plan),
        iter(["alerts:", _line("  - file: events.jsonl", "or slack, alertmanager, webhook, kafka")]),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _heading(survey: Survey) -> Iterator[str]:
    yield _comment(
        f"Drafted by `driftd init` from {counted(len(survey.sample.partitions), 'record')} of {survey.name}."
    )
    yield from (_comment(f"Note: {note}.") for note in survey.notes)
    yield "# Use it with `driftd run CONFIG`" + (
        "." if survey.is_topic else " or `driftd replay FILE --config CONFIG`."
    )


def _source(survey: Survey, kafka: dict[str, Any] | None) -> Iterator[str]:
    if kafka is None:
        yield "# A guess, which `driftd replay` ignores. Set it to the topic that carries such records."
        topic = re.sub(r"[^A-Za-z0-9_-]+", "-", Path(survey.name).name.partition(".")[0])[:100] or "records"
        kafka = {"bootstrap_servers": "localhost:9092", "topics": [topic]}
    yield from _keys({"source": {"kafka": kafka}})
    if survey.is_whole:
        yield _line("    start: earliest", "the topic is small; left out, it goes back just far enough")


def _decoding(survey: Survey, plan: Plan) -> Iterator[str]:
    keys = {key: value for key, value in survey.decoding.items() if value and (key, value) != ("framing", "confluent")}
    envelope = keys.pop("envelope", None)
    yield from _keys({"format": keys["format"]} | keys if "format" in keys else keys)
    if envelope:
        yield _line(f"envelope: {envelope}", _ENVELOPES.get(envelope))
    if plan.clock and plan.clock.field in ENVELOPE_FIELDS:
        yield from _keys({"extra_fields": {plan.clock.field: plan.clock.field}})
    if survey.headers:
        yield _comment(f"Headers that extra_fields could add, as header.NAME: {', '.join(survey.headers[:20])}")


def _time(plan: Plan) -> Iterator[str]:
    if plan.clock is None:
        yield "# No field holds a fine enough time in the order of the records, so lengths are in records."
        return
    if plan.clock.field:
        yield _line(f"time_field: {_scalar(plan.clock.field)}", "it follows the order of the records")
    else:
        yield "# With no time_field, records go by Kafka's timestamps."
    if 2 * plan.clock.lateness > Settings.model_fields["allowed_lateness"].default:
        seen = f"records came up to {plan.clock.lateness / 1000:,.0f} s out of order; later ones are skipped"
        yield _line(f"allowed_lateness: {spell_duration(at_least(2 * plan.clock.lateness))}", seen)
    if plan.season:
        key, seen = f"season: {spell_duration(plan.season.length)}", f"seen most clearly in {plan.season.field}"
        if plan.follows_season:
            yield _line(key, seen)
            yield _line("# time_zone: Europe/Oslo", "whose clock it follows, if not UTC's")
        else:
            yield _line(f"# {key}", f"{seen}, but it needs a reference of two cycles")


def _lengths(survey: Survey, plan: Plan) -> Iterator[str]:
    def held(span: Span) -> str:
        return f"; about {_round(span.size * plan.rate)} records" if span.timed and plan.rate else ""

    if rate := plan.rate:
        unit = next((name for name, size in _UNITS.items() if rate * size >= 5), "a day")
        yield f"# About {_round(rate * _UNITS[unit])} records {unit}."
    yield _line("reference:", "what normal looks like; or `file: train.parquet`")
    key = f"duration: {plan.reference}" if plan.reference.timed else f"records: {plan.reference.size}"
    yield _line(f"  {key}", f"the first that are read{held(plan.reference)}")
    if survey.rows <= plan.reference.size and not plan.reference.timed:
        yield f"# There are {survey.rows:,} so far, and nothing is judged until the reference is full."
    yield _line(f"window: {plan.window}", f"the longest; shorter ones are scanned too{held(plan.window)}")
    slow = plan.window.timed and plan.window.size > DAY
    budget = "1 per 365d" if slow else "1 per 30d" if plan.clock else "1 per 10 million records"
    yield _line(f"false_alarms: {budget}", "for all monitors together")
    yield _line("min_effect: 0.1", "smaller changes are exported, and alert nobody")


def _monitors(plan: Plan) -> Iterator[str]:
    yield "monitors:"
    for name, kind in plan.types.items():
        yield f"  - {{field: {_scalar(name)}, type: {kind}}}"
    if len(scalars := [name for name, kind in plan.types.items() if kind != "vector"]) > 1:
        yield _line(f"  - name: {'all-fields' if 'joint' in plan.types else 'joint'}", "how the fields go together")
        yield f"    fields: {_scalar(scalars)}"
    if plan.left_out:
        yield "# Left out:"
        yield from (_comment(f"  {line}") for line in grouped(plan.left_out, shown=100))


def _keys(keys: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in keys.items():
        if isinstance(value, dict):
            yield f"{indent}{key}:"
            yield from _keys(value, indent + "  ")
        else:
            yield f"{indent}{key}: {_scalar(value)}"


def _scalar(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Placeholder):
        return f"${{{value}}}"
    text = str(value)
    if re.fullmatch(r"[\w/]([\w./:-]*\w)?", text, re.ASCII) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(
        text.replace("${", "$${"), default_style='"', allow_unicode=text.isprintable(), width=2**30
    ).strip()


def _line(text: str, comment: str | None) -> str:
    return f"{text:{COMMENT_COLUMN - 2}}  {_comment(comment)}" if comment else text


def _comment(text: str) -> str:
    return f"# {printable(text)}"


def _round(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.{0 if number >= 10 else 1}f}"
