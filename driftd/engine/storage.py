"""The engine's state as bytes: a JSON tree, then the arrays that it points to.

Only the engine's own data classes are built on the way back, so a state file can run no code. Their names and fields
are the format: a change to one needs a new state version and a migration.
"""

import json
import sys
from collections import deque
from concurrent.futures import Future
from dataclasses import fields, is_dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from driftd.config.settings import MonitorSettings, Settings
from driftd.engine.schedule import finished
from driftd.values.labels import label
from driftd.values.tables import objects

_MODELS = {model.__name__: model for model in (Settings, MonitorSettings)}
_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "deque": deque}


def pieces(state: Any) -> list[bytes | memoryview]:
    """A dump that is not joined yet. It shares the arrays of frozen classes, which are most of it, with the state."""
    writer = _Writer()
    tree = json.dumps(writer.write(state), default=_plain).encode()
    return [len(tree).to_bytes(8), tree, *writer.blobs]


def dumps(state: Any) -> bytes:
    return b"".join(pieces(state))


def loads(data: bytes) -> Any:
    end = 8 + int.from_bytes(data[:8])
    return _Reader(memoryview(data)[end:]).read(json.loads(data[8:end]))


class _Writer:
    def __init__(self) -> None:
        self.blobs: list[bytes | memoryview] = []
        self._size = 0
        self._seen: dict[int, int] = {}  # monitors share coders and maps, and must again

    def write(self, value: Any, frozen: bool = False) -> Any:
        if value is None or isinstance(value, str | int | float | np.generic):
            return value.item() if isinstance(value, np.generic) else value
        if isinstance(value, np.ndarray):
            if value.dtype == object:
                return ["objects", value.tolist()]
            flat = value.ravel() if frozen else value.flatten()
            return ["array", value.dtype.str, value.shape, *self._blob(flat.view(np.uint8))]
        if isinstance(value, pa.Array):
            batch = pa.record_batch({"": value})
            return ["arrow", *self._blob(batch.schema.serialize()), *self._blob(batch.serialize())]
        if isinstance(value, Future):
            return ["future", self.write(value.result())]
        if isinstance(value, Settings | MonitorSettings):
            return ["model", type(value).__name__, value.model_dump(mode="json")]
        if isinstance(value, dict):
            return ["dict", [[self.write(key), self.write(item)] for key, item in value.items()]]
        if type(value).__name__ in _COLLECTIONS:
            return [
                type(value).__name__,
                [self.write(item) for item in (sorted(value) if type(value) is set else value)],
            ]
        if id(value) in self._seen:
            return ["again", self._seen[id(value)]]
        names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
        frozen = getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
        members = {name: self.write(getattr(value, name), frozen) for name in names}
        self._seen[id(value)] = len(self._seen)
        return ["object", type(value).__name__, members]

    def _blob(self, data: Any) -> tuple[int, int]:
        self.blobs.append(memoryview(data))
        start, self._size = self._size, self._size + len(data)
        return start, self._size


class _Reader:
    def __init__(self, blobs: memoryview) -> None:
        self._blobs = blobs
        self._built: list[Any] = []
        modules = [module for name, module in list(sys.modules.items()) if name.startswith("driftd.engine.")]
        classes = (value for module in modules for value in vars(module).values() if isinstance(value, type))
        self._classes = {
            kind.__name__: kind
            for kind in classes
            if kind.__module__.startswith("driftd.") and (is_dataclass(kind) or hasattr(kind, "_fields"))
        }

    def read(self, node: Any) -> Any:
        match node:
            case ["objects", values]:
                return objects(values)
            case ["array", dtype, shape, start, stop]:
                return np.frombuffer(self._blobs[start:stop], dtype).reshape(shape).copy()
            case ["arrow", start, middle, _, stop]:
                schema = pa.ipc.read_schema(pa.py_buffer(self._blobs[start:middle]))
                return pa.ipc.read_record_batch(pa.py_buffer(bytes(self._blobs[middle:stop])), schema).column(0)
            case ["future", result]:
                return finished(self.read(result))
            case ["model", name, content]:
                return _MODELS[name].model_validate(content)
            case ["dict", pairs]:
                return {self.read(key): self.read(item) for key, item in pairs}
            case ["again", index]:
                return self._built[index]
            case ["object", name, members]:
                self._built.append(self._classes[name](**{key: self.read(item) for key, item in members.items()}))
                return self._built[-1]
            case [kind, items]:
                return _COLLECTIONS[kind](map(self.read, items))
        return node


def _plain(value: Any) -> Any:
    """A raw value that JSON lacks, as one that the value rule reads the same."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value.isoformat() if isinstance(value, date) else label(value)
