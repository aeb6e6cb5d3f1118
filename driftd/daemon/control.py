"""What requests may ask of the loop. Each runs on the loop's thread, between two polls."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from difflib import get_close_matches
from typing import Literal, TypeVar

from driftd.config.units import spell_duration
from driftd.daemon.loop import Loop
from driftd.daemon.pipeline import Pipeline
from driftd.engine.events import BaselineRecord
from driftd.errors import InputError
from driftd.web.snapshot import outside_name

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 60

Result = TypeVar("Result")


class LoopControl:
    def __init__(self, loop: Loop) -> None:
        self.loop = loop

    def call(self, function: Callable[[], Result], changes: bool = False, patience: float = PATIENCE_SECONDS) -> Result:
        answer: Future[Result] = self.loop.submit(function, changes)
        try:
            return answer.result(patience)
        except TimeoutError:
            outcome = "nothing was done" if answer.cancel() else "it is still at work on this"
            raise OSError(f"the daemon is busy; {outcome}") from None

    def baselines(self) -> list[BaselineRecord]:
        return self.call(
            lambda: [
                replace(record, monitor=self._name(pipeline, record.monitor))
                for pipeline in self.loop.topics
                for record in pipeline.watcher.baselines()
            ]
        )

    def rebase(self, action: Literal["accept", "rollback"], names: list[str] | None) -> None:
        def act() -> None:
            chosen: dict[Pipeline, list[str]] = {each: [] for each in self.loop.topics if names is None}
            for pipeline, own in self._find(names or []):
                chosen.setdefault(pipeline, []).append(own)
            refusals = []
            for pipeline, monitors in chosen.items():
                try:
                    self.loop.report(getattr(pipeline.watcher, action)(monitors or None), pipeline)
                except InputError as error:
                    refusals.append(f"{pipeline.topic}: {error}")
                else:
                    pipeline.decided = True
                    log.info("%s: Baseline %s for %s", pipeline.topic, action, ", ".join(monitors) or "all monitors")
            if refusals:
                raise InputError("\n".join(refusals + ["the other topics are done"] * (len(refusals) < len(chosen))))

        self.call(act, changes=True)

    def mute(self, name: str, milliseconds: int) -> float:
        def act() -> float:
            [(pipeline, own)] = self._find([name])
            self.loop.router.mute(pipeline.topic, own, until := time.time() + milliseconds / 1000)
            log.info("%s", f"Muted {name} for {spell_duration(milliseconds)}" if milliseconds else f"Unmuted {name}")
            return until

        return self.call(act, changes=True)

    def _find(self, names: list[str]) -> list[tuple[Pipeline, str]]:
        """Each monitor's pipeline, and its name there."""
        known = {
            self._name(pipeline, monitor.name): (pipeline, monitor.name)
            for pipeline in self.loop.topics
            for monitor in pipeline.watcher.status().monitors
        }
        if unknown := [name for name in names if name not in known]:
            name = unknown[0]
            close = get_close_matches(name, known, n=1) or [each for each, (_, own) in known.items() if own == name]
            raise InputError(f"no monitor is named {name}" + (f"; did you mean {close[0]}?" if close else ""))
        return [known[name] for name in names]

    def _name(self, pipeline: Pipeline, name: str) -> str:
        return outside_name(pipeline.topic, name, several=len(self.loop.topics) > 1)
