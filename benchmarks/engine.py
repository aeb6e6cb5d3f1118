"""The engine alone, beside the peers. Its calibrations run on the same thread, and count."""

from collections import deque

import numpy as np
from river.drift import ADWIN, KSWIN

from benchmarks import load, peers
from benchmarks.measure import heading, row, seconds, times
from driftd import Watcher
from driftd.engine.maps.joint import default_frequencies
from driftd.river import RFFMMD

WINDOW = 4096  # the default
VECTOR = 768
ROUNDS = 5  # the detectors take turns, since a shared machine has slow spells


def rate(watcher, batch, count, size=load.BATCH):
    """Records a second over all but the first fifth of the batches, which fills the windows."""
    timings = [seconds(watcher.update, batch(number)) for number in range(1, count + 1)][count // 5 :]
    assert watcher.status().judged > count * size / 2 and not watcher.status().incident
    return size * len(timings) / sum(timings)


def batches(count, **settings):
    """They are made ahead, as the peers' records are."""
    tables = [load.frame(load.BATCH, seed).to_arrow() for seed in range(count + 1)]
    return rate(Watcher(tables[0], **settings), tables.__getitem__, count)


def one_by_one(make, columns):
    """Rows a second, fed in the quickest way: lists made ahead, a loop in C, and no look at `drift_detected`."""
    return len(columns[0]) / sum(seconds(deque, map(make().update, column), 0) for column in columns)


def watched(make, columns):
    """Rows a second in the least that finds a drift: `drift_detected` holds for one update only."""

    def watch(detector, column):
        found = 0
        for value in column:
            detector.update(value)
            found += detector.drift_detected
        return found

    return len(columns[0]) / sum(seconds(watch, make(), column) for column in columns)


def one_round(scale):
    """Records a second by detector, driftd's first."""
    count, columns = max(2, round(125 * scale)), [column.to_list() for column in load.codes(round(200_000 * scale))]
    monitors = [{"field": "*"}, {"name": "joint", "fields": ["*"], "frequencies": default_frequencies(24, WINDOW)}]
    return {
        "driftd, 20 monitors and a joint one": batches(count),
        "driftd, a window 100 times as long and the same R": batches(count, window=100 * WINDOW, monitors=monitors),
        "20 river ADWINs, each asked after each value": watched(ADWIN, columns),
        "20 river ADWINs, never asked, fed from a loop in C": one_by_one(ADWIN, columns),
        **peers.call("speed", "rates", rows=load.codes(10_000).rows()),
    }


def beside_peers(scale):
    rounds = [one_round(scale) for _ in range(ROUNDS)]
    heading("Engine: 20 fields, in batches", "Detector", "Records a second", "driftd is", f"Range over {ROUNDS} rounds")
    own, *others = rounds[0]
    row(own, np.median([rates[own] for rates in rounds]), "", "")
    for name in others:
        ratios = [rates[own] / rates[name] for rates in rounds]
        spread = f"{times(min(ratios))} to {times(max(ratios))}"
        row(name, np.median([rates[name] for rates in rounds]), times(np.median(ratios)), spread)


def vectors(scale):
    rng, size = np.random.default_rng(0), 4096

    def batch(_):
        return {"embedding": rng.standard_normal((size, VECTOR), np.float32)}

    watcher = Watcher(batch(0))
    own = rate(watcher, batch, max(2, round(50 * scale)), size)
    [monitor] = watcher.keeper.judge.monitors.values()
    frequencies = monitor.baseline.features.turns
    bare = size / seconds(np.matmul, batch(0)["embedding"], frequencies, repeats=10)
    heading(f"Engine: vectors of {VECTOR} dimensions", "What", "Records a second", "Share of the bare product")
    row(f"The bare float32 product with {frequencies.shape[1]} frequencies", bare, "")
    row("driftd", own, f"{own / bare:.0%}")


def as_river_detector(scale):
    values = np.random.default_rng(0).normal(size=round(200_000 * scale)).tolist()
    one_by_one(RFFMMD, [values[:3000]])  # loads compiled code
    own = one_by_one(RFFMMD, [values])
    heading("One number at a time, as a river detector", "Detector", "Records a second", "driftd is")
    row("`driftd.river.RFFMMD`", own, "")
    for kind, count in ((KSWIN, 5000), (ADWIN, len(values))):
        theirs = one_by_one(kind, [values[:count]])
        row(kind.__name__, theirs, times(own / theirs))


def run(scale):
    beside_peers(scale)
    vectors(scale)
    as_river_detector(scale)
