"""From a reference to a detector that judges, with a window of 50. driftd's first calibration takes 72 records."""

from benchmarks import load, peers
from benchmarks.measure import heading, row, seconds, times
from driftd import Watcher

JOINT = [{"fields": ["*"]}]


def set_up(rows, repeats, **settings):
    reference, stream = load.frame(rows).to_arrow(), load.frame(72, seed=1).to_arrow()

    def job():
        watcher = Watcher(reference, window=50, **settings)
        watcher.update(stream)
        return watcher

    assert job().status().judged
    return seconds(job, repeats=repeats)


def run(scale):
    theirs = peers.call("speed", "set_up", rows=load.codes(1000).rows())
    heading("Calibration: reference 1,000, window 50", "Detector", "Seconds", "Quicker by")
    row("alibi-detect `MMDDriftOnline`, one joint test", theirs, "")
    for name, monitors in (("one joint monitor", JOINT), ("20 monitors and a joint one", [])):
        own = set_up(1000, 5, monitors=monitors)
        row(f"driftd, {name}", own, times(theirs / own))
    heading("Calibration: longer references", "Rows", "Seconds", "Microseconds a row")
    for rows in (10_000, 100_000, round(1_000_000 * scale)):
        row(f"{rows:,}", own := set_up(rows, 2), own / rows * 1e6)
