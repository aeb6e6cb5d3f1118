"""When to take a checkpoint, and writing it on a thread of its own, one at a time."""

import time
from concurrent import futures
from concurrent.futures import Executor, Future, ThreadPoolExecutor

from driftd.faults import faults
from driftd.state.checkpoint import Checkpoint
from driftd.state.folder import Keep
from driftd.web.snapshot import CheckpointStatus

REST = 9  # times as long as the last one held up the loop, so that checkpoints take a tenth of it at most
MAX_REST_SECONDS = 5.0  # but an alert waits no longer than this
QUIET_SECONDS = 300.0  # between checkpoints while nothing is read, and so next to nothing changes


class Saver:
    def __init__(self, folder: Keep | None, calibration: Executor) -> None:
        """Without a folder nothing is kept, as in the demo."""
        self.folder = folder
        self.status = CheckpointStatus()
        self.every = 0.0  # seconds
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[None] | None = None
        self._calibration = calibration
        self._calibrated: Future[None] | None = None
        self._taken = self._rested = 0.0

    def due(self, urgent: bool, quiet: bool) -> bool:
        """`quiet` says that the last one holds all that was read."""
        now = time.monotonic()
        every = max(self.every, QUIET_SECONDS) if quiet and not self.status.problem else self.every
        if now < self._rested or not (urgent or now >= self._taken + every):
            return False
        if self.folder is None:
            return True
        # An engine's dump waits for its calibrations, so read on until those in hand are over.
        self._calibrated = self._calibrated or self._calibration.submit(lambda: None)
        return bool(futures.wait([self._calibrated], 0.002).done)

    def begin(self, checkpoint: Checkpoint, began: float) -> None:
        """`began` is when the loop stopped to make it."""
        self._taken, self._calibrated = time.monotonic(), None
        if self.folder:
            self._rested = self._taken + min(REST * (self._taken - began), MAX_REST_SECONDS)
            self._writing = self._writer.submit(self._write, self.folder, checkpoint)

    def finished(self, wait: bool = False) -> bool:
        """Whether it worked is then in `status`."""
        if self._writing and (wait or self._writing.done()):
            self._writing.result()
            self._writing = None
        return self._writing is None

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self, folder: Keep, checkpoint: Checkpoint) -> None:
        try:
            folder.save(checkpoint)
        except OSError as error:
            problem = f"cannot save a checkpoint in {folder.path}: {error.strerror}"
            faults.error("Going on, but %s", problem)
            self.status = CheckpointStatus(self.status.saved_at, self.status.size, problem)
        else:
            self.status = CheckpointStatus(time.time(), len(checkpoint.daemon) + sum(checkpoint.sizes.values()))
