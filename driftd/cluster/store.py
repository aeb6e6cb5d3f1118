"""The compacted topic that takes the state folder's place. Only the judge writes to it."""

from collections.abc import Iterator
from contextlib import closing
from hashlib import sha256
from threading import Lock

from driftd.cluster.clients import Record, Transactions
from driftd.cluster.layout import CHECKPOINTS, PLANS, Layout
from driftd.errors import InputError
from driftd.faults import faults
from driftd.sources.kafka.client import Client
from driftd.state.checkpoint import Checkpoint, Damaged
from driftd.state.folder import NEWEST, StateFolder

PIECE_BYTES = 900_000  # a broker takes 1 MB by default


class Deposed(Exception):
    """The judge cannot save, so another may be at work. What it has not saved must never show."""


def pieces(topic: str, partition: int, name: str, content: bytes) -> Iterator[Record]:
    """A file of any size as records: its pieces, and then their number and checksum."""
    starts = range(0, len(content), PIECE_BYTES)
    for index, start in enumerate(starts):
        yield Record(topic, partition, f"{name}/{index}".encode(), content[start : start + PIECE_BYTES])
    yield Record(topic, partition, name.encode(), f"{len(starts)} {sha256(content).hexdigest()}".encode())


def assembled(records: dict[str, bytes], name: str) -> bytes | None:
    """From the latest record of each key. None if compaction has overtaken the reader, and a newer file is to come."""
    count, checksum = records[name].decode().split()
    content = b"".join(records.get(f"{name}/{index}", b"") for index in range(int(count)))
    return content if sha256(content).hexdigest() == checksum else None


class Store:
    damage: str | None = None

    def __init__(self, layout: Layout, folder: StateFolder) -> None:
        """Fences off every earlier judge."""
        self.path = folder.path
        self.plans: dict[str, bytes] = {}  # by topic; they go out with the next checkpoint, which they rest on
        self._layout, self._folder = layout, folder
        self._published: dict[str, bytes] = {}
        self._lock = Lock()
        self._broken: Deposed | None = None
        try:
            self._writer = Transactions(layout.kafka, layout.judge)
        except Exception as error:
            raise Deposed(f"cannot write to {layout.state}: {layout.explain(error)}") from None

    def load(self) -> Checkpoint | None:
        """Also copies the other files to the state folder."""
        topic = self._layout.state
        try:
            records = self._read()
        except Exception as error:
            raise Deposed(f"cannot read {topic}: {self._layout.explain(error)}") from None
        files = {name: assembled(records, name) for name in records if "/" not in name}
        for name, content in files.items():
            if content and name.startswith("history-"):
                self._folder.publish(name, content)
        try:
            return Checkpoint.from_bytes(files[NEWEST] or b"") if NEWEST in files else None
        except Damaged as error:
            raise InputError(f"the checkpoint in {topic} is damaged: {error}; delete the topic to start anew") from None

    def save(self, checkpoint: Checkpoint) -> None:
        plans = {name: plan for name, plan in self.plans.items() if plan != self._published.get(name)}
        whole = b"".join(checkpoint.pieces())
        self._write({(CHECKPOINTS, NEWEST): whole} | {(PLANS, name): plans[name] for name in plans})
        self._published |= plans

    def publish(self, name: str, content: bytes) -> None:
        try:
            self._write({(CHECKPOINTS, name): content})
        except Deposed as error:
            faults.warning("Cannot keep %s: %s", name, error)

    def close(self) -> None:
        self._writer.close()

    def _read(self) -> dict[str, bytes]:
        records: dict[str, bytes] = {}
        with closing(Client(self._layout.kafka, self._layout.state, metadata=True)) as client:
            end = client.ends([CHECKPOINTS])[CHECKPOINTS]
            client.assign(client.beginnings([CHECKPOINTS]))
            while client.position(CHECKPOINTS) < end:
                messages = client.poll(0.1)
                pairs = zip(messages.keys or (), messages.values, strict=True)
                records |= {key.decode(): value for key, value in pairs if key and value}
        return records

    def _write(self, files: dict[tuple[int, str], bytes]) -> None:
        topic = self._layout.state
        with self._lock:
            try:
                if not self._broken:
                    self._writer.write(piece for at, content in files.items() for piece in pieces(topic, *at, content))
                    return
            except Exception as error:
                self._broken = Deposed(f"cannot write to {topic}: {self._layout.explain(error)}")
            raise self._broken
