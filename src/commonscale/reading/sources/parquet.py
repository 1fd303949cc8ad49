"""Parquet files, and folders of them."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import count, printable
from commonscale.core.frames import StoredIndex
from commonscale.core.messages import Message
from commonscale.reading.sources.frames import open_lazy, polars_errors, with_index_first
from commonscale.reading.sources.table import Table
from commonscale.reading.sources.table_logs import current_files
from commonscale.reading.wording import quoted_list

MAGIC = b"PAR1"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_PATH = "__commonscale_path__"

_Keys = dict[str, str | None]


def open_parquet(path: Path) -> Table:
    """Open a file, or all files in a folder. Folders named `key=value` add a column of text."""
    name = printable(path)
    with polars_errors(name):
        files, notes = _files_in(path) if path.is_dir() else ([path], ())
        schema = pl.scan_parquet(files[0], glob=False, hive_partitioning=False).collect_schema()
        index = _stored_index(files[0], schema.names())
        keys = {file: _partition_keys(file.parts[len(path.parts) : -1]) for file in files}
        if not index.ranges:
            return open_lazy(with_index_first(_scan(keys, schema), index), name, notes)
        # A range of ids is stored as its two ends, which are each file's own.
        scans = [
            with_index_first(_scan({file: keys[file]}, schema), _stored_index(file, schema.names())) for file in files
        ]
        return open_lazy(pl.concat(scans), name, notes)


def _scan(keys: dict[Path, _Keys], schema: pl.Schema) -> pl.LazyFrame:
    """Scan files in one go, and add the keys of each as columns.

    Polars' own partitioning would also take keys from the folders above the one that was given.
    """
    names = dict.fromkeys(name for own in keys.values() for name in own)
    by_path = {file.absolute().as_posix(): own for file, own in keys.items()}
    scan = pl.scan_parquet(
        list(by_path), glob=False, hive_partitioning=False, schema=schema, include_file_paths=_PATH if names else None
    )
    return scan.with_columns(
        pl.col(_PATH)
        .replace_strict({path: own.get(name) for path, own in by_path.items()}, return_dtype=pl.String)
        .alias(name)
        for name in names
    ).drop([_PATH] if names else [])


def _stored_index(file: Path, columns: list[str]) -> StoredIndex:
    metadata: Any = json.loads(pl.read_parquet_metadata(file).get("pandas", "null"))
    n_rows = pl.scan_parquet(file, glob=False).select(pl.len()).collect().item() if metadata else None
    return StoredIndex.of(metadata, columns, n_rows)


def _partition_keys(folders: tuple[str, ...]) -> _Keys:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def _files_in(folder: Path) -> tuple[list[Path], tuple[Message, ...]]:
    """Give a folder's Parquet files, whatever they are called, and a note on any other files that could hold data."""
    everything = sorted(folder.rglob("*"), key=lambda path: path.parts)
    visible = [file for file in everything if not any(map(_is_hidden, file.parts[len(folder.parts) :]))]
    is_data = {file: _is_parquet(file) for file in visible if file.is_file()}
    files = current_files(folder, everything, [file for file in is_data if is_data[file]])
    if not files:
        raise DataError("no_parquet_files", "The folder {folder} holds no Parquet files.", folder=printable(folder))
    others = [file.name for file in is_data if not is_data[file] and file.stat().st_size]
    if not others:
        return files, ()
    template = "Left out {how_many} in another format than Parquet: {names}."
    return files, (Message("files_left_out", template, how_many=count(len(others), "file"), names=quoted_list(others)),)


def _is_hidden(name: str) -> bool:
    """Say whether a name is one under which writers leave markers and checksums beside the data."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _is_parquet(file: Path) -> bool:
    if file.suffix.lower() in (".parquet", ".pq", ".parq"):
        return True  # so that a damaged file is an error, and is not passed over
    with file.open("rb") as opened:
        return opened.read(len(MAGIC)) == MAGIC
