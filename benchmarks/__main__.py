"""Runs the timed benchmarks on one core, and prints Markdown. They need Linux and an idle machine."""

import argparse
import os
import platform
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from benchmarks.measure import CORE, on

NAMES = "start", "engine", "calibration", "daemon", "latency", "replay", "wide", "growth", "formats", "papers"
PATIENCE_SECONDS = 360


def run_here(name, scale):
    with on({CORE}):
        import_module(f"benchmarks.{name}").run(scale)


def succeeds(name, scale):
    """In a process group of its own, so that one that fails or hangs leaves no broker behind."""
    command = [sys.executable, "-c", f"from benchmarks.__main__ import run_here; run_here({name!r}, {scale})"]
    with subprocess.Popen(command, process_group=0) as process:
        try:
            return process.wait(PATIENCE_SECONDS * max(1, scale)) == 0
        except subprocess.TimeoutExpired:
            return False
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; default: all")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the numbers of records")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {unknown.pop()!r}; there are {', '.join(NAMES)}")

    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"One core of {processor[1] if processor else platform.machine()}, Python {platform.python_version()}.")
    failed = []
    for name in options.names or NAMES:
        sys.stdout.flush()
        start = time.monotonic()
        failed += [] if succeeds(name, options.scale) else [name]
        print(f"[{name} {'failed' if name in failed else 'done'} in {time.monotonic() - start:.0f} s]", file=sys.stderr)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else None)


if __name__ == "__main__":
    main()
