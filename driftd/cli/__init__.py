"""The `driftd` command. Each subcommand is `driftd.cli.<name>:command`, imported only when it runs."""

from importlib import import_module
from typing import Any

import click

from driftd.errors import InputError

# Listed here so that `driftd --help` imports none of them.
COMMANDS = {
    "demo": "Watch the daemon catch an injected fault; needs no broker.",
    "init": "Draft a config from a topic or a file.",
    "run": "Watch a Kafka topic.",
    "check": "Validate a config, and optionally try its source.",
    "status": "Show a running daemon's monitors.",
    "baseline": "List, accept or roll back a running daemon's baselines.",
    "mute": "Silence a monitor for a while.",
    "replay": "Backtest on a file, or on a stretch of a topic.",
    "compare": "Test whether two files differ, and in which fields.",
}


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"driftd.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from driftd.cli.output import log_to_stderr, printable

        log_to_stderr()
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise BadInput("\n".join(map(printable, str(error).split("\n")))) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="driftd", message="driftd %(version)s")
def main() -> None:
    """Tells you when the data in your Kafka topics has changed: which field, how much, since when."""
