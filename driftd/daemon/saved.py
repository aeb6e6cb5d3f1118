"""What the daemon keeps in a checkpoint beside the engines' dumps. A new key needs a default, or a new version."""

import json
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from driftd.sinks import Message
from driftd.sinks.alertmanager import Posted
from driftd.sinks.notice import Notice, Report
from driftd.sources.stream import Bookmark
from driftd.state.checkpoint import Checkpoint, Pieces

Stall = Literal["silent", "down", "halted"]


class Saved(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")


class SavedTopic(Saved):
    bookmark: Bookmark = Bookmark()
    after_reject: dict[int, int] = {}
    dead_letters: list[Message] = []
    stall: Stall | None = None
    removed_at: float | None = None  # from the config
    cluster: dict[str, Any] = {}  # how far the summaries have been read


class SavedIncident(Saved):
    latest: Report
    told: dict[str, list[str]] = {}  # by sink, the monitors that it has heard of


class SavedRouting(Saved):
    incidents: dict[str, SavedIncident] = {}  # the open ones, by topic
    mutes: dict[str, float] = {}  # until when, by topic/monitor


class SavedSink(Saved):
    pending: list[Notice] = []
    alerts: dict[str, Posted] = {}  # what an Alertmanager is to be reminded of


class SavedDaemon(Saved):
    topics: dict[str, SavedTopic] = {}
    routing: SavedRouting = SavedRouting()
    sinks: dict[str, SavedSink] = {}
    failing: bool = False  # the sinks were last told that checkpoints fail

    def to_json(self) -> bytes:
        return json.dumps(self.model_dump(mode="json")).encode()  # pydantic's own writer refuses half a surrogate pair


class Frozen(NamedTuple):
    """One topic, between two polls."""

    topic: SavedTopic
    engine: Pieces


def thaw(checkpoint: Checkpoint | None) -> tuple[SavedDaemon, dict[str, Frozen]]:
    if checkpoint is None:
        return SavedDaemon(), {}
    saved = SavedDaemon.model_validate(json.loads(checkpoint.daemon))
    return saved, {name: Frozen(topic, checkpoint.engines[name]) for name, topic in saved.topics.items()}
