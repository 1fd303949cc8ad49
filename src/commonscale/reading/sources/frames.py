"""Data frames of any library, and Parquet."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import printable, quoted
from commonscale.reading.sources.table import BATCH_ROWS, SAMPLE_ROWS, Batch, Table, Task, slices, tasks_of

_NAME = "The frame"


def library_of(source: Any) -> str:
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    return next(iter(libraries & {"pandas", "pyarrow", "pyspark"}), "")


def open_frame(source: Any) -> Table:
    if library_of(source) == "pyspark":
        raise OptionError("Only `score` runs on Spark. For this, bring a sample of the raters over with toArrow().")
    if library_of(source) == "pandas" and hasattr(source, "columns"):
        return _open_pandas(source)
    if isinstance(source, pl.LazyFrame):
        return _open_lazy(source, _NAME)
    if not isinstance(source, pl.DataFrame | dict) and not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(f"Give a path, a database URL, a frame or a matrix, not {type(source).__name__}.")
    with polars_errors(_NAME):
        frame = source if isinstance(source, pl.DataFrame) else pl.DataFrame(source)
    peek = frame.head(SAMPLE_ROWS).to_series
    return Table(
        _NAME, frame.columns, peek, slices(frame, 0), first_number=0, final_ids=partial(_retyped, frame.dtypes)
    )


def _retyped(dtypes: Sequence[pl.DataType], at: int, ids: pl.Series) -> pl.Series:
    return ids.cast(dtypes[at])


def open_parquet(path: Path) -> Table:
    name = printable(path)
    if not path.is_dir():
        return _open_lazy(pl.scan_parquet(path, glob=False), name)
    # Writers leave markers and checksums beside the data, under names that start with `_` or `.`.
    files = [file for file in sorted(path.rglob("*")) if file.suffix.lower() in (".parquet", ".pq") and file.is_file()]
    files = [file for file in files if not any(part[0] in "_." for part in file.relative_to(path).parts)]
    if not files:
        raise DataError(f"The folder {name} holds no Parquet files.")
    keys = {part.partition("=")[0]: pl.String for part in files[0].relative_to(path).parts[:-1] if "=" in part}
    return _open_lazy(pl.scan_parquet(files, glob=False, hive_partitioning=bool(keys), hive_schema=keys or None), name)


def _open_lazy(frame: pl.LazyFrame, name: str) -> Table:
    with polars_errors(name):
        sample = frame.head(SAMPLE_ROWS).collect()

    def read(wanted: Sequence[int], _numeric: Collection[int]) -> Iterator[Task]:
        with polars_errors(name):
            yield from tasks_of(iter(frame.select(pl.nth(list(wanted))).collect_batches(chunk_size=BATCH_ROWS)))

    return Table(name, sample.columns, sample.to_series, read, final_ids=partial(_retyped, sample.dtypes))


@contextmanager
def polars_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(f"Cannot read {name}: {printable(str(error).strip().splitlines()[0][:200])}") from error


def pandas_column(frame: Any, at: int) -> Any:
    """The levels of the index count as the first columns."""
    n_levels = frame.index.nlevels
    return frame.index.get_level_values(at).to_series() if at < n_levels else frame.iloc[:, at - n_levels]


def _open_pandas(frame: Any) -> Table:
    def parse(start: int, wanted: Sequence[int], rows: int = BATCH_ROWS) -> Batch:
        part = frame.iloc[start : start + rows]
        return Batch([_from_pandas(pandas_column(part, at)) for at in wanted], range(start, start + len(part)))

    def read(wanted: Sequence[int], _numeric: Collection[int]) -> Iterator[Task]:
        return (partial(parse, start, wanted) for start in range(0, len(frame), BATCH_ROWS))

    # An index without a name gets a blank header, as in a file.
    labels = [*("" if name is None or name in frame.columns else name for name in frame.index.names), *frame.columns]
    headers = list(map(str, labels))
    table = Table(_NAME, headers, lambda at: parse(0, [at], SAMPLE_ROWS).columns[0], read, first_number=0)
    return replace(table, labels=labels)


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype == "category" and column.cat.categories.dtype.kind in "iufM":
        column = column.astype(object).infer_objects()
    if column.dtype != "object":
        return pl.from_pandas(column.rename(""))  # type: ignore[return-value]
    codes, objects = column.factorize()
    texts = pl.Series([str(value) for value in objects], dtype=pl.String)
    if len(twins := texts.filter(texts.is_duplicated())):
        raise DataError(f"{_NAME}: column {quoted(column.name)} holds {quoted(twins[0])} in two types. Give it one.")
    return texts.extend_constant(None, 1).gather(codes)
