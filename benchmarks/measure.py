"""What every benchmark shares: one core, stopwatches, peak memory, and Markdown tables printed as they fill."""

import os
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

CORES = os.sched_getaffinity(0)
CORE = max(CORES)

# A child's peak memory starts at its parent's, so commands are started by a parent that holds nothing.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


@contextmanager
def on(cores):
    """Threads and processes started within keep to these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def aside():
    """For what is not under test: the broker, producers and the browser."""
    return on(CORES - {CORE} or CORES)


def seconds(job, *arguments, repeats=1, **options):
    """The best of some runs."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(*arguments, **options)
        timings.append(time.perf_counter() - start)
    return min(timings)


def python(*arguments):
    """The cost of a whole process, its start included."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))


def driftd(*arguments):
    return python("-m", "driftd", *arguments)


def peak_megabytes(pid="self"):
    return megabytes("VmHWM", pid)


def megabytes(key, pid):
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def alone(job, *arguments, **options):
    """A function's result from a process of its own, and that process's peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments, **options).result(), pool.submit(peak_megabytes).result()


def heading(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(cell if isinstance(cell, str) else figure(cell) for cell in cells)} |", flush=True)


def figure(value):
    """To three digits."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 99.95 else f"{value:.3g}"


def times(value):
    return figure(value) + "x"
