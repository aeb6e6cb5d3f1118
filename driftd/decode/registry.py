"""The two look-ups that reading needs from a Confluent-compatible schema registry.

Each runs on a thread of its own, so that a registry that hangs holds up the caller once, and not at every try.
"""

import time
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from urllib.parse import quote

import urllib3
from pydantic import BaseModel, Field, ValidationError

from driftd.config.decoding import SchemaRegistry
from driftd.decode import Unavailable
from driftd.decode.framing import SchemaId
from driftd.threads import in_background

TIMEOUT_SECONDS = 10  # of one request
PATIENCE_SECONDS = 3.0  # with one request; the daemon's loop waits meanwhile
GLANCE_SECONDS = 0.1  # all that is waited during an outage
MAX_ANSWER_BYTES = 16 * 2**20
MAX_REFERENCES = 1000  # direct or not, of one schema
_NOT_FOUND = range(40400, 40404)  # the registry's own codes; a bare 404 comes from a wrong URL or a proxy


class Unusable(Exception):
    """The registry has no such schema, or it cannot be read. The message says which."""


@dataclass
class Schema:
    kind: str  # AVRO, PROTOBUF or JSON
    text: str
    references: dict[str, str] = field(default_factory=dict)  # texts by name, each after those that it needs


class _Reference(BaseModel):
    name: str
    subject: str
    version: int


class _Answer(BaseModel):
    kind: str = Field("AVRO", alias="schemaType")
    text: str = Field(alias="schema")
    references: list[_Reference] | None = None


class Registry:
    def __init__(self, settings: SchemaRegistry) -> None:
        self._url = settings.url
        headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        if settings.token:
            headers["Authorization"] = f"Bearer {settings.token.get_secret_value()}"
        elif settings.password:
            login = f"{settings.username}:{settings.password.get_secret_value()}"
            headers |= urllib3.make_headers(basic_auth=login.encode().decode("latin-1"))
        # One more try, since the server may have closed a connection that was kept open.
        retries = urllib3.Retry(1, redirect=False, respect_retry_after_header=False)
        self._http = urllib3.PoolManager(
            headers=headers, timeout=TIMEOUT_SECONDS, retries=retries, **settings.tls.pool_options()
        )
        self._asked: dict[SchemaId, Future[Schema]] = {}
        self._asked_at = 0.0  # of the latest request
        self._outage: str | None = None

    def schema(self, identifier: SchemaId) -> Schema:
        """A look-up that is not done in time raises `Unavailable` and goes on; a later call gets its result."""
        if (answer := self._asked.get(identifier)) is None:
            self._asked_at = time.monotonic()
            answer = self._asked[identifier] = in_background("registry", lambda: self._look_up(identifier))
        while not wait([answer], GLANCE_SECONDS).done:
            if self._outage or time.monotonic() - self._asked_at > PATIENCE_SECONDS:
                self._outage = self._outage or str(self._unavailable("does not answer"))
                raise Unavailable(self._outage)
        error = self._asked.pop(identifier).exception()
        self._outage = str(error) if isinstance(error, Unavailable) else None
        return answer.result()

    def _look_up(self, identifier: SchemaId) -> Schema:
        path = f"schemas/{'ids' if isinstance(identifier, int) else 'guids'}/{identifier}"
        answer = self._get(path)
        query = "?format=serialized" * (answer.kind == "PROTOBUF")  # compiled, so that no compiler is needed here
        answer = self._get(path + query) if query else answer
        schema = Schema(answer.kind, answer.text)
        seen: set[str] = set()

        def add_references(of: _Answer) -> None:
            for each in of.references or ():
                if each.name not in seen:
                    seen.add(each.name)
                    if len(seen) > MAX_REFERENCES:
                        raise Unusable(f"it has over {MAX_REFERENCES} references")
                    version = f"subjects/{quote(each.subject, safe='')}/versions/{each.version}"
                    referenced = self._get(f"{version}{query}{'&' if query else '?'}deleted=true")
                    add_references(referenced)
                    schema.references[each.name] = referenced.text

        if answer.kind != "JSON":
            add_references(answer)
        return schema

    def _get(self, path: str) -> _Answer:
        self._asked_at = time.monotonic()
        try:
            with self._http.request("GET", f"{self._url}/{path}", redirect=False, preload_content=False) as response:
                status, body = response.status, response.read(MAX_ANSWER_BYTES)
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            raise self._unavailable(f"cannot be reached: {cause.__cause__ or cause}") from None
        # A registry from before GUIDs has no such path, and a stray message must not stop the topic for ever.
        if status == 404 and ("/guids/" in path or _error_code(body) in _NOT_FOUND):
            raise Unusable(f"the registry has no {path.partition('?')[0]}")
        if status in (401, 403):
            raise self._unavailable(f"refused access (HTTP {status}); check its username and password, or token")
        if status != 200:
            raise self._unavailable(f"answered HTTP {status}" + "; check its url" * (status < 429))
        try:
            return _Answer.model_validate_json(body)
        except ValidationError:
            raise self._unavailable("answered with something other than a schema; check its url") from None

    def _unavailable(self, problem: str) -> Unavailable:
        return Unavailable(f"the schema registry at {self._url} {problem}")


class _Error(BaseModel):
    error_code: int


def _error_code(body: bytes) -> int | None:
    try:
        return _Error.model_validate_json(body).error_code
    except ValidationError:
        return None
