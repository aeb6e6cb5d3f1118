"""One two-sample test of two tables, with the stream's own monitors: A is the reference, and all of B is the window."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftd.config.settings import MIN_WINDOW, Settings
from driftd.config.units import Span
from driftd.engine import report
from driftd.engine.baseline import Baseline, random_stream, running_totals
from driftd.engine.calibration import Level
from driftd.engine.distributions import distribution
from driftd.engine.effect import effect_of
from driftd.engine.events import Distribution, Finding
from driftd.engine.evidence import weigh
from driftd.engine.learner import CHUNK_ROWS
from driftd.engine.maps.coders import SPECIAL
from driftd.engine.maps.encoded import Encoded
from driftd.engine.maps.field import FieldMap
from driftd.engine.maps.probes import Kind
from driftd.engine.noise import Noise
from driftd.engine.panes import Cuts
from driftd.engine.reference import learn
from driftd.engine.trail import LATEST_ROWS
from driftd.errors import InputError
from driftd.values import Table, as_table, concat, length, take

LEVEL = 0.05
_HALF_RUN = 32  # rows go to the two halves in turns of this many, since B's length is not known ahead


@dataclass(frozen=True)
class Comparison:
    findings: list[Finding]  # the most telling first; p-values are corrected for the number of monitors
    drifted: list[str]
    rows: tuple[int, int]
    left_out: dict[str, str]
    distributions: dict[str, list[Distribution]]  # by monitor


def compare(a: Iterable[Any], b: Iterable[Any], settings: Settings) -> Comparison:
    """Dependence between rows is learnt from A, and B is taken to have the same."""
    settings = settings.model_copy(update={"window": Span(4096), "season": None, "segment_by": None})
    learner = learn(a, settings)
    baselines = learner.finish()
    halves, sample = _sum_halves(baselines, b)
    rows = int(halves[0][:, -1].sum())
    if rows < MIN_WINDOW:
        raise InputError(f"the second table has {rows} rows; it needs at least {MIN_WINDOW}")
    findings, drifted = [], set()
    for baseline, sums in zip(baselines, halves, strict=True):
        finding = _test(baseline, sums, sample, settings, len(baselines))
        findings.append(finding)
        if (finding.p_value or 0) <= LEVEL and finding.effect >= settings.min_effect_of(baseline.subject.settings):
            drifted.add(finding.name)
    joint = {baseline.subject.name for baseline in baselines if baseline.subject.is_joint}
    findings.sort(key=lambda f: (f.name not in drifted, f.name in joint, f.p_value, -f.effect, f.name))
    names = [finding.name for finding in findings if finding.name in drifted]
    shown = {
        baseline.subject.name: [distribution(baseline.features, baseline.window(sums.sum(axis=0)), sample)]
        for baseline, sums in zip(baselines, halves, strict=True)
        if isinstance(baseline.features, FieldMap)
    }
    left_out = learner.schema.unwatched(settings) if learner.schema else {}
    return Comparison(
        findings, names, (learner.rows, rows), left_out, {f.name: shown.get(f.name, []) for f in findings}
    )


def _sum_halves(baselines: list[Baseline], tables: Iterable[Any]) -> tuple[list[np.ndarray], Table]:
    halves, seen = [np.zeros((2, baseline.blocks.shape[1])) for baseline in baselines], 0
    first: list[Table] = [{}]
    for table in map(as_table, tables):
        for start in range(0, length(table), CHUNK_ROWS):
            chunk = take(table, slice(start, start + CHUNK_ROWS))
            rows = Encoded(chunk, length(chunk))
            edges = np.unique(np.r_[0, np.arange(-seen % _HALF_RUN, rows.rows, _HALF_RUN), rows.rows])
            cuts = Cuts(edges, np.zeros(len(edges) - 1, int), edges[:0], 0)
            for baseline, sums in zip(baselines, halves, strict=True):
                totals = running_totals(baseline.features, rows, cuts, np.zeros(sums.shape[1]), SPECIAL)[0]
                np.add.at(sums, (seen + edges[:-1]) // _HALF_RUN % 2, np.diff(totals, axis=0))
            first += [take(chunk, slice(4 * LATEST_ROWS - seen))] if seen < 4 * LATEST_ROWS else []
            seen += rows.rows
    return halves, concat(first[1:] or first)


def _test(baseline: Baseline, sums: np.ndarray, sample: Table, settings: Settings, monitors: int) -> Finding:
    rng = random_stream(settings.seed, baseline.subject.name, baseline.version, 0)
    noise = Noise.of(baseline, settings.block_length, settings.permutations, rng)
    window = baseline.window(sums.sum(axis=0))
    level = Level.of(noise, window.rows, window.rows / baseline.block.size)
    probes = [(index, probe) for index, probe in enumerate(baseline.features.probes) if probe.kind != Kind.ONSETS]
    surprises = np.abs(window.deviation) / np.sqrt(noise.row.variances + 1 / baseline.rows)
    p_value, column = 1.0, probes[0][1].start
    for index, probe in probes:
        if probe.stop > probe.start:
            worst = probe.start + (0 if probe.kind == Kind.KERNEL else int(surprises[probe.columns].argmax()))
            evidence = weigh(baseline, level, window, index, worst, 1.0, window.rows)
            share = probe.share / sum(other.share for _, other in probes) / monitors
            if evidence and evidence.p_value and evidence.p_value / share < p_value:
                p_value, column = evidence.p_value / share, worst
    effect = effect_of(baseline, level, sums, 1.0)
    return report.describe(baseline, window, effect, p_value, column, sample, 0)
