"""From a change to its alert, with `driftd run` reading 10,000 records a second; then the same daemon, idle.

Twelve numeric fields take turns to shift by 10 sd for a moment, each having recovered before its next turn. The clock
runs from just before the first changed record is produced until the event that names its field is in a file sink. So
it includes the wait for the pane to close, and the checkpoint that every event waits for. The other monitors are
calibrated meanwhile.
"""

import json
import tempfile
import time
from itertools import repeat
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import load
from benchmarks.measure import aside, heading, megabytes, row
from benchmarks.topics import Running, Writer, broker, busy_share
from driftd.engine.panes import PANES_PER_TIME_WINDOW

RATE, TICK = 10_000, 100  # records a second, and at a time
PANE_MS = 5
CHANGING = load.NUMERIC[:12]
FIRST, EVERY, LASTING, LAST = 60_000, 4700, 1000, 30_000  # records before, between, in and after the changes


def delays(topic, sink, count):
    changes = [(CHANGING[index % len(CHANGING)], FIRST + EVERY * index) for index in range(count)]
    total = changes[-1][1] + LAST
    shifts = {name: np.zeros(total) for name in CHANGING}
    for name, onset in changes:
        shifts[name][onset : onset + LASTING] = 10
    values = load.as_messages(load.frame(total).with_columns(pl.col(name) + shifts[name] for name in CHANGING))
    sent, alerts, start, line = {}, [], time.time(), b""
    sink.touch()
    with sink.open("rb") as events:
        for at in range(0, total, TICK):
            time.sleep(max(0, start + at / RATE - time.time()))
            sent[at] = time.time()
            topic.add(values[at : at + TICK], repeat(round(1000 * sent[at])))
            while (line := line + events.readline()).endswith(b"\n"):
                event, line = json.loads(line), b""
                alerts += [(name, event["record"], time.time()) for name in event["joined"]]
    assert time.time() - start < 1.05 * total / RATE, "the producer fell behind"
    return [
        next((at for named, record, at in alerts if named == name and record > onset), np.inf) - sent[onset]
        for name, onset in changes
    ]


def run(scale):
    settings = {"reference": {"duration": "3s"}, "window": f"{PANE_MS * PANES_PER_TIME_WINDOW}ms"}
    with broker() as running, tempfile.TemporaryDirectory() as folder:
        topic = Writer(running.address)
        with Running(folder, topic, **settings) as daemon:
            daemon.status_when(lambda status: not status["source"]["problem"])
            with aside():
                found = delays(topic, Path(folder, "events.jsonl"), max(12, round(240 * scale)))
            heading(f"From a change to its alert, at {RATE:,} records a second", "What", "Figure")
            row("One pane, s", PANE_MS / 1000)
            row(f"Median of {len(found)} changes, s", np.median(found))
            row("99th percentile, s", np.quantile(found, 0.99, method="higher"))
            row("The slowest, s", max(found))
            row("Peak MB", megabytes("VmHWM", daemon.process.pid))
            row("MB of its own at the end, libraries' files left out", megabytes("RssAnon", daemon.process.pid))
            time.sleep(12)  # past the checkpoint that holds the last records
            row("Share of a core once the topic is quiet", f"{busy_share(daemon.process.pid, 20):.1%}")
