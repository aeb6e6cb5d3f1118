"""`driftd run`: the daemon, alone or as a replica."""

import json
import logging
import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click

from driftd.cli.output import json_option, print_event
from driftd.cluster.replica import Replica
from driftd.config.load import load_config
from driftd.daemon.service import Service
from driftd.engine.events import Event

log = logging.getLogger(__name__)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        return json.dumps(line | ({"traceback": self.formatException(record.exc_info)} if record.exc_info else {}))


@click.command("run")
@click.argument("config", type=click.Path(path_type=Path))
@json_option
@click.option(
    "--log-format",
    type=click.Choice(["plain", "json"], case_sensitive=False),
    default="plain",
    envvar="DRIFTD_LOG_FORMAT",
    show_envvar=True,
    help="Of the logs on standard error.",
)
def command(config: Path, as_json: bool, log_format: str) -> None:
    """Watch the Kafka topics in CONFIG until SIGTERM or Ctrl-C. SIGHUP reloads CONFIG.

    Events go to standard output and to the config's alerts; logs go to standard error.
    """

    def report(event: Event) -> None:
        if not (sys.stdout.isatty() and sys.stderr.isatty()):  # on one terminal it would show twice
            log.warning("%s at record %d: %s", event.event.capitalize(), event.record, event.summary)
        print_event(event, as_json)

    for handler in logging.getLogger().handlers if log_format == "json" else ():
        handler.setFormatter(JsonLines())
    loaded = load_config(config)
    (Replica if loaded.cluster else Service)(loaded, reread=partial(load_config, config)).run(report)
