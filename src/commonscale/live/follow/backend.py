"""What the follower needs of a database, and all of it that is the same in each. See `docs/follow-format.md`."""

import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import printable
from commonscale.core.messages import Quoted
from commonscale.database import Database, identifier
from commonscale.live.follow.columns import Columns
from commonscale.reading.sources.database import fetch

FORMAT = 2
SCORE_COLUMNS = {"rank": int, "score": float, "n": int, "mean": float, "low": float, "high": float, "primitive": float}
SCHEMA = pl.Schema({"item": str} | SCORE_COLUMNS)
LONGEST_NAME = 40  # bytes, which leaves room for what is added to it
LOCK_TIMEOUT_SECONDS = 3  # the server may need a moment to notice that the last follower was killed
LOCK_RETRY_SECONDS = 0.1


class TargetLocked(DataError):
    """Another follower is keeping the same table of scores current."""


class ChangeLog(NamedTuple):
    """What the triggers have logged since the last round."""

    raters: list[str | None]
    """The rater's spelling in each row of the log."""
    is_truncated: bool
    """Whether all ratings must be read anew, as a table was emptied at a stroke or its definition changed."""
    needs_audit: bool = False
    """Whether something changed that may concern any rater, such as a row in a table of items."""


class Backend(ABC):
    """A follower's connection to one kind of database. A round is `begin`, any reads, and `commit`.

    Ids pass in and out as spellings: text from which the database's own value can be had back exactly.
    """

    select: str
    """The SQL that selects the source's rows."""
    target: str
    """The table of scores, quoted for SQL."""
    log: str
    """The table in which the triggers log changes, quoted for SQL."""
    status: str
    """The table in which the follower says how it is doing, quoted for SQL."""
    begin_writing: str
    """The SQL that starts a transaction which will write."""

    def __init__(self, database: Database, connection: Any, table: str, into: str, columns: Columns) -> None:
        self.database, self.connection, self.table, self.into, self.columns = database, connection, table, into, columns
        self._definitions: object = None
        self._is_redefined = False
        self._case_of: dict[str, str] = {}  # how the source writes each item, where the database ignores case

    @cached_property
    def source(self) -> str:
        """The source's rows, as SQL for a FROM clause."""
        return f"({self.select}) AS source"

    @cached_property
    def watched(self) -> dict[str, str | None]:
        """The tables beneath the source, quoted for SQL, each with its column that names the rater if one does."""
        return {table: rater for table, rater in self._tables_beneath().items() if table != self.target}

    def object_name(self, part: str, into: str) -> str:
        """Name the log or a trigger that belongs to the table of scores `into`."""
        if not 0 < len(into.encode()) <= LONGEST_NAME:
            raise OptionError(
                "bad_option_value", "The name after {--into} must have 1 to {most} characters.", most=LONGEST_NAME
            )
        return f"commonscale_{into}_{part}"

    def marker(self, **more: object) -> str:
        """Give the comment which says of a table that the follower made it, and for what."""
        return "commonscale " + json.dumps({"format": FORMAT, "table": self.table} | more).replace("/", "\\/")

    def marker_of(self, table: str) -> dict[str, Any] | None:
        """Read a table's marker, or give None if there is no such table. Someone else's table is an error."""
        if (comment := self._comment(table)) is None:
            return None
        if not (match := re.fullmatch(r'commonscale (\{"format": \d+, .*\})', comment)):
            raise DataError(
                "foreign_table",
                "{table} was not made by commonscale, so it is left alone. Choose another {--into}.",
                table=printable(table),
            )
        marker: dict[str, Any] = json.loads(match[1])
        if marker["format"] > FORMAT:
            raise DataError(
                "later_format",
                "{table} was made by a later version of commonscale. Upgrade this one.",
                table=printable(table),
            )
        return marker

    def has_target(self) -> bool:
        """Say whether the table of scores exists. One that holds another table's scores is an error."""
        marker = self.marker_of(self.target)
        if marker and marker["table"] != self.table and not self._may_take_over(marker["table"]):
            raise DataError(
                "target_of_another_table",
                "{into} holds the scores of {table}. Choose another {--into}, or {--uninstall} first.",
                into=Quoted(self.into),
                table=Quoted(marker["table"]),
            )
        return marker is not None

    def _may_take_over(self, table: str) -> bool:
        """Say whether the source is a view or a query over this table, and so may carry on with its scores."""
        return any(table == ".".join(names_in(quoted)) for quoted in self.watched)

    def is_installed(self) -> bool:
        """Say whether the log and the triggers exist, for this source and its rater column."""
        self._notice_migration()
        marker = self.marker_of(self.log) or {}
        if (marker.get("table"), marker.get("rater")) != (self.table, self.columns.rater):
            return False
        logged = marker.get("watched", {})  # a table that is logged by another column than it should be is not watched
        return all(
            logged.get(table, rater) in (rater, None) and self._has_triggers(table)
            for table, rater in self.watched.items()
        )

    def _notice_migration(self) -> None:
        """If a definition has changed, forget what was known of the source and have it read anew."""
        if (definitions := self._read_definitions()) == self._definitions:
            return
        self._is_redefined, self._definitions = self._definitions is not None, definitions
        for cached in ("watched", "_lockable", "_types", "_caseless"):
            self.__dict__.pop(cached, None)
        for column in self.columns:
            if column is not None and column not in self._types:
                raise DataError(
                    "column_gone",
                    "{table} no longer has a column {column}, so the scores were left as they were. "
                    "Run the follower with the present names, first with {--install}.",
                    table=Quoted(self.table),
                    column=Quoted(column),
                )

    def lock(self) -> None:
        """Become the only follower of this target, for as long as the connection lasts."""
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        while not self._try_lock():
            if time.monotonic() > deadline:
                raise TargetLocked(
                    "target_locked",
                    "Another follower is keeping {into} current. Stop that one first.",
                    into=Quoted(self.into),
                )
            time.sleep(LOCK_RETRY_SECONDS)

    def install_statements(self) -> list[str]:
        """Give the SQL that installs the follower. It replaces an earlier log and triggers, and keeps the scores."""
        self.marker_of(self.log)  # which refuses someone else's table
        target = [] if self.has_target() else self.target_statements()
        renewal = self._drop_log_statements() if self.marker_of(self.log) or self._has_any_trigger() else []
        return [*renewal, *target, *self._log_statements()]

    def uninstall_statements(self) -> list[str]:
        self.marker_of(self.log)  # which refuses someone else's table
        tables = [table for table in (self.status, self.target) if self.marker_of(table)]
        return [*self._drop_log_statements(), *(f"DROP TABLE {table}" for table in tables)]

    def log_marker(self) -> str:
        return self.marker(rater=self.columns.rater, watched=self.watched)

    def write_status(self, values: Mapping[str, object]) -> None:
        """Store each value as JSON under its name, in a transaction of its own. Other names keep their values."""
        rows = ", ".join(
            f"({self._literal(name)}, {self._literal(json.dumps(value))})" for name, value in values.items()
        )
        upsert = f"INSERT INTO {self.status} VALUES {rows} ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        self.run([*([] if self.marker_of(self.status) else self._status_statements()), upsert])

    def read_status(self) -> dict[str, Any]:
        """Give what `write_status` has stored, which is nothing if no follower has run."""
        rows = self.connection.execute(f"SELECT name, value FROM {self.status}") if self.marker_of(self.status) else []
        return {name: json.loads(value) for name, value in rows}

    def backlog(self) -> int:
        """Count the logged changes that no round has dealt with."""
        if not self.marker_of(self.log):
            return 0
        return int(self.connection.execute(f"SELECT count(*) FROM {self.log}").fetchone()[0])

    def run(self, statements: list[str]) -> None:
        """Run the statements in one transaction."""
        for statement in (self.begin_writing, *statements, "COMMIT"):
            self.connection.execute(statement)

    def has_changes(self) -> bool:
        first = f"SELECT 1 FROM {self.log} LIMIT 1"
        return self._is_redefined or self.connection.execute(first).fetchone() is not None

    def read_log(self) -> ChangeLog:
        """Read the changes that no round has dealt with yet."""
        log, was_redefined, self._is_redefined = self._read_log(), self._is_redefined, False
        return log._replace(is_truncated=log.is_truncated or was_redefined)

    def all_ratings(self) -> pl.DataFrame:
        return self._ratings_where("true")

    def logged_ratings(self) -> pl.DataFrame:
        """Fetch the rows of the raters in the log, under the spellings that it has for them."""
        return self._ratings_where(self._is_logged())

    def ratings_of(self, raters: Collection[str]) -> pl.DataFrame:
        """Fetch the rows whose rater has exactly one of these spellings. SQL alone may take others for equal."""
        return self._ratings_where(self._is_among(raters)).filter(pl.col("rater").cast(pl.String).is_in(list(raters)))

    def _ratings_where(self, condition: str) -> pl.DataFrame:
        """Fetch `rater` and `item` as spellings or as integers, and `rating`, `weight` and `time` as stored."""
        selected = {
            field: self._selected(name, is_id=field in ("rater", "item"))
            for field, name in self.columns._asdict().items()
            if name is not None
        }
        if self.columns.item in self._caseless:
            selected["as_written"] = self._exact_spelling(of_source(self.columns.item))
        select = f"SELECT {', '.join(selected.values())} FROM {self.source} WHERE {condition}"
        with self._read_only():
            frames = list(fetch(self.connection, select, [pl.String] * len(selected)))
        whole = pl.concat(frames, how="vertical_relaxed") if frames else pl.DataFrame(schema=list(selected))
        whole.columns = list(selected)
        if "as_written" in selected:
            pairs = whole.select(pl.col("item", "as_written").cast(pl.String)).unique("item", keep="first")
            for item, as_written in pairs.iter_rows():
                self._case_of.setdefault(item, as_written)
        return whole.drop("as_written", strict=False)

    def scores(self) -> pl.DataFrame:
        """Read the table of scores, with its items as spellings."""
        columns = ", ".join([self._spelling("item", like=self.columns.item), *SCORE_COLUMNS])
        rows = self.connection.execute(f"SELECT {columns} FROM {self.target}").fetchall()
        scores = pl.DataFrame(rows, SCHEMA, orient="row")
        # Format 1 could hold two rows for one item. Without a rank, the item is written anew.
        return scores.with_columns(rank=pl.when(pl.col("item").is_unique()).then("rank")).unique("item")

    def commit(self, changed: pl.DataFrame, gone: pl.Series, *, clear_log: bool) -> None:
        """Write the scores and delete the rows of the log that were read, in one transaction."""
        if self.columns.item in self._caseless:
            for item in gone:
                self._case_of.pop(item, None)
            gone = pl.concat([gone, changed["item"]])  # the row that is there may have the item in another case
            as_written = [self._case_of.get(item, item) for item in changed["item"]]
            changed = changed.with_columns(item=pl.Series(as_written, dtype=pl.String))
        self._commit(changed, gone, clear_log=clear_log)

    def upsert_clause(self) -> str:
        return "ON CONFLICT (item) DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in SCORE_COLUMNS)

    def close(self) -> None:
        self.connection.close()

    @abstractmethod
    def begin(self, *, following: bool) -> None:
        """Start a round, all of whose reads see the database at one moment."""

    @abstractmethod
    def _read_log(self) -> ChangeLog: ...

    @abstractmethod
    def _commit(self, changed: pl.DataFrame, gone: pl.Series, *, clear_log: bool) -> None: ...

    @abstractmethod
    def is_locked(self) -> bool:
        """Say whether another connection is the follower of this target. This needs no right to write."""

    @abstractmethod
    def now(self) -> float:
        """Give the seconds since 1970 by the database's clock, on which processes on any machine agree."""

    @abstractmethod
    def id_text(self, spelling: str) -> str:
        """Give an id as a person would write it."""

    @abstractmethod
    def target_statements(self) -> list[str]:
        """Give the SQL that makes the table of scores."""

    @abstractmethod
    def holds_integers(self, column: str, fetched: pl.Series) -> bool:
        """Say whether the ids fetched from this column are all integers, each of which has only one spelling."""

    @abstractmethod
    def canonical(self, column: str, spellings: pl.Series) -> pl.Series:
        """Give the spelling that each id's key would have in this column, or "" for a blank id.

        So two canonical spellings are equal just where `core.ids` takes the ids for the same.
        """

    @staticmethod
    @abstractmethod
    def is_transient(error: Exception) -> bool:
        """Say whether trying again may help."""

    @abstractmethod
    def _log_statements(self) -> list[str]:
        """Give the SQL that makes the log and the triggers."""

    @abstractmethod
    def _drop_log_statements(self) -> list[str]:
        """Give the SQL that removes whatever exists of the log and the triggers."""

    @abstractmethod
    def _comment(self, table: str) -> str | None:
        """Give a table's comment, which may be empty, or None if there is no such table."""

    @abstractmethod
    def _status_statements(self) -> list[str]:
        """Give the SQL that makes the table of the follower's status."""

    @abstractmethod
    def _has_triggers(self, table: str) -> bool: ...

    @abstractmethod
    def _has_any_trigger(self) -> bool: ...

    @abstractmethod
    def _tables_beneath(self) -> dict[str, str | None]: ...

    @abstractmethod
    def _read_definitions(self) -> object:
        """Give a value that changes when a migration does something to the source that fires no trigger."""

    @cached_property
    @abstractmethod
    def _types(self) -> dict[str, str]:
        """The type of each of the source's columns."""

    @cached_property
    @abstractmethod
    def _caseless(self) -> set[str]:
        """The source's columns of ids in which the database ignores the case of letters."""

    @abstractmethod
    def _read_only(self) -> AbstractContextManager[object]:
        """Keep the user's SQL from writing while it runs."""

    @abstractmethod
    def _literal(self, text: str) -> str: ...

    @abstractmethod
    def _try_lock(self) -> bool: ...

    @abstractmethod
    def _exact_spelling(self, value: str) -> str:
        """Give the SQL for the spelling of an id just as it is stored."""

    @abstractmethod
    def _spelling(self, value: str, *, like: str) -> str:
        """Give the SQL for an id's spelling, which is the same for all values that the column `like` holds equal."""

    @abstractmethod
    def _selected(self, column: str, *, is_id: bool) -> str:
        """Give the SQL that selects a column of the source."""

    @abstractmethod
    def _is_logged(self) -> str:
        """Give the SQL condition that a row's rater is in the log."""

    @abstractmethod
    def _is_among(self, raters: Collection[str]) -> str:
        """Give the SQL condition that a row's rater has one of these spellings."""


def of_source(column: str) -> str:
    """Name a column of the source. SQLite would read an unknown name as text if it stood alone."""
    return f"source.{identifier(column)}"


def names_in(quoted: str) -> list[str]:
    """Split a quoted name, such as `"public"."reviews"`, into its parts."""
    return [name.replace('""', '"') for name in re.findall(r'"((?:[^"]|"")*)"', quoted)]
