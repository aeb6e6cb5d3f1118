import numpy as np
import pytest

from tests.cli.test_replay import driftd, json_lines, orders


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders(2000, seed=1).to_parquet("train.parquet")
    orders(1500, seed=2).to_csv("alike.csv", index=False, sep=";", decimal=",")
    orders(1500, seed=2, shifted_from=0).to_csv("shifted.csv", index=False)


def test_the_table_has_every_field_with_the_changed_one_first():
    result = driftd("compare", "train.parquet", "shifted.csv")
    lines = result.stdout.splitlines()
    assert result.exit_code == 0
    assert lines[:2] == ["A: train.parquet (2,000 records)", "B: shifted.csv (1,500 records)"]
    assert lines[4].split()[:2] == ["DRIFT", "amount"]
    assert "median rose" in lines[4]
    assert {line[7:].split()[0] for line in lines[4:8]} == {"amount", "joint", "country", "zip"}
    assert "order_id: an id" in result.stdout


def test_it_is_a_gate():
    assert driftd("compare", "train.parquet", "shifted.csv", "--fail-on-drift").exit_code == 3
    alike = driftd("compare", "train.parquet", "alike.csv", "--fail-on-drift")
    assert alike.exit_code == 0
    assert "No drift in 4 monitors." in alike.stdout


def test_json_has_a_line_for_each_monitor_and_a_summary():
    first, *others, summary = json_lines(driftd("compare", "train.parquet", "shifted.csv", "--json"))
    assert (first["name"], first["drifted"], len(others)) == ("amount", True, 3)
    assert first["effect_ci"][0] < first["effect"] < first["effect_ci"][1]
    assert (summary["records"], summary["rejected"], summary["drifted"][0]) == ([2000, 1500], [0, 0], "amount")


def test_a_large_effect_that_is_not_confirmed_gets_a_note():
    walk = np.random.default_rng(0).normal(size=1200).cumsum()
    for name, part in zip(("a.csv", "b.csv"), np.split(walk, [1000]), strict=True):
        np.savetxt(name, part, "%.3f", header="level", comments="")
    result = driftd("compare", "a.csv", "b.csv")
    assert "No drift" in result.stdout
    assert "level: may have changed, but that is not confirmed" in result.stdout
    assert "not confirmed" not in driftd("compare", "train.parquet", "alike.csv").stdout


def test_a_config_chooses_the_monitors(tmp_path):
    (tmp_path / "driftd.yaml").write_text("monitors: [{field: country}]")
    result = driftd("compare", "train.parquet", "shifted.csv", "--config", "driftd.yaml", "--fail-on-drift")
    assert result.exit_code == 0
    assert "No drift in 1 monitor." in result.stdout


def test_a_vanished_column_is_drift_and_an_ambiguous_one_is_not():
    orders(1500).drop(columns="country").to_csv("fewer.csv", index=False)
    assert "country" in json_lines(driftd("compare", "train.parquet", "fewer.csv", "--json"))[-1]["drifted"]
    orders(1500).assign(amount=["1,234", "999", "12"] * 500).to_csv("unclear.csv", index=False, sep="\t")
    summary = json_lines(driftd("compare", "train.parquet", "unclear.csv", "--json"))[-1]
    assert summary["drifted"] == []
    assert "thousands separator" in summary["left_out"]["amount"]


@pytest.mark.parametrize(
    ("paths", "cause"),
    [(("train.parquet", "absent.csv"), "absent.csv: No such file"), (("-", "-"), "only one file can come from")],
)
def test_bad_usage_is_named(paths, cause):
    result = driftd("compare", *paths)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_field_that_only_b_has_is_said():
    orders(1500).assign(channel="web").to_csv("more.csv", index=False)
    assert "channel: not in train.parquet" in driftd("compare", "train.parquet", "more.csv").stdout


def test_a_file_that_is_too_short_is_named():
    orders(30).to_csv("short.csv", index=False)
    assert "short.csv has 30 records, and A needs at least 100" in driftd("compare", "short.csv", "alike.csv").stderr
