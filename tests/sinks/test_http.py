import json
from base64 import b64encode
from contextlib import contextmanager

import pytest

from driftd.sinks.alertmanager import AlertmanagerSink
from driftd.sinks.http import WebhookSink
from driftd.sinks.outbox import MAX_PENDING, Outbox
from driftd.sinks.slack import SlackSink
from tests.broker import free_port
from tests.receivers import Alertmanager, Receiver, needs_alertmanager
from tests.sinks.notices import destination, notice
from tests.waiting import until


@contextmanager
def sending(sink, *notices):
    outbox = Outbox("test", sink, notices)
    outbox.start()
    yield outbox
    outbox.stop()


def test_a_webhook_is_tried_again_in_order_and_no_sooner_than_it_asks():
    with Receiver((429, {"Retry-After": "2"}), (503, {"Retry-After": "soon"})) as receiver:
        sink = WebhookSink(destination(webhook=receiver.url, headers={"Authorization": "Bearer key"}))
        with sending(sink, notice(0), notice(1)) as outbox:
            until(lambda: not len(outbox))
    first, second, *_ = receiver.requests
    assert [body["id"] for body in receiver.bodies()] == ["id0", "id0", "id0", "id1"]
    assert second.time - first.time >= 2
    assert (first.headers["Authorization"], first.headers["Idempotency-Key"]) == ("Bearer key", "id0")
    assert first.body == notice(0).report.to_dict()


@pytest.mark.parametrize(
    ("kind", "status", "dropped"), [("webhook", 400, 1), ("webhook", 401, 0), ("webhook", 302, 0), ("slack", 404, 1)]
)
def test_only_a_lasting_refusal_drops_an_event_and_the_next_still_goes(kind, status, dropped):
    with Receiver((status, {"Location": "/elsewhere"})) as receiver:
        sink = {"webhook": WebhookSink, "slack": SlackSink}[kind](destination(**{kind: receiver.url}))
        with sending(sink, notice(0), notice(1)) as outbox:
            until(lambda: not len(outbox))
    assert (outbox.dropped, outbox.delivered, len(receiver.bodies())) == (dropped, 2 - dropped, 3 - dropped)


def test_the_address_stays_out_of_errors(caplog):
    sink = SlackSink(destination(slack=f"http://me:hunter2@127.0.0.1:{free_port()}/services/hunter2"))
    with sending(sink, notice(0)) as outbox:
        assert "refused" in until(lambda: outbox.problem)
    assert "hunter2" not in outbox.problem + caplog.text


@pytest.mark.parametrize("written", ["pä€", "p%C3%A4%E2%82%AC"])
def test_a_password_in_the_address_is_sent_as_utf8(written):
    with Receiver() as receiver:
        WebhookSink(destination(webhook=receiver.url.replace("//", f"//me:{written}@"))).send(notice(0))
    assert receiver.requests[0].headers["authorization"] == "Basic " + b64encode("me:pä€".encode()).decode()


def test_a_configured_header_replaces_the_usual_one_in_any_letter_case():
    with Receiver() as receiver:
        WebhookSink(destination(webhook=receiver.url, headers={"content-type": "text/plain"})).send(notice(0))
    sent = receiver.requests[0].headers
    assert [value for name, value in sent.items() if name.lower() == "content-type"] == ["text/plain"]


def test_a_full_outbox_gives_up_its_oldest():
    outbox = Outbox("test", None)
    for number in range(MAX_PENDING + 5):
        outbox.add(notice(number))
    assert (len(outbox), outbox.dropped, outbox.pending()[-1].report.record) == (MAX_PENDING, 5, MAX_PENDING + 4)


def test_a_value_cannot_ping_a_slack_channel_or_outgrow_a_block():
    with Receiver() as receiver:
        SlackSink(destination(slack=receiver.url)).send(notice(0, summary="<!channel> " + "&" * 5000))
    (body,) = receiver.bodies()
    texts = [block["text"] for block in body["blocks"] if "text" in block]
    assert "<!" not in json.dumps(body)
    assert "&lt;!channel&gt;" in body["text"]
    assert all(text["type"] == "plain_text" and len(text["text"]) <= 3000 for text in texts)


@needs_alertmanager
def test_alertmanager_follows_monitors_mutes_and_health_and_is_reminded_after_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr("driftd.sinks.alertmanager.RESEND_SECONDS", 0)
    muted, odd = set(), 'a "name"\n{{ . }}'
    with Receiver() as pager:
        manager = Alertmanager(tmp_path, pager.url)
        sink = AlertmanagerSink(destination(alertmanager=manager.url + "/"), {}, muted.__contains__)
        with manager:
            sink.send(notice(0))
            sink.send(notice(1, "update", odd))
            sink.send(notice(2, "update"))  # joins again
            assert {name: each["labels"]["event_id"] for name, each in manager.firing().items()} == {
                "amount": "id2",
                odd: "id1",
            }
        with manager:
            assert manager.firing() == {}
            sink.refresh()
            assert manager.firing().keys() == {"amount", odd}
            muted.add(odd)
            sink.refresh()
            assert manager.firing().keys() == {"amount"}
            sink.send(notice(3, "health", condition="records", healthy=False))
            sink.send(notice(4, "resolved"))
            assert manager.firing("condition").keys() == {"records"}
            sink.send(notice(5, "health", condition="records", healthy=True))
            assert manager.firing() == {}

            for belated in [notice(6), notice(7, "resolved")]:  # both raised before either is sent
                sink.send(belated)
            assert manager.firing().keys() == {"amount"}
