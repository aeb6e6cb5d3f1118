import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftd.config.load import load_config
from driftd.config.schema import Alert, Config, Http, Kafka, Sasl, Tls
from driftd.config.settings import MonitorSettings, Reference
from driftd.config.units import Span
from driftd.errors import InputError

SOURCE = "source:\n  kafka:\n    bootstrap_servers: localhost:9092\n    topics: [payments]\n"
SASL = SOURCE + "    sasl:\n      mechanism: SCRAM-SHA-512\n      username: me\n      password: "


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "driftd.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(tmp_path / "driftd.yaml", **options)

    return load


def test_the_example_loads():
    config = load_config(Path(__file__).parents[2] / "config.example.yaml")
    assert config.kafka.topics == ("payments",)


def test_only_the_source_is_required_and_http_stays_on_loopback(load):
    config = load(SOURCE)
    assert config.kafka.bootstrap_servers == ("localhost:9092",)
    assert str(config.http.listen) == "127.0.0.1:10150"
    assert str(load(SOURCE + "http: {listen: 80}").http.listen) == "127.0.0.1:80"
    assert load(SOURCE + "monitors:\nreference:\nwindow: ~\n") == config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "driftd.yaml: source: is required"),
        ("- a", "driftd.yaml: expected keys and values"),
        (SOURCE + "windwo: 1h", "driftd.yaml:5: windwo: unknown key; did you mean window?"),
        (SOURCE + "Window: 1h", "driftd.yaml:5: Window: unknown key; did you mean window?"),
        (SOURCE + "group_id: a", "driftd.yaml:5: group_id: unknown key here; it belongs under source.kafka"),
        (SOURCE + "zzz:", "driftd.yaml:5: zzz: unknown key; the keys here are "),
        (SOURCE.replace("topics", "topic"), "driftd.yaml:4: source.kafka.topic: unknown key; did you mean topics?"),
        (SOURCE.replace("    topics: [payments]\n", ""), "driftd.yaml:2: source.kafka.topics: is required"),
        (SOURCE + "per_topic: [topic: clicks]", "per_topic: clicks must be in source.kafka.topics"),
        (SOURCE + "per_topic:\n- topic: payments\n  window: x", "driftd.yaml:7: per_topic[0].window: 'x' is neither"),
        (SOURCE + "per_topic: [{topic: payments, false_alarms: 1 per 1d}]", "one budget for the whole config"),
        (SOURCE + "dead_letter_topic: payments", "would write to payments, which it watches"),
        (SOURCE + "alerts: [kafka: payments]", "would write to payments, which it watches"),
        (SOURCE + "alerts: [{file: a, slack: 'http://a'}]", "driftd.yaml:5: alerts[0]: give one of file,"),
        (SOURCE + "alerts: [alertmanager: am:9093]", "alerts[0].alertmanager[0]: write it as an address"),
        (SOURCE + "alerts: [file: a]\nmonitors: [{field: a, alerts: [pager]}]", "name pager; the sinks are file"),
        (SOURCE.replace("payments", ""), "driftd.yaml:4: source.kafka.topics: the list is empty"),
        (SOURCE.replace("payments", "a b"), "driftd.yaml:4: source.kafka.topics[0]: 'a b' is not a topic name"),
        (SOURCE.replace("local", "kafka://local"), "driftd.yaml:3: source.kafka.bootstrap_servers[0]: write each"),
        (SOURCE + "    start: oldest", "driftd.yaml:5: source.kafka.start: 'oldest' is not earliest, latest, or"),
        (SOURCE + "    tls: {ca_file: no.pem}", "driftd.yaml:5: source.kafka.tls.ca_file: no such file"),
        (SOURCE + "    sasl:", "driftd.yaml:5: source.kafka.sasl.mechanism: is required"),
        (SASL.replace("SCRAM-SHA-512", "plain") + "x", "driftd.yaml:2: source.kafka: SASL PLAIN sends the password"),
        (SASL + "${DRIFTD_UNSET}", "driftd.yaml:8: source.kafka.sasl.password: the environment variable DRIFTD_UNSET"),
        (SASL + "${file:none}", "driftd.yaml:8: source.kafka.sasl.password: cannot read"),
        (SOURCE + "window: 1h\nwindow: 2h", "driftd.yaml:6: window: given twice; the first is on line 5"),
        (SOURCE + "window: soon", "driftd.yaml:5: window: 'soon' is neither a number of records nor a duration"),
        (SOURCE + "min_effect: -1", "driftd.yaml:5: min_effect: must be greater than or equal to 0"),
        (SOURCE + "monitors:\n- field: a\n- feild: b", "driftd.yaml:7: monitors[1].feild: unknown key; did you mean"),
        (SOURCE + "monitors: [amount]", "driftd.yaml:5: monitors[0]: expected keys and values here, such as field"),
        (SOURCE + "alerts:\n  file: a", "driftd.yaml:5: alerts: expected a list"),
        (SOURCE + "reference: {file: no.csv}", "driftd.yaml:5: reference.file: no such file"),
        (SOURCE + "http: {listen: localhost}", "driftd.yaml:5: http.listen: write it as host:port"),
        (SOURCE + "http:\n\tlisten: 80", "driftd.yaml:6: not valid YAML: indent with spaces, not tabs"),
        (SOURCE + "window:1h\nseed: 1", "driftd.yaml:5: not valid YAML: write each line as `key: value`"),
        (SOURCE + "seed: 1\n  window: 1h", "driftd.yaml:6: not valid YAML: check this line's indentation"),
        (SOURCE + "exclude: [*.debug]", "driftd.yaml:5: not valid YAML: a value that starts with *"),
        (SOURCE + "time_field: \u201cat\u201d", "driftd.yaml:5: time_field: curly quotes"),
        (SOURCE + "```\n", "driftd.yaml:5: not valid YAML: remove the ```"),
        (f"```yaml\n{SOURCE}```", "driftd.yaml:1: not valid YAML: remove the ```"),
        (SOURCE + "window: [1", "driftd.yaml:5: not valid YAML: expected ',' or ']'"),
        (SOURCE.encode() + b"# caf\xe9\n", "driftd.yaml: not UTF-8 text"),
        ("a: " + "[" * 5000, "levels deep"),
        ("a: &a [*a]", "levels deep"),
        ("a: &a {<<: *a}", "levels deep"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "counting aliases"),
        ("#" * 2**21, "at most 1 MiB"),
    ],
    ids=lambda value: value[-30:],
)
def test_an_error_gives_the_place_and_the_cause(load, text, message):
    with pytest.raises(InputError) as error:
        load(text)
    assert message in str(error.value)


@pytest.mark.parametrize(
    "password", ["*hunter2", "!hunter2", "!x!hunter2", "&hunter2", "hunter2: x", "[hunter2]", "'hunter2"]
)
def test_a_password_that_breaks_the_yaml_is_not_shown(load, password):
    with pytest.raises(InputError, match=r"driftd\.yaml:\d") as error:
        load(SASL + password)
    assert "hunter2" not in str(error.value)


def test_secrets_come_from_the_environment_or_a_file_unchanged_and_stay_hidden(load, tmp_path, monkeypatch):
    secret = "no: [${yaml} #"
    monkeypatch.setenv("SECRET", secret)
    (tmp_path / "secret").write_text(secret + "\n")
    for placeholder in "${SECRET}", "${file:secret}", "${SECRET:-other}":
        config = load(SASL + placeholder)
        assert config.kafka.sasl.password.get_secret_value() == secret
        assert secret not in repr(config)
    assert load(SASL + "${DRIFTD_UNSET:-a}$${b}$c").kafka.sasl.password.get_secret_value() == "a${b}$c"


def test_topics_inherit_the_top_level_and_share_one_budget(load, tmp_path):
    two = SOURCE.replace("payments", "payments, clicks") + "window: 2h\nschema_registry: http://registry\n"
    config = load(two + "per_topic:\n- {topic: clicks, format: avro, monitors: [field: page]}")
    payments, clicks = map(config.for_topic, config.kafka.topics)
    assert (payments.format, payments.monitors, clicks.format, clicks.monitors[0].field) == ("json", (), "avro", "page")
    assert [(str(each.window), str(each.false_alarms)) for each in (payments, clicks)] == [("2h", "60d")] * 2
    assert load(two + "false_alarms: 1 per 1000 records").for_topic("clicks").false_alarms == Span(1000)
    assert config.state_dir == tmp_path / "driftd-state"


def test_replay_needs_neither_the_source_nor_its_secrets(load):
    assert load(SASL + "${DRIFTD_UNSET}\nwindow: 512", need_source=False).window == Span(512)
    assert load("", need_source=False).monitors == ()


def test_paths_start_at_the_configs_folder(load, tmp_path):
    (tmp_path / "train.csv").touch()
    config = load(SOURCE + "reference: {file: train.csv}\nalerts: [file: out/events.jsonl, file: /a]")
    assert config.reference.file == tmp_path / "train.csv"
    assert [alert.file for alert in config.alerts] == [tmp_path / "out/events.jsonl", Path("/a")]


def test_names_stay_as_written_and_anchors_merge(load):
    config = load(SOURCE + "monitors:\n- &a {field: NO, min_effect: 1e-2}\n- {<<: *a, field: 010}\n- field: 'null'")
    assert [(each.field, each.min_effect) for each in config.monitors] == [("NO", 0.01), ("010", 0.01), ("null", None)]


@pytest.mark.parametrize(("value", "enabled"), [("true", True), ("", True), ("{}", True), ("false", False)])
def test_tls_is_off_only_when_it_says_so(load, value, enabled):
    assert (load(f"{SOURCE}    tls: {value}").kafka.tls is not None) == enabled


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(load, encoding):
    assert load(SOURCE.replace("\n", "\r\n").encode(encoding)) == load(SOURCE)


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u3000"])
def test_a_config_pasted_from_a_web_page(load, space):
    text = SOURCE + "false_alarms: 1 per 30d  # a comment \nmonitors:\n  - fields: [a, b] \n"
    assert load(text.replace(" ", space)) == load(text)
    assert load(f"{SOURCE}exclude: [a{space}b, '{space}c:{space}']").exclude == (f"a{space}b", f"{space}c:{space}")


def test_keywords_in_any_letter_case(load):
    monitor = "monitors: [{field: a, type: Numeric, severity: CRITICAL, method: Page-Hinkley}]"
    assert load(SOURCE + monitor) == load(SOURCE + monitor.lower())


def test_tabs_may_separate(load):
    assert load(SOURCE + "window:\t1h\t# why\nexclude: [a,\tb]\t\n") == load(SOURCE + "window: 1h\nexclude: [a, b]")


@pytest.mark.parametrize(("words", "days"), [("1 per month", 30), ("2 per year", 182.5), ("1 per 3 Months", 90)])
def test_a_budget_in_months_or_years(load, words, days):
    assert load(f"{SOURCE}false_alarms: {words}").false_alarms == Span(days * 86_400_000, timed=True)


@given(
    st.lists(st.sampled_from([*SOURCE.split(" "), *"\n :-[]{},&*!?|~\0", "<<", "${", "monitors", "tls", "file", "~x/"]))
)
def test_any_text_loads_or_is_refused_clearly(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text(" ".join(words))
    try:
        assert load_config(path).kafka.topics
    except InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize("model", [Config, Reference, MonitorSettings, Kafka, Tls, Sasl, Alert, Http])
def test_every_key_is_in_the_manual(model):
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text("utf-8")
    assert [key for key in model.model_fields if not re.search(rf"[`.]{key}[`.:]", page)] == []
