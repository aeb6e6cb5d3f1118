"""Parquet files, and folders of them as Spark, Hive and Arrow write one."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import pyarrow as pa

from driftd.errors import InputError
from driftd.values import Table, as_table

BATCH_VALUES = 2**20
SUFFIXES = {".parquet", ".parq", ".pq"}
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def parquet_parts(folder: Path) -> list[tuple[Path, dict[str, str | None]]]:
    """The files in order of their names, `day=2` before `day=10`, each with the columns that its path gives."""
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES]
    paths = [path for path in paths if (folder / path).is_file() and not any(part[0] in "._" for part in path.parts)]
    if not paths:
        raise InputError("this folder has no .parquet files")
    return [(folder / path, _keys(path)) for path in sorted(paths, key=_natural_order)]


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())


def _keys(path: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, value in pairs}


def parquet_tables(stream: BinaryIO, keys: dict[str, str | None]) -> Iterator[tuple[Table, float]]:
    """Each with the share of the file read so far. `keys` become constant columns."""
    from pyarrow.parquet import ParquetFile  # here, since it brings 12 MB of cloud file systems

    file, done = ParquetFile(stream, buffer_size=2**16, pre_buffer=False), 0
    groups = [file.metadata.row_group(index) for index in range(min(1, file.num_row_groups))]
    values = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
    rows = BATCH_VALUES * sum(group.num_rows for group in groups) // max(values, 1)
    for batch in file.iter_batches(min(max(rows, 1), 2**16), use_threads=False):
        done += len(batch)
        constants = {key: pa.repeat(pa.scalar(value, pa.string()), len(batch)) for key, value in keys.items()}
        yield constants | as_table(batch), done / file.metadata.num_rows
