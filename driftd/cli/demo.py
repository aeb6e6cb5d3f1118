"""`driftd demo`: the real daemon on a built-in stream."""

import sys
from concurrent.futures import Executor

import click

from driftd.cli.output import json_option, print_event
from driftd.config.schema import Config, parse_address
from driftd.daemon.intake import Intake
from driftd.daemon.pipeline import Pipeline
from driftd.daemon.service import Service
from driftd.daemon.topics import Built, build_watcher
from driftd.decode.decoder import Decoder
from driftd.engine.events import Event
from driftd.sources.demo import STORY, DemoSource

REFERENCE = 10_000
SETTINGS = {"reference": {"records": REFERENCE}, "window": 2048, "false_alarms": "1 per 10 million records"}
PATIENCE_MS = 60_000  # the demo's one partition is never quiet


@click.command("demo")
@click.option("--once", is_flag=True, help="Exit as soon as the incident opens.")
@click.option(
    "--repeat/--no-repeat",
    default=lambda: sys.stdout.isatty(),
    help="Start the data again at its end, so that the page stays up. Default: on a terminal.",
)
@click.option(
    "--rate", type=click.IntRange(1), default=2500, show_default=True, help="Records a second, but for the fault."
)
@click.option(
    "--listen",
    type=lambda text: str(parse_address(text)),
    metavar="HOST:PORT",
    default="127.0.0.1:0",
    help="Default: a free port.",
)
@json_option
def command(once: bool, repeat: bool, rate: int, listen: str, as_json: bool) -> None:
    """Run the real daemon on a built-in stream, with no broker, and watch it catch an injected fault."""

    def build(config: Config, frozen: object, executor: Executor | None) -> Built:
        click.echo(f"Watch it at {service.url}/#?token={service.site.token}", err=True)
        intake = Intake(DemoSource(rate, repeat), Decoder(config))
        watcher = build_watcher(config, DemoSource.topic, executor)
        return [(Pipeline(intake, watcher, PATIENCE_MS, PATIENCE_MS), [])]

    def report(event: Event) -> None:
        print_event(event, as_json)
        if once and event.event == "drift":
            service.stop()

    ending = "stops at the first incident" if once else "repeats the data" if repeat else "stops at the data's end"
    click.echo(STORY, err=True)
    click.echo(f"The first {REFERENCE:,} records are the reference. The demo {ending}; Ctrl-C ends it.", err=True)
    click.echo("It slows down during the fault, so that you can look at the page.", err=True)
    click.echo("A first run pauses a few times to compile the engine.\n", err=True)
    service = Service(Config.model_validate(SETTINGS | {"http": {"listen": listen}}), build, keep=False)
    service.run(report)
