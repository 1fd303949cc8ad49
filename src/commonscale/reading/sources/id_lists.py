"""The ids of a matrix's rows or columns, from a list or a CSV file."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.ids import keys_of
from commonscale.core.messages import Ids, Option
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.delimited import open_delimited
from commonscale.reading.sources.streams import Stream
from commonscale.reading.vocabulary.headers import IdRole, is_row_number, role_of


def load_ids(source: Any, role: IdRole, size: int, least: int | None = None) -> pl.Series:
    """Load the ids of `size` rows or columns. As few as `least` will do, where the last rows hold no rating."""
    option = Option(f"{role}_ids")
    is_file = isinstance(source, str | os.PathLike)
    ids = _from_file(Path(source), role, size) if is_file else pl.Series(list(source), strict=False)
    if not (least or size) <= len(ids) <= size:
        raise DataError(
            "wrong_id_count",
            "{option} gives {given:,} ids, and the matrix has {size:,} {role}s.",
            option=option,
            given=len(ids),
            size=size,
            role=role,
        )
    keys = keys_of(ids) if ids.dtype == pl.String else ids
    if len(blank := (keys == "" if keys.dtype == pl.String else keys.is_null()).arg_true()):
        raise DataError(
            "blank_listed_id", "{option} has a blank id, at position {position}.", option=option, position=blank[0]
        )
    if len(twice := ids.filter(keys.is_duplicated())):
        raise DataError(
            "repeated_listed_id",
            "{option} gives {id} twice. Each {role} needs an id of its own.",
            option=option,
            id=Ids.of(role, [twice[0]]),
            role=role,
        )
    return ids


def _from_file(path: Path, role: str, size: int) -> pl.Series:
    """Read one id a line, or `index,id` in any order. A header is optional."""
    with ExitStack() as resources:
        table = open_delimited(Stream(path, resources), ReadingOptions(columns=["first"]), may_be_one_column=True)
        chunks = [task().columns for task in table.read(range(min(len(table.headers), 2)), ())]
    frame = pl.DataFrame({str(at): pl.concat(column) for at, column in enumerate(zip(*chunks, strict=True))})
    frame = pl.DataFrame([keys_of(column) for column in frame.filter(pl.any_horizontal(pl.all().is_not_null()))])
    top = frame.row(0)
    if role_of(top[-1]) == role or is_row_number(top[0]) or is_row_number(top[-1]):
        frame = frame[1:]
    if frame.width == 1:
        return frame.to_series()
    for index, ids in (frame.get_columns(), frame.get_columns()[::-1]):
        position = index.cast(pl.Int64, strict=False)
        if position.sort().equals(pl.int_range(len(frame), eager=True)):
            return ids.gather(position.arg_sort())
    raise DataError(
        "malformed_id_file",
        "{source} must hold one id a line, or index,id with each index from 0 to {last:,} once.",
        source=table.name,
        last=size - 1,
    )
