"""What is caught, how soon, and what is said of it."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from driftd import Watcher
from driftd.errors import InputError
from tests.engine.streams import autoregressive, feed, first_drift, join, kinds, monitor, older, orders, part, stamped

QUIET = 3000


def some(rng, column, share, value):
    return np.where(rng.random(len(column)) < share, np.array(value, object), column)


CHANGES = {
    "shift": (lambda rng, t: older(t), "age", "median rose from 40", 100),
    "spread": (lambda rng, t: t | {"age": 40 + 2 * (t["age"] - 40)}, "age", "widened|are (above|below)", 150),
    "nulls": (lambda rng, t: t | {"age": some(rng, t["age"], 0.12, None)}, "age", r"\d+% missing, was 0%", 100),
    "new value": (
        lambda rng, t: t | {"country": some(rng, t["country"], 0.1, "PL")},
        "country",
        "new value 'PL' is",
        100,
    ),
    "tie": (lambda rng, t: t | {"age": some(rng, t["age"], 0.4, 33.0)}, "age", "are exactly 33,", 100),
    "cents": (lambda rng, t: t | {"amount": t["amount"] * 100}, "amount", "median rose", 32),
    "vanished": (lambda rng, t: {"age": t["age"], "country": t["country"]}, "amount", "vanished", 32),
    "retyped": (lambda rng, t: t | {"age": np.full(len(t["age"]), "adult")}, "age", "type changed.*'adult'", 32),
    "correlation": (
        lambda rng, t: t | {"age": 40 + 9 * (0.8 * (np.log(t["amount"]) - 3) + 0.6 * rng.normal(size=len(t["age"])))},
        "joint",
        "correlation of age and amount rose",
        200,
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_caught_and_explained(name):
    change, blamed, sentence, within = CHANGES[name]
    rng = np.random.default_rng(0)
    watcher = Watcher(orders(rng, 10_000))
    assert watcher.update(orders(rng, QUIET)) == []
    event = watcher.update(change(rng, orders(rng, within)))[0]
    assert (event.event, event.monitors[0].name) == ("drift", blamed)
    assert re.search(sentence, event.monitors[0].summary)
    assert abs(event.onset_record - QUIET) <= 40
    assert monitor(watcher, blamed).state == "drifting"


def test_an_incident_opens_once_gains_monitors_and_resolves():
    rng = np.random.default_rng(1)
    both = older(orders(rng, 3000)) | {"amount": np.full(3000, np.nan)}
    stream = join(orders(rng, QUIET), older(orders(rng, 3000)), both, orders(rng, 4000))
    events = Watcher(orders(rng, 10_000), window=1024).update(stream)
    assert kinds(events) == ["drift", "resolved"]
    assert any(event.event == "update" and "amount" in event.joined for event in events)
    assert len({event.incident_id for event in events}) == 1
    assert len({event.id for event in events}) == len(events)


def test_a_lasting_change_near_the_threshold_does_not_flap():
    rng = np.random.default_rng(2)
    watcher = Watcher({"x": rng.normal(size=20_000)}, window=1024, min_effect=0)
    assert kinds(watcher.update({"x": rng.normal(0.2, size=100_000)})) == ["drift"]


def test_embeddings_that_move_are_caught():
    rng = np.random.default_rng(3)
    topics = rng.normal(size=(12, 96))

    def embed(count, first, last):
        return {"text": topics[rng.integers(first, last, size=count)] + rng.normal(size=(count, 96))}

    event = first_drift(embed(3000, 0, 10), join(embed(QUIET, 0, 10), embed(200, 8, 12)))
    assert event.record > QUIET


def test_ids_and_timestamps_are_left_out_and_said():
    rng = np.random.default_rng(4)
    extras = {"order_id": rng.permutation(5000) + 70_000, "token": np.array([f"t{i}" for i in range(5000)])}
    status = Watcher(
        stamped(orders(rng, 5000), np.arange(5000)) | extras | {"ms": 17 * 10**11 + np.arange(5000)}
    ).status()
    assert [each.name for each in status.monitors] == ["age", "amount", "country", "joint"]
    assert set(status.left_out) == {"order_id", "token", "at", "ms"}


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pa.table, lambda t: pl.from_arrow(pa.table(t)), lambda t: pd.DataFrame(t).to_dict("records")]
)
def test_every_kind_of_table_gives_the_same_events(form):
    rng = np.random.default_rng(5)
    reference, stream = orders(rng, 2000), join(orders(rng, 1000), older(orders(rng, 300)))
    events = Watcher(reference).update(stream)
    assert events
    assert Watcher(form(reference)).update(form(stream)) == events


def test_states_are_named_from_warming_up_to_stale():
    rng = np.random.default_rng(6)
    watcher = Watcher({"records": 2000}, monitors=[{"field": "age"}])
    watcher.update(orders(rng, 1000))
    assert (monitor(watcher, "age").state, watcher.status().judged) == ("warming_up", 0)
    assert "50% full" in watcher.status().note
    watcher.update(orders(rng, 2000))
    assert monitor(watcher, "age").state == "ok"
    assert [event.event for event in watcher.stall("silence") + watcher.stall("silence")] == ["health"]
    assert monitor(watcher, "age").state == "stale"


@pytest.mark.parametrize("wild", [np.nan, 1e9])
@pytest.mark.parametrize("phi", [0, 0.9])
def test_a_handful_of_faults_page_but_two_do_not(wild, phi):
    rng = np.random.default_rng(7)
    reference, stream = {"x": autoregressive(rng, 20_000, phi)}, {"x": autoregressive(rng, 12_000, phi)}
    stream["x"][[3000, 3002]] = wild
    stream["x"][9000::20] = wild
    assert 9040 <= first_drift(reference, stream, false_alarms="1 per 100000 records").record <= 9000 + 7 * 20


@pytest.mark.parametrize("extreme", [4.5, 1e9])
def test_one_run_of_extremes_in_a_dependent_stream_pages_nobody(extreme):
    rng = np.random.default_rng(8)
    reference, stream = {"x": autoregressive(rng, 20_000, 0.9)}, {"x": autoregressive(rng, 10_000, 0.9)}
    stream["x"][5000:5040] = extreme
    assert first_drift(reference, stream) is None


@pytest.mark.parametrize("phi", [0, 0.9])
def test_a_slow_ramp_is_not_absorbed(phi):
    rng, rows = np.random.default_rng(9), 50 * 4096
    event = first_drift(
        {"x": autoregressive(rng, 20_000, phi)}, {"x": autoregressive(rng, rows, phi) + np.arange(rows) / rows}
    )
    assert event.record < 0.7 * rows


def test_a_rolling_reference_follows_the_data():
    rng = np.random.default_rng(10)
    watcher = Watcher({"records": 2000, "rolling": True}, window=512)
    assert kinds(watcher.update(join(orders(rng, 4000), older(orders(rng, 6000))))) == ["drift", "resolved"]


def test_a_parity_change_needs_more_frequencies_than_the_least():
    """No field and no pair changes, only the sign of the product of three: few frequencies can be blind to it."""
    rng = np.random.default_rng(11)

    def points(count, odd):
        x = rng.normal(size=(count, 3))
        x[:, 2] = np.abs(x[:, 2]) * np.sign(x[:, 0] * x[:, 1]) if odd else x[:, 2]
        return dict(zip("abc", x.T, strict=True))

    reference, stream = points(10_000, False), join(points(QUIET, False), points(4000, True))

    def delay(seed, **options):
        event = first_drift(reference, stream, monitors=[{"fields": list("abc"), **options}], seed=seed)
        return event.record - QUIET if event else np.inf

    by_default = max(delay(seed) for seed in range(5))
    assert 0 < by_default < 2000
    assert max(delay(seed, frequencies=2) for seed in range(5)) > 2 * by_default


def test_a_change_in_a_small_segment_is_named():
    rng = np.random.default_rng(12)
    changed = orders(rng, 6000)
    changed["age"] += 12 * (changed["country"] == "NO")
    watcher = Watcher(orders(rng, 20_000), segment_by="country")
    event = next(e for e in feed(watcher, join(orders(rng, 6000), changed), 999) if e.event == "drift")
    assert (event.monitors[0].name, event.monitors[0].segment, event.record > 6000) == ("age", "NO", True)
    assert event.monitors[0].summary.startswith("where country is 'NO', median rose")
    assert monitor(watcher, "age").state == "drifting"
    assert [each.segment for each in monitor(watcher, "age").segments] == ["DE", "FR", "NO"]


def test_globs_exclusions_and_defaults():
    table = {name: np.random.default_rng(0).normal(size=500) for name in ("f.a", "f.b", "f.debug", "other")}
    monitors = [{"field": "f.*"}, {"field": "f.b", "severity": "info"}, {"name": "all", "fields": ["f.*", "other"]}]
    watcher = Watcher(table, monitors=monitors, exclude=["*.debug"], defaults={"severity": "critical"})
    severities = {each.name: watcher.monitor_settings(each.name).severity for each in watcher.status().monitors}
    assert severities == {"f.a": "critical", "f.b": "info", "all": "critical"}
    assert monitor(watcher, "all").fields == ["f.a", "f.b", "other"]
    assert watcher.status().left_out == {"f.debug": "excluded"}


def test_a_million_categories_do_not_grow_the_state():
    rng = np.random.default_rng(13)

    def pages(count):
        return {
            "page": pa.array(np.where(rng.random(count) < 0.5, 0, rng.integers(10**9, size=count))).cast(pa.string())
        }

    watcher = Watcher(pages(5000), monitors=[{"field": "page", "type": "categorical"}])
    assert feed(watcher, pages(20_000), 2000) == []
    before = len(watcher.dump())
    assert feed(watcher, pages(200_000), 2000) == []
    assert len(watcher.dump()) < 1.5 * before


@pytest.mark.parametrize(
    ("reference", "settings", "message"),
    [
        ({"age": np.arange(500) % 7}, {"monitors": [{"field": "aeg"}]}, "'aeg' is not in the reference; it has 'age'"),
        ({"age": np.zeros(5)}, {}, "has 5 rows; it needs at least 100"),
        ({"id": np.arange(500)}, {}, "no field can be monitored: 'id' is an id"),
        (None, {"window": "1h"}, "window is in time, but the records carry no times"),
        (None, {"windw": 5}, "windw"),
        (None, {"false_alarms": "rarely"}, "false_alarms: 'rarely' is not a rate"),
        ({"a": np.zeros(200), "b": np.zeros(3)}, {}, "column 'b' has 3 rows"),
    ],
)
def test_bad_input_is_named(reference, settings, message):
    with pytest.raises(InputError, match=message):
        Watcher(reference, **settings)


def test_a_reference_sorted_by_a_field_does_not_blind_it():
    rng = np.random.default_rng(14)
    reference = orders(rng, 10_000)
    event = first_drift(
        part(reference, np.argsort(reference["age"])), join(orders(rng, QUIET), older(orders(rng, 200)))
    )
    assert event.record > QUIET


@pytest.mark.parametrize("step", [10, 4000])
def test_a_sentence_quotes_the_right_rows_of_a_field_that_some_batches_lack(step):
    def records(count, changed_from):
        labels = np.random.default_rng(count).choice(["a", "b"], count).tolist()
        labels[changed_from:] = ["new"] * (count - changed_from)
        return [{"x": at * 7 % 10} | ({"c": label} if at // 10 % 2 else {}) for at, label in enumerate(labels)]

    watcher, stream = Watcher(records(4000, 4000), window=512), records(3400, 3000)
    events = (event for at in range(0, len(stream), step) for event in watcher.update(stream[at : at + step]))
    assert "new value 'new'" in next(event for event in events if event.event == "drift").summary


def test_a_status_is_the_same_whenever_the_last_one_was_asked_for():
    watcher = Watcher({"c": np.random.default_rng(1).choice(["a", "b"], 5000)})
    watcher.update({"c": ["a", "b", "a", "b", "a", "b", "old", "new"] * 400 + ["new"]})
    before = watcher.status()
    watcher.update({"c": ["old"] * 6})
    assert watcher.status() == Watcher.load(watcher.dump()).status()
    assert watcher.status().monitors[0].summary != before.monitors[0].summary
