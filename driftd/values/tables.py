"""Tables: equally long columns by dotted name. A column that is absent is all missing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from driftd.errors import InputError

Column: TypeAlias = "np.ndarray | pa.Array"
Table: TypeAlias = "dict[str, Column]"


def as_table(data: Any) -> Table:
    """From a pandas or polars frame, an Arrow table or batch, a list of dicts, or a dict of arrays."""
    if isinstance(data, list | tuple):
        return _from_records(data)
    if hasattr(data, "items"):
        named = data.items()
    elif hasattr(data, "__arrow_c_stream__"):
        arrow = pa.table(data)
        named = zip(arrow.column_names, arrow.columns, strict=True)
    else:
        raise InputError(f"expected a frame, an Arrow table, a list of dicts or a dict of arrays, not {type(data)}")
    table = dict(pair for name, values in named for pair in _columns(str(name), values))
    rows = length(table)
    for name, column in table.items():
        if len(column) != rows:
            raise InputError(f"column {name!r} has {len(column)} rows, but {next(iter(table))!r} has {rows}")
    return table


def length(table: Table) -> int:
    return len(next(iter(table.values()), ()))


def take(table: Table, rows: slice | np.ndarray) -> Table:
    """The rows in a slice, or at some positions."""
    if isinstance(rows, slice):
        return {name: column[rows] for name, column in table.items()}
    return {
        name: column.take(rows, **_ROWS if isinstance(column, np.ndarray) else {}) for name, column in table.items()
    }


def concat(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    names = dict.fromkeys(name for table in tables for name in table)
    return {
        name: _join([table[name] if name in table else np.full(length(table), None) for table in tables])
        for name in names
    }


def objects(values: Iterable[Any]) -> np.ndarray:
    """A column of Python values, each left as it is."""
    return np.fromiter(values, dtype=object)


def to_list(column: Column) -> list[Any]:
    if isinstance(column, np.ndarray):
        return list(column) if column.dtype == np.float32 or column.dtype.kind == "M" else column.tolist()
    if pa.types.is_float32(column.type):
        return list(column.to_numpy(zero_copy_only=False))
    return list(column.to_pylist())


def is_text(column: Column) -> bool:
    return not isinstance(column, np.ndarray) and column.type in (pa.string(), pa.large_string())


def cast_text(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """Arrow words an error for every cell that fails, which is slow; so a few are tried first."""
    column[:16].cast(kind)
    return column.cast(kind)


_ROWS: dict[str, Any] = {"axis": 0}


def _join(parts: list[Column]) -> Column:
    forms = {(part.dtype, part.shape[1:]) if isinstance(part, np.ndarray) else str(part.type) for part in parts}
    if len(forms) > 1:
        return objects(value for part in parts for value in to_list(part))
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else pa.concat_arrays(parts)


def _columns(name: str, values: Any) -> Iterator[tuple[str, Column]]:
    if isinstance(values, np.ma.MaskedArray):
        yield from _columns(name, values.tolist())
    elif isinstance(values, np.ndarray):
        if values.ndim not in (1, 2):
            raise InputError(f"column {name!r} has shape {values.shape}; expected (rows,) or (rows, length)")
        if values.dtype == object and isinstance(next((v for v in values if v is not None), None), dict):
            yield from _from_records([{name: value} for value in values]).items()
        else:
            yield name, values
    elif isinstance(values, pa.ChunkedArray):
        yield from _columns(name, values.chunk(0) if values.num_chunks == 1 else values.combine_chunks())
    elif isinstance(values, pa.Array):
        yield from _arrow_columns(name, values)
    elif isinstance(values, Mapping):
        for key, inner in values.items():
            yield from _columns(f"{name}.{key}", inner)
    elif isinstance(getattr(values, "dtype", None), np.dtype):
        yield from _columns(name, np.asarray(values))
    elif hasattr(values, "__arrow_c_stream__"):
        yield from _columns(name, pa.chunked_array(values))
    elif isinstance(values, list | tuple | range):
        yield from _columns(name, objects(values))
    else:
        raise InputError(f"column {name!r} is the single value {values!r}; pass one record as a list, [{{...}}]")


def _arrow_columns(name: str, array: pa.Array) -> Iterator[tuple[str, Column]]:
    if pa.types.is_struct(array.type):
        for field, child in zip(array.type, array.flatten(), strict=True):
            yield from _arrow_columns(f"{name}.{field.name}", child)
    elif pa.types.is_dictionary(array.type):
        yield name, array.dictionary.cast(_plain(array.type.value_type)).take(array.indices)
    else:
        yield name, array.cast(pa.large_string()) if array.type == pa.string_view() else array


def _plain(kind: pa.DataType) -> pa.DataType:
    return pa.large_string() if kind == pa.string_view() else kind


def _from_records(records: Sequence[Any]) -> Table:
    for position, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(f"record {position} is a {type(record).__name__}, not a dict")
    flat = [dict(_leaves("", record)) for record in records]
    names = dict.fromkeys(name for record in flat for name in record)
    # A record of nothing but nulls is still a row.
    return {name: objects(record.get(name) for record in flat) for name in names or ([""] if records else [])}


def _leaves(prefix: str, record: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(f"{prefix}{key}.", value)
        elif value is not None:
            yield f"{prefix}{key}", value
