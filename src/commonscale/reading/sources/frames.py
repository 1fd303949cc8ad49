"""Data frames of any library. All but pandas' hand their columns to Polars without a copy."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from numbers import Real
from typing import Any

import polars as pl

from commonscale.core.errors import OptionError
from commonscale.core.formatting import printable
from commonscale.core.frames import StoredIndex, is_unnamed_level, library_of, pandas_frame
from commonscale.core.ids import spelling_of
from commonscale.core.messages import Message
from commonscale.reading.sources.pandas_frames import open_pandas
from commonscale.reading.sources.streams import unreadable_error
from commonscale.reading.sources.table import CHUNK_ROWS, SAMPLE_ROWS, Table, Task, frame_reader, tasks_of

_NAME = "The frame"
_LONGEST_CAUSE = 200
_EXACT_FLOATS = 2**53  # from here on, floats would merge whole numbers


def open_frame(source: Any) -> Table:
    if library_of(source) == "pyspark":
        raise OptionError(
            "not_on_spark", "Only `score` runs on Spark. For this, bring a sample of the raters over with toArrow()."
        )
    if library_of(source) == "pandas" and hasattr(source, "iloc"):
        return open_pandas(pandas_frame(source), _NAME)
    if isinstance(source, pl.LazyFrame):
        return open_lazy(source, _NAME)
    if not isinstance(source, pl.DataFrame | Mapping) and not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(f"Give a path, a database URL, a frame or a matrix, not {type(source).__name__}.")
    with polars_errors(_NAME):
        frame = _as_polars(source)
    peek = frame.head(SAMPLE_ROWS).to_series
    return Table(
        _NAME, _headers(frame), peek, frame_reader(frame, 0), first_number=0, final_ids=partial(_retyped, frame.dtypes)
    )


def _as_polars(source: Any) -> pl.DataFrame:
    if library_of(source) == "pyarrow" and hasattr(source, "schema"):
        return with_index_first(pl.DataFrame(_decoded(source)).lazy(), StoredIndex.of_arrow(source)).collect()
    if isinstance(source, Mapping):
        return pl.DataFrame({str(name): column_of(values) for name, values in source.items()})
    frame = source if isinstance(source, pl.DataFrame) else pl.DataFrame(source)
    objects = [name for name, dtype in frame.schema.items() if dtype == pl.Object]
    return frame.with_columns(column_of(frame[name].to_list()).alias(name) for name in objects) if objects else frame


def _decoded(source: Any) -> Any:
    """Give an Arrow table in which only text is dictionary-encoded, as Polars has no other categories."""
    import pyarrow as pa

    table = pa.table(source)
    for at, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and field.type.value_type not in (pa.string(), pa.large_string()):
            chunks = [chunk.dictionary_decode() for chunk in table.column(at).chunks]
            table = table.set_column(at, field.name, pa.chunked_array(chunks, field.type.value_type))
    return table


def column_of(values: Any) -> Any:
    """Make a column of Python values. Numbers of several types become floats, and other mixtures and objects text."""
    if not isinstance(values, list | tuple) and str(getattr(values, "dtype", "")) != "object":
        return values
    values = list(values)
    with suppress(TypeError, OverflowError):
        if (column := pl.Series(values)).dtype != pl.Object:
            return column
    if all(value is None or (isinstance(value, Real) and not abs(float(value)) >= _EXACT_FLOATS) for value in values):
        return pl.Series([None if value is None else float(value) for value in values], dtype=pl.Float64)
    return pl.Series([spelling_of(value) or None for value in values], dtype=pl.String)


def with_index_first(frame: pl.LazyFrame, index: StoredIndex) -> pl.LazyFrame:
    """Put a stored pandas index where it was in the frame: before the columns."""
    order = index.order(frame.collect_schema().names())
    for name, ids in index.ranges.items():
        frame = frame.with_row_index(name).with_columns(pl.nth(0).cast(pl.Int64) * ids.step + ids.start)
    positions = {name: at for at, name in enumerate(frame.collect_schema().names())}
    return frame.select(pl.nth([positions[name] for name in order])) if index.columns else frame


def _headers(frame: pl.DataFrame) -> list[str]:
    """Give the columns' names. An index without a name gets a blank header, as in a text file."""
    return ["" if is_unnamed_level(name) else name for name in frame.columns]


def _retyped(dtypes: Sequence[pl.DataType], at: int, ids: pl.Series) -> pl.Series:
    """Give ids the type of their column again, as categories were read as text."""
    return ids.cast(dtypes[at])


def open_lazy(frame: pl.LazyFrame, name: str, notes: tuple[Message, ...] = ()) -> Table:
    """Open a query plan, whose rows are streamed and never all in memory."""
    with polars_errors(name):
        sample = frame.head(SAMPLE_ROWS).collect()

    def read(wanted: Sequence[int], _numeric: Collection[int]) -> Iterator[Task]:
        with polars_errors(name):
            yield from tasks_of(iter(frame.select(pl.nth(list(wanted))).collect_batches(chunk_size=CHUNK_ROWS)))

    return Table(
        name, _headers(sample), sample.to_series, read, final_ids=partial(_retyped, sample.dtypes), notes=notes
    )


@contextmanager
def polars_errors(name: str) -> Iterator[None]:
    """Turn whatever Polars raises while it reads into a `DataError`."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise unreadable_error(name, printable(str(error).strip().splitlines()[0][:_LONGEST_CAUSE])) from error
