import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftd import Watcher
from driftd.engine.events import Event, Finding, MonitorStatus, Status
from driftd.page import views
from driftd.page.document import to_json
from driftd.page.history import MAX_EVENTS, MAX_FINDINGS, History
from driftd.page.shapes import BARS, shape
from driftd.page.timeline import EFFECT, MAX_POINTS
from driftd.values.times import spell_time


def status(second, state="ok", **effects):
    monitors = [MonitorStatus(name, [name], "numeric", "rff-mmd", state, effect=each) for name, each in effects.items()]
    return Status(second, second, 0, spell_time(1000 * second), None, None, monitors, {})


def event(number, monitors=1):
    findings = [Finding(f"m{each}", "rose", ["a"], 0.1, 0.1, 0.1, [0, 1], 0.1, 1) for each in range(monitors)]
    joined = [finding.name for finding in findings]
    return Event("drift", str(number), str(number), number, None, "rose", 1, None, findings, joined)


def recorded(statuses, events=(), history=None, **options):
    history = history or History()
    for each in statuses:
        history = history.extended(each, list(events), lambda name, segment: [], **options)
    return history


@pytest.mark.parametrize("favour_recent", [True, False])
def test_the_timeline_is_bounded_and_keeps_its_span_and_peaks(favour_recent):
    statuses = (status(second, a=30 if second == 77 else 0.1) for second in range(1, 3000))
    timeline = recorded(statuses, favour_recent=favour_recent).timeline
    assert len(timeline.axis) == MAX_POINTS
    assert timeline.axis[[0, -1]].tolist() == [1000, 2_999_000]
    assert 77_000 <= timeline.axis[timeline.readings[:, 0, EFFECT].argmax()] < 200_000
    gaps = np.diff(timeline.axis)
    assert gaps[-50:].max() == 1000 if favour_recent else gaps.max() < 3 * gaps.mean()


def test_monitors_come_and_go_and_a_stale_one_leaves_a_gap():
    history = recorded([status(1, a=1, b=2), status(2, c=3, b=4), status(3, "stale", c=3, b=4), status(4, c=5, b=6)])
    effects = {
        each.name: views.monitor_view(each, history)["series"]["effect"] for each in status(4, c=5, b=6).monitors
    }
    assert effects == {"c": [None, 3, None, 5], "b": [2, 4, None, 6]}


def test_what_a_restart_reads_again_is_kept_once():
    history = recorded([status(second, a=1) for second in (1, 2, 3, 4, 3)], [event(1)])
    assert (history.timeline.places[:, 0].tolist(), len(history.events)) == ([1, 2, 3], 1)


@pytest.mark.parametrize(("monitors", "events", "kept"), [(1, 600, MAX_EVENTS), (500, 30, MAX_FINDINGS // 500)])
def test_events_are_bounded(monitors, events, kept):
    history = recorded([status(1, a=1)], [event(number, monitors) for number in range(events)])
    assert (len(history.events), history.forgotten, history.events[-1]["id"]) == (kept, events - kept, str(events - 1))


def test_an_event_at_the_start_of_1970_is_placed_by_its_time():
    history = recorded([status(1, a=0.1)], [replace(event(7), time=spell_time(0))])
    assert views.overview(status(1, a=0.1), history)["events"][0]["at"] == 0


def test_a_dump_gives_the_same_page_and_damage_is_refused():
    last = status(9, a=float("inf"), b=None)
    history = recorded([status(8, a=1, b=2), last], [replace(event(1), summary="\ud800")])
    data = history.dump()
    pages = [to_json(views.overview(last, each)) for each in (history, History.load(data))]
    assert pages[0] == pages[1]
    assert "Infinity" not in pages[0]
    for damaged in (b"", data[:-40], data[:200] + b"?" + data[201:]):
        with pytest.raises(ValueError, match="damaged"):
            History.load(damaged)


def drawn(reference, current, **monitor):
    watcher = Watcher({"x": reference}, window=len(current), monitors=[{"field": "x", **monitor}])
    watcher.update({"x": current})
    (distribution,) = watcher.distributions("x")
    return shape(distribution)


def test_bars_are_in_the_fields_units():
    rng = np.random.default_rng(0)
    samples = {"reference": rng.normal(100, 10, 20_000), "current": rng.normal(100, 10, 2048) + 8}
    bars = drawn(*samples.values())["bars"]
    cuts = bars["start"] + bars["step"] * np.arange(len(bars["current"]) - 1)
    for side, values in samples.items():
        assert np.cumsum(bars[side])[:-1] == pytest.approx([np.mean(values < cut) for cut in cuts], abs=0.02)


def test_each_of_a_few_tied_values_gets_its_own_bar():
    ratings = np.tile([1, 2, 2, 3, 5, 5, 5, 5], 256)
    bars = drawn(ratings, ratings, type="numeric")["bars"]
    assert (bars["start"], bars["step"]) == (0.5, 1)
    assert np.trim_zeros(bars["current"]) == [0.125, 0.25, 0.125, 0, 0.5]


def test_the_most_changed_category_comes_first_and_the_rest_are_summed():
    levels = np.array([f"c{number}" for number in range(32)] * 64, object)
    shares = drawn(levels, np.where(np.arange(2048) % 5 == 0, "c7", levels))["shares"]
    assert (shares[0][0], shares[-1][0]) == ("c7", None)
    assert np.array(shares)[:, 1:].sum(axis=0) == pytest.approx([1, 1], abs=1e-3)


@given(
    centre=st.sampled_from([0, -3, 1e-9, 1.7e12, 1e200]),
    spread=st.sampled_from([0, 1e-12, 1, 1e6]),
    levels=st.sampled_from([2, 7, 10**6]),
    shift=st.sampled_from([0, -50, 1e9]),
)
def test_any_numbers_give_a_few_bars_that_hold_every_record(centre, spread, levels, shift):
    values = centre + spread * np.random.default_rng(0).integers(levels, size=512)
    picture = drawn(values, values[:256] + shift, type="numeric")
    json.dumps(picture, allow_nan=False)
    assert len(picture["bars"]["current"]) <= BARS + 6
    assert sum(picture["bars"]["current"]) + sum(now for *_, now in picture["shares"]) == pytest.approx(1, abs=1e-3)
