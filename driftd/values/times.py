"""Values as times: milliseconds since 1970. A time without a zone is in UTC."""

from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from driftd.values.labels import distinct
from driftd.values.numbers import numbers
from driftd.values.tables import Column, cast_text, is_text

NO_TIME = int(np.iinfo(np.int64).min)  # the same bits as NaT
_LAST = 253_370_764_800_000  # the year 9999, where calendars end


def times(column: Column) -> np.ndarray:
    """Int64, with NO_TIME for what is missing or unreadable."""
    stamps = _read(column)
    return np.where((stamps > -_LAST // 5) & (stamps < _LAST), stamps, NO_TIME)


def spell_time(milliseconds: int) -> str:
    return f"{np.datetime64(milliseconds, 'ms')}Z"


def _read(column: Column) -> np.ndarray:
    if isinstance(column, np.ndarray):
        if column.dtype.kind == "M":
            return column.astype("datetime64[ms]").view(np.int64)
    elif pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return _read(column.to_numpy(zero_copy_only=False))
    elif is_text(column):
        for zone in ("UTC", None):
            try:
                return _read(cast_text(column, pa.timestamp("us", zone)))
            except pa.ArrowInvalid:
                continue
    epochs, others = numbers(column)
    stamps = _from_epochs(epochs)
    if others.any():
        positions, values = distinct(column)
        stamps[others] = np.array([_from_calendar(value) for value in values], np.int64)[positions[others]]
    return stamps


def _from_epochs(epochs: np.ndarray) -> np.ndarray:
    """Seconds to nanoseconds are told apart by size, which is right from 1973 to the year 5138."""
    size = np.abs(epochs)
    unit = np.select([size < 1e11, size < 1e14, size < 1e17], [1e3, 1, 1e-3], 1e-6)
    return np.where(size < 1e20, np.floor(epochs * unit + 1e-3), NO_TIME).astype(np.int64)


def _from_calendar(value: Any) -> int:
    try:
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else str(value).strip().upper())
        return int(np.floor((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000 + 1e-3))
    except (ValueError, OverflowError):
        return NO_TIME
