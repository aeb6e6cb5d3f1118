"""The bodies of KServe's v1 and v2 inference protocols as rows, one for each item of a batch."""

from itertools import chain, repeat
from typing import Any

from driftd.decode import Rejected
from driftd.decode.rows import MAX_ROWS

MAX_COLUMNS = 64  # a narrower tensor is a table, whose columns are worth naming; a wider one is a vector
REQUEST, RESPONSE = ("instances", "inputs"), ("predictions", "outputs")  # the key in v1, and in v2
_BESIDE = {"id", "parameters", "signature_name", "model_name", "model_version", *REQUEST, *RESPONSE}


def side(body: Any) -> tuple[str, str] | None:
    """REQUEST, RESPONSE or neither. A v2 request may also list the `outputs` that it wants."""
    if type(body) is dict:
        for v1, v2 in (REQUEST, RESPONSE):
            match body.get(v1), body.get(v2):
                case (list(), _) | (_, [{"name": str(), "shape": list()}, *_]):
                    return v1, v2
    return None


def is_plainly_kserve(body: Any) -> bool:
    return side(body) is not None and body.keys() <= _BESIDE


def rows(body: Any, wanted: tuple[str, str]) -> list[Any]:
    if (found := side(body)) != wanted:
        raise Rejected("filtered" if found else "wrong_envelope")
    v1, v2 = wanted
    if type(body.get(v1)) is list:
        return [item if type(item) is dict else _cells(v1, _flat([item])) for item in body[v1]]
    sizes = {tensor["shape"][0] if tensor["shape"] else 1 for tensor in body[v2]}
    count = sizes.pop() if len(sizes) == 1 else 1  # tensors that share no batch size are one item
    if count > MAX_ROWS:
        raise Rejected("too_large")
    columns: dict[str, list[Any]] = {}
    for tensor in body[v2]:
        data, name = _flat(tensor["data"]), str(tensor["name"])
        if len(data) != _size(tensor["shape"]):
            raise Rejected("malformed")
        if (width := len(data) // (count or 1)) == 1:
            columns[name] = data
        elif width > MAX_COLUMNS:
            columns[name] = [data[start : start + width] for start in range(0, len(data), width)]
        else:
            columns |= {each: data[index::width] for index, each in enumerate(_names(name, width))}
    return list(map(dict, map(zip, repeat(columns), zip(*columns.values(), strict=True))))


def _size(shape: list[Any]) -> int:
    size = 1
    for length in shape:
        if type(length) is not int or length < 0 or (size := size * length) > 2**32:
            raise Rejected("malformed")
    return size


def _flat(values: object) -> list[Any]:
    if type(values) is not list:
        raise Rejected("malformed")
    while values and type(values[0]) is list:
        values = list(chain.from_iterable(values))
    return values


def _cells(name: str, values: list[Any]) -> dict[str, Any]:
    return {name: values} if len(values) > MAX_COLUMNS else dict(zip(_names(name, len(values)), values, strict=True))


def _names(name: str, width: int) -> list[str]:
    return [name] if width == 1 else [f"{name}.{index}" for index in range(width)]
