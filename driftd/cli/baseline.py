"""`driftd baseline`: what a running daemon takes for normal."""

import click

from driftd.cli.output import json_option, print_json, printable
from driftd.cli.remote import Remote, with_daemon
from driftd.cli.table import print_table
from driftd.errors import InputError

monitor_option = click.option(
    "--monitor", "monitors", multiple=True, metavar="NAME", help="Just this one; may be repeated. Default: all."
)


@click.group("baseline")
def command() -> None:
    """List, accept or roll back a running daemon's baselines."""


@command.command("list")
@with_daemon
@monitor_option
@json_option
def list_(daemon: Remote, monitors: tuple[str, ...], as_json: bool) -> None:
    """Show each monitor's baselines. The one in use has a star."""
    records = [
        each for each in daemon.ask("/api/baselines")["baselines"] if each["monitor"] in monitors or not monitors
    ]
    if absent := set(monitors) - {each["monitor"] for each in records}:
        raise InputError(f"no monitor named {min(absent)} has a baseline")
    if as_json:
        for record in records:
            print_json(record)
    elif not records:
        click.echo("No baseline yet: the reference is still filling.")
    else:
        rows = [
            [
                each["monitor"],
                f"{each['version']}{' *' * each['active']}",
                f"{each['rows']:,}",
                each["time"] or f"record {each['record']:,}",
                each["reason"],
            ]
            for each in records
        ]
        print_table(("monitor", "version", "rows", "since", "reason"), rows)


@command.command()
@with_daemon
@monitor_option
def accept(daemon: Remote, monitors: tuple[str, ...]) -> None:
    """Take the present as the new normal.

    The monitors leave the incident and learn a new reference from the records that follow. Until it is full they
    judge nothing. `rollback` undoes this.
    """
    daemon.ask("/api/baseline/accept", {"monitors": monitors or None})
    click.echo(printable(f"The present is the new normal for {', '.join(monitors) or 'all monitors'}."))
    click.echo("Judging resumes once the new reference is full; `driftd status` shows how far that has come.")


@command.command()
@with_daemon
@monitor_option
def rollback(daemon: Remote, monitors: tuple[str, ...]) -> None:
    """Go back to the baseline before."""
    daemon.ask("/api/baseline/rollback", {"monitors": monitors or None})
    click.echo(printable(f"Rolled back {', '.join(monitors) or 'every monitor that has an earlier baseline'}."))
