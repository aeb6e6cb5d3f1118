"""Reloads, routes, mutes, baselines and several topics, on a running daemon."""

import json
import signal
import time

from click.testing import CliRunner

from driftd.cli import main
from tests.broker import PASSWORD, USER, free_port
from tests.broker.certificates import make_certificates
from tests.broker.topics import Topic
from tests.daemon.process import Daemon
from tests.daemon.test_run import BY_RECORDS, START, payments, states
from tests.prometheus import needs_prometheus, promtool_complaints
from tests.receivers import Receiver, read_topic
from tests.waiting import until

EARLIEST = {"start": "earliest"}


def driftd(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def reload(daemon, **keys):
    def outcomes():
        return daemon.log().count("Reloaded") + daemon.log().count("Keeping the old config")

    before = outcomes()
    daemon.config.write_text(json.dumps(json.loads(daemon.config.read_text()) | keys))
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: outcomes() > before)


def by_name(status):
    return {monitor["name"]: monitor for monitor in status["monitors"]}


def kinds(events):
    return [event["event"] for event in events]


def test_a_reload_keeps_unchanged_monitors_and_a_bad_one_changes_nothing(broker, tmp_path):
    topic, amount = Topic(broker.address, 4), {"field": "amount"}
    topic.write([*payments(range(6000)), *payments(range(6000, 7000), factor=2)])
    daemon = Daemon(tmp_path, topic, EARLIEST, monitors=[amount], **BY_RECORDS)
    with daemon:
        daemon.status_when(lambda status: status["records"] == 7000)
        for bad in {"window": "soon"}, {"window": 1024, "alerts": [{"file": "."}], "monitors": [{"field": "age"}]}:
            reload(daemon, **bad)
        status = daemon.status_when(lambda status: "Is a directory" in str(status["reload_problem"]))
        assert (list(by_name(status)), daemon.metric("driftd_config_last_reload_successful")) == (["amount"], {"": 0})

        reload(daemon, alerts=[{"file": "events.jsonl"}, {"file": "new.jsonl"}], monitors=[amount, {"field": "age"}])
        status = daemon.status_when(lambda status: not status["reload_problem"])
        assert {name: each["state"] for name, each in by_name(status).items()} == {
            "amount": "drifting",
            "age": "warming_up",
        }
        assert until(lambda: daemon.events("new.jsonl")) == daemon.events()  # a new sink hears of the open incident
        topic.write(payments(range(7000, 13_000), factor=2))
        status = daemon.status_when(lambda status: status["records"] == 13_000)
        assert (by_name(status)["age"]["state"], status["source"]["rows"]) == ("ok", 13_000)

    daemon.config.write_text(json.dumps(json.loads(daemon.config.read_text()) | {"monitors": [{"field": "age"}]}))
    with daemon:
        assert states(daemon.status_when(lambda status: status["records"] == 13_000)) == {"ok"}
        until(lambda: kinds(daemon.events()) == ["drift", "resolved"])


def test_a_first_reference_that_is_shortened_is_learnt_from_the_history(broker, tmp_path):
    topic = Topic(broker.address, 4)
    topic.write([*payments(range(3000)), *payments(range(3000, 3500), factor=2)])
    with Daemon(tmp_path, topic, EARLIEST, reference={"records": 50_000}, window=512) as daemon:
        daemon.status_when(lambda status: status["records"] == 3500)
        reload(daemon, reference={"records": 2000})
        status = daemon.status_when(lambda status: status["incident"] and status["records"] == 3500)
        assert 3000 < status["incident"]["record"] < 3500


def test_an_idle_daemon_writes_no_more_checkpoints_until_records_come(broker, tmp_path):
    topic = Topic(broker.address, 4)
    topic.write(payments(range(500)))
    with Daemon(tmp_path, topic, EARLIEST, checkpoint_every="100ms", **BY_RECORDS) as daemon:
        daemon.status_when(lambda status: status["records"] == 500)

        def written():
            return daemon.metric("driftd_checkpoint_timestamp_seconds")

        def rests():
            before = written()
            time.sleep(2)
            return before if written() == before else None

        last = until(rests)
        topic.write(payments(range(500, 510)))
        until(lambda: written() != last)


def test_routes_mutes_and_baselines_from_the_command_line(broker, tmp_path):
    topic = Topic(broker.address, 4)
    topic.write(payments(range(6000)))
    monitors = [{"field": "amount", "alerts": ["risk"]}, {"field": "age", "alerts": ["file"]}]
    with Receiver() as risk:
        alerts = [{"file": "events.jsonl"}, {"name": "risk", "webhook": risk.url + "/hunter2"}]
        http = {"listen": (address := f"127.0.0.1:{free_port()}"), "external_url": "https://driftd.example.com/"}
        daemon = Daemon(tmp_path, topic, EARLIEST, monitors=monitors, alerts=alerts, http=http, **BY_RECORDS)
        daemon.address, here = address, ["--config", daemon.config]
        with daemon:
            daemon.status_when(lambda status: status["records"] == 6000)
            assert "did you mean amount?" in driftd("mute", "amuont", "--for", "2h", *here).stderr
            assert "not a duration" in driftd("mute", "amount", "--for", "2", *here).stderr
            assert "token" in driftd("mute", "amount", "--for", "2h", "--url", address).stderr
            assert driftd("mute", "amount", "--for", "2h", *here).exit_code == 0
        with daemon:  # killed as soon as it had answered
            topic.write(payments(range(6000, 7000), factor=2))
            daemon.status_when(lambda status: status["records"] == 7000)
            first = driftd("status", *here).stdout.splitlines()[-2]
            assert first.split()[:3] == ["amount", "numeric", "drifting"]
            assert "muted until" in first
            assert (daemon.metric("driftd_muted"), risk.requests) == ({"amount": 1, "age": 0}, [])
            driftd("mute", "amount", "--off", *here)
            (drift,) = until(lambda: risk.bodies("/hunter2"))
            assert drift["monitors"][0]["url"] == "https://driftd.example.com/#/monitor/amount"

            assert driftd("baseline", "accept", "--monitor", "amount", *here).exit_code == 0
            until(lambda: kinds(risk.bodies("/hunter2")) == ["drift", "resolved"])
            topic.write(payments(range(7000, 13_000), factor=2))
            assert states(daemon.status_when(lambda status: status["records"] == 13_000)) == {"ok"}
            listed = driftd("baseline", "list", *here).stdout.splitlines()[1:]
            assert sorted(line.split()[0] for line in listed if "*" in line) == ["age", "amount"]
            assert sum(line.startswith("amount") for line in listed) > 1

            assert driftd("baseline", "rollback", "--monitor", "age", *here).exit_code == 2
            assert driftd("baseline", "rollback", *here).exit_code == 0
            topic.write(payments(range(13_000, 14_000), factor=2))
            until(lambda: kinds(risk.bodies("/hunter2")) == ["drift", "resolved", "drift"])
            assert daemon.events() == []
            assert daemon.terminate() == 0
    assert "no daemon is running" in driftd("status", *here).stderr
    assert b"hunter2" not in (tmp_path / "driftd-state" / "checkpoint").read_bytes() + daemon.log().encode()


@needs_prometheus
def test_several_topics_with_their_own_keys_a_kafka_sink_and_dead_letters(broker, tmp_path):
    pay, clicks, typo, events, rejects = (Topic(broker.address, count) for count in (4, 1, 4, 1, 1))
    pay.write([*payments(range(6000)), (b"{oops", 1, START), (None, 1, START), (b"x" * 950_000, 1, START)])
    typo.write(payments(range(5000)))
    rows = [*payments(range(6000)), *payments(range(6000, 7000), factor=2)]
    clicks.write(({"items": [row]}, 0, at) for row, _, at in rows)
    per_topic = [
        {"topic": clicks.name, "rows_at": "items"},
        {"topic": pay.name, "monitors": [{"field": "age"}], "dead_letter_topic": rejects.name},
        {"topic": typo.name, "monitors": [{"field": "amuont"}]},
    ]
    kafka = EARLIEST | {"topics": [pay.name, clicks.name, typo.name]}
    settings = {"per_topic": per_topic, "monitors": [{"field": "amount"}], "alerts": [{"kafka": events.name}]}
    with Daemon(tmp_path, pay, kafka, **settings, **BY_RECORDS) as daemon:
        daemon.status_when(lambda status: [each["records"] for each in status["sources"][:2]] == [6000, 7000])
        drift = {f"{pay.name}/age,{pay.name}": 0, f"{clicks.name}/amount,{clicks.name}": 1}
        assert daemon.metric("driftd_drift") == drift
        assert not promtool_complaints(daemon.get("/metrics")[1])
        sent = {record.key.decode(): json.loads(record.value) for record in read_topic(events, 2)}
        assert (sent[clicks.name]["event"], sent[typo.name]["healthy"]) == ("drift", False)
        assert "amuont" in sent[typo.name]["summary"]
        small, large = read_topic(rejects, 2)
        facts = dict(small.headers)
        assert (small.key, small.value) == (b"k", b"{oops")
        assert [facts[f"driftd.{key}"] for key in ("reason", "partition", "offset")] == [b"malformed", b"1", b"1500"]
        assert dict(large.headers)["driftd.cut_from_bytes"] == b"950000"

        source = json.loads(daemon.config.read_text())["source"]
        reload(daemon, source={"kafka": source["kafka"] | {"topics": [pay.name, typo.name]}}, per_topic=per_topic[1:2])
        status = daemon.status_when(lambda status: status["records"] == 11_000)
        assert states(status) == {"ok"}
        later = [json.loads(record.value) for record in read_topic(events, 4)[2:]]
        assert {(each["topic"], each["event"]) for each in later} == {(clicks.name, "resolved"), (typo.name, "health")}


def test_tls_json_logs_and_a_second_daemon(broker, tmp_path, monkeypatch):
    monkeypatch.setenv("DRIFTD_LOG_FORMAT", "json")
    certificate, key, _ = make_certificates(tmp_path)
    address = f"127.0.0.1:{free_port()}"
    http = {"listen": address, "tls": {"cert_file": str(certificate), "key_file": str(key)}}
    with Daemon(tmp_path, Topic(broker.address), http=http) as daemon:
        until(lambda: "Reading" in daemon.log(), seconds=180)
        assert "0 records" in driftd("status", "--config", daemon.config).stdout
        assert "certificate" in driftd("status", "--url", f"https://{address}").stderr
        make_certificates(tmp_path)  # renewed
        reload(daemon)
        assert driftd("status", "--url", f"https://{address}", "--ca-file", certificate).exit_code == 0
        assert driftd("status", "--url", f"http://{address}").exit_code == 1
        second = driftd("run", daemon.config, "--log-format", "plain")
        assert (second.exit_code, "another driftd is using it" in second.stderr) == (2, True)
    assert {json.loads(line)["level"] for line in daemon.log().splitlines()} == {"info"}


def test_a_test_alert_tries_every_sink_and_creates_no_topic(broker, tmp_path):
    events = Topic(broker.address)
    sasl = {"mechanism": "SCRAM-SHA-512", "username": USER, "password": PASSWORD}
    kafka = {"bootstrap_servers": broker.sasl_address, "tls": {"ca_file": str(broker.certificates.certificate)}}
    with Receiver() as slack:
        alerts = [{"kafka": "never-made"}, {"slack": slack.url}, {"kafka": events.name}, {"file": "events.jsonl"}]
        daemon = Daemon(tmp_path, events, kafka | {"sasl": sasl, "topics": "watched"}, alerts=alerts)
        result = driftd("check", daemon.config, "--send-test-alert")
    assert (result.exit_code, result.stdout.count("Sent a test alert")) == (1, 3)
    assert "never-made does not exist" in result.stderr
    assert [json.loads(record.value) for record in read_topic(events, 1)] == daemon.events()
    assert "test alert" in slack.bodies()[0]["text"]
    with events.admin() as admin:
        assert "never-made" not in admin.list_topics()
