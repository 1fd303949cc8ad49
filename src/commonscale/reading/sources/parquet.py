"""Parquet files, and folders of them."""

from pathlib import Path

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import printable
from commonscale.reading.sources.frames import open_lazy
from commonscale.reading.sources.table import Table


def open_parquet(path: Path) -> Table:
    """Open a file, or all files in a folder. Folders named `key=value` add a column of text."""
    name = printable(path)
    if not path.is_dir():
        return open_lazy(pl.scan_parquet(path, glob=False), name)
    # Writers leave markers and checksums beside the data, under names that start with `_` or `.`.
    files = [file for file in sorted(path.rglob("*")) if file.suffix.lower() in (".parquet", ".pq") and file.is_file()]
    files = [file for file in files if not any(part[0] in "_." for part in file.relative_to(path).parts)]
    if not files:
        raise DataError("no_parquet_files", "The folder {folder} holds no Parquet files.", folder=name)
    keys = {part.partition("=")[0]: pl.String for part in files[0].relative_to(path).parts[:-1] if "=" in part}
    return open_lazy(pl.scan_parquet(files, glob=False, hive_partitioning=bool(keys), hive_schema=keys or None), name)
