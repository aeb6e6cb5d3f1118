"""A whole config file: the engine's settings, and what only the daemon needs."""

import re
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    PlainValidator,
    SecretStr,
    field_validator,
    model_validator,
)

from driftd.config.alerts import LISTED, Alert, TopicName, header_value, web_address
from driftd.config.cluster import check_cluster
from driftd.config.decoding import Decoding
from driftd.config.settings import ANY_CASE, Settings, Strict
from driftd.config.tls import Tls
from driftd.config.units import Duration, Span, parse_span


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def parse_address(value: Any) -> Address:
    """A port alone is on loopback."""
    parts = re.fullmatch(r"(?:\[([\w:.%]+)\]:|([\w.-]*):)?(\d{1,5})", str(value).strip())
    if not parts or int(parts[3]) > 65535:
        raise ValueError("write it as host:port, such as 127.0.0.1:10150")
    return Address(parts[1] or parts[2] or "127.0.0.1", int(parts[3]))


def _server(value: str) -> str:
    parts = re.fullmatch(r"(?:\[[\w:.%]+\]|[\w.-]+)(?::(\d{1,5}))?", value)
    if not parts or int(parts[1] or 0) > 65535:
        raise ValueError("write each server as host:port, such as localhost:9092, with no scheme")
    return value


def _start(value: Any) -> Literal["earliest", "latest"] | Span:
    match str(value).strip().lower():
        case "earliest":
            return "earliest"
        case "latest":
            return "latest"
    try:
        return parse_span(value)
    except ValueError:
        raise ValueError(f"{value!r} is not earliest, latest, or how far back to go, such as 6h or 50000") from None


class Sasl(Strict):
    mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(lambda x: str(x).upper())]
    username: str
    password: SecretStr


class Kafka(Strict):
    bootstrap_servers: Annotated[tuple[Annotated[str, AfterValidator(_server)], ...], LISTED]
    topics: Annotated[tuple[TopicName, ...], LISTED]
    group_id: str | None = None
    start: Annotated[Literal["earliest", "latest"] | Span, PlainValidator(_start)] | None = None
    idle_after: Duration = Field(5000, gt=0)
    stale_after: Duration = Field(600_000, gt=0)
    session_timeout: Duration = Field(15_000, ge=1000, le=600_000)  # of a replica
    tls: Tls | None = None
    sasl: Sasl | None = None
    client: Annotated[Literal["kafka-python", "confluent-kafka"], ANY_CASE] = "kafka-python"
    api_version: str | None = Field(None, pattern=r"^\d+(\.\d+){1,2}$")

    @field_validator("bootstrap_servers", "topics")
    @classmethod
    def _not_empty(cls, values: tuple[str, ...]) -> tuple[str, ...]:
        if not values:
            raise ValueError("the list is empty")
        return values

    @field_validator("topics")
    @classmethod
    def _each_once(cls, topics: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(topics))

    @field_validator("tls", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        switches: dict[str, Any] = {"true": {}, "yes": {}, "on": {}, "false": None, "no": None, "off": None}
        return switches.get(str(value).lower(), value)

    @model_validator(mode="after")
    def _password_is_protected(self) -> Self:
        # Leaving `tls` out is easily done, and PLAIN would then put the password on the wire.
        if self.sasl and self.sasl.mechanism == "PLAIN" and "tls" not in self.model_fields_set:
            raise ValueError("SASL PLAIN sends the password as it is: add `tls: true`, or `tls: false` if you mean it")
        return self


class Source(Strict):
    kafka: Kafka


class Certificate(Strict):
    cert_file: FilePath
    key_file: FilePath | None = None
    key_password: SecretStr | None = None


class Http(Strict):
    listen: Annotated[Address, PlainValidator(parse_address, json_schema_input_type=str)] = Address("127.0.0.1", 10150)
    external_url: Annotated[str, AfterValidator(lambda url: web_address(url).rstrip("/"))] | None = None
    token: Annotated[SecretStr, AfterValidator(header_value)] | None = None  # default: generated in state_dir
    tls: Certificate | None = None
    segment_labels: bool = False


class Watch(Decoding, Settings):
    """All that may differ from topic to topic."""

    dead_letter_topic: TopicName | None = None

    @property
    def settings(self) -> Settings:
        """The engine's part alone."""
        keys = Settings.model_fields.keys()
        return Settings.model_construct(self.model_fields_set & keys, **{key: getattr(self, key) for key in keys})


class PerTopic(Watch):
    topic: TopicName


class Local(Strict):
    """What the commands that talk to a running daemon need."""

    http: Http = Http()
    state_dir: Path = Path("driftd-state")


class Config(Local, Watch):
    source: Source | None = None
    per_topic: tuple[PerTopic, ...] = ()
    alerts: tuple[Alert, ...] = ()
    cluster: bool = False
    checkpoint_every: Duration | None = Field(None, gt=0)

    @property
    def kafka(self) -> Kafka:
        if self.source is None:
            raise ValueError("the config was loaded without its source")
        return self.source.kafka

    @property
    def checkpoint_seconds(self) -> float:
        """A cluster's judge goes on from summaries, which is quick, and its checkpoints cross the network."""
        return self.checkpoint_every / 1000 if self.checkpoint_every else 60 if self.cluster else 10

    def for_topic(self, topic: str) -> Watch:
        """The top level's keys under the topic's own, with the topic's share of the false alarms."""
        watch: Watch = next((each for each in self.per_topic if each.topic == topic), self)
        budget = self.false_alarms or Settings.model_validate({}).with_defaults(timed=True).false_alarms
        assert budget
        # A budget in records needs no split: each topic spends it only on the records that it brings.
        if budget.timed and self.source and len(self.kafka.topics) > 1:
            return watch.model_copy(update={"false_alarms": replace(budget, size=budget.size * len(self.kafka.topics))})
        return watch

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and isinstance(topics := data.get("per_topic"), list | tuple)):
            return data
        if any(isinstance(each, dict) and "false_alarms" in each for each in topics):
            raise ValueError("per_topic: false_alarms is one budget for the whole config; give it at the top level")
        shared = {key: value for key, value in data.items() if key in Watch.model_fields}
        return data | {"per_topic": [shared | each if isinstance(each, dict) else each for each in topics]}

    @model_validator(mode="after")
    def _can_be_shared(self) -> Self:
        if self.cluster and self.source:
            if self.kafka.client != "kafka-python":
                raise ValueError("cluster: true reads with kafka-python; leave out source.kafka.client")
            check_cluster(self.kafka.group_id, {topic: self.for_topic(topic) for topic in self.kafka.topics})
        return self

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if self.source is None:
            return self
        topics, named = self.kafka.topics, [each.topic for each in self.per_topic]
        for topic in named:
            if topic not in topics or named.count(topic) > 1:
                raise ValueError(f"per_topic: {topic} must be in source.kafka.topics, and have one item here")
        watches: list[Watch] = [self, *self.per_topic]
        for target in [*(alert.kafka for alert in self.alerts), *(watch.dead_letter_topic for watch in watches)]:
            if target in topics:
                raise ValueError(f"driftd would write to {target}, which it watches; choose another topic")
        routes = sorted({alert.route for alert in self.alerts})
        for monitor in (monitor for watch in watches for monitor in (*watch.monitors, watch.defaults)):
            if unknown := [name for name in monitor.alerts or () if name not in routes]:
                raise ValueError(f"a monitor's alerts name {unknown[0]}; the sinks are {', '.join(routes) or 'none'}")
        return self
