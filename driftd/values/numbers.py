"""Values as numbers and vectors. What is present but is neither gets marked, since a change of type is drift."""

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftd.values.labels import distinct, label
from driftd.values.tables import Column, cast_text, is_text, objects, take, to_list

NO_NUMBER = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "\\n"})
_PLAIN_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d\d?)?$"
_REFUSALS = (ValueError, TypeError, OverflowError, pa.ArrowException)
_TRUTHS = {"true": 1.0, "false": 0.0}


def numbers(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Float64 values with NaN where there is none, and a mask of the rows that hold something else."""
    with suppress(*_REFUSALS):
        return _convert_whole(column), np.zeros(len(column), bool)
    # Some cells are odd. Convert the plain ones at once, and only the others one by one.
    values, invalid = np.full(len(column), np.nan), np.zeros(len(column), bool)
    if is_text(column):
        plain = pc.match_substring_regex(column, _PLAIN_NUMBER).fill_null(False).to_numpy(zero_copy_only=False)
    else:
        plain = objects(map(type, column)) == float if isinstance(column, np.ndarray) else invalid.copy()  # noqa: E721
    if plain.any():
        values[plain] = _convert_whole(column.take(np.flatnonzero(plain)))
    positions, odd = distinct(take({"": column}, np.flatnonzero(~plain))[""])
    parsed = [_number(value) for value in odd]
    values[~plain] = np.array(parsed, float)[positions]
    invalid[~plain] = np.array([number is None for number in parsed], bool)[positions]
    return values, invalid


def vectors(column: Column, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Float32 rows, all NaN where there is none, and a mask of the rows that hold something else."""
    with np.errstate(over="ignore"):
        if isinstance(column, np.ndarray) and column.shape[1:] == (size,) and column.dtype.kind in "fiub":
            return np.ascontiguousarray(column, np.float32), np.zeros(len(column), bool)
        if (
            _holds_number_lists(column)
            and pc.all(pc.equal(pc.list_value_length(column), size), skip_nulls=False).as_py()
        ):
            return vectors(numbers(pc.list_flatten(column))[0].reshape(-1, size), size)
        matrix, wrong = np.full((len(column), size), np.nan, np.float32), np.zeros(len(column), bool)
        for row, value in enumerate(to_list(column)):
            vector = _vector(value)
            if vector is not None and len(vector) == size:
                matrix[row] = vector
            else:
                wrong[row] = label(value) is not None
    return matrix, wrong


def vector_size(column: Column) -> int | None:
    """The length that nearly all present values share, if they are lists of numbers."""
    if not _may_hold_lists(column):
        return None
    present = [value for value in to_list(column[:: len(column) // 256 + 1]) if label(value) is not None]
    sizes = Counter(len(vector) for value in present if (vector := _vector(value)) is not None)
    return next((size for size, count in sizes.items() if size and count >= 0.9 * len(present)), None)


def _convert_whole(column: Column) -> np.ndarray:
    if not isinstance(column, np.ndarray):
        if pa.types.is_temporal(column.type):
            raise TypeError
        if column.type != pa.float64():
            column = cast_text(column, pa.float64()) if is_text(column) else column.cast(pa.float64(), safe=False)
        return np.asarray(column.to_numpy(zero_copy_only=False))
    values = column if column.dtype == np.float64 else column.astype(np.float64)
    if values.ndim != 1 or column.dtype.kind == "M":
        raise TypeError
    return values


def _number(value: Any) -> float | None:
    if type(value) is int and abs(value) < 1e300:
        return float(value)
    text = (label(value) or "nan").lower()
    try:
        return np.nan if text in NO_NUMBER else _TRUTHS[text] if text in _TRUTHS else float(text)
    except (ValueError, TypeError, OverflowError):
        return None


def _vector(value: Any) -> np.ndarray | None:
    if not isinstance(value, list | tuple | np.ndarray):
        return None
    try:
        vector = np.asarray(value, np.float64)
    except (ValueError, TypeError, OverflowError):
        return None
    return vector if vector.ndim == 1 else None


def _may_hold_lists(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return column.ndim > 1 or column.dtype == object
    return bool(pa.types.is_nested(getattr(column.type, "storage_type", column.type)))


def _holds_number_lists(column: Column) -> bool:
    inner = getattr(getattr(column, "type", None), "value_type", None)
    return inner is not None and bool(pa.types.is_floating(inner) or pa.types.is_integer(inner))
