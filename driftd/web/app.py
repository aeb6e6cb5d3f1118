"""The routes."""

import time
from dataclasses import asdict
from typing import Literal, TypeVar

from flask import Flask, Response, abort, jsonify, request
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import Field, ValidationError
from werkzeug.exceptions import HTTPException

from driftd.config.settings import Strict
from driftd.config.units import DAY, Duration
from driftd.errors import InputError
from driftd.page.document import document, policy, to_json
from driftd.web.access import guard
from driftd.web.metrics import SnapshotCollector
from driftd.web.site import Site
from driftd.web.snapshot import Snapshot

STUCK_SECONDS = 120  # the loop takes a snapshot every second, also while the broker is down

Part = TypeVar("Part")


class Rebase(Strict):
    monitors: list[str] | None = Field(None, min_length=1)  # None for all


class Mute(Strict):
    monitor: str
    length: Duration = Field(alias="for", le=366 * DAY)


def create_app(site: Site) -> Flask:
    app = Flask("driftd", static_folder=None)
    app.before_request(lambda: guard(site))
    for kind in (HTTPException, InputError, ValidationError, OSError):
        app.register_error_handler(kind, _refusal)
    registry = CollectorRegistry()
    registry.register(SnapshotCollector(site))
    ProcessCollector(registry=registry)

    @app.get("/")
    def index() -> Response:
        return Response(document(), headers={"Content-Security-Policy": f"{policy(live=True)}; frame-ancestors 'none'"})

    @app.get("/api/page")
    def page() -> Response:
        if problem := _stuck(snapshot := started(site.latest())):
            abort(503, problem)  # or the page would call old figures live
        topic, monitor, segment = map(request.args.get, ("topic", "monitor", "segment"))
        data = started(site.page)(snapshot, topic, monitor, segment)
        return Response(to_json(data), mimetype="application/json", headers={"Cache-Control": "no-store"})

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz")
    def health() -> Response:
        return _verdict(_stuck(site.latest()))

    @app.get("/readyz")
    def readiness() -> Response:
        if (snapshot := site.latest()) is None:
            return _verdict("starting")
        # The cause may quote the data, and anyone may ask here.
        unread = ", ".join(topic.source.topic for topic in snapshot.topics if topic.source.problem)
        return _verdict(_stuck(snapshot) or (unread and f"not reading {unread}; `driftd status` says why"))

    @app.get("/api/status")
    def status() -> Response:
        return jsonify(started(site.latest()).to_dict())

    @app.get("/api/baselines")
    def baselines() -> Response:
        return jsonify(baselines=list(map(asdict, started(site.control).baselines())))

    @app.post("/api/baseline/<any(accept, rollback):action>")
    def rebase(action: Literal["accept", "rollback"]) -> Response:
        names = Rebase.model_validate_json(request.get_data() or "{}").monitors
        started(site.control).rebase(action, names)
        return jsonify(monitors=names)

    @app.post("/api/mute")
    def mute() -> Response:
        asked = Mute.model_validate_json(request.get_data())
        return jsonify(monitor=asked.monitor, until=started(site.control).mute(asked.monitor, asked.length))

    return app


def started(part: Part | None) -> Part:
    return abort(503, "the daemon is still starting") if part is None else part


def _refusal(error: Exception) -> tuple[Response, int, dict[str, str]]:
    if isinstance(error, HTTPException):
        challenge = {"WWW-Authenticate": "Bearer"} if error.code == 401 else {}
        return jsonify(error=error.description), error.code or 500, challenge
    if isinstance(error, ValidationError):
        causes = (f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in error.errors())
        return jsonify(error="; ".join(causes).replace("Value error, ", "")), 400, {}
    return jsonify(error=str(error)), 400 if isinstance(error, InputError) else 503, {}


def _stuck(snapshot: Snapshot | None) -> str | None:
    age = time.monotonic() - snapshot.taken if snapshot else 0
    return f"the read loop has not turned for {age:.0f}s" if age > STUCK_SECONDS else None


def _verdict(problem: str | None) -> Response:
    return Response(f"{problem or 'ok'}\n", 503 if problem else 200, mimetype="text/plain")
