"""`driftd replay`: the daemon's engine over a file, or over a stretch of a topic."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from driftd.cli import files
from driftd.cli.outcome import Outcome
from driftd.cli.output import json_option, print_event
from driftd.config.schema import Config, Watch
from driftd.config.settings import MIN_REFERENCE, Reference
from driftd.config.units import parse_duration
from driftd.engine.events import Event
from driftd.engine.watcher import Watcher
from driftd.errors import InputError
from driftd.page.report import Recorder
from driftd.sources.files import DataFile
from driftd.values import NO_TIME, times

MAX_REFERENCE = 20_000
REFERENCE_PARTS = 4  # a short file gives its first quarter
FOREVER = 2**53  # milliseconds


def parse_moment(text: str) -> int:
    """Milliseconds since 1970, from a time or from how long ago it was."""
    with suppress(ValueError):
        return max(0, time.time_ns() // 10**6 - parse_duration(text))
    if text.strip().isdigit() and len(text.strip()) < 9:  # 20240301 would be a second in 1970
        raise ValueError(f"{text!r} is ambiguous; write a date as 2024-03-01, and a duration with its unit")
    if (moment := int(times(np.array([text], object))[0])) == NO_TIME:
        raise ValueError(f"{text!r} is neither a time such as 2024-03-01T12:00Z nor how long ago, such as 7d")
    return max(0, moment)


@click.command()
@click.argument("path", metavar="[FILE]", type=files.data_path, required=False)
@click.option(
    "--reference",
    type=files.data_path,
    metavar="FILE",
    help=f"What normal looks like. Default: the config's, or FILE's first quarter, up to {MAX_REFERENCE:,} records.",
)
@files.config_option
@click.option(
    "--from", "since", type=parse_moment, metavar="TIME", help="Read the topic from a time, or from how long ago: 7d."
)
@click.option("--to", "until", type=parse_moment, metavar="TIME", help="And up to this one. Default: its end.")
@click.option("--topic", metavar="NAME", help="Which of the config's topics to read, or to take the settings of.")
@files.report_option
@json_option
@files.fail_option
def command(
    path: str | None,
    reference: str | None,
    config: Path | None,
    since: int | None,
    until: int | None,
    topic: str | None,
    report: Path | None,
    as_json: bool,
    fail_on_drift: bool,
) -> None:
    """Run the daemon's detection over FILE, in the order of its records, or over the config's topic.

    FILE is CSV, JSON lines or Parquet, compressed or not, a folder of Parquet files, or - for standard input.
    Reading a topic touches no group's offsets, and sends no alert.
    """
    _check_usage(path, config, since, until)
    loaded = files.load_settings(config, need_source=path is None or topic is not None)
    topic = _chosen_topic(loaded, topic) if loaded.source else None
    watch = loaded.for_topic(topic) if topic else loaded
    watch = _with_reference(watch, file=Path(reference)) if reference else watch
    files.check_report_path(report, path, watch.reference.file, config)
    paths = [str(each) for each in (watch.reference.file, path) if each is not None]
    opened = files.open_files(watch, *paths, stream_follows=path is None) if paths else []
    inputs: list[files.Input[Any]] = [*opened]
    with files.explaining_errors(inputs):
        watcher = _watcher(watch, opened, topic if path is None else None)
        if topic and path is None:
            from driftd.cli.stretch import Stretch  # a file needs no Kafka client

            span = range(since or 0, FOREVER if until is None else until)
            inputs.append(Stretch(loaded.kafka, topic, span, watch, watcher))
        recorder, incidents = Recorder(watcher) if report else None, 0
        for event in _events(watcher, inputs[-1], recorder):
            files.clear_progress()
            print_event(event, as_json)
            incidents += event.event == "drift"
        status = watcher.status()
        if path is not None:
            watched = {field for monitor in status.monitors for field in monitor.fields}
            status = replace(status, left_out=files.only_in(opened[-1], opened[0], watched) | status.left_out)
        outcome = Outcome(inputs, watcher.settings, status, incidents)
        outcome.require_verdict()

    (outcome.print_json if as_json else outcome.print_text)()
    if report and recorder:
        files.write_report(report, recorder.report(status) | outcome.headings())
    if fail_on_drift and incidents:
        raise click.exceptions.Exit(files.DRIFT_EXIT_STATUS)


def _check_usage(path: str | None, config: Path | None, since: int | None, until: int | None) -> None:
    if path is None and (config is None or since is None):
        raise click.UsageError("give FILE, or --config and --from to read a topic")
    if path is not None and (since, until) != (None, None):
        raise click.UsageError("--from and --to are for a topic; a FILE is read whole")
    if since is not None and until is not None and since >= until:
        raise click.UsageError("--from must be earlier than --to")


def _chosen_topic(config: Config, topic: str | None) -> str:
    topics = config.kafka.topics
    if topic is None and len(topics) == 1:
        return topics[0]
    if topic is None or topic not in topics:
        raise InputError(f"--topic must name one of the config's topics: {', '.join(topics)}")
    return topic


def _watcher(watch: Watch, opened: list[DataFile], topic: str | None) -> Watcher:
    given = watch.reference
    if given.file:
        files.require_rows(opened[0], MIN_REFERENCE, "a reference")
    elif not (topic or given.span or watch.season):  # a season needs whole cycles
        rows = opened[-1].look_ahead(MAX_REFERENCE * REFERENCE_PARTS, MAX_REFERENCE)
        watch = _with_reference(watch, records=max(MIN_REFERENCE, rows // REFERENCE_PARTS))
    return Watcher.from_settings(watch, opened[0].read_with(files.with_progress) if given.file else None, topic)


def _with_reference(watch: Watch, file: Path | None = None, records: int | None = None) -> Watch:
    reference = Reference(file=file, records=records, duration=None, rolling=watch.reference.rolling)
    return watch.model_copy(update={"reference": reference})


def _events(watcher: Watcher, stream: files.Input[Any], recorder: Recorder | None) -> Iterator[Event]:
    note = recorder.note if recorder else iter
    for batch in files.with_progress(stream):
        table, origin, finished = batch if isinstance(batch, files.Step) else files.Step(batch)
        expected = stream.rows / (stream.progress or 1)
        yield from recorder.update(table, origin, expected) if recorder else watcher.update(table, origin)
        for partition in finished:
            yield from note(watcher.idle(partition))
        if isinstance(stream, DataFile):
            stream.needed = watcher.fields
    yield from note(watcher.flush())
