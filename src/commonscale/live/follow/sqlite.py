"""The follower's SQL for SQLite."""

import re
import sqlite3
import time
from collections.abc import Collection
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from commonscale.core.ids import keys_of
from commonscale.database import Database, identifier, sqlite_uri
from commonscale.live.follow.backend import SCHEMA, SCORE_COLUMNS, Backend, ChangeLog, names_in, of_source
from commonscale.live.follow.columns import Columns
from commonscale.live.follow.source import QUERY_NAME, Source
from commonscale.live.follow.sqlite_schema import declared_types, strictly_quoted, tables_beneath
from commonscale.live.follow.sqlite_triggers import EVENTS, trigger_statements

_COLUMN_DEFINITIONS = ", ".join(
    f"{name} {'INTEGER' if kind is int else 'REAL'}" for name, kind in SCORE_COLUMNS.items()
)
# What a column's declared type must contain for each type affinity, in the order in which SQLite tries them.
_AFFINITIES = {"INT": "INT", "TEXT": "CHAR|CLOB|TEXT", "BLOB": "BLOB|^$", "REAL": "REAL|FLOA|DOUB", "NUMERIC": ""}
_INTEGER = r"^-?[0-9]+$"
_PLAIN_TEXT = r"^'[!-~]([ -~]*[!-~])?'$"  # ASCII, with no blank at either end
_NUMBER_KEY = r"^-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?$"


class SQLiteBackend(Backend):
    """Follows a table in SQLite. A column may mix types, so an id's spelling is its SQL literal, such as `'Ann'`."""

    begin_writing = "BEGIN IMMEDIATE"

    def __init__(self, database: Database, connection: Any, source: Source, into: str, columns: Columns) -> None:
        table = (source.table or QUERY_NAME).lower()  # SQLite ignores the case of names
        super().__init__(database, connection, table, into, columns)
        self.select = strictly_quoted(source.select(identifier(source.table or "")))
        self.target = identifier(into)
        self.log, self.status = (identifier(self.object_name(part, into)) for part in ("log", "status"))
        self.lock_path = Path(
            f"{database.path and database.path.resolve()}-follower-{sha256(into.lower().encode()).hexdigest()[:8]}"
        )
        self._lock: sqlite3.Connection | None = None
        self._last_read = 0

    def begin(self, *, following: bool) -> None:
        self.connection.execute("BEGIN")

    def _read_log(self) -> ChangeLog:
        audit = "audit" if (self.marker_of(self.log) or {}).get("format") != 1 else "NULL"
        rater = self._spelling("rater", like=self.columns.rater)
        rows = self.connection.execute(f"SELECT id, {rater}, {audit} FROM {self.log} ORDER BY id").fetchall()
        self._last_read = rows[-1][0] if rows else 0  # there is one writer at a time, so later rows have higher ids
        raters = [rater for _, rater, audit in rows if not audit]
        return ChangeLog(raters, is_truncated=False, needs_audit=len(raters) < len(rows))

    def _commit(self, changed: pl.DataFrame, gone: pl.Series, *, clear_log: bool) -> None:
        execute, many = self.connection.execute, self.connection.executemany
        execute("COMMIT")  # a reader cannot become a writer once others have written
        execute(self.begin_writing)
        self.has_target()  # which refuses a table that someone has put in its place since
        if self.columns.item in self._caseless:  # one pass, as a table of format 1 has no index in this collation
            execute(f"DELETE FROM {self.target} WHERE item COLLATE NOCASE IN ({', '.join(gone)})")
        else:
            many(f"DELETE FROM {self.target} WHERE item = ?", [(_value(item),) for item in gone])
        rows = zip(map(_value, changed["item"]), *(changed[name].to_list() for name in SCORE_COLUMNS), strict=True)
        many(f"INSERT INTO {self.target} VALUES ({', '.join('?' * len(SCHEMA))}) {self.upsert_clause()}", rows)
        if clear_log:
            execute(f"DELETE FROM {self.log} WHERE id <= ?", [self._last_read])
        execute("COMMIT")

    def is_locked(self) -> bool:
        if not self.lock_path.exists():
            return False
        with closing(sqlite3.connect(f"{sqlite_uri(self.lock_path)}?mode=ro", uri=True, timeout=0)) as lock:
            try:
                lock.execute("SELECT 1 FROM sqlite_master")
            except sqlite3.OperationalError as error:
                if not self.is_transient(error):
                    raise
                return True
        return False

    def now(self) -> float:
        return time.time()

    def id_text(self, spelling: str) -> str:
        return str(_value(spelling))

    def target_statements(self) -> list[str]:
        # The same affinity lets a join use the index. INTEGER would make the id a row number, which takes no text.
        affinity = self._affinity(self.columns.item)
        kind = affinity if affinity in ("INT", "TEXT") else "BLOB"
        kind += " COLLATE NOCASE" * (self.columns.item in self._caseless)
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
        statements = [f"CREATE TABLE {self.log} (/* {self.log_marker()} */ id INTEGER PRIMARY KEY, rater, audit)"]
        for number, (table, rater) in enumerate(self.watched.items()):
            # A trigger's name is unique in the whole database.
            prefix = self.object_name(f"{number}_" if number else "", self.into)
            statements += trigger_statements(self.connection, names_in(table)[0], rater, self.log, prefix)
        return statements

    def _status_statements(self) -> list[str]:
        return [f"CREATE TABLE {self.status} (/* {self.marker()} */ name TEXT PRIMARY KEY, value TEXT)"]

    def _drop_log_statements(self) -> list[str]:
        triggers = (f"DROP TRIGGER IF EXISTS {identifier(name)}" for name in self._triggers())
        return [*triggers, f"DROP TABLE IF EXISTS {self.log}"]

    def _triggers(self) -> dict[str, str]:
        """Give the table of each trigger that writes to the log, by the trigger's name."""
        query = """SELECT name, lower(tbl_name) FROM sqlite_master
            WHERE type = 'trigger' AND name LIKE 'commonscale%' AND instr(lower(sql), lower(?))"""
        return dict(self.connection.execute(query, [f"INSERT INTO {self.log}"]))

    def _comment(self, table: str) -> str | None:
        query = "SELECT coalesce(sql, '') FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type <> 'trigger'"
        for (sql,) in self.connection.execute(query, names_in(table)):
            match = re.match(r'CREATE TABLE "(?:[^"]|"")*" \(/\* (.*?) \*/', sql)
            return match[1] if match else ""
        return None

    def _has_triggers(self, table: str) -> bool:
        names = [name for name, on in self._triggers().items() if identifier(on) == table]
        return all(any(re.search(f"(?<!_before)_{event}$", name) for name in names) for event in EVENTS)

    def _has_any_trigger(self) -> bool:
        return bool(self._triggers())

    def _tables_beneath(self) -> dict[str, str | None]:
        found = tables_beneath(self.connection, self.select, self.columns.rater)
        return {identifier(table): rater for table, rater in found.items() if table != self.into.lower()}

    def _read_definitions(self) -> object:
        query = "SELECT sql FROM sqlite_master WHERE name NOT LIKE 'commonscale%' AND type IN ('table', 'view')"
        return self.connection.execute(query).fetchall()

    @cached_property
    def _types(self) -> dict[str, str]:
        return declared_types(self.connection, self.select)

    @cached_property
    def _caseless(self) -> set[str]:
        # A compound compares by the collation of its first part.
        probe = "SELECT {} FROM {} WHERE 0 UNION SELECT 'a' UNION SELECT 'A'"
        return {
            column
            for column in (self.columns.rater, self.columns.item)
            if len(self.connection.execute(probe.format(of_source(column), self.source)).fetchall()) == 1
        }

    def _read_only(self) -> AbstractContextManager[object]:
        return nullcontext()  # the driver runs one statement at a time, and no part of a SELECT can write

    def _literal(self, text: str) -> str:
        return str(self.connection.execute("SELECT quote(?)", [text]).fetchone()[0])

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

    def _exact_spelling(self, value: str) -> str:
        return f"CASE WHEN {value} <> '' THEN quote({value}) END"

    def _spelling(self, value: str, *, like: str) -> str:
        if like in self._caseless:
            value = f"iif(typeof({value}) = 'text', lower({value}), {value})"
        if self._affinity(like) == "BLOB":  # only here can 7.0 stand beside 7
            whole = f"CAST({value} AS INTEGER)"
            value = f"iif(typeof({value}) = 'real' AND {value} = {whole}, {whole}, {value})"
        return self._exact_spelling(value)

    def _selected(self, column: str, *, is_id: bool) -> str:
        value = of_source(column)
        if is_id:  # an integer is its own spelling, and is fetched faster as it is
            return f"iif(typeof({value}) = 'integer', {value}, {self._spelling(value, like=column)})"
        return f"iif(typeof({value}) = 'blob', 'a blob', {value})"

    def _is_logged(self) -> str:
        return f"{of_source(self.columns.rater)} IN (SELECT log.rater FROM {self.log} AS log)"

    def _is_among(self, raters: Collection[str]) -> str:
        return f"{of_source(self.columns.rater)} IN ({', '.join(raters)})"

    def _affinity(self, column: str) -> str:
        """Give the type to which SQLite converts the values in a column of the source, where it can."""
        return next(name for name, sign in _AFFINITIES.items() if re.search(sign, self._types[column].upper()))


def _value(literal: str) -> object:
    """Turn a literal from SQLite's `quote` back into its value."""
    if literal[0] == "'":
        return literal[1:-1].replace("''", "'")
    if literal[0] == "X":
        return bytes.fromhex(literal[2:-1])
    return int(literal) if literal.lstrip("-").isdigit() else float(literal)
