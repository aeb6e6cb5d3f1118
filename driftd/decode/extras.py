"""Fields from outside the record: its message's key and headers, and its envelope."""

from collections.abc import Sequence
from typing import Any

from driftd.config.decoding import Decoding
from driftd.decode import Headers, Rejected
from driftd.decode.connect import is_connect
from driftd.decode.framing import KEY_HEADER, header, is_framed, with_prefix
from driftd.decode.json import parse_one
from driftd.decode.rows import at, each
from driftd.decode.schemas import SchemaReader


class Extras:
    def __init__(self, config: Decoding, schemas: SchemaReader) -> None:
        self._origins = config.extra_fields
        if config.schema_file:  # which is the values' schema, never the keys'
            schemas = SchemaReader(config.model_copy(update={"schema_file": None}))
        self._schemas = schemas if config.schema_registry else None
        places = {origin.partition(".")[0] for origin in self._origins.values()}
        self._reads_keys = "key" in places
        self.needs_metadata = bool(places & {"key", "header"})

    def __call__(
        self, envelopes: Sequence[Any], keys: Sequence[bytes | None] | None, headers: Sequence[Headers]
    ) -> dict[str, list[Any]]:
        """Each field's value for each message. Without `keys`, as for a file, only the envelope's fields."""
        found = {}
        documents = list(map(self._key, keys, headers)) if keys is not None and self._reads_keys else []
        for name, origin in self._origins.items():
            place, _, path = origin.partition(".")
            if place == "envelope":
                found[name] = [at(envelope, path) for envelope in envelopes]
            elif keys is not None and place == "header":
                found[name] = [_text(header(each, path)) for each in headers]
            elif keys is not None:
                found[name] = [at(document, path) for document in documents] if path else documents
        return found

    def _key(self, key: bytes | None, headers: Headers) -> Any:
        """By its schema if it names one, else as JSON if it is an object, else as text."""
        if key is None:
            return None
        framed = with_prefix(key, headers, KEY_HEADER)
        document = None
        if self._schemas and is_framed(framed):
            document = each(self._schemas.framed, [framed])[0]
        elif b"{" in framed:
            document = parse_one(framed)
        if document is None or type(document) is Rejected:
            return _text(key)
        return document["payload"] if is_connect(document) else document


def _text(value: bytes | None) -> str | None:
    """Binary values, such as Java's integers, are given in hexadecimal so that different ones stay different."""
    if value is None:
        return None
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() else "0x" + value.hex()
