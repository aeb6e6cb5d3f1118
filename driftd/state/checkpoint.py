"""A checkpoint as bytes: a line with the SHA-256 of all that follows, a line of JSON with the version and
the sizes, the daemon's state as JSON, and the engines' dumps."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from io import BytesIO
from itertools import chain
from typing import NamedTuple

from driftd.errors import InputError

VERSION = 1

Pieces = Sequence[bytes | memoryview]  # never joined, since a copy of the state would double its memory


class Damaged(Exception):
    """These are not the bytes that were written."""


class Checkpoint(NamedTuple):
    daemon: bytes
    engines: Mapping[str, Pieces]  # by topic

    @property
    def sizes(self) -> dict[str, int]:
        return {topic: sum(map(len, dump)) for topic, dump in self.engines.items()}

    def pieces(self) -> Pieces:
        header = json.dumps({"version": VERSION, "daemon": len(self.daemon), "engines": self.sizes}).encode()
        body = [header, b"\n", self.daemon, *chain.from_iterable(self.engines.values())]
        return [_digest(body), *body]

    @classmethod
    def from_bytes(cls, data: bytes) -> "Checkpoint":
        parts = BytesIO(data)
        if parts.readline() != _digest([memoryview(data)[parts.tell() :]]):
            raise Damaged("its checksum is wrong")
        header = json.loads(parts.readline())
        if header["version"] > VERSION:
            raise InputError(f"a newer driftd wrote it, in format {header['version']}; this one reads up to {VERSION}")
        daemon = parts.read(header["daemon"])
        return cls(daemon, {topic: [parts.read(size)] for topic, size in header["engines"].items()})


def _digest(body: Pieces) -> bytes:
    digest = sha256()
    for piece in body:
        digest.update(piece)
    return f"driftd-checkpoint sha256:{digest.hexdigest()}\n".encode()
