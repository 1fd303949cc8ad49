"""The follower's SQL for SQLite."""

import re
import sqlite3
from collections.abc import Collection, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from commonscale.core.ids import keys_of
from commonscale.database import Database, identifier
from commonscale.live.follow.backend import SCHEMA, SCORE_COLUMNS, Backend, ChangeLog
from commonscale.live.follow.columns import Columns

_COLUMN_DEFINITIONS = ", ".join(
    f"{name} {'INTEGER' if kind is int else 'REAL'}" for name, kind in SCORE_COLUMNS.items()
)
_EVENTS = {"insert": ["NEW"], "update": ["OLD", "NEW"], "delete": ["OLD"]}
_DISPLACING = ("insert", "update")  # the events that OR REPLACE applies to
# What a column's declared type must contain for each type affinity, in the order in which SQLite tries them.
_AFFINITIES = {"INT": "INT", "TEXT": "CHAR|CLOB|TEXT", "BLOB": "BLOB|^$", "REAL": "REAL|FLOA|DOUB", "NUMERIC": ""}
_INTEGER = r"^-?[0-9]+$"
_PLAIN_TEXT = r"^'[!-~]([ -~]*[!-~])?'$"  # ASCII, with no blank at either end
_NUMBER_KEY = r"^-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?$"


class SQLiteBackend(Backend):
    """Follows a table in SQLite. A column may mix types, so an id's spelling is its SQL literal, such as `'Ann'`."""

    begin_writing = "BEGIN IMMEDIATE"

    def __init__(self, database: Database, connection: Any, table: str, into: str, columns: Columns) -> None:
        super().__init__(database, connection, table.lower(), into, columns)  # SQLite ignores the case of names
        self.source, self.target, self.log = map(identifier, (table, into, self.object_name("log", into)))
        self.lock_path = Path(
            f"{database.path and database.path.resolve()}-follower-{sha256(into.lower().encode()).hexdigest()[:8]}"
        )
        self._lock: sqlite3.Connection | None = None
        self._last_read = 0
        self._affinities: dict[str, str] = {}

    def begin(self, *, following: bool) -> None:
        self.connection.execute("BEGIN")

    def read_log(self) -> ChangeLog:
        rows = self.connection.execute(f"SELECT id, {self._spelling('rater')} FROM {self.log} ORDER BY id").fetchall()
        self._last_read = rows[-1][0] if rows else 0  # there is one writer at a time, so later rows have higher ids
        return ChangeLog([rater for _, rater in rows], is_truncated=False)

    def commit(self, changed: pl.DataFrame, gone: pl.Series, *, clear_log: bool) -> None:
        execute, many = self.connection.execute, self.connection.executemany
        execute("COMMIT")  # a reader cannot become a writer once others have written
        execute(self.begin_writing)
        self.has_target()  # which refuses a table that someone has put in its place since
        many(f"DELETE FROM {self.target} WHERE item = ?", [(_value(item),) for item in gone])
        rows = zip(map(_value, changed["item"]), *(changed[name].to_list() for name in SCORE_COLUMNS), strict=True)
        many(f"INSERT INTO {self.target} VALUES ({', '.join('?' * len(SCHEMA))}) {self.upsert_clause()}", rows)
        if clear_log:
            execute(f"DELETE FROM {self.log} WHERE id <= ?", [self._last_read])
        execute("COMMIT")

    def target_statements(self) -> list[str]:
        # The same affinity lets a join use the index. INTEGER would make the id a row number, which takes no text.
        affinity = self._affinity(self.columns.item)
        kind = affinity if affinity in ("INT", "TEXT") else "BLOB"
        return [f"CREATE TABLE {self.target} (/* {self.marker()} */ item {kind} PRIMARY KEY, {_COLUMN_DEFINITIONS})"]

    def holds_integers(self, column: str, fetched: pl.Series) -> bool:
        return fetched.dtype.is_integer()

    def canonical(self, column: str, spellings: pl.Series) -> pl.Series:
        affinity, spelling, key = self._affinity(column), pl.col("spelling"), pl.col("key")
        if affinity != "REAL" and spellings.str.contains(_PLAIN_TEXT if affinity == "TEXT" else _INTEGER).all():
            return spellings  # the usual case, which this finds several times faster
        is_text = spellings.str.starts_with("'")
        text_keys = keys_of(spellings.str.strip_prefix("'").str.strip_suffix("'"))
        keys = text_keys.zip_with(is_text, spellings.str.strip_suffix(".0"))
        as_number = key.str.replace(r"^[^.]+$", "${0}.0") if affinity == "REAL" else key
        canonical = (
            pl.when((key == "") | (key.str.contains(_NUMBER_KEY) & (affinity != "TEXT")))
            .then(as_number)
            .when(is_text)
            .then("'" + key + "'")
            .otherwise(spelling)
        )
        return pl.DataFrame({"spelling": spellings, "key": keys}).select(canonical).to_series()

    def close(self) -> None:
        super().close()
        if self._lock:
            self._lock.close()

    @staticmethod
    def is_transient(error: Exception) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))

    def _log_statements(self) -> list[str]:
        marker, rater = self.marker(rater=self.columns.rater), identifier(self.columns.rater)
        statements = [f"CREATE TABLE {self.log} (/* {marker} */ id INTEGER PRIMARY KEY, rater)"]
        into_log = f"INSERT INTO {self.log} (rater)"
        for event, rows in _EVENTS.items():
            select = " UNION ".join(f"SELECT {row}.{rater}" for row in rows)
            statements.append(self._trigger(event, f"AFTER {event.upper()}", f"{into_log} {select};"))
        # OR REPLACE deletes the rows in its way without firing a trigger.
        conflicts = self._conflict_conditions()
        if displaced := "".join(f"{into_log} SELECT {rater} FROM {self.source} WHERE {each};" for each in conflicts):
            statements += [
                self._trigger(f"before_{event}", f"BEFORE {event.upper()}", displaced) for event in _DISPLACING
            ]
        return statements

    def _trigger(self, part: str, when: str, body: str) -> str:
        return (
            f"CREATE TRIGGER {identifier(self.object_name(part, self.into))} {when} ON {self.source}\nBEGIN {body} END"
        )

    def _conflict_conditions(self) -> Iterator[str]:
        """Give the conditions that find the rows of other raters which share a unique key with a new row."""
        query = """
            SELECT list.name, info.name, info.coll
            FROM pragma_index_list(:table) AS list, pragma_index_xinfo(list.name) AS info
            WHERE list."unique" AND info.key
            UNION ALL SELECT '', name, 'BINARY' FROM pragma_table_info(:table) WHERE pk AND upper(type) = 'INTEGER'
                AND NOT EXISTS (SELECT 1 FROM pragma_index_list(:table) WHERE origin = 'pk')"""
        keys: dict[str, dict[str | None, str]] = {}
        for index, column, collation in self.connection.execute(query, {"table": self._table_name}):
            keys.setdefault(index, {})[column] = collation
        for key in keys.values():
            if None not in key and self.columns.rater not in key:  # None stands for an expression
                names = [(identifier(str(name)), identifier(collation)) for name, collation in key.items()]
                yield " AND ".join(f"{name} = NEW.{name} COLLATE {collation}" for name, collation in names)

    def _drop_log_statements(self) -> list[str]:
        names = (
            self.object_name(part, self.into) for part in [*_EVENTS, *(f"before_{event}" for event in _DISPLACING)]
        )
        return [*(f"DROP TRIGGER IF EXISTS {identifier(name)}" for name in names), f"DROP TABLE IF EXISTS {self.log}"]

    def _comment(self, table: str) -> str | None:
        query = "SELECT coalesce(sql, '') FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type <> 'trigger'"
        for (sql,) in self.connection.execute(query, [_unquoted(table)]):
            match = re.match(r'CREATE TABLE "(?:[^"]|"")*" \(/\* (.*?) \*/', sql)
            return match[1] if match else ""
        return None

    def _has_triggers(self) -> bool:
        query = "SELECT lower(name) FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
        present = {name.lower() for (name,) in self.connection.execute(query, [self._table_name])}
        return present >= {self.object_name(event, self.into).lower() for event in _EVENTS}

    def _try_lock(self) -> bool:
        """An empty database beside the real one serves as a lock that ends with its process, on any system."""
        self._lock = self._lock or sqlite3.connect(self.lock_path, timeout=0, isolation_level=None)
        try:
            self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if not self.is_transient(error):
                raise
            return False
        return True

    def _spelling(self, column: str) -> str:
        return f"CASE WHEN {identifier(column)} <> '' THEN quote({identifier(column)}) END"

    def _rating_columns(self) -> str:
        rater, item, rating = self.columns
        mark = f"iif(typeof({identifier(rating)}) = 'blob', 'a blob', {identifier(rating)})"
        # An integer is its own spelling, and is fetched faster as it is.
        ids = (
            f"iif(typeof({identifier(name)}) = 'integer', {identifier(name)}, {self._spelling(name)})"
            for name in (rater, item)
        )
        return ", ".join([*ids, mark])

    def _is_logged(self) -> str:
        return f"{identifier(self.columns.rater)} IN (SELECT rater FROM {self.log})"

    def _is_among(self, raters: Collection[str]) -> str:
        return f"{identifier(self.columns.rater)} IN ({', '.join(raters)})"

    def _affinity(self, column: str) -> str:
        """Give the type to which SQLite converts the values in a column of the ratings, where it can."""
        if column not in self._affinities:
            query = "SELECT upper(type) FROM pragma_table_xinfo(?) WHERE name = ?"
            (declared,) = self.connection.execute(query, [self._table_name, column]).fetchone()
            self._affinities[column] = next(name for name, sign in _AFFINITIES.items() if re.search(sign, declared))
        return self._affinities[column]

    @property
    def _table_name(self) -> str:
        return _unquoted(self.source)


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"')


def _value(literal: str) -> object:
    """Turn a literal from SQLite's `quote` back into its value."""
    if literal[0] == "'":
        return literal[1:-1].replace("''", "'")
    if literal[0] == "X":
        return bytes.fromhex(literal[2:-1])
    return int(literal) if literal.lstrip("-").isdigit() else float(literal)
