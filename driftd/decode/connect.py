"""Kafka Connect's JSON, whose schema says which of its strings are decimals and which of its numbers are dates."""

from base64 import b64decode
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from functools import lru_cache
from typing import Any

import msgspec
from pydantic_core import from_json

from driftd.decode import Rejected
from driftd.decode.json import parse, parse_one
from driftd.decode.rows import each, positions, refusal

MAX_SCALE = 400  # past the range of a float
MAX_DECIMAL_BYTES = 1000
REMEMBERED = 8  # schemas; a topic seldom mixes more

Fix = Callable[[Any], Any]


def unscale(digits: bytes, scale: int) -> float:
    """A decimal from its big-endian, two's complement digits: the float nearest to it, as JSON would give."""
    if abs(scale) > MAX_SCALE or len(digits) > MAX_DECIMAL_BYTES:
        raise ValueError("out of range")
    number = int.from_bytes(digits, signed=True)
    return float(number / 10**scale if scale > 0 else number * 10**-scale)


def is_connect(document: Any) -> bool:
    if type(document) is not dict or len(document) != 2 or "payload" not in document:
        return False
    schema = document.get("schema", False)
    return schema is None or (type(schema) is dict and "type" in schema)


class _Halves(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    schema: msgspec.Raw
    payload: msgspec.Raw


_halves = msgspec.json.Decoder(_Halves).decode
_schema = lru_cache(REMEMBERED)(from_json)


def parse_sharing_schemas(values: Sequence[bytes | None]) -> list[Any]:
    """The same as `parse`, but a schema, which is most of each message, is parsed once."""
    if not next(filter(None, values), b"").startswith(b'{"schema"'):
        return parse(values)
    documents = each(_by_halves, values)
    for index in positions(documents, Rejected):
        documents[index] = parse_one(values[index])
    return documents


def _by_halves(value: bytes) -> Any:
    if refused := refusal(value):
        return refused
    halves = _halves(value)
    return {"schema": _schema(bytes(halves.schema)), "payload": from_json(bytes(halves.payload))}


class Payloads:
    """Each message repeats its schema, so what that asks for is worked out once."""

    def __init__(self) -> None:
        self._recent: list[tuple[Any, Fix | None]] = []

    def __call__(self, document: dict[str, Any]) -> Any:
        schema, payload = document["schema"], document["payload"]
        if payload is None:
            raise Rejected("tombstone")
        fix = self._fix_for(schema)
        return fix(payload) if fix else payload

    def _fix_for(self, schema: Any) -> Fix | None:
        for known, fix in self._recent:
            if known is schema or known == schema:
                return fix
        self._recent = [(schema, _fix(schema)), *self._recent[: REMEMBERED - 1]]
        return self._recent[0][1]


def _fix(schema: Any) -> Fix | None:
    """None if no value under this schema changes."""
    match schema:
        case {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": scale}}:
            places = int(scale)
            return lambda value: unscale(b64decode(value, validate=True), places) if type(value) is str else value
        case {"name": "io.debezium.data.VariableScaleDecimal"}:
            return lambda parts: unscale(b64decode(parts["value"], validate=True), parts["scale"])
        case {"name": "org.apache.kafka.connect.data.Date" | "io.debezium.time.Date"}:
            return _date
        case {"type": "struct", "fields": list(fields)}:
            fixes = {field["field"]: fix for field in fields if (fix := _fix(field))}
            return (lambda struct: struct | _fixed(struct, fixes)) if fixes else None
        case {"type": "array", "items": items} if item := _fix(items):
            return lambda values: [None if value is None else item(value) for value in values]
        case {"type": "map", "values": values} if entry := _fix(values):
            return lambda pairs: pairs | _fixed(pairs, dict.fromkeys(pairs, entry)) if type(pairs) is dict else pairs
    return None


def _fixed(struct: dict[str, Any], fixes: dict[str, Fix]) -> dict[str, Any]:
    return {name: fix(struct[name]) for name, fix in fixes.items() if struct.get(name) is not None}


def _date(days: int) -> str | None:
    try:
        return (date(1970, 1, 1) + timedelta(days)).isoformat()
    except OverflowError:  # such as PostgreSQL's infinity
        return None
