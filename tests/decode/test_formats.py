"""Avro, Protobuf and JSON Schema, against bytes from confluent-kafka's serializers."""

import json
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal

import confluent_kafka.schema_registry as confluent
import numpy as np
import pytest
from confluent_kafka.serialization import MessageField

from driftd.decode import Unavailable, schemas
from driftd.errors import InputError
from driftd.values import numbers, times
from tests.broker.certificates import make_certificates
from tests.decode import writers
from tests.decode.reading import decode, decoder, rows
from tests.decode.writers import AVRO, CARD, PROTO, WAYS, as_avro, as_json, as_protobuf, message_class, payments
from tests.registry import PASSWORD, TOKEN, USER, Registry
from tests.waiting import until

PAYMENTS = payments(20)
EXPECTED = rows(decode(decoder(), as_json(PAYMENTS)))
FRAMED = ["avro", "protobuf", "json-schema"]
MOMENT = datetime(2024, 1, 31, 12, tzinfo=UTC)


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def framed(registry, schema, body):
    number = registry.add("by-hand", {"schema": json.dumps(schema)})["id"]
    return b"\0" + number.to_bytes(4) + body, []


def once_available(reader, messages):
    def attempt():
        with suppress(Unavailable):
            return rows(decode(reader, messages))

    return until(attempt)


@pytest.mark.parametrize("way", FRAMED)
@pytest.mark.parametrize("place", ["number", "header", "guid"])
def test_a_schema_may_be_named_in_each_of_three_ways(registry, way, place):
    write, keys = WAYS[way]
    options = {} if place == "number" else {"schema.id.serializer": confluent.header_schema_id_serializer}
    messages = write(registry, PAYMENTS, **options)
    assert bool(messages[0][1]) == (place != "number")
    if place == "guid":
        messages = [(headers[0][1] + value, []) for value, headers in messages]
    assert rows(decode(decoder(registry, **keys), messages)) == EXPECTED
    assert len(registry.reads) == {"avro": 1, "protobuf": 2, "json-schema": 0}[way]


@pytest.mark.parametrize("way", [way for way in WAYS if way != "kserve-v2"])
def test_with_one_message_in_a_hundred_broken_every_other_is_read(registry, way):
    write, keys = WAYS[way]
    messages, reader = write(registry, payments(1000)), decoder(registry, **keys)
    clean = decode(reader, messages)
    assert rows(clean)[:20] == EXPECTED
    broken = list(range(0, len(messages), 100))
    for index in broken:
        messages[index] = messages[index][0][:-1], messages[index][1]
    decoded = decode(reader, messages, list(clean.table))
    assert decoded.rejects["malformed"] == broken
    assert rows(decoded) == [row for row, at in zip(rows(clean), clean.messages, strict=True) if at not in broken]


def test_avro_references_and_a_schema_that_evolves(registry):
    writers.client(registry).register_schema("shop/card", confluent.Schema(json.dumps(CARD), "AVRO"))
    newer = record("Payment", card="Card", spare=["null", "Card"], amount="float")
    schema = confluent.Schema(json.dumps(newer), "AVRO", [confluent.SchemaReference("Card", "shop/card", 1)])
    later = as_avro(registry, [{"card": {"country": "SE"}, "spare": {"country": "FI"}, "amount": 1.5}], schema)
    decoded = decode(decoder(registry, format="avro"), later + as_avro(registry, PAYMENTS) + later)
    assert rows(decoded) == [new := {"card.country": "SE", "spare.country": "FI", "amount": 1.5}, *EXPECTED, new]


def test_avro_logical_types_are_numbers_and_times(registry):
    varying = record("VariableScaleDecimal", scale="int", value="bytes")
    schema = record(
        "Row",
        price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        at={"type": "long", "logicalType": "timestamp-micros"},
        day={"type": "int", "logicalType": "date"},
        rate=varying | {"connect.name": "io.debezium.data.VariableScaleDecimal"},
    )
    row = {"price": Decimal("-12.50"), "at": MOMENT, "day": date(2024, 1, 31), "rate": {"scale": 1, "value": b"\x0f"}}
    table = decode(decoder(registry, format="avro"), as_avro(registry, [row], schema)).table
    assert [numbers(table[name])[0][0] for name in ("price", "rate")] == [-12.5, 1.5]
    assert [times(table[name])[0] for name in ("at", "day")] == [1706702400000, 1706659200000]


def test_avro_that_could_take_unbounded_stack_or_time_is_refused(registry, caplog):
    chain = record("Link", x="int", next=["null", "Link"])
    nothing = record("Many", items={"type": "array", "items": record("Void", a="null")})
    messages = [
        framed(registry, chain, b"\2\2" * 10**6 + b"\2\0"),
        framed(registry, nothing, b"\xfe" + b"\xff" * 7 + b"\x7f\0"),
        framed(registry, record("Text", s="string"), b"\xfe" + b"\xff" * 7 + b"\x7f"),
        framed(registry, {"type": "no such"}, b""),
        framed(registry, chain, b"\2\2\4\0"),
    ]
    decoded = decode(decoder(registry, format="avro"), messages)
    assert decoded.rejects == {"too_deep": [0], "unknown_schema": [1, 3], "malformed": [2]}
    assert rows(decoded) == [{"x": 1, "next.x": 2}]
    assert "take no bytes" in caplog.text


def test_protobuf_references_nesting_and_special_types(registry):
    kind = message_class(
        "shop.Outer.Order",
        main="""syntax = "proto3"; package shop; import "parts/card.proto"; import "confluent/type/decimal.proto";
            import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
            message First {}
            message Outer { message Other {} message Order {
                enum State { NEW = 0; PAID = 1; }
                Card card = 1; State state = 2; int32 count = 3; repeated float vector = 4; map<int32, State> by = 5;
                google.protobuf.Timestamp at = 6; google.protobuf.Int32Value age = 7; confluent.type.Decimal price = 8;
                oneof way { string cash = 9; string bank = 10; } Order parent = 11; } }""",
        parts__card='syntax = "proto3"; package shop; message Card { string country = 1; }',
        confluent__type__decimal="""syntax = "proto3"; package confluent.type;
            message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }""",
    )
    full = {"card": {"country": "NO"}, "state": 1, "vector": [0.5, 2], "by": {3: 7}, "at": {"seconds": 1706702400}}
    full |= {"age": {"value": 0}, "price": {"value": b"\xfb\x1e", "precision": 4, "scale": 2}, "cash": ""}
    messages = as_protobuf(registry, [full, {"parent": {"count": 2}}], kind)
    assert messages[0][0][5:8] == b"\4\2\2"
    first, second = rows(decode(decoder(registry, format="protobuf"), messages))
    plain = {"card.country": "NO", "state": "PAID", "count": 0, "vector": [0.5, 2], "by.3": 7}
    assert first == plain | {"at": MOMENT, "age": 0, "price": -12.5, "cash": ""}
    empty = {"state": "NEW", "count": 0, "vector": []}
    assert second == empty | {f"parent.{name}": value for name, value in (empty | {"count": 2}).items()}


@pytest.mark.parametrize("framing", ["confluent", "none"])
@pytest.mark.parametrize("name", ["shop.avsc", "shop.proto", "shop.desc"])
def test_a_local_schema_needs_no_registry(registry, tmp_path, name, framing):
    (tmp_path / "shop.avsc").write_text("\ufeff" + json.dumps(AVRO))
    (tmp_path / "shop.proto").write_text(PROTO)
    if name == "shop.desc":
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-o{name}", "shop.proto"], cwd=tmp_path)
    way, prefix = ("avro", 5) if name == "shop.avsc" else ("protobuf", 7)
    messages = [(value[prefix * (framing == "none") :], []) for value, _ in WAYS[way][0](registry, PAYMENTS)]
    reader = decoder(format=way, schema_file=tmp_path / name, framing=framing, message_type="Payment")
    assert rows(decode(reader, messages)) == EXPECTED


@pytest.mark.parametrize(
    ("way", "name", "text", "message"),
    [
        ("avro", "a.avsc", None, "a.avsc: No such file"),
        ("avro", "a.avsc", '{"type": "record"}', "not a valid Avro schema"),
        ("protobuf", "a.proto", "message A { oops }", r"a\.proto:1"),
        ("protobuf", "a.desc", "text", "neither a .proto file nor a descriptor set"),
        ("protobuf", "a.proto", PROTO, "message_type: .* shop.Card, shop.Payment"),
    ],
)
def test_a_bad_local_schema_is_explained(tmp_path, way, name, text, message):
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        decoder(format=way, schema_file=tmp_path / name, framing="none")


@pytest.mark.parametrize(("way", "library"), [("avro", "fastavro"), ("protobuf", "google.type")])
def test_a_missing_extra_gets_its_install_command(registry, monkeypatch, way, library):
    monkeypatch.delitem(sys.modules, f"driftd.decode.{way}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=rf"pip install 'driftd\[{way}\]'"):
        decoder(registry, format=way)


@pytest.mark.parametrize("status", [500, 503, 429, 401, 403, 404, 302, 200])
def test_an_outage_is_no_bad_record_and_known_schemas_outlast_it(registry, status):
    messages, reader = as_avro(registry, PAYMENTS), decoder(registry, format="avro")
    registry.status = status
    with pytest.raises(Unavailable, match=registry.url):
        decode(reader, messages)
    registry.status = None
    assert once_available(reader, messages) == EXPECTED
    registry.status = status
    assert rows(decode(reader, messages)) == EXPECTED


def test_a_registry_that_hangs_is_waited_for_once_and_its_late_answer_is_used(registry, monkeypatch):
    messages, reader = as_avro(registry, PAYMENTS), decoder(registry, format="avro")
    registry.awake.clear()
    for patience in (0.01, 3600):
        monkeypatch.setattr("driftd.decode.registry.PATIENCE_SECONDS", patience)
        with pytest.raises(Unavailable, match="does not answer"):
            decode(reader, messages)
    registry.awake.set()
    assert once_available(reader, messages) == EXPECTED
    assert len(registry.reads) == 1


def test_a_registry_that_is_gone_is_an_outage():
    with Registry() as registry:
        messages = as_avro(registry, PAYMENTS)
    with pytest.raises(Unavailable, match=r"cannot be reached: .*refused"):
        decode(decoder(registry, format="avro"), messages)


def test_an_unknown_schema_is_a_reject_and_is_asked_for_again_later(registry, monkeypatch):
    reader, messages = decoder(registry, format="avro"), [(b"\0\0\0\0\1\2", [])] * 3
    assert decode(reader, [*messages, (b"\0\xff\0\0\1", []), (None, [])]).rejects == {
        "unknown_schema": [0, 1, 2],
        "malformed": [3],
        "tombstone": [4],
    }
    assert len(registry.reads) == 1
    framed(registry, record("Row", x="int"), b"")
    monkeypatch.setattr(schemas, "ASK_AGAIN_SECONDS", 0)
    assert rows(decode(reader, messages)) == [{"x": 1}] * 3


def test_a_registry_behind_tls_and_a_login(tmp_path):
    with Registry(make_certificates(tmp_path), guarded=True) as registry:
        messages, trusting = as_avro(registry, PAYMENTS), {"url": registry.url, "tls": {"ca_file": registry.ca_file}}

        def read(keys):
            return rows(decode(decoder(format="avro", schema_registry=keys), messages))

        assert (
            read(trusting | {"username": USER, "password": PASSWORD}) == read(trusting | {"token": TOKEN}) == EXPECTED
        )
        with pytest.raises(Unavailable, match="refused access") as refusal:
            read(trusting | {"token": "wrong-secret"})
        assert "wrong-secret" not in str(refusal.value)
        with pytest.raises(Unavailable, match="certificate verify failed"):
            read({"url": registry.url, "token": TOKEN})


def test_fields_from_keys_and_headers(registry):
    (avro_key, _), *_ = as_avro(registry, [{"country": "NO"}], CARD, MessageField.KEY)
    wrapped = json.dumps({"schema": {"type": "struct"}, "payload": {"country": "FI"}}).encode()
    keys = [avro_key, b'{"country": "SE"}', wrapped, b"plain", (7).to_bytes(8), None]
    messages = [(b'[{"x": 1}, {"x": 2}]', [("model", b"old"), ("model", b"v2")])] + [(b"{}", [("model", None)])] * 5
    reader = decoder(registry, extra_fields={"land": "key.country", "who": "key", "model": "header.model"})
    assert reader.needs_metadata and not decoder().needs_metadata
    assert rows(decode(reader, messages, ["x", "land", "who", "model"], keys)) == [
        *({"x": x, "land": "NO", "model": "v2"} for x in (1, 2)),
        *({"land": "SE"}, {"land": "FI"}, {"who": "plain"}, {"who": "0x0000000000000007"}, {}),
    ]


def test_keys_are_read_by_the_registry_where_values_have_a_local_schema(registry, tmp_path):
    (tmp_path / "shop.avsc").write_text(json.dumps(AVRO))
    (key, _), *_ = as_avro(registry, [{"country": "NO"}], CARD, MessageField.KEY)
    reader = decoder(registry, format="avro", schema_file=tmp_path / "shop.avsc", extra_fields={"land": "key.country"})
    assert rows(decode(reader, as_avro(registry, PAYMENTS[:1]), keys=[key])) == [EXPECTED[0] | {"land": "NO"}]


def test_float32_agrees_with_its_json(registry):
    table = decode(decoder(registry, format="avro"), as_avro(registry, [{"x": 0.1}], record("Row", x="float"))).table
    assert np.float32(numbers(table["x"])[0][0]) == np.float32(0.1)
