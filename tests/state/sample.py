"""Write the stored sample of the present state format: `python -m tests.state.sample`.

It has an open incident that a webhook has yet to hear of. Once a version is released, its sample never changes.
"""

import gzip
from pathlib import Path

import numpy as np

from driftd.config.schema import Config
from driftd.daemon.routing import Router
from driftd.daemon.saved import SavedDaemon, SavedRouting, SavedSink, SavedTopic
from driftd.daemon.topics import build_watcher
from driftd.engine.merge import Origin
from driftd.sinks.alertmanager import Posted
from driftd.sources.stream import Bookmark
from driftd.state.checkpoint import VERSION, Checkpoint

FOLDER = Path(__file__).with_name("samples")
TOPIC, RECORDS = "payments", 1300
CONFIG = Config(
    source={"kafka": {"bootstrap_servers": "127.0.0.1:9092", "topics": TOPIC}},
    reference={"records": 1000},
    window=64,
    false_alarms="1 per 100000 records",
    monitors=[{"field": "amount", "frequencies": 8}, {"field": "country"}],
    alerts=[{"webhook": "http://127.0.0.1/"}],
)


def feed(watcher, numbers, shift=0):
    rng, offsets = np.random.default_rng(numbers.start), np.array(numbers)
    table = {"amount": rng.normal(shift, 1, len(offsets)), "country": rng.choice(["DE", "NO"], len(offsets))}
    return watcher.update(table, Origin(np.zeros_like(offsets), offsets, 1_700_000_000_000 + 100 * offsets))


def make():
    watcher, router = build_watcher(CONFIG, TOPIC), Router(SavedRouting(), "http://127.0.0.1:10150")
    router.configure(CONFIG, [TOPIC])
    router.mute(TOPIC, "country", 2.0**33)
    events = feed(watcher, range(1200)) + feed(watcher, range(1200, RECORDS), shift=4)
    pending = [notice for event in events for sink, notice in router.route(event, watcher) if sink == "webhook"]
    letters = [(None, b"\xff", [("driftd.reason", b"malformed")])]
    daemon = SavedDaemon(
        topics={TOPIC: SavedTopic(bookmark=Bookmark({0: RECORDS}, "id"), after_reject={0: 1}, dead_letters=letters)},
        routing=router.saved,
        sinks={
            "webhook": SavedSink(pending=pending),
            "alertmanager": SavedSink(alerts={"a": Posted({"alertname": "DataDrift"}, {}, "", 1.0, 2.0)}),
        },
    )
    return Checkpoint(daemon.to_json(), {TOPIC: watcher.pieces()})


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{VERSION}.gz").write_bytes(gzip.compress(b"".join(make().pieces()), mtime=0))
