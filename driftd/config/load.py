"""Read a config file strictly. Every error gives the file, the line, the key and the cause."""

import os
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from driftd.config.document import Document, Key
from driftd.config.schema import Config, Local, Watch
from driftd.errors import InputError

DAEMON_KEYS = ("source", "alerts", "http", "state_dir", "checkpoint_every", "cluster")
SHOWN = 10  # errors

Model = TypeVar("Model", bound=Local)

_CAUSES = {
    "missing": "is required",
    "model_type": "expected keys and values here, such as {example}",
    "tuple_type": "expected a list here: [a, b], or lines that start with '- '",
    "string_type": "expected a single value here",
    "path_not_file": "no such file: {input}",
}


def load_config(path: Path | str, need_source: bool = True) -> Config:
    """Without `need_source` the daemon's own keys are skipped. Relative paths start at the config's folder."""
    document = Document(Path(path), ignore=() if need_source else DAEMON_KEYS)
    config = _validate(Config, document)
    if need_source and config.source is None:
        cause = "is required, with kafka.bootstrap_servers and kafka.topics under it; `driftd init` drafts a config"
        raise InputError(f"{path}: source: {cause}")
    watches: dict[Key, Watch] = {("per_topic", index): each for index, each in enumerate(config.per_topic)}
    for key, watch in [((), config), *watches.items()]:
        if watch.reference.file and not watch.reference.file.exists():
            raise InputError(f"{document.place((*key, 'reference', 'file'))}: no such file: {watch.reference.file}")
    return config


def load_local(path: Path | str) -> Local:
    """Just enough to find the running daemon, with none of its other secrets at hand."""
    return _validate(Local, Document(Path(path), ignore=tuple(Config.model_fields.keys() - Local.model_fields.keys())))


def _validate(model: type[Model], document: Document) -> Model:
    try:
        config = model.model_validate(_prepare(document.data, (), document))
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the news.
        problems = [problem for problem in error.errors() if problem["type"] == "extra_forbidden"] or error.errors()
        # Each topic inherits the top level's keys, and their errors with them.
        problems = [problem for problem in problems if problem["loc"][:1] != ("per_topic",)] or problems
        lines = [f"{document.place(problem['loc'])}: {_explain(problem)}" for problem in problems[:SHOWN]]
        raise InputError("\n".join(lines)) from None
    if "state_dir" in config.model_fields_set:
        return config
    return config.model_copy(update={"state_dir": document.path.parent / config.state_dir})


def _prepare(value: Any, key: Key, document: Document) -> Any:
    """Anchor paths at the config's folder, and let a known key with no value take its default."""
    if isinstance(value, list):
        return [_prepare(item, (*key, index), document) for index, item in enumerate(value)]
    if isinstance(value, dict):
        known = _keys_at(key)
        # A bare `tls:` or `sasl:` must not quietly mean "off".
        value = {name: {} if item is None and name in ("tls", "sasl") else item for name, item in value.items()}
        return {
            name: _prepare(item, (*key, name), document)
            for name, item in value.items()
            if item is not None or name not in known
        }
    if isinstance(value, str) and key and Path in _types(_keys_at(key[:-1]).get(str(key[-1]))):
        return document.path.parent / os.path.expanduser(value)  # noqa: PTH111 - Path raises on an unknown user
    return value


def _types(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _types(argument)


def _keys_of(annotation: Any) -> dict[str, Any]:
    models = [kind for kind in _types(annotation) if isinstance(kind, type) and issubclass(kind, BaseModel)]
    return {name: field.annotation for model in models for name, field in model.model_fields.items()}


def _keys_at(key: Key) -> dict[str, Any]:
    """The keys allowed under `key`, with their types."""
    keys = _keys_of(Config)
    for part in key:
        if isinstance(part, str):
            keys = _keys_of(keys.get(part))
    return keys


def _homes(name: str, annotation: Any = Config, prefix: str = "") -> Iterator[str]:
    """Wherever a key of this name is allowed."""
    for key, inner in _keys_of(annotation).items():
        if key == name:
            yield prefix.removesuffix(".") or "the top level"
        if key != "per_topic":  # it repeats the top level
            yield from _homes(name, inner, f"{prefix}{key}.")


def _explain(problem: ErrorDetails) -> str:
    key = problem["loc"]
    if problem["type"] == "extra_forbidden":
        name, allowed = str(key[-1]), list(_keys_at(key[:-1]))
        if homes := list(_homes(name)):
            return f"unknown key here; it belongs under {' or '.join(homes)}"
        if close := get_close_matches(name.lower(), allowed, n=1):
            return f"unknown key; did you mean {close[0]}?"
        return f"unknown key; the keys here are {', '.join(allowed)}"
    if cause := _CAUSES.get(problem["type"]):
        examples = sorted((name for name in _keys_at(key) if name != "name"), key=lambda name: name != "field")
        return cause.format(input=problem["input"], example=", ".join(examples[:3]))
    return problem["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
