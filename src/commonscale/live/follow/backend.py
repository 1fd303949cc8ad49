"""What the follower needs of a database, and all of it that is the same in each. `docs/live.md` has the format."""

import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, NamedTuple

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import printable
from commonscale.core.messages import Quoted
from commonscale.database import Database
from commonscale.live.follow.columns import Columns
from commonscale.reading.sources.database import fetch

FORMAT = 1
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
    """Whether the table of ratings was emptied at a stroke, which logs no raters."""


class Backend(ABC):
    """A follower's connection to one kind of database. A round is `begin`, any reads, and `commit`.

    Ids pass in and out as spellings: text from which the database's own value can be had back exactly.
    """

    source: str
    """The table of ratings, quoted for SQL."""
    target: str
    """The table of scores, quoted for SQL."""
    log: str
    """The table in which the triggers log changes, quoted for SQL."""
    begin_writing: str
    """The SQL that starts a transaction which will write."""

    def __init__(self, database: Database, connection: Any, table: str, into: str, columns: Columns) -> None:
        self.database, self.connection, self.table, self.into, self.columns = database, connection, table, into, columns

    def object_name(self, part: str, into: str) -> str:
        """Name the log or a trigger that belongs to the table of scores `into`."""
        if not 0 < len(into.encode()) <= LONGEST_NAME:
            raise OptionError(
                "bad_option_value", "The name after {--into} must have 1 to {most} characters.", most=LONGEST_NAME
            )
        return f"commonscale_{into}_{part}"

    def marker(self, **more: str) -> str:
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
        if marker and marker["table"] != self.table:
            raise DataError(
                "target_of_another_table",
                "{into} holds the scores of {table}. Choose another {--into}, or {--uninstall} first.",
                into=Quoted(self.into),
                table=Quoted(marker["table"]),
            )
        return marker is not None

    def is_installed(self) -> bool:
        """Say whether the log and the triggers exist, for this table and its rater column."""
        marker = self.marker_of(self.log) or {}
        return (marker.get("table"), marker.get("rater")) == (self.table, self.columns.rater) and self._has_triggers()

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
        renewal = self._drop_log_statements() if self.marker_of(self.log) or self._has_triggers() else []
        return [*renewal, *([] if self.has_target() else self.target_statements()), *self._log_statements()]

    def uninstall_statements(self) -> list[str]:
        self.marker_of(self.log)  # which refuses someone else's table
        return [*self._drop_log_statements(), *([f"DROP TABLE {self.target}"] if self.marker_of(self.target) else [])]

    def run(self, statements: list[str]) -> None:
        """Run the statements in one transaction."""
        for statement in (self.begin_writing, *statements, "COMMIT"):
            self.connection.execute(statement)

    def has_changes(self) -> bool:
        return self.connection.execute(f"SELECT 1 FROM {self.log} LIMIT 1").fetchone() is not None

    def all_ratings(self) -> pl.DataFrame:
        return self._ratings_where("true")

    def logged_ratings(self) -> pl.DataFrame:
        """Fetch the rows of the raters in the log, under the spellings that it has for them."""
        return self._ratings_where(self._is_logged())

    def ratings_of(self, raters: Collection[str]) -> pl.DataFrame:
        """Fetch the rows whose rater has exactly one of these spellings. SQL alone may take others for equal."""
        return self._ratings_where(self._is_among(raters)).filter(pl.col("rater").cast(pl.String).is_in(list(raters)))

    def _ratings_where(self, condition: str) -> pl.DataFrame:
        """Fetch `rater` and `item` as spellings or as integers, and `rating` as it is stored."""
        select = f"SELECT {self._rating_columns()} FROM {self.source} WHERE {condition}"
        frames = list(fetch(self.connection, select, [pl.String] * len(self.columns)))
        whole = pl.concat(frames, how="vertical_relaxed") if frames else pl.DataFrame(schema=["0", "1", "2"])
        return whole.select(rater=pl.nth(0), item=pl.nth(1), rating=pl.nth(2))

    def scores(self) -> pl.DataFrame:
        """Read the table of scores, with its items as spellings."""
        columns = ", ".join([self._spelling("item"), *SCORE_COLUMNS])
        return pl.DataFrame(
            self.connection.execute(f"SELECT {columns} FROM {self.target}").fetchall(), SCHEMA, orient="row"
        )

    def upsert_clause(self) -> str:
        return "ON CONFLICT (item) DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in SCORE_COLUMNS)

    def close(self) -> None:
        self.connection.close()

    @abstractmethod
    def begin(self, *, following: bool) -> None:
        """Start a round, all of whose reads see the database at one moment."""

    @abstractmethod
    def read_log(self) -> ChangeLog:
        """Read the changes that no round has dealt with yet."""

    @abstractmethod
    def commit(self, changed: pl.DataFrame, gone: pl.Series, *, clear_log: bool) -> None:
        """Write the scores and delete the rows of the log that were read, in one transaction."""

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
    def _has_triggers(self) -> bool: ...

    @abstractmethod
    def _try_lock(self) -> bool: ...

    @abstractmethod
    def _spelling(self, column: str) -> str:
        """Give the SQL for the spelling of the id in a column."""

    @abstractmethod
    def _rating_columns(self) -> str:
        """Give the SQL that selects the rater's spelling, the item's spelling and the rating."""

    @abstractmethod
    def _is_logged(self) -> str:
        """Give the SQL condition that a row's rater is in the log."""

    @abstractmethod
    def _is_among(self, raters: Collection[str]) -> str:
        """Give the SQL condition that a row's rater has one of these spellings."""
