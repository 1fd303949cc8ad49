"""Data frames of any library. All but pandas' hand their columns to Polars without a copy."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl

from commonscale.core.errors import OptionError
from commonscale.core.formatting import printable
from commonscale.core.frames import library_of
from commonscale.reading.sources.pandas_frames import open_pandas
from commonscale.reading.sources.streams import unreadable_error
from commonscale.reading.sources.table import CHUNK_ROWS, SAMPLE_ROWS, Table, Task, frame_reader, tasks_of

_NAME = "The frame"
_LONGEST_CAUSE = 200


def open_frame(source: Any) -> Table:
    if library_of(source) == "pyspark":
        raise OptionError(
            "not_on_spark", "Only `score` runs on Spark. For this, bring a sample of the raters over with toArrow()."
        )
    if library_of(source) == "pandas" and hasattr(source, "columns"):
        return open_pandas(source, _NAME)
    if isinstance(source, pl.LazyFrame):
        return open_lazy(source, _NAME)
    if not isinstance(source, pl.DataFrame | dict) and not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(f"Give a path, a database URL, a frame or a matrix, not {type(source).__name__}.")
    with polars_errors(_NAME):
        frame = source if isinstance(source, pl.DataFrame) else pl.DataFrame(source)
    peek = frame.head(SAMPLE_ROWS).to_series
    return Table(
        _NAME, frame.columns, peek, frame_reader(frame, 0), first_number=0, final_ids=partial(_retyped, frame.dtypes)
    )


def _retyped(dtypes: Sequence[pl.DataType], at: int, ids: pl.Series) -> pl.Series:
    """Give ids the type of their column again, as categories were read as text."""
    return ids.cast(dtypes[at])


def open_lazy(frame: pl.LazyFrame, name: str) -> Table:
    """Open a query plan, whose rows are streamed and never all in memory."""
    with polars_errors(name):
        sample = frame.head(SAMPLE_ROWS).collect()

    def read(wanted: Sequence[int], _numeric: Collection[int]) -> Iterator[Task]:
        with polars_errors(name):
            yield from tasks_of(iter(frame.select(pl.nth(list(wanted))).collect_batches(chunk_size=CHUNK_ROWS)))

    return Table(name, sample.columns, sample.to_series, read, final_ids=partial(_retyped, sample.dtypes))


@contextmanager
def polars_errors(name: str) -> Iterator[None]:
    """Turn whatever Polars raises while it reads into a `DataError`."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise unreadable_error(name, printable(str(error).strip().splitlines()[0][:_LONGEST_CAUSE])) from error
