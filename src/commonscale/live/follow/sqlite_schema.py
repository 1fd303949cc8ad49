"""Asks SQLite what lies beneath a query."""

import re
import sqlite3
from contextlib import closing

from commonscale.database import identifier
from commonscale.live.follow.source import Column, ForeignKey, rater_columns

TOKEN = re.compile(r"""(?s)--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]|\w+|.""")
"""A comment, a literal, a name or any other character of SQLite's SQL."""


def name_of(token: str) -> str:
    """Give the name that a token stands for, without its quotes and in lower case."""
    return (token[1:-1].replace(2 * token[0], token[0]) if token[0] in '"`[' else token).lower()


def strictly_quoted(sql: str) -> str:
    """Put names in backticks. In double quotes, SQLite reads the name of a column that is gone as text."""

    def requoted(token: str) -> str:
        return "`" + token[1:-1].replace('""', '"').replace("`", "``") + "`" if token[0] == '"' != token else token

    return "".join(map(requoted, TOKEN.findall(sql)))


def declared_types(connection: sqlite3.Connection, select: str) -> dict[str, str]:
    """Give the declared type of each of a query's columns, which the driver tells only of a view."""
    connection.execute(f"CREATE TEMP VIEW commonscale_source AS {select}")
    try:
        return dict(connection.execute("SELECT name, type FROM pragma_table_xinfo('commonscale_source')"))
    finally:
        connection.execute("DROP VIEW temp.commonscale_source")


def tables_beneath(connection: sqlite3.Connection, select: str, rater: str) -> dict[str, str | None]:
    """Give the tables that a query reads and that can have triggers, each with its column that names the rater."""
    read: set[Column] = set()

    def note(action: int, table: str | None, column: str | None, _: str | None, view: str | None) -> int:
        if action == sqlite3.SQLITE_READ:
            read.add(Column(str(table).lower(), str(column)))
        if view:
            read.add(Column(view.lower(), ""))
        return sqlite3.SQLITE_OK

    connection.set_authorizer(note)
    try:
        program = connection.execute(f"EXPLAIN SELECT * FROM ({select})").fetchall()
    finally:
        connection.set_authorizer(None)
    # The authorizer does not hear of a table that only a USING clause reads.
    pages = {page for _, opcode, _, page, *_ in program if opcode == "OpenRead"}
    schema = connection.execute("SELECT type, lower(tbl_name), rootpage, sql FROM sqlite_master").fetchall()
    names = {column.table for column in read} | {name for _, name, page, _ in schema if page in pages}
    views = [sql for kind, name, _, sql in schema if kind == "view" and name in names]
    tables = [name for kind, name, page, _ in schema if kind == "table" and name in names and page]
    words = [name_of(token) for token in TOKEN.findall(" ".join([select, *views])) if not token.isspace()]
    unqualified = [word for word, following in zip(words, [*words[1:], ""], strict=True) if following != "."]
    joined = [key for key in _foreign_keys(connection, tables) if key.child.name.lower() in words]
    # A union has the declared type of just one of its parts.
    origin = None if "union" in words else _origin(connection, tables, views, select, rater)
    return rater_columns({table: unqualified.count(table) for table in tables}, origin, joined)


def columns_of(connection: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM pragma_table_xinfo(?)", [table])]


def _origin(
    connection: sqlite3.Connection, tables: list[str], views: list[str], select: str, rater: str
) -> Column | None:
    """Find the table's column that a query gives as its rater, or None if that is computed.

    The driver does not say, but a declared type is handed on through views. So each column of an empty copy of the
    schema gets a type of its own.
    """
    columns = [Column(table, name) for table in tables for name in columns_of(connection, table)]
    by_type = {f"type{number}": column for number, column in enumerate(columns)}
    with closing(sqlite3.connect(":memory:")) as copy:
        try:
            for table in tables:
                own = (f"{identifier(column.name)} {kind}" for kind, column in by_type.items() if column.table == table)
                copy.execute(f"CREATE TABLE {identifier(table)} ({', '.join(own)})")
            for view in views:
                copy.execute(view)
            return by_type.get(declared_types(copy, select).get(rater, ""))
        except sqlite3.OperationalError:  # the query needs what the copy lacks, such as a virtual table
            return None


def _foreign_keys(connection: sqlite3.Connection, tables: list[str]) -> list[ForeignKey]:
    query = """
        SELECT key."from", lower(key."table"), parent.name
        FROM pragma_foreign_key_list(?) AS key, pragma_table_info(key."table") AS parent
        WHERE coalesce(parent.name = key."to" COLLATE NOCASE, parent.pk) GROUP BY key.id HAVING count(*) = 1"""
    return [
        ForeignKey(Column(table, column), Column(*parent))
        for table in tables
        for column, *parent in connection.execute(query, [table])
    ]
