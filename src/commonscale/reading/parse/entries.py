"""Turns a batch of a long or a wide table into one entry for each rating."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from commonscale.core.arrays import Codes, Floats, Ints
from commonscale.core.factorise import Keyed, runs_of
from commonscale.engines.threads import CORES, in_parallel
from commonscale.reading.clean.totals import summary_lines
from commonscale.reading.layout.columns import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.sources.table import Batch, Numbers, Table, Task, pick


@dataclass
class Entries:
    ids: dict[str, pl.Series]
    marks: list[Floats]
    """One array for each criterion, with NaN for a blank."""
    numbers: Numbers
    dropped: Counter[str]
    """How many rows went, by cause."""
    summaries: list[str] = field(default_factory=list)
    keyed: dict[str, Keyed] = field(default_factory=dict)
    lengths: Ints | None = None
    """If set, each keyed rater stands for a run of so many rows."""
    positions: dict[str, Codes] = field(default_factory=dict)
    """For the roles whose ids are listed once and not for every row: each row's place in that list."""


def read_entries(table: Table, layout: Layout, options: ReadingOptions) -> Iterator[Entries]:
    wanted = [at for columns in layout.ids.values() for at in columns] + layout.marks
    unfold = partial(_wide if layout.across else _long, table, layout, RatingParser.of(options, table.decimal))

    def work(task: Task) -> Entries:
        entries = unfold(task())
        entries.marks = [_narrow(marks) for marks in entries.marks]
        if "rater" in entries.ids and not entries.positions:
            entries.ids["rater"], entries.lengths = runs_of(entries.ids["rater"])
        entries.keyed = {role: Keyed.of(ids) for role, ids in entries.ids.items()}
        return entries

    numeric = set() if options.decimal == "," else set(layout.marks)
    return in_parallel(work, table.read(wanted, numeric), ahead=4 * CORES)


def _ids(table: Table, layout: Layout, batch: Batch) -> dict[str, pl.Series]:
    ids, columns = {}, iter(batch.columns)
    for role, positions in layout.ids.items():
        parts = [_plain(next(columns)).alias(table.headers[at]) for at in positions]
        ids[role] = parts[0] if len(parts) == 1 else pl.DataFrame(parts).to_struct(role)
    return ids


def _plain(ids: pl.Series) -> pl.Series:
    if ids.dtype in (pl.Categorical, pl.Enum):
        return ids.cast(pl.String)
    return ids.fill_nan(None) + 0.0 if ids.dtype.is_float() else ids  # adding 0 joins -0.0 and 0.0


def _long(table: Table, layout: Layout, read_marks: RatingParser, batch: Batch) -> Entries:
    ids, numbers, dropped = _ids(table, layout, batch), batch.numbers, Counter[str]()
    marks, is_header = [], None
    for at, cells in zip(layout.marks, batch.columns[-len(layout.marks) :], strict=True):
        header = table.headers[at]
        if cells.dtype == pl.String and not table.is_typed and (again := cells == header).any():
            is_header = again.fill_null(False)  # files that were joined end to end
            cells = cells.set(is_header, None)
        marks.append(read_marks(cells, lambda row, header=header: table.place(numbers[row], header)))  # type: ignore[misc]

    blanks = [np.isnan(column) for column in marks if column.dtype.kind == "f"]
    if not any(column.null_count() for column in ids.values()) and not any(blank.any() for blank in blanks):
        return Entries(ids, marks, numbers, dropped)
    n_blank = sum(blanks, np.zeros(len(numbers), np.int64))
    unrated, nameless = n_blank == len(marks), np.array([column.is_null().to_numpy() for column in ids.values()])
    dropped["header"] = 0 if is_header is None else int(is_header.sum())
    dropped["empty"] = int((unrated & nameless.all(axis=0)).sum())
    dropped["unrated"] = int(unrated.sum()) - dropped["empty"] - dropped["header"]
    dropped["nameless"] = int((~unrated & nameless.any(axis=0)).sum())
    kept = np.flatnonzero(~unrated & ~nameless.any(axis=0))
    dropped["partial"] = int((n_blank[kept] > 0).sum())
    ids = {role: column.gather(kept) for role, column in ids.items()}
    return Entries(ids, [column[kept] for column in marks], pick(numbers, kept), dropped)


def _wide(table: Table, layout: Layout, read_marks: RatingParser, batch: Batch) -> Entries:
    assert layout.across
    ids, n_rows = _ids(table, layout, batch), len(batch.numbers)
    labels = pl.Series([(table.labels or table.headers)[at] for at in layout.marks])
    columns = batch.columns[-len(layout.marks) :]
    if len({column.dtype for column in columns}) > 1:
        common = pl.Float64 if all(column.dtype.is_numeric() for column in columns) else pl.String
        columns = [column.cast(common) for column in columns]

    def place(cell: int) -> str:
        return table.place(batch.numbers[cell % n_rows], labels[cell // n_rows])

    grid = np.ascontiguousarray(read_marks(pl.concat(columns), place).reshape(len(columns), n_rows).T)
    rated, summaries = ~np.isnan(grid), []
    if table.has_header:
        for axis, names in enumerate([ids.get(layout.along), labels]):
            if names is not None and len(lines := summary_lines(names, grid.T if axis else grid)):
                (rated.T if axis else rated)[lines] = False
                summaries += names.gather(lines).to_list()
    dropped = Counter({"unrated": int((~np.isfinite(grid).any(axis=1) & _is_named(ids, n_rows)).sum())})
    dropped["nameless"] = int(rated[~_is_named(ids, n_rows)].any(axis=1).sum())
    rated[~_is_named(ids, n_rows)] = False

    dropped["read"] = n_rows
    per_row, is_used = rated.sum(axis=1), rated.any(axis=0)
    rows = np.flatnonzero(per_row)
    row = np.repeat(np.arange(len(rows), dtype=np.uint32), per_row[rows])
    ids = {role: names.gather(rows) for role, names in ids.items()}
    ids.setdefault(layout.along, pl.Series(pick(batch.numbers, rows) - table.first_number))
    column = np.broadcast_to((np.cumsum(is_used) - 1).astype(np.uint32), rated.shape)[rated]
    positions = dict.fromkeys(ids, row) | {layout.across: column}
    ids[layout.across] = labels.gather(np.flatnonzero(is_used))
    numbers = np.repeat(pick(batch.numbers, rows), per_row[rows])
    return Entries(ids, [grid[rated]], numbers, dropped, summaries, positions=positions)


def _is_named(ids: dict[str, pl.Series], n_rows: int) -> "np.typing.NDArray[np.bool_]":
    named = np.ones(n_rows, bool)
    for column in ids.values():
        named &= column.is_not_null().to_numpy()
    return named


def _narrow(marks: Floats) -> Floats:
    """In less memory, if that loses nothing."""
    with np.errstate(over="ignore", invalid="ignore"):
        for dtype in (np.int8, np.float32):
            if (marks[:64].astype(dtype) == marks[:64]).all() and ((narrow := marks.astype(dtype)) == marks).all():
                return narrow  # type: ignore[return-value]
    return marks.astype(np.float64, copy=False)
