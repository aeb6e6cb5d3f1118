"""Values as categories: 1, 1.0 and "1" agree, as do true and "True"; "01234" and "NA" stay as they are."""

import re
import unicodedata
from collections import Counter
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from driftd.values.tables import Column, to_list

MAX_LABEL = 200  # characters; more is prose, and would bloat state and alerts
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")


def label(value: Any) -> str | None:
    """The value's one spelling, or None if it is missing."""
    if type(value) is str:
        return _spelling(value[:MAX_LABEL])
    if isinstance(value, float | np.floating | Decimal):
        if value != value:
            return None
        return str(int(value)) if abs(float(value)) < 1e21 and value == int(value) else str(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    return _spelling((value.decode(errors="replace") if isinstance(value, bytes) else str(value))[:MAX_LABEL])


@lru_cache(maxsize=4096)
def _spelling(text: str) -> str | None:
    text = unicodedata.normalize("NFKC", text).strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.encode(errors="replace").decode() or None


def distinct(column: Column) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in a list of raw values, so that Python runs once a value and not once a row."""
    try:
        if not isinstance(column, np.ndarray):
            array = column
        else:
            # Told to expect text, Arrow refuses a mixed column; left to guess, it would turn True into 1.0.
            array = pa.array(column, pa.string() if column.dtype == object else None, from_pandas=True)
        encoded = array.dictionary_encode(null_encoding="encode")
    except (pa.ArrowException, UnicodeError):
        return _distinct_objects(to_list(column))
    return encoded.indices.to_numpy(), to_list(encoded.dictionary)


def _distinct_objects(values: list[Any]) -> tuple[np.ndarray, list[Any]]:
    keys = list(zip(map(type, values), values, strict=True))  # with the type, since True == 1
    try:
        places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    except TypeError:
        return np.arange(len(values)), values
    return np.fromiter(map(places.__getitem__, keys), int, len(keys)), [value for _, value in places]


def factorize(column: Column) -> tuple[np.ndarray, list[str | None]]:
    """Each row's position in a list of labels. A label may be listed more than once."""
    positions, values = distinct(column)
    return positions, [label(value) for value in values]


def label_counts(column: Column) -> Counter[str]:
    positions, labels = factorize(column)
    counts: Counter[str] = Counter()
    for text, count in zip(labels, np.bincount(positions, minlength=len(labels)).tolist(), strict=True):
        if text is not None:
            counts[text] += count
    return counts
