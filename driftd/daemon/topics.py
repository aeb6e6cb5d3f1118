"""The pipelines that a config asks for. A start, a restart and a reload all build them the same way."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import TypeVar

from driftd.config.schema import Config, Kafka, Watch
from driftd.config.settings import Settings
from driftd.config.units import Span
from driftd.daemon.intake import Intake
from driftd.daemon.pipeline import Pipeline
from driftd.daemon.saved import Frozen, SavedTopic
from driftd.decode.decoder import Decoder
from driftd.engine.events import Event
from driftd.engine.watcher import Watcher
from driftd.sinks.dead_letters import DeadLetters
from driftd.sources.files import read_tables
from driftd.sources.kafka.producer import Producer
from driftd.sources.kafka.source import KafkaSource
from driftd.sources.kafka.start import Start
from driftd.values import Table

log = logging.getLogger(__name__)

KEEP_SECONDS = 7 * 86_400  # the state of a topic that left the config, in case that was a slip

Engine = TypeVar("Engine", bound=Watcher)
Built = list[tuple[Pipeline, list[Event]]]  # each with the events that a changed config raises
Build = Callable[[Config, dict[str, Frozen], Executor | None], Built]


def read_reference(watch: Watch) -> Iterable[Table] | None:
    fields = [name for monitor in watch.monitors for name in monitor.columns]
    return read_tables(watch.reference.file, fields, watch.time_field, decoding=watch) if watch.reference.file else None


def resume(
    kind: type[Engine], watch: Watch, topic: str, frozen: Frozen | None, executor: Executor | None
) -> tuple[SavedTopic, Engine, list[Event]]:
    """From the saved state if there is any, with the events that a changed config raises."""
    if frozen is None:
        return SavedTopic(), kind.from_settings(watch, read_reference(watch), topic, executor), []
    watcher = kind.load(b"".join(frozen.engine), executor)
    saved, events = frozen.topic, watcher.reconfigure(watch, read_reference(watch))
    if watcher.start_over():
        log.info("%s: The first reference was not full and its settings changed, so reading starts again", topic)
        saved = SavedTopic(dead_letters=saved.dead_letters, stall=saved.stall)
    return saved, watcher, events


def build_watcher(config: Config, topic: str, executor: Executor | None = None) -> Watcher:
    return resume(Watcher, config.for_topic(topic), topic, None, executor)[1]


def start_of(kafka: Kafka, settings: Settings) -> Start:
    """By default, far enough back to fill the reference and one window from history."""
    if kafka.start is not None:
        return [kafka.start] if isinstance(kafka.start, Span) else kafka.start
    reference = None if settings.reference.file else settings.reference.span
    return [span for span in (reference, settings.window) if span]


def kafka_pipelines(config: Config, frozen: dict[str, Frozen], executor: Executor | None) -> Built:
    """Nothing is connected or started, so the result may be thrown away."""
    built, kafka = [], config.kafka
    for topic in kafka.topics:
        watch = config.for_topic(topic)
        decoder = Decoder(watch)
        saved, watcher, events = resume(Watcher, watch, topic, frozen.get(topic), executor)
        letters = None
        if target := watch.dead_letter_topic:
            letters = DeadLetters(f"dead-letters:{topic}", Producer(kafka, target), saved.dead_letters)
        metadata = decoder.needs_metadata or letters is not None
        source = KafkaSource(kafka, topic, start_of(kafka, watcher.settings), saved.bookmark, metadata)
        pipeline = Pipeline(Intake(source, decoder, letters), watcher, kafka.idle_after, kafka.stale_after, saved)
        built.append((pipeline, events))
    return built


class Topics:
    def __init__(self, build: Build, frozen: dict[str, Frozen], executor: Executor | None) -> None:
        self._build = build
        self._executor = executor
        self._pipelines: dict[str, Pipeline] = {}
        self._resting = frozen

    def __iter__(self) -> Iterator[Pipeline]:
        return iter(self._pipelines.values())

    def __len__(self) -> int:
        return len(self._pipelines)

    def freeze(self) -> dict[str, Frozen]:
        return self._resting | {each.topic: each.freeze() for each in self}

    def prepare(self, config: Config) -> tuple[Built, dict[str, Frozen]]:
        """The part of a reload that can fail. It works on copies."""
        frozen = self.freeze()
        return self._build(config, frozen, self._executor), frozen

    def install(self, built: Built, frozen: dict[str, Frozen]) -> dict[str, SavedTopic]:
        """Gives the topics that have just left the config."""
        self.close()
        old, self._pipelines = self._pipelines, {pipeline.topic: pipeline for pipeline, _ in built}
        for pipeline in self:
            if pipeline.topic in old:
                pipeline.intake.counts = old[pipeline.topic].intake.counts
            pipeline.start()
        removed, self._resting, now = {}, {}, time.time()
        for name, (saved, engine) in frozen.items():
            if name in self._pipelines or (saved.removed_at or now) < now - KEEP_SECONDS:
                continue
            if saved.removed_at is None:
                log.warning("No longer watching %s; its state is kept for 7 days", name)
                removed[name], saved = saved, saved.model_copy(update={"removed_at": now, "stall": None})
            self._resting[name] = Frozen(saved, engine)
        return removed

    def close(self) -> None:
        for pipeline in self:
            pipeline.close()
