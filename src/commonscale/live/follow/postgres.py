"""The follower's SQL for PostgreSQL."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from typing import Any

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import printable
from commonscale.core.ids import keys_of
from commonscale.core.messages import Quoted
from commonscale.database import Database, identifier, table_identifier
from commonscale.live.follow.backend import SCORE_COLUMNS, Backend, ChangeLog, of_source
from commonscale.live.follow.columns import Columns
from commonscale.live.follow.postgres_schema import column_types, family_of, tables_beneath
from commonscale.live.follow.postgres_triggers import EVENTS, function_statements, literal, trigger_statements
from commonscale.live.follow.source import QUERY_NAME, Source

_COLUMN_DEFINITIONS = ", ".join(
    f"{name} {'bigint' if kind is int else 'double precision'}" for name, kind in SCORE_COLUMNS.items()
)
_INTEGERS = ("smallint", "integer", "bigint")


class PostgresBackend(Backend):
    """Follows a table in PostgreSQL. An id's spelling is its value cast to text."""

    # Writers would queue behind a wait for a lock.
    begin_writing = "BEGIN; SET LOCAL lock_timeout = '5s'"

    def __init__(self, database: Database, connection: Any, source: Source, into: str, columns: Columns) -> None:
        # A fit may keep a transaction idle for long, floats must be read back exactly, and JIT slows these queries.
        connection.execute("SET idle_in_transaction_session_timeout = 0; SET extra_float_digits = 3; SET jit = off")
        parts = _locate(connection, source.table) if source.table else ()
        super().__init__(database, connection, ".".join(parts) or QUERY_NAME, into, columns)
        self.select = source.select(".".join(map(identifier, parts)))
        schema, name = _locate(connection, into)
        self.target = f"{identifier(schema)}.{identifier(name)}"
        self.log, self.status = (
            f"{identifier(schema)}.{identifier(self.object_name(part, name))}" for part in ("log", "status")
        )
        self._trigger_prefix = self.object_name("", name)

    @cached_property
    def source(self) -> str:
        """The source's rows, as SQL for a FROM clause. The user's text is refused if it holds a second statement."""
        with self._read_only():
            # Binary results need the extended protocol, which takes one statement only.
            self.connection.execute(f"SELECT 1 FROM ({self.select}) AS source LIMIT 0", binary=True)
        return f"({self.select}) AS source"

    def begin(self, *, following: bool) -> None:
        # TRUNCATE shows in older snapshots too, so it must be kept out before the snapshot is taken.
        tables = ", ".join(self._lockable) if following else ""
        lock = f"; LOCK TABLE {tables} IN ACCESS SHARE MODE" if tables else ""
        self.connection.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ{lock}")

    @cached_property
    def _lockable(self) -> list[str]:
        """The watched tables that this role may read. It may have rights on a view alone."""
        query = "SELECT name FROM unnest(%s::text[]) AS name WHERE has_table_privilege(name, 'SELECT')"
        return [name for (name,) in self.connection.execute(query, [list(self.watched)])]

    def _read_log(self) -> ChangeLog:
        audit = "audit" if (self.marker_of(self.log) or {}).get("format") != 1 else "false"
        # After a change of type, the log may hold what the new type cannot read.
        rater = "rater" if self._is_redefined else self._spelling("rater", like=self.columns.rater)
        rows = self.connection.execute(f"SELECT {rater}, truncated, {audit} FROM {self.log}").fetchall()
        return ChangeLog(
            [rater for rater, truncated, audit in rows if not (truncated or audit)],
            is_truncated=any(truncated for _, truncated, _ in rows),
            needs_audit=any(audit for _, _, audit in rows),
        )

    def _commit(self, changed: pl.DataFrame, gone: pl.Series, *, clear_log: bool) -> None:
        cursor, item = self.database.driver.RawCursor(self.connection), self.columns.item
        item_type = self._id_type(item)
        if len(gone):
            spelling = self._spelling("item", like=item)
            cursor.execute(
                f"DELETE FROM {self.target} WHERE {spelling} IN (SELECT unnest($1::text[]))", [gone.to_list()]
            )
        self._retype_target(changed["item"])
        if len(changed):
            rows = f"json_to_recordset($1::json) AS new(item text, {_COLUMN_DEFINITIONS})"
            select = f"SELECT item::{item_type}, {', '.join(SCORE_COLUMNS)} FROM {rows}"
            cursor.execute(f"INSERT INTO {self.target} {select} {self.upsert_clause()}", [changed.write_json()])
        if clear_log:  # the snapshot sees exactly the rows that were read, in whatever order they were committed
            cursor.execute(f"DELETE FROM {self.log}")
        cursor.execute("COMMIT")

    def _retype_target(self, items: pl.Series) -> None:
        """Give the scores' item column the type that the source's now has, if these items do not fit the old one."""
        errors, wanted = self.database.driver.errors, self._id_type(self.columns.item)
        present = column_types(self.connection, self.target)["item"]
        if present == wanted:
            return
        if _widest(present) == wanted:  # a view on the scores would block the change, so it waits until it is needed
            fits = f"SELECT bool_and(item::{present}::text = item) FROM unnest(%s::text[]) AS item"
            with suppress(errors.DataError), self.connection.transaction():
                if self.connection.execute(fits, [items.to_list()]).fetchone()[0] is not False:
                    return
        alter = f"ALTER TABLE {self.target} ALTER item TYPE {wanted} USING item::text::{wanted}"
        try:
            self.connection.execute(f"SET LOCAL lock_timeout = '5s'; {alter}")
        except (errors.FeatureNotSupported, errors.InsufficientPrivilege) as error:
            raise DataError(
                "item_retyped",
                "The items are now of type {type}, and {into} could not follow suit ({cause}). "
                "Drop the views on it, run this as its owner, and make them again: {sql}",
                type=wanted,
                into=Quoted(self.into),
                cause=self.database.describe(error),
                sql=printable(alter),
            ) from None

    def _id_type(self, column: str) -> str:
        return _widest(self._types[column])

    def is_locked(self) -> bool:
        query = "SELECT pg_try_advisory_xact_lock_shared(%s::bigint)"  # shared, so that two who ask see no follower
        return not self.connection.execute(query, [self._lock_key]).fetchone()[0]

    def now(self) -> float:
        return float(self.connection.execute("SELECT extract(epoch FROM clock_timestamp())").fetchone()[0])

    def id_text(self, spelling: str) -> str:
        return spelling

    def target_statements(self) -> list[str]:
        columns = f"item {self._id_type(self.columns.item)} PRIMARY KEY, {_COLUMN_DEFINITIONS}"
        return [
            f"CREATE TABLE {self.target} ({columns}) WITH (fillfactor = 40)",  # room to update rows in place
            f"COMMENT ON TABLE {self.target} IS {self._literal(self.marker())}",
        ]

    def holds_integers(self, column: str, fetched: pl.Series) -> bool:
        return self._types[column] in _INTEGERS

    def canonical(self, column: str, spellings: pl.Series) -> pl.Series:
        return keys_of(spellings)

    @staticmethod
    def is_transient(error: Exception) -> bool:
        from psycopg import InterfaceError, OperationalError

        return isinstance(error, OperationalError | InterfaceError)

    def _log_statements(self) -> list[str]:
        flags = ", ".join(f"{name} boolean NOT NULL DEFAULT false" for name in ("truncated", "audit"))
        statements = [
            f"CREATE TABLE {self.log} (rater text, {flags})",
            f"ALTER TABLE {self.log} REPLICA IDENTITY FULL",  # or a publication of all tables forbids deleting from it
            f"COMMENT ON TABLE {self.log} IS {self._literal(self.log_marker())}",
            *function_statements(self.connection, self.log, self.watched.values()),
        ]
        for table, rater in self.watched.items():
            statements += trigger_statements(self.connection, table, rater, self.log, self._trigger_prefix)
        return statements

    def _status_statements(self) -> list[str]:
        return [
            f"CREATE TABLE {self.status} (name text PRIMARY KEY, value text)",
            f"COMMENT ON TABLE {self.status} IS {self._literal(self.marker())}",
        ]

    def _drop_log_statements(self) -> list[str]:
        return [f"DROP FUNCTION IF EXISTS {self.log}() CASCADE", f"DROP TABLE IF EXISTS {self.log}"]

    def _comment(self, table: str) -> str | None:
        query = "SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class WHERE oid = to_regclass(%s)"
        return next((comment for (comment,) in self.connection.execute(query, [table])), None)

    def _has_triggers(self, table: str) -> bool:
        query = """SELECT count(*) FROM pg_trigger
            WHERE tgrelid = to_regclass(%s) AND tgname = ANY(%s) AND tgenabled IN ('O', 'A')"""
        names = [self._trigger_prefix + event for event in EVENTS]
        return bool(self.connection.execute(query, [table, names]).fetchone()[0] == len(names))

    def _has_any_trigger(self) -> bool:
        return self.connection.execute("SELECT to_regprocedure(%s)", [f"{self.log}()"]).fetchone()[0] is not None

    def _tables_beneath(self) -> dict[str, str | None]:
        source = self.source
        with self._read_only():
            return tables_beneath(self.connection, source, self.columns.rater)

    def _read_definitions(self) -> object:
        types = self._read_types()
        if any(column is not None and column not in types for column in self.columns):
            return types
        # A partition that was attached later has no trigger for TRUNCATE.
        family = [member for table in self.watched for member in family_of(self.connection, table)]
        return [types.get(column or "") for column in self.columns], family

    def _read_types(self) -> dict[str, str]:
        source = self.source
        with self._read_only():
            return column_types(self.connection, source)

    @cached_property
    def _types(self) -> dict[str, str]:
        return self._read_types()

    @cached_property
    def _caseless(self) -> set[str]:
        def is_caseless(column: str) -> bool:
            category = "SELECT typcategory FROM pg_type WHERE oid = %s::regtype"
            if self.connection.execute(category, [self._types[column]]).fetchone()[0] != "S":
                return False
            # The empty subquery lends its type and its collation to the letter.
            probe = f"SELECT coalesce((SELECT {of_source(column)} FROM {self.source} LIMIT 0), 'a') = 'A'"
            return bool(self.connection.execute(probe).fetchone()[0])

        return set(filter(is_caseless, (self.columns.rater, self.columns.item)))

    @contextmanager
    def _read_only(self) -> Iterator[None]:
        with self.connection.transaction(force_rollback=True):  # within a round this is a savepoint
            self.connection.execute("SET LOCAL transaction_read_only = on")
            yield

    @property
    def _lock_key(self) -> int:
        return int.from_bytes(sha256(self.log.encode()).digest()[:8], signed=True)

    def _try_lock(self) -> bool:
        return bool(self.connection.execute("SELECT pg_try_advisory_lock(%s::bigint)", [self._lock_key]).fetchone()[0])

    def _exact_spelling(self, value: str) -> str:
        return f"{value}::text"

    def _spelling(self, value: str, *, like: str) -> str:
        if like in self._caseless:
            return f'lower({value}::text COLLATE "default")'
        if self._types[like].startswith("numeric"):  # 1.0 equals 1.00
            return rf"regexp_replace({value}::text, '^(-?[0-9]+)(?:[.]0*|([.][0-9]*[1-9])0*)$', E'\\1\\2')"
        return self._exact_spelling(value)

    def _selected(self, column: str, *, is_id: bool) -> str:
        value = of_source(column)
        return self._spelling(value, like=column) if is_id else value + "::int" * (self._types[column] == "boolean")

    def _is_logged(self) -> str:
        rater = self.columns.rater
        logged = f"SELECT log.rater::{self._id_type(rater)} FROM {self.log} AS log WHERE log.rater IS NOT NULL"
        return f"{of_source(rater)} IN ({logged})"

    def _is_among(self, raters: Collection[str]) -> str:
        from psycopg.sql import quote

        rater = self.columns.rater
        return f"{of_source(rater)} = ANY({quote(list(raters), self.connection)}::{self._id_type(rater)}[])"

    def _literal(self, text: str) -> str:
        return literal(self.connection, text)


def _widest(kind: str) -> str:
    """Give a type that still holds a column's ids after the usual widening, to `bigint` or to a greater length."""
    if kind in _INTEGERS:
        return "bigint"
    return "text" if kind.startswith("character varying") else "numeric" if kind.startswith("numeric") else kind


def _locate(connection: Any, name: str) -> tuple[str, str]:
    """Give the schema and the name of a table, or those that it would get."""
    quoted = table_identifier(connection, name)
    query = """SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE pg_class.oid = to_regclass(%s)"""
    if row := connection.execute(query, [quoted]).fetchone():
        return row[0], row[1]
    schema, dot, table = name.partition(".")
    return (schema, table) if dot else (connection.execute("SELECT current_schema()").fetchone()[0] or "public", name)
