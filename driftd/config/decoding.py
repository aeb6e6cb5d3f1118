"""How messages become rows: their format, their envelope, and which rows count."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, SecretStr, model_validator

from driftd.config.settings import ANY_CASE, Strict
from driftd.config.tls import Tls

Format = Literal["json", "json-schema", "avro", "protobuf"]
Envelope = Literal["none", "connect", "debezium", "cloudevents", "kserve", "kserve-response"]
Operation = Literal["create", "update", "delete", "snapshot"]

_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)


def _url(value: str) -> str:
    if "@" in value:
        raise ValueError("give credentials as username and password, not in the URL")
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[^\s?#]*)?", value):
        raise ValueError("write it like https://registry.example.com:8081")
    return value.rstrip("/")


def _origin(value: str) -> str:
    if not re.fullmatch(r"key|(key|header|envelope)\..+", value):
        raise ValueError(f"{value!r} is none of key, key.PATH, header.NAME and envelope.PATH")
    return value


class SchemaRegistry(Strict):
    url: Annotated[str, AfterValidator(_url)]
    username: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None
    tls: Tls = Tls()

    @model_validator(mode="before")
    @classmethod
    def _url_alone(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        if (self.username is None) != (self.password is None) or (self.username and self.token):
            raise ValueError("give both username and password, or only token")
        if self.token and not re.fullmatch(r"[!-~]+", self.token.get_secret_value()):
            raise ValueError("a token is one word of ASCII, without `Bearer` before it")
        return self


class Condition(Strict):
    """A row must pass every test that is given."""

    field: str
    equals: str | None = None
    one_of: Annotated[tuple[str, ...], _ONE_OR_MANY] = ()
    none_of: Annotated[tuple[str, ...], _ONE_OR_MANY] = ()
    at_least: FiniteFloat | None = None
    at_most: FiniteFloat | None = None
    present: bool | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not self.model_dump(exclude_defaults=True, exclude={"field"}):
            raise ValueError("give equals, one_of, none_of, at_least, at_most or present")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("at_least is above at_most, so no row would pass")
        return self


class Decoding(Strict):
    format: Annotated[Format, ANY_CASE] = "json"
    schema_registry: SchemaRegistry | None = None
    schema_file: Path | None = None
    message_type: str | None = None  # of a Protobuf schema_file
    framing: Annotated[Literal["confluent", "none"], ANY_CASE] = "confluent"
    envelope: Annotated[Envelope, ANY_CASE] | None = None  # left out: none, and a wrapped topic is refused
    debezium_operations: Annotated[tuple[Annotated[Operation, ANY_CASE], ...], _ONE_OR_MANY] = Field(
        ("create", "update"), min_length=1
    )
    rows_at: str | None = None
    extra_fields: dict[str, Annotated[str, AfterValidator(_origin)]] = Field(default_factory=dict)
    filter: Annotated[tuple[Condition, ...], _ONE_OR_MANY] = ()

    @property
    def binary(self) -> bool:
        return self.format in ("avro", "protobuf")

    @model_validator(mode="after")
    def _has_a_schema(self) -> Self:
        if self.binary and not (self.schema_registry or self.schema_file):
            raise ValueError(f"format: {self.format} needs schema_registry or schema_file")
        if self.schema_file and not self.binary:
            raise ValueError("schema_file needs `format: avro` or `format: protobuf`; JSON is read without a schema")
        if self.binary and self.framing == "none" and not self.schema_file:
            raise ValueError("framing: none needs schema_file, since such messages do not name their schema")
        return self
