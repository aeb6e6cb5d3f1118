"""What other systems wrap around a record, and how to tell."""

from base64 import b64decode
from collections import Counter
from collections.abc import Callable
from typing import Any

from driftd.config.decoding import Decoding, Envelope
from driftd.decode import Headers, Rejected, kserve
from driftd.decode.connect import Payloads, is_connect
from driftd.decode.json import parse_one
from driftd.decode.rows import at

Opened = tuple[Any, Any]  # the payload, and the envelope that held it
Open = Callable[[Any, Headers], Opened]

_OPERATIONS = {"c": "create", "u": "update", "d": "delete", "r": "snapshot"}
_UNAVAILABLE = "__debezium_unavailable_value"


def envelope_of(document: Any) -> Envelope | None:
    """The envelope that a document is plainly in; the innermost, if there are two."""
    if is_connect(document):
        return "debezium" if _is_change(document["payload"]) else "connect"
    if _is_change(document):
        return "debezium"
    body = document.get("data") if _is_event(document) else document
    if kserve.is_plainly_kserve(body):
        return "kserve" if kserve.side(body) == kserve.REQUEST else "kserve-response"
    return "cloudevents" if _is_event(document) else None


def common_envelope(documents: list[Any]) -> Envelope | None:
    """The envelope of most documents. Where KServe logs both, requests are chosen over responses."""
    counts = Counter(envelope_of(document) for document in documents if type(document) is not Rejected)
    if counts["kserve"]:
        counts["kserve"] += counts.pop("kserve-response", 0)
    return counts.most_common(1)[0][0] if counts else None


def _is_change(document: Any) -> bool:
    if type(document) is not dict or type(operation := document.get("op")) is not str:
        return False
    if operation in _OPERATIONS:
        return ("before" in document) + ("after" in document) + ("source" in document) >= 2
    return operation in ("t", "m") and type(document.get("source")) is dict


def _is_event(document: Any) -> bool:
    return type(document) is dict and "specversion" in document and "type" in document


class Opener:
    def __init__(self, config: Decoding) -> None:
        self._config = config
        self._payload = Payloads()
        openers: dict[str | None, Open] = {
            "connect": self._connect,
            "debezium": self._debezium,
            "cloudevents": _cloud_event,
            "kserve": self._kserve,
            "kserve-response": self._kserve,
        }
        self._open: Open = openers.get(config.envelope, lambda document, _: (document, document))

    def __call__(self, document: Any, headers: Headers) -> Opened:
        if type(document) is Rejected:
            return document, None
        try:
            payload, envelope = self._open(document, headers)
        except Rejected as rejected:
            return Rejected(rejected.reason), None
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):  # it is not what it says it is
            return Rejected("malformed"), None
        if self._config.rows_at and type(payload) is not Rejected:
            payload = at(payload, self._config.rows_at)
        return payload, envelope

    def _connect(self, document: Any, _: Headers) -> Opened:
        if not is_connect(document) or _is_change(document["payload"]):
            raise Rejected("wrong_envelope")
        payload = self._payload(document)
        return payload, payload

    def _debezium(self, document: Any, _: Headers) -> Opened:
        change = self._payload(document) if is_connect(document) else document
        if not _is_change(change):
            raise Rejected("wrong_envelope")
        if _OPERATIONS.get(change["op"]) not in self._config.debezium_operations:
            raise Rejected("filtered")
        row = change.get("before" if change["op"] == "d" else "after")
        if type(row) is str:  # from MongoDB
            row = parse_one(row.encode())
        if type(row) is dict and _UNAVAILABLE in row.values():
            row = {name: value for name, value in row.items() if value != _UNAVAILABLE}
        return row, change

    def _kserve(self, document: Any, headers: Headers) -> Opened:
        body, event = _cloud_event(document, headers) if _is_event(document) else (document, _attributes(headers))
        if type(body) is Rejected:
            return body, event
        return kserve.rows(body, kserve.REQUEST if self._config.envelope == "kserve" else kserve.RESPONSE), event


def _cloud_event(document: Any, headers: Headers) -> Opened:
    """In binary mode the value is the data, and the attributes are headers."""
    if not _is_event(document):
        if attributes := _attributes(headers):
            return document, attributes
        raise Rejected("wrong_envelope")
    if "data_base64" in document:
        return parse_one(b64decode(document["data_base64"], validate=True)), document
    if (data := document.get("data")) is None:
        raise Rejected("filtered")
    return parse_one(data.encode()) if type(data) is str else data, document


def _attributes(headers: Headers) -> dict[str, str]:
    named = ((name, value) for name, value in headers or () if name.startswith("ce_") and value is not None)
    return {name[3:]: value.decode(errors="replace") for name, value in named}
