"""Wire the parts together from a config, run them, and answer signals."""

import gc
import logging
import secrets
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pyarrow as pa

from driftd.config.schema import Config, Http
from driftd.daemon.control import LoopControl
from driftd.daemon.loop import Loop
from driftd.daemon.pages import Pages
from driftd.daemon.saved import thaw
from driftd.daemon.saver import Saver
from driftd.daemon.topics import Build, Topics, kafka_pipelines
from driftd.engine.events import Event
from driftd.errors import InputError
from driftd.state.folder import Contact, Keep, StateFolder
from driftd.web.server import Listener, Tls, serving
from driftd.web.site import Site

log = logging.getLogger(__name__)

# A poll makes tens of thousands of objects, none in a cycle; by default the collector would scan them again and again.
GC_THRESHOLD = 200_000


class Service:
    def __init__(
        self,
        config: Config,
        build: Build = kafka_pipelines,
        reread: Callable[[], Config] | None = None,
        keep: bool = True,
    ) -> None:
        """`reread` gives the config for a reload. Without `keep` there is no state folder."""
        self.site = Site(config.http)
        self._config = config
        self._build = build
        self._reread = reread or (lambda: config)
        self._keep = keep
        self._folder: StateFolder | None = None
        self._loop: Loop | None = None
        self._reload_problem: str | None = None
        self._stopped = self._reload_wanted = False

    @property
    def url(self) -> str:
        """Known by the time that the pipelines are built."""
        return self._listener.local_url

    def stop(self) -> None:
        """Finish the batch in hand, save, deliver and return from `run`."""
        self._stopped = True

    def run(self, on_event: Callable[[Event], None]) -> None:
        """`on_event` gets every event, on a thread of its own."""
        config = self._config
        pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own would keep a second store of free memory
        with ExitStack() as stack:
            stack.enter_context(self._signals())
            self._folder = stack.enter_context(closing(StateFolder(config.state_dir))) if self._keep else None
            self.site.token = self._token(config.http)
            # HTTP comes first, so that liveness probes pass while a large reference loads.
            self._listener: Listener = stack.enter_context(serving(self.site))
            self._announce()
            log.info("Status page and metrics at %s/", self._listener.url)
            self._serve(stack, on_event)

    def _serve(self, stack: ExitStack, on_event: Callable[[Event], None]) -> None:
        loop = self._prepare(stack, self._folder, self._build, on_event)
        loop.run(self._between_polls)
        log.info("Stopped after %s records", f"{sum(each.intake.counts.rows for each in loop.topics):,}")

    def _prepare(self, stack: ExitStack, folder: Keep | None, build: Build, on_event: Callable[[Event], None]) -> Loop:
        executor = ThreadPoolExecutor(1, "calibration")
        stack.callback(executor.shutdown, cancel_futures=True)
        saved, frozen = thaw(folder.load() if folder else None)
        damage = folder.damage if folder else None
        if frozen:
            log.info("Resuming from the checkpoint in %s", "Kafka" if self._config.cluster else self._config.state_dir)
        loop = Loop(Topics(build, frozen, executor), saved, Saver(folder, executor), self._listener.url, on_event)
        stack.enter_context(closing(loop))
        del saved, frozen
        control = LoopControl(loop)
        pages = stack.enter_context(closing(Pages(control, folder)))
        loop.observers.append(pages.observe)
        loop.configure(self._config)
        if damage:
            loop.announce("checkpoint damaged", f"{damage}; resumed from the one before", None)
        gc.freeze()
        gc.set_threshold(GC_THRESHOLD)
        self._loop = loop
        self.site.control, self.site.page, self.site.latest = control, pages.data, lambda: loop.snapshot
        return loop

    def _between_polls(self) -> bool:
        if self._reload_wanted:
            self._reload_wanted = False
            self._reload()
            if self._loop:
                self._loop.reload_problem = self._reload_problem
        return self._stopped

    def _configure(self, config: Config) -> None:
        if self._loop:
            self._loop.configure(config)

    def _reload(self) -> None:
        try:
            config = self._reread()
            if _fixed(config) != _fixed(self._config):
                raise InputError("changing state_dir or http.listen, or switching http.tls on or off, takes a restart")
            if config.cluster != self._config.cluster:
                raise InputError("switching cluster on or off takes a restart")
            token, tls = self._token(config.http), Tls(config.http.tls) if config.http.tls else None
            self._configure(config)
        except InputError as error:
            self._reload_problem = str(error)
            log.error("Keeping the old config: %s", "; ".join(str(error).splitlines()))
            return
        self._config, self.site.http, self.site.token, self._reload_problem = config, config.http, token, None
        self._listener.secure(tls)
        self._announce()
        log.info("Reloaded the config")

    def _token(self, http: Http) -> str:
        if http.token:
            return http.token.get_secret_value()
        return self._folder.token() if self._folder else self.site.token or secrets.token_urlsafe(32)

    def _announce(self) -> None:
        if self._folder:
            self._folder.announce(Contact(self._listener.local_url, self._listener.fingerprint))

    @contextmanager
    def _signals(self) -> Iterator[None]:
        def end(number: int, frame: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
            if self._loop is None:
                raise SystemExit(0)  # nothing has been read yet
            self.stop()

        def reload(number: int, frame: object) -> None:
            self._reload_wanted = True

        handlers = {signal.SIGTERM: end, signal.SIGINT: end} | ({signal.SIGHUP: reload} if self._keep else {})
        previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


def _fixed(config: Config) -> tuple[object, ...]:
    return config.state_dir, config.http.listen, config.http.tls is None
