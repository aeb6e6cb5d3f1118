"""Parsed records to columns, with nested objects under dotted names.

No value is changed by the company it keeps: a column is an Arrow array only if every value fits one exactly, and
otherwise holds the raw values. An object is never a value; its members are.
"""

import logging
import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache, partial
from itertools import chain, repeat
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from driftd.values import Column, Table
from driftd.values.tables import objects

Row = dict[str, Any]
Get = Callable[[str], list[Any]]  # a key's value in each row
Shape = tuple[tuple[str, ...], tuple[Any, ...]]  # an object's keys, and each value's type or shape

MAX_FIELDS = 2000  # looked for unasked; objects keyed by ids would otherwise cost rows x rows cells
MAX_NAME = 1000  # characters; a long key is repeated in the name of everything under it

_ARROW = {
    frozenset({float}): pa.float64(),
    frozenset({float, int}): pa.float64(),
    frozenset({int}): pa.int64(),
    frozenset({str}): pa.string(),
    frozenset({bool}): pa.bool_(),
    frozenset({datetime}): pa.timestamp("us", "UTC"),
    frozenset(): pa.null(),
}
_MISFITS = (OverflowError, ValueError, TypeError)
_NO_MEMBERS: Row = {}


def to_columns(rows: list[Row], fields: Collection[str] | None) -> Table:
    return columns_of(partial(_get, rows), _discover(rows) if fields is None else fields)


def columns_of(get: Get, fields: Collection[str]) -> Table:
    """`fields` may map names to types, which saves a look at the values of most."""
    types = fields if isinstance(fields, Mapping) else {}
    return {name: to_column(values, types.get(name)) for name, values in _look_up(get, fields).items()}


def to_column(values: list[Any], expected: str | None = None) -> Column:
    if expected == "numeric":
        with suppress(struct.error, OverflowError):  # the quickest way, if none is missing
            return np.frombuffer(struct.pack(f"{len(values)}d", *values))
        with suppress(*_MISFITS):
            return np.asarray(pa.array(values, pa.float64()).to_numpy(zero_copy_only=False))
    if expected == "categorical":
        with suppress(*_MISFITS):
            return pa.array(values, pa.string())
    kinds = frozenset(map(type, values)) - {NoneType}
    if dict in kinds:
        return to_column([None if type(value) is dict else value for value in values])
    arrow = _ARROW.get(kinds)
    if kinds == {list} and (expected == "vector" or _item_kinds(values) <= {float, int}):
        arrow = pa.list_(pa.float64())
    if arrow is not None:
        with suppress(*_MISFITS):  # such as an integer that the type cannot hold exactly
            return pa.array(values, arrow)
    return objects(values)


@lru_cache(maxsize=64)
def keys_for(names: tuple[str, ...]) -> tuple[str, ...]:
    """The top-level keys under which these fields may be."""
    return tuple(dict.fromkeys([*names, *_members(names)]))


def _discover(rows: list[Row]) -> list[str]:
    """Field names in order of first appearance."""
    counts: Counter[str] = Counter()

    def count(shape: Shape, prefix: str, times: int) -> None:
        for key, kind in zip(*shape, strict=True):
            if len(name := prefix + key) > MAX_NAME:
                warn_once(f"Fields with names of over {MAX_NAME} characters are ignored")
            elif type(kind) is tuple:
                count(kind, name + ".", times)
            elif kind is not NoneType:
                counts[name] += times

    for shape, times in Counter(map(_shape, rows)).items():  # most rows share a few shapes
        count(shape, "", times)
    if len(counts) > MAX_FIELDS:
        warn_once(f"Records have over {MAX_FIELDS} different fields; only the commonest are considered")
        commonest = dict(counts.most_common(MAX_FIELDS))
        return [name for name in counts if name in commonest]
    # A table with no column would lose its length.
    return list(counts) or ([""] if rows else [])


def _shape(row: Row) -> Shape:
    kinds: tuple[Any, ...] = tuple(map(type, row.values()))
    if dict in kinds:
        kinds = tuple([_shape(value) if type(value) is dict else type(value) for value in row.values()])
    return tuple(row), kinds


@cache
def warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _look_up(get: Get, names: Collection[str]) -> dict[str, list[Any]]:
    """`a.b` is the key "a.b" where a row has it, and otherwise member "b" of "a"."""
    found = {name: get(name) for name in names}
    for parent, members in sorted(_members(names).items()):
        values = get(parent)
        if dict in map(type, values):
            inner = [value if type(value) is dict else _NO_MEMBERS for value in values]
            for member, cells in _look_up(partial(_get, inner), members).items():
                found[f"{parent}.{member}"] = _either(found[f"{parent}.{member}"], cells)
    return found


def _members(names: Collection[str]) -> dict[str, list[str]]:
    members = defaultdict(list)
    for name in names:
        for dot in (at for at, char in enumerate(name) if char == "."):
            members[name[:dot]].append(name[dot + 1 :])
    return members


def _get(rows: list[Row], key: str) -> list[Any]:
    return list(map(dict.get, rows, repeat(key)))


def _either(first: list[Any], second: list[Any]) -> list[Any]:
    if first.count(None) == len(first):
        return second
    return [b if a is None or type(a) is dict else a for a, b in zip(first, second, strict=True)]


def _item_kinds(lists: list[Any]) -> set[type]:
    return set(map(type, chain.from_iterable(filter(None, lists))))
