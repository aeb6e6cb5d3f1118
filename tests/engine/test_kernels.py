"""The compiled loops, against the same things written plainly."""

from itertools import combinations
from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from driftd import Watcher
from driftd.engine import monitor as monitors
from driftd.engine.maps.coders import FAR_ABOVE, FAR_BELOW, MISSING, SPECIAL, NumericCoder
from driftd.engine.maps.encoded import Encoded
from driftd.engine.maps.joint import CLIP
from driftd.engine.maps.probes import Kind
from driftd.engine.screen import screen
from driftd.stats.fourier import UNIT
from tests.engine.streams import feed, join, older, orders, part, stamped

seeds = st.integers(0, 999)


@given(seeds, st.sampled_from([1, 3, 40, 47, 60, 10**6]))
def test_a_value_goes_to_the_bin_that_a_search_of_the_edges_gives(seed, levels):
    rng = np.random.default_rng(seed)
    coder = NumericCoder.fit("x", rng.integers(levels, size=20_000) + (rng.random(20_000) < 0.01) * rng.random(20_000))
    values = np.concatenate([coder.edges, np.nextafter(coder.edges, np.inf), [-np.inf, np.inf, np.nan]])
    expected = SPECIAL - 1 + np.searchsorted(coder.edges, values)
    expected[values <= coder.edges[0]], expected[values > coder.edges[-1]], expected[-1] = FAR_BELOW, FAR_ABOVE, MISSING
    assert coder.encode(values).tolist() == expected.tolist()


@settings(max_examples=15)
@given(seeds, st.integers(2, 40), st.integers(2, 50))
def test_a_joint_monitors_sums_are_those_of_its_points(seed, fields, frequencies):
    rng = np.random.default_rng(seed)
    table = {f"x{index}": np.where(rng.random(700) < 0.05, np.nan, rng.normal(size=700)) for index in range(fields)}
    [joint] = Watcher(table, monitors=[{"fields": ["*"], "frequencies": frequencies}]).keeper.judge.monitors.values()
    features, rows, totals = joint.baseline.features, Encoded(table, 700), np.zeros((2, joint.baseline.features.width))
    features.accumulate(rows, np.array([0, 700]), totals, SPECIAL)

    x = features.points(rows)[:, :fields].astype(float)
    kernels = np.hsplit(features.turns, [features.probes[0].stop // 2])
    waves = [UNIT * wave(2 * np.pi * x @ turns) for turns in kernels for wave in (np.cos, np.sin)]
    y, absent = np.clip(x, -CLIP, CLIP), np.isnan([table[coder.field] for coder in features.coders]).T
    products, energy = np.array([a * b for a, b in combinations(y.T, 2)]).T, np.rint(y * y / 64)
    expected = np.hstack([*waves, absent, products, y, energy, y * y, energy * energy]).sum(axis=0)
    assert np.allclose(totals[1], expected, rtol=0, atol=700)
    assert np.array_equal(totals[1, features.absences.start :], expected[features.absences.start :])


def ungated(*arguments):
    return screen(*arguments[:-1], (0, 0.0, 0.0))


def crossings(monitor, first, last):
    calibration, ladder = monitor.calibration, monitor.ladder
    for level, (length, step) in enumerate(zip(ladder.lengths.tolist(), ladder.steps.tolist(), strict=True)):
        for pane in range(-(-max(first, monitor.history.born + length) // step) * step, last + 1, step):
            window = monitor.window(pane - length, pane)
            spread = calibration.levels[level].spread(window) if window.rows else 0
            for index, probe in enumerate(monitor.baseline.features.probes):
                sizes = np.abs(window.deviation[probe.columns])
                if window.rows < probe.min_rows:
                    continue
                if probe.kind == Kind.KERNEL:
                    if sizes @ sizes > max(calibration.floors[index], calibration.thresholds[level, index] * spread):
                        yield pane, level, index, probe.start
                    continue
                ratios = sizes * (sizes - calibration.slacks[level, probe.columns])
                ratios /= calibration.limits[level, probe.columns] * spread
                if ratios.max(initial=0) > 1:
                    yield pane, level, index, probe.start + int(ratios.argmax())


@settings(max_examples=6)
@given(seeds, st.booleans())
def test_the_screen_finds_just_the_windows_that_cross(seed, seasonal):
    rng = np.random.default_rng(seed)
    changed = older(orders(rng, 900), 6) | {"amount": np.where(rng.random(900) < 0.1, np.nan, rng.lognormal(3, 1, 900))}
    rows = stamped(join(orders(rng, 9000), changed), 60 * np.arange(9900))
    clock = {"time_field": "at", "window": "1d", "season": "1d"} if seasonal else {"window": 512, "exclude": ["at"]}
    watcher = Watcher(part(rows, slice(6000)), min_effect=0, **clock)
    watcher.update(part(rows, slice(6000, 8700)))
    last = part(rows, slice(8700, None))
    cuts, found = watcher.keeper.cutter.cut(1200, last["at"].view(np.int64)), 0
    for monitor in watcher.keeper.judge.monitors.values():
        monitor.stage(Encoded(last, 1200), cuts)
        expected = sorted(crossings(monitor, cuts.first + 1, cuts.last))
        with patch.object(monitors, "screen", ungated):
            assert sorted(map(tuple, monitor._screen(cuts.first + 1, cuts.last, trace=False).tolist())) == expected
        found += len(expected)
    assert found > 50


def test_dropping_windows_below_min_effect_changes_no_event_and_spares_most_weighing(monkeypatch):
    def watch(seed):
        rng = np.random.default_rng(seed)
        reference, stream = orders(rng, 5000), join(*(older(orders(rng, 4000), years) for years in (0, 2, 7, 0, 0)))
        return feed(Watcher(reference, min_effect=0.5, monitors=[{"field": "*"}]), stream)

    weighed, weigh = [], monitors.weigh
    monkeypatch.setattr(monitors, "weigh", lambda *arguments: weighed.append(1) or weigh(*arguments))
    events, count = [watch(seed) for seed in range(5)], len(weighed)
    monkeypatch.setattr(monitors, "screen", ungated)
    assert all(events)
    assert [watch(seed) for seed in range(5)] == events
    assert count < len(weighed) / 3


def test_a_caller_may_reuse_its_arrays():
    def summary(reused):
        rng, buffer = np.random.default_rng(0), np.empty(8)
        watcher = Watcher({"x": rng.normal(size=3000)})
        for values in np.append(
            rng.normal(size=3000), np.where(rng.random(800) < 0.3, 0.25, rng.normal(size=800))
        ).reshape(-1, 8):
            buffer[:] = values
            if events := watcher.update({"x": buffer if reused else values}):
                return events[0].summary
        return None

    assert "exactly 0.25" in summary(reused=True) == summary(reused=False)


def test_the_first_row_of_a_field_that_the_reference_never_filled_begins_an_occurrence():
    table = {"x": np.full(200, np.nan)}
    [monitor] = Watcher(table, monitors=[{"field": "x", "type": "numeric"}]).keeper.judge.monitors.values()
    features = monitor.baseline.features
    sums = np.zeros((1, features.width))
    features.add_occurrences(sums, np.array([0]), np.array([MISSING]), np.array([SPECIAL]), 1)
    assert sums[0, features.bins + MISSING] == 1
