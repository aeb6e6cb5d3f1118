"""What the commands that read files share: their options, the progress bar, and saying what was not looked at."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import click

from driftd.cli.output import printable
from driftd.config.decoding import Decoding
from driftd.config.load import load_config
from driftd.config.schema import Config
from driftd.config.settings import Settings
from driftd.engine.merge import Origin
from driftd.errors import InputError
from driftd.page.document import document
from driftd.sources.files import DataFile
from driftd.sources.files.remarks import Remarks
from driftd.values import Table

DRIFT_EXIT_STATUS = 3
BAR_STEPS = 1000

Batch = TypeVar("Batch", covariant=True)


class Step(NamedTuple):
    table: Table
    origin: Origin | None = None
    finished: tuple[int, ...] = ()  # the partitions that have no more


class Input(Protocol[Batch]):
    """A file, or a stretch of a topic."""

    name: str
    rows: int  # so far
    remarks: Remarks
    progress: float | None

    def __iter__(self) -> Iterator[Batch]: ...


# The reader reports a path that it cannot open, with the cause.
data_path = click.Path(allow_dash=True, readable=False)
config_option = click.option(
    "--config", type=click.Path(path_type=Path), metavar="CONFIG", help="Take monitors and settings from a config."
)
report_option = click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, readable=False, path_type=Path),
    metavar="OUT.html",
    help="Also write the result as one self-contained page.",
)
fail_option = click.option("--fail-on-drift", is_flag=True, help=f"Exit with status {DRIFT_EXIT_STATUS} on drift.")


def load_settings(config: Path | None, need_source: bool = False) -> Config:
    return load_config(config, need_source) if config else Config.model_validate({})


def check_report_path(report: Path | None, *inputs: Path | str | None) -> None:
    """Before the work, which may be long."""
    if report and not report.parent.is_dir():
        raise InputError(f"--report: there is no folder {report.parent}")
    if report and report.resolve() in [Path(each).resolve() for each in inputs if each]:
        raise InputError(f"--report: {report} is an input, and would be overwritten")


def write_report(path: Path, data: dict[str, Any]) -> None:
    try:
        path.write_text(document(data), "utf-8")
    except OSError as error:
        raise InputError(f"--report: cannot write {path}: {error.strerror}") from None
    click.echo(printable(f"Wrote {path}"), err=True)


def open_files(settings: Settings, *paths: str, stream_follows: bool = False) -> list[DataFile]:
    """Later files take the first one's spelling of each column name, and all take the config's."""
    if paths.count("-") > 1:
        raise InputError("only one file can come from standard input")
    fields = [field for monitor in settings.monitors for field in monitor.columns]
    time_field, decoding = settings.time_field, settings if isinstance(settings, Decoding) else None
    first = DataFile(paths[0], fields, time_field, decoding, is_reference=len(paths) > 1 or stream_follows)
    opened = [first, *(DataFile(path, [*fields, *first.columns()], time_field, decoding) for path in paths[1:])]
    opened[-1].look_ahead(1)
    # A column that only one file cannot read would look as if it had vanished.
    unreadable = {name for file in opened for name in file.remarks.left_out}
    for file in opened:
        file.ignored = unreadable
    return opened


def require_rows(file: DataFile, least: int, role: str) -> None:
    if file.look_ahead(least) < least:
        raise InputError(f"{file.name} has {counted(file.rows, 'record')}, and {role} needs at least {least}")


def only_in(file: DataFile, reference: DataFile, known: Collection[str]) -> dict[str, str]:
    """Why the fields that the reference lacks have no monitor."""
    names = (name for name in file.columns() if name and name not in known and name not in file.ignored)
    return dict.fromkeys(sorted(set(names) - set(reference.columns())), f"not in {reference.name}")


def with_progress(file: Input[Batch]) -> Iterator[Batch]:
    """The file's tables, with a bar on standard error if that is a terminal."""
    done = 0
    bar = click.progressbar(
        count(),
        length=None if file.progress is None else BAR_STEPS,
        label=printable(Path(file.name).name),
        item_show_func=lambda _: f"{file.rows:,} records",
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
        update_min_steps=0,
    )
    try:
        for table in file:
            position = done + 1 if file.progress is None else int(file.progress * BAR_STEPS)
            bar.update(position - done)
            done = position
            yield table
    finally:
        clear_progress()


def clear_progress() -> None:
    if sys.stderr.isatty():
        click.echo("\r\x1b[K\x1b[?25h", nl=False, err=True)  # the bar hides the cursor


def file_notes(files: Collection[Input[Any]]) -> list[str]:
    return [f"{file.name}: {sentence}" for file in files for sentence in file.remarks.sentences()]


@contextmanager
def explaining_errors(files: Collection[Input[Any]]) -> Iterator[None]:
    """Add what the readers skipped to an error, since that may be its cause."""
    try:
        yield
    except InputError as error:
        raise InputError("\n".join([str(error), *file_notes([file for file in files if file.rows])])) from None
    finally:
        clear_progress()


def grouped(reasons: dict[str, str], shown: int = 8) -> list[str]:
    """`a, b: reason` for each different reason."""
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names.setdefault(reason, []).append(name)
    return [f"{listed(group, shown)}: {reason}" for reason, group in names.items()]


def listed(names: list[str], shown: int = 8) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def print_section(title: str, lines: list[str]) -> None:
    if lines:
        click.echo("\n  ".join([f"{title}:", *map(printable, lines)]))
