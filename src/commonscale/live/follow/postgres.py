"""The follower's SQL for PostgreSQL."""

from collections.abc import Collection
from functools import cached_property
from hashlib import sha256
from typing import Any

import polars as pl

from commonscale.core.ids import keys_of
from commonscale.database import Database, identifier, table_identifier
from commonscale.live.follow.backend import SCORE_COLUMNS, Backend, ChangeLog
from commonscale.live.follow.columns import Columns

_COLUMN_DEFINITIONS = ", ".join(
    f"{name} {'bigint' if kind is int else 'double precision'}" for name, kind in SCORE_COLUMNS.items()
)

_TRANSITION_TABLES = {
    "insert": "NEW TABLE AS new_rows",
    "update": "OLD TABLE AS old_rows NEW TABLE AS new_rows",
    "delete": "OLD TABLE AS old_rows",
}
_TRIGGER_BODY = """
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO {log} {new};
    ELSIF TG_OP = 'UPDATE' THEN
        INSERT INTO {log} {old} UNION ALL ({new} EXCEPT {old});
    ELSIF TG_OP = 'DELETE' THEN
        INSERT INTO {log} {old};
    ELSE
        INSERT INTO {log} VALUES (NULL, true);
    END IF;
    RETURN NULL;
END
"""


class PostgresBackend(Backend):
    """Follows a table in PostgreSQL. An id's spelling is its value cast to text."""

    # Writers would queue behind a wait for a lock.
    begin_writing = "BEGIN; SET LOCAL lock_timeout = '5s'"

    def __init__(self, database: Database, connection: Any, table: str, into: str, columns: Columns) -> None:
        # A fit may keep a transaction idle for long, floats must be read back exactly, and JIT slows these queries.
        connection.execute("SET idle_in_transaction_session_timeout = 0; SET extra_float_digits = 3; SET jit = off")
        schema, name = _locate(connection, table)
        super().__init__(database, connection, f"{schema}.{name}", into, columns)
        self.source = f"{identifier(schema)}.{identifier(name)}"
        schema, name = _locate(connection, into)
        self.target = f"{identifier(schema)}.{identifier(name)}"
        self.log = f"{identifier(schema)}.{identifier(self.object_name('log', name))}"
        self._triggers = {event: self.object_name(event, name) for event in (*_TRANSITION_TABLES, "truncate")}

    def begin(self, *, following: bool) -> None:
        # TRUNCATE shows in older snapshots too, so it must be kept out before the snapshot is taken.
        lock = f"; LOCK TABLE {self.source} IN ACCESS SHARE MODE" * following
        self.connection.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ{lock}")

    def read_log(self) -> ChangeLog:
        rows = self.connection.execute(f"SELECT rater, truncated FROM {self.log}").fetchall()
        return ChangeLog([rater for rater, truncated in rows if not truncated], any(truncated for _, truncated in rows))

    def commit(self, changed: pl.DataFrame, gone: pl.Series, *, clear_log: bool) -> None:
        cursor, item_type = self.database.driver.RawCursor(self.connection), self._types[self.columns.item]
        if len(gone):
            cursor.execute(
                f"DELETE FROM {self.target} WHERE item IN (SELECT unnest($1::text[])::{item_type})", [gone.to_list()]
            )
        if len(changed):
            rows = f"json_to_recordset($1::json) AS new(item text, {_COLUMN_DEFINITIONS})"
            select = f"SELECT item::{item_type}, {', '.join(SCORE_COLUMNS)} FROM {rows}"
            cursor.execute(f"INSERT INTO {self.target} {select} {self.upsert_clause()}", [changed.write_json()])
        if clear_log:  # the snapshot sees exactly the rows that were read, in whatever order they were committed
            cursor.execute(f"DELETE FROM {self.log}")
        cursor.execute("COMMIT")

    def target_statements(self) -> list[str]:
        columns = f"item {self._types[self.columns.item]} PRIMARY KEY, {_COLUMN_DEFINITIONS}"
        return [
            f"CREATE TABLE {self.target} ({columns}) WITH (fillfactor = 40)",  # room to update rows in place
            f"COMMENT ON TABLE {self.target} IS {self._literal(self.marker())}",
        ]

    def holds_integers(self, column: str, fetched: pl.Series) -> bool:
        return self._types[column] in ("smallint", "integer", "bigint")

    def canonical(self, column: str, spellings: pl.Series) -> pl.Series:
        return keys_of(spellings)

    @staticmethod
    def is_transient(error: Exception) -> bool:
        from psycopg import InterfaceError, OperationalError

        return isinstance(error, OperationalError | InterfaceError)

    def _log_statements(self) -> list[str]:
        # A trigger for each statement costs less, but misses what is written through a parent or a partition.
        family = "SELECT 1 FROM pg_inherits WHERE oid IN (inhrelid, inhparent)"
        query = f"SELECT relkind = 'p' OR EXISTS ({family}) FROM pg_class WHERE oid = %s::regclass"
        (by_row,) = self.connection.execute(query, [self.source]).fetchone()
        select = {
            row: f'SELECT {row}.{identifier(self.columns.rater)}::text COLLATE "C"'
            + f" FROM {row}_rows AS {row}" * (not by_row)
            for row in ("old", "new")
        }
        body = "\n#variable_conflict use_column" + _TRIGGER_BODY.format(log=self.log, **select)
        scopes = {
            event: "FOR EACH ROW" if by_row else f"REFERENCING {rows}" for event, rows in _TRANSITION_TABLES.items()
        }
        quote = "$body$" if "$body" not in body else f"$body{sha256(body.encode()).hexdigest()}$"
        return [
            f"CREATE TABLE {self.log} (rater text, truncated boolean NOT NULL DEFAULT false)",
            f"COMMENT ON TABLE {self.log} IS {self._literal(self.marker(rater=self.columns.rater))}",
            # It runs with its owner's rights, so that writers need none on the log.
            f"CREATE FUNCTION {self.log}() RETURNS trigger LANGUAGE plpgsql\n"
            f"SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS {quote}{body}{quote}",
            f"REVOKE ALL ON FUNCTION {self.log}() FROM PUBLIC",
            *(
                f"CREATE TRIGGER {identifier(name)} AFTER {event.upper()} ON {self.source}\n"
                f"{scopes.get(event, 'FOR EACH STATEMENT')} EXECUTE FUNCTION {self.log}()"
                for event, name in self._triggers.items()
            ),
        ]

    def _drop_log_statements(self) -> list[str]:
        return [f"DROP FUNCTION IF EXISTS {self.log}() CASCADE", f"DROP TABLE IF EXISTS {self.log}"]

    def _comment(self, table: str) -> str | None:
        query = "SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class WHERE oid = to_regclass(%s)"
        return next((comment for (comment,) in self.connection.execute(query, [table])), None)

    def _has_triggers(self) -> bool:
        query = (
            "SELECT count(*) FROM pg_trigger WHERE tgrelid = to_regclass(%s) AND tgname = ANY(%s) AND tgenabled <> 'D'"
        )
        (n_enabled,) = self.connection.execute(query, [self.source, [*self._triggers.values()]]).fetchone()
        return bool(n_enabled == len(self._triggers))

    def _try_lock(self) -> bool:
        key = int.from_bytes(sha256(self.log.encode()).digest()[:8], signed=True)
        return bool(self.connection.execute("SELECT pg_try_advisory_lock(%s::bigint)", [key]).fetchone()[0])

    def _spelling(self, column: str) -> str:
        return f"{identifier(column)}::text"

    def _rating_columns(self) -> str:
        rater, item, rating = self.columns
        mark = identifier(rating) + "::int" * (self._types[rating] == "boolean")
        return f"{self._spelling(rater)}, {self._spelling(item)}, {mark}"

    def _is_logged(self) -> str:
        rater = self.columns.rater
        logged = f"SELECT log.rater::{self._types[rater]} FROM {self.log} AS log WHERE log.rater IS NOT NULL"
        return f"{identifier(rater)} IN ({logged})"

    def _is_among(self, raters: Collection[str]) -> str:
        from psycopg.sql import quote

        return f"{self._spelling(self.columns.rater)} = ANY({quote(list(raters), self.connection)})"

    @cached_property
    def _types(self) -> dict[str, str]:
        """The SQL type of each column in the table of ratings."""
        query = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = %s::regclass"
        return dict(self.connection.execute(query, [self.source]).fetchall())

    def _literal(self, text: str) -> str:
        return str(self.connection.execute("SELECT quote_literal(%s::text)", [text]).fetchone()[0])


def _locate(connection: Any, name: str) -> tuple[str, str]:
    """Give the schema and the name of a table, or those that it would get."""
    quoted = table_identifier(connection, name)
    query = """SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE pg_class.oid = to_regclass(%s)"""
    if row := connection.execute(query, [quoted]).fetchone():
        return row[0], row[1]
    schema, dot, table = name.partition(".")
    return (schema, table) if dot else (connection.execute("SELECT current_schema()").fetchone()[0] or "public", name)
