"""A table or a query in SQLite or PostgreSQL, streamed in chunks."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, islice
from typing import Any

import polars as pl

from commonscale.core.errors import DataError, NoRatings, OptionError
from commonscale.core.formatting import quoted
from commonscale.core.ids import spelling_of
from commonscale.core.messages import Message
from commonscale.database import Database, identifier, table_identifier
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.table import SAMPLE_ROWS, Table, Task, tasks_of
from commonscale.reading.wording import MOST_CHOICES_SHOWN, quoted_list

FETCH_ROWS = 1 << 16
# By the OIDs of int8, int2, int4, float4 and float8. Any other type is read as text.
_POSTGRES_TYPES = {20: pl.Int64, 21: pl.Int64, 23: pl.Int64, 700: pl.Float64, 701: pl.Float64}
_POSTGRES_BOOLEAN = 16
_ROW_SECURITY = Message(
    "row_security",
    "Row-level security applies, so only the rows that this role may see were read. "
    "To read all, connect as a role with BYPASSRLS.",
)


def open_database(url: str, options: ReadingOptions, resources: ExitStack) -> Table:
    """Open a table or a query over a read-only connection, which `resources` will close."""
    database = Database.at(url)
    with database.errors():
        connection = resources.enter_context(closing(database.connect(read_only=True)))
        if (options.table is None) == (options.query is None):
            tables = quoted_list(_tables(database, connection), most=MOST_CHOICES_SHOWN) or "none"
            raise OptionError(
                "table_or_query",
                "Give either {--table} or {--query}. The tables of {source}: {tables}.",
                source=database.name,
                tables=tables,
            )
        query = f"SELECT * FROM {table_identifier(connection, options.table)}" if options.table else options.query
        source = f"(\n{str(query).strip().rstrip(';')}\n) AS source"
        if not database.path:  # Python's SQLite driver runs only one statement anyway
            _require_one_statement(database, connection, source)
        is_filtered = not database.path and _is_filtered(database, connection, source)
        cursor = connection.execute(f"SELECT * FROM {source} LIMIT {SAMPLE_ROWS}")
        described, sample = cursor.description, cursor.fetchall()
    headers, type_codes = [name for name, *_ in described], [type_code for _, type_code, *_ in described]
    name = f"{database.name}, {f'table {quoted(options.table)}' if options.table else 'the query'}"
    if is_filtered and not sample:
        raise NoRatings("no_ratings", "{source} shows no rows. {cause}", source=name, cause=_ROW_SECURITY)

    def read(wanted: Sequence[int], numeric: Collection[int]) -> Iterator[Task]:
        columns = ", ".join(
            identifier(headers[at]) + "::int" * (at in numeric and type_codes[at] == _POSTGRES_BOOLEAN) for at in wanted
        )
        dtypes = [_POSTGRES_TYPES.get(type_codes[at], pl.String) for at in wanted]
        with database.errors():
            yield from tasks_of(fetch(connection, f"SELECT {columns} FROM {source}", dtypes))

    def peek(at: int) -> pl.Series:
        return pl.Series([None if row[at] is None else str(row[at]) for row in sample], dtype=pl.String)

    return Table(name, headers, peek, read, notes=(_ROW_SECURITY,) if is_filtered else ())


def _require_one_statement(database: Database, connection: Any, source: str) -> None:
    """Have PostgreSQL refuse several statements, as a second could end the read-only transaction and then write."""
    probe = f"SELECT 1 FROM {source} LIMIT 0"
    try:
        connection.execute(probe, binary=True)  # this needs the extended protocol, which takes one statement only
    except database.driver.errors.SyntaxError as error:
        raise DataError(
            "bad_query", "{cause}. {--query} takes one SELECT statement.", cause=database.describe(error)
        ) from None


def _is_filtered(database: Database, connection: Any, source: str) -> bool:
    """Say whether PostgreSQL's row-level security applies to a source."""
    connection.execute("SAVEPOINT probe; SET LOCAL row_security = off")  # a policy is then an error, also behind a view
    try:
        connection.execute(f"SELECT * FROM {source} LIMIT 0")
    except database.driver.errors.InsufficientPrivilege:
        return True
    finally:
        connection.execute("ROLLBACK TO probe")
    return False


def _tables(database: Database, connection: Any) -> list[str]:
    if database.path:
        query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%'"
    else:
        query = "SELECT table_name FROM information_schema.tables WHERE table_schema = ANY(current_schemas(false))"
    return sorted(name for (name,) in connection.execute(query))


def fetch(connection: Any, select: str, dtypes: list[Any]) -> Iterator[pl.DataFrame]:
    """Give a query's rows in chunks. In SQLite the values decide the types, and not `dtypes`."""
    is_sqlite = isinstance(connection, sqlite3.Connection)
    return _from_cursor(connection, select, len(dtypes)) if is_sqlite else _copy(connection, select, dtypes)


def _from_cursor(connection: Any, select: str, width: int) -> Iterator[pl.DataFrame]:
    cursor = connection.execute(select)
    for rows in iter(partial(cursor.fetchmany, FETCH_ROWS), []):
        cells = list(chain.from_iterable(rows))
        yield pl.DataFrame({str(at): _series(cells[at::width]) for at in range(width)})


def _series(values: list[Any]) -> pl.Series:
    """Make a column, as text if it mixes types, which SQLite allows."""
    try:
        return pl.Series(values)
    except TypeError:
        texts = {value: spelling_of(value) for value in set(values) - {None}}
        return pl.Series(list(map(texts.get, values)), dtype=pl.String)


def _copy(connection: Any, select: str, dtypes: list[Any]) -> Iterator[pl.DataFrame]:
    """Fetch through COPY, which is several times faster than a cursor, as no Python object is made for a cell."""
    schema = {str(at): dtype for at, dtype in enumerate(dtypes)}
    header = ",".join(schema).encode() + b"\n"
    with connection.cursor().copy(f"COPY ({select}) TO STDOUT (FORMAT csv)") as copy:
        lines = iter(copy)
        while block := b"".join(islice(lines, FETCH_ROWS)):
            yield pl.read_csv(header + block, schema=schema)
