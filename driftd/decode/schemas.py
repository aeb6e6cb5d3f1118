"""Avro and Protobuf messages to documents, each by the schema that it was written with."""

import logging
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from driftd.config.decoding import Decoding
from driftd.decode import Headers, Rejected
from driftd.decode.columns import warn_once
from driftd.decode.framing import PREFIX_BYTES, schema_id, split, with_prefix
from driftd.decode.json import parse_one
from driftd.decode.registry import Registry, Unusable
from driftd.decode.rows import MAX_BYTES, each, refusal
from driftd.errors import InputError

Read = Callable[[bytes], Any]  # a body to a document; raises Rejected

MAX_SCHEMAS = 1000  # kept at a time, known and unknown alike
ASK_AGAIN_SECONDS = 10  # for an unknown schema: a replica of the registry may have been behind
_NUMBERED = PREFIX_BYTES[0]


def codec(name: str) -> Any:
    """The module for a format. Each has `from_registry(schema)` and `from_file(config)`, which give a `Read`."""
    try:
        return import_module(f"driftd.decode.{name}")
    except ModuleNotFoundError:
        raise InputError(f"reading {name} needs an extra: pip install 'driftd[{name}]'") from None


class SchemaReader:
    def __init__(self, config: Decoding) -> None:
        module = codec(config.format) if config.binary else None
        self._local: Read | None = module.from_file(config) if module and config.schema_file else None
        self._registry = Registry(config.schema_registry) if config.schema_registry else None
        self._framed = config.framing == "confluent"
        self._readers: dict[bytes, Read] = {}  # by prefix
        self._unknown: dict[bytes, float] = {}  # when it was asked for
        self._complained_at = -float("inf")

    def parse(self, values: Sequence[bytes | None], headers: Sequence[Headers]) -> list[Any]:
        """A document for each value, or a `Rejected`."""
        return each(self._value, values, headers)

    def framed(self, value: bytes) -> Any:
        """The document of a value that names its schema."""
        prefix, body = split(value)
        return (self._readers.get(prefix) or self._find(prefix))(body)

    def _value(self, value: bytes | None, headers: Headers) -> Any:
        if value is None or len(value) > MAX_BYTES:
            return refusal(value)
        if self._local and not self._framed:
            return self._local(value)
        value = with_prefix(value, headers) if headers else value
        read = self._readers.get(value[:_NUMBERED])  # nearly every message, and two calls fewer
        return read(value[_NUMBERED:]) if read else self.framed(value)

    def _find(self, prefix: bytes) -> Read:
        if self._local and self._readers:
            warn_once("Messages name several schemas, and all are read with schema_file; schema_registry is safer")
        read = self._local or self._fetch(prefix)
        _remember(self._readers, prefix, read)
        return read

    def _fetch(self, prefix: bytes) -> Read:
        identifier, now = schema_id(prefix), time.monotonic()
        if self._registry is None or now - self._unknown.get(prefix, -float("inf")) < ASK_AGAIN_SECONDS:
            raise Rejected("unknown_schema")
        try:
            schema = self._registry.schema(identifier)
            return parse_one if schema.kind == "JSON" else _codec_of(schema.kind).from_registry(schema)
        except Unusable as problem:
            if now - self._complained_at > ASK_AGAIN_SECONDS * 6:
                self._complained_at = now
                logging.getLogger(__name__).warning("Skipping messages of schema %s: %s", identifier, problem)
            _remember(self._unknown, prefix, now)
            raise Rejected("unknown_schema") from None


def _codec_of(kind: str) -> Any:
    if kind not in ("AVRO", "PROTOBUF"):
        raise Unusable(f"its type is {kind}")
    try:
        return codec(kind.lower())
    except InputError as error:  # a message in a second format must not stop the first
        raise Unusable(str(error)) from None


def _remember(cache: dict[bytes, Any], prefix: bytes, entry: Any) -> None:
    if len(cache) >= MAX_SCHEMAS:
        del cache[next(iter(cache))]
    cache[prefix] = entry
