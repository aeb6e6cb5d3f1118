import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from driftd.cli import COMMANDS, main
from driftd.cli.output import format_event
from driftd.engine.events import Event, Finding
from driftd.sources.demo import FAULT, FIELD, DemoSource
from tests.broker.topics import Topic
from tests.daemon.process import Daemon


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True, timeout=300)


def check(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)])


def test_help_lists_every_command_and_imports_nothing_heavy():
    done = python("-X", "importtime", "-m", "driftd", "--help")
    assert all(name in done.stdout for name in COMMANDS)
    assert not [name for name in ("numpy", "pydantic", "kafka", "pyarrow", "flask") if name in done.stderr]


def test_replay_of_a_file_imports_no_kafka_client():
    assert python("-c", "import sys, driftd.cli.replay; print('kafka' in sys.modules)").stdout == "False\n"


def test_a_bad_config_is_status_2_without_a_traceback(tmp_path):
    (tmp_path / "a.yaml").write_text('"windw\\e[2J": 1h')
    result = check(tmp_path / "a.yaml")
    assert result.exit_code == 2
    assert result.stderr == f"Error: {tmp_path}/a.yaml:1: windw\\x1b[2J: unknown key; did you mean window?\n"


def test_users_text_cannot_steer_the_terminal():
    text = "Côte\x1b]0;x\x07\n\u202e"
    finding = Finding(text, text, [text], 0.1, 0.1, 0.1, [0, 1], 0.1, 1)
    for kind, lines in ("drift", 2), ("health", 1):
        shown = format_event(Event(kind, "e", "i", 1200, None, text, monitors=[finding]))
        assert shown.count("\n") + 1 == lines
        assert r"Côte\x1b]0;x\x07\n\u202e" in shown
        assert "\x07" not in shown


@pytest.fixture(scope="module")
def orders(broker):
    topic = Topic(broker.address, 2)
    topic.write(
        [(b"?",), *(({"amount": number % 37 / 3, "card": {"kind": "ab"[number % 2]}},) for number in range(300))]
    )
    return topic


def test_check_connect_shows_the_fields_and_writes_nothing(orders, tmp_path):
    result = check(Daemon(tmp_path, orders).config, "--connect")
    assert result.exit_code == 0
    assert "301 recent messages gave 300 rows; rejected: 1 malformed" in result.stdout
    assert result.stdout.split()[-4:] == ["amount", "numeric", "card.kind", "categorical"]
    assert [path.name for path in tmp_path.iterdir()] == ["driftd.yaml"]


def test_check_connect_names_a_misspelt_field_and_a_missing_topic(orders, tmp_path):
    result = check(Daemon(tmp_path, orders, monitors=[{"field": "amuont"}]).config, "--connect")
    assert (result.exit_code, "did you mean amount?" in result.stderr) == (2, True)
    result = check(Daemon(tmp_path, orders, {"topics": "absent"}).config, "--connect")
    assert (result.exit_code, "the topic does not exist" in result.stderr) == (2, True)


def demo(*options):
    done = python("-m", "driftd", "demo", "--json", "--rate", "50000", *options)
    assert "INJECTED" in done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_demo_is_quiet_but_for_the_fault_and_ends_by_itself():
    drift, resolved = [event for event in demo() if event["event"] != "update"]
    assert (drift["event"], drift["monitors"][0]["name"], resolved["event"]) == ("drift", FIELD, "resolved")
    assert FAULT.start < drift["record"] < FAULT.stop < resolved["record"]


def test_a_repeating_demo_plays_the_same_data_again():
    once, again = (DemoSource(rate=2_000_000, repeat=repeat).poll(0).values for repeat in (False, True))
    assert again[: 2 * len(once)] == 2 * once


def test_the_demo_can_stop_at_the_incident():
    assert [event["event"] for event in demo("--once") if event["event"] != "update"] == ["drift"]
