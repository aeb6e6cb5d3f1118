"""`driftd compare`: one two-sample test of two files, field by field and jointly."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from driftd.cli import files
from driftd.cli.output import json_option, print_json, printable
from driftd.cli.table import print_table
from driftd.config.settings import MIN_REFERENCE, MIN_WINDOW
from driftd.engine.compare import LEVEL, Comparison, compare
from driftd.engine.events import Finding
from driftd.page.report import comparison_report
from driftd.sources.files import DataFile

HEADINGS = ("", "field", "effect", "90% interval", "p-value", "change")
RULE = f"Drift: p-value at most {LEVEL}, after correction for the number of monitors, and effect past min_effect."
SMALLEST_P_VALUE = 1e-16  # shown; smaller ones say nothing more


@click.command()
@click.argument("first", metavar="A", type=files.data_path)
@click.argument("second", metavar="B", type=files.data_path)
@files.config_option
@files.report_option
@json_option
@files.fail_option
def command(
    first: str, second: str, config: Path | None, report: Path | None, as_json: bool, fail_on_drift: bool
) -> None:
    """Test whether the records in B differ from those in A, and in which fields.

    Each is CSV, JSON lines or Parquet, compressed or not, a folder of Parquet files, or - for standard input.
    """
    settings = files.load_settings(config)
    files.check_report_path(report, first, second, config)
    a, b = files.open_files(settings, first, second)
    with files.explaining_errors([a, b]):
        files.require_rows(a, MIN_REFERENCE, "A")
        files.require_rows(b, MIN_WINDOW, "B")
        comparison = compare(a.read_with(files.with_progress), files.with_progress(b), settings)
    watched = {field for finding in comparison.findings for field in finding.fields}
    comparison = replace(comparison, left_out=files.only_in(b, a, watched) | comparison.left_out)
    notes = files.file_notes([a, b]) + _unconfirmed(comparison, settings.min_effect)
    (_print_json if as_json else _print_table)(comparison, a, b, notes)
    if report:
        files.write_report(report, comparison_report(comparison) | _headings(comparison, a, b, notes))
    if fail_on_drift and comparison.drifted:
        raise click.exceptions.Exit(files.DRIFT_EXIT_STATUS)


def _unconfirmed(comparison: Comparison, min_effect: float) -> list[str]:
    """A large effect with no verdict beside it would read as a contradiction."""
    names = [
        each.name for each in comparison.findings if (each.p_value or 0) > LEVEL and each.effect_ci[0] > min_effect
    ]
    cause = "may have changed, but that is not confirmed; the records are too few, or depend too much on each other"
    return files.grouped(dict.fromkeys(names, cause))


def _print_json(comparison: Comparison, a: DataFile, b: DataFile, notes: list[str]) -> None:
    for finding in comparison.findings:
        figures = {key: value for key, value in asdict(finding).items() if key != "onset_record"}
        print_json({"event": "monitor", **figures, "drifted": finding.name in comparison.drifted})
    print_json(
        {
            "event": "summary",
            "records": list(comparison.rows),
            "rejected": [file.remarks.rejected.total() for file in (a, b)],
            "drifted": list(comparison.drifted),
            "left_out": comparison.left_out | a.remarks.left_out | b.remarks.left_out,
            "notes": notes,
        }
    )


def _print_table(comparison: Comparison, a: DataFile, b: DataFile, notes: list[str]) -> None:
    for label, file, count in zip("AB", (a, b), comparison.rows, strict=True):
        click.echo(printable(f"{label}: {file.name} ({files.counted(count, 'record')})"))
    rows = [_row(finding, finding.name in comparison.drifted) for finding in comparison.findings]
    click.echo()
    print_table(HEADINGS, rows, ["red" if row[0] else None for row in rows])

    click.secho(f"\n{_verdict(comparison)}.", fg="red" if comparison.drifted else "green", bold=True)
    click.echo(RULE)
    files.print_section("Left out", files.grouped(comparison.left_out))
    files.print_section("Notes", notes)


def _verdict(comparison: Comparison) -> str:
    monitors = files.counted(len(comparison.findings), "monitor")
    return f"Drift in {len(comparison.drifted):,} of {monitors}" if comparison.drifted else f"No drift in {monitors}"


def _headings(comparison: Comparison, a: DataFile, b: DataFile, notes: list[str]) -> dict[str, Any]:
    names = [Path(file.name).name for file in (a, b)]
    return {
        "title": " and ".join(names),
        "verdict": _verdict(comparison),
        "drifted": bool(comparison.drifted),
        "subject": RULE,
        "facts": list(zip("AB", names, (files.counted(rows, "record") for rows in comparison.rows), strict=True)),
        "notes": notes,
    }


def _row(finding: Finding, drifted: bool) -> tuple[str, ...]:
    low, high = finding.effect_ci
    p_value = 1.0 if finding.p_value is None else finding.p_value
    return (
        "DRIFT" if drifted else "",
        finding.name,
        f"{finding.effect:.2f}",
        f"{low:.2f} to {high:.2f}",
        f"<{SMALLEST_P_VALUE:g}" if p_value < SMALLEST_P_VALUE else f"{p_value:.2g}",
        finding.summary if p_value <= LEVEL else "",  # or it would describe noise
    )
