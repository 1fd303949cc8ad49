"""What the follower needs of a database, and all of it that is the same in each. `docs/live.md` has the format."""

import json
import re
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Any, NamedTuple

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import flag, printable, quoted
from commonscale.database import Database
from commonscale.reading.layout.columns import find_layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.database import fetch, open_database

FORMAT = 1
SCORE_COLUMNS = {"rank": int, "score": float, "n": int, "mean": float, "low": float, "high": float, "primitive": float}
SCHEMA = pl.Schema({"item": str} | SCORE_COLUMNS)
LONGEST_NAME = 40  # bytes, which leaves room for what is added to it
CLAIM_SECONDS = 3  # the server may need a moment to notice that the last follower was killed


class Taken(DataError):
    """Another follower is at work."""


class Columns(NamedTuple):
    rater: str
    item: str
    rating: str

    @classmethod
    def of(cls, url: str, options: ReadingOptions) -> tuple["Columns", tuple[str, ...]]:
        with ExitStack() as resources:
            table = open_database(url, options, resources)
            layout = find_layout(table, options)
        found = [*layout.ids.get("rater", []), *layout.ids.get("item", []), *layout.marks]
        if layout.across or "rater" not in layout.ids or len(found) != 3:
            raise OptionError(
                f"{table.name} needs one column each for the rater, the item and the rating. "
                f"Name them with {flag('rater')}, --item and --rating."
            )
        return cls(*(table.headers[at] for at in found)), layout.notes


class Log(NamedTuple):
    raters: list[str | None]
    """One for each row of the log."""
    is_truncated: bool


class Site(ABC):
    """One connection. A cycle is `begin`, any reads, `write` and `commit`."""

    source: str
    target: str
    log: str
    """These three are names as SQL needs them."""

    def __init__(self, database: Database, connection: Any, table: str, into: str, columns: Columns) -> None:
        self.database, self.connection, self.table, self.into, self.columns = database, connection, table, into, columns

    def name_of(self, part: str, into: str) -> str:
        if not 0 < len(into.encode()) <= LONGEST_NAME:
            raise OptionError(f"The name after --into must have 1 to {LONGEST_NAME} characters.")
        return f"commonscale_{into}_{part}"

    def marker(self, **more: str) -> str:
        """The comment that says of a table that the follower made it, and for what."""
        return "commonscale " + json.dumps({"format": FORMAT, "table": self.table} | more).replace("/", "\\/")

    def owned(self, table: str) -> dict[str, Any] | None:
        """A table's marker, or None if there is no such table. Someone else's table is an error."""
        if (comment := self._comment(table)) is None:
            return None
        if not (found := re.fullmatch(r'commonscale (\{"format": \d+, .*\})', comment)):
            raise DataError(
                f"{printable(table)} was not made by commonscale, so it is left alone. Choose another --into."
            )
        marker: dict[str, Any] = json.loads(found[1])
        if marker["format"] > FORMAT:
            raise DataError(f"{printable(table)} was made by a later version of commonscale. Upgrade this one.")
        return marker

    def has_target(self) -> bool:
        marker = self.owned(self.target)
        if marker and marker["table"] != self.table:
            raise DataError(
                f"{quoted(self.into)} holds the scores of {quoted(marker['table'])}. "
                "Choose another --into, or --uninstall first."
            )
        return marker is not None

    def is_installed(self) -> bool:
        marker = self.owned(self.log) or {}
        return (marker.get("table"), marker.get("rater")) == (self.table, self.columns.rater) and self._has_triggers()

    def claim(self) -> None:
        """Be the only follower of this target, for as long as the connection lasts."""
        deadline = time.monotonic() + CLAIM_SECONDS
        while not self._try_lock():
            if time.monotonic() > deadline:
                raise Taken(f"Another follower is keeping {quoted(self.into)} current. Stop that one first.")
            time.sleep(0.1)

    def install_statements(self) -> list[str]:
        renewal = self._drop_log() if self.owned(self.log) or self._has_triggers() else []
        return [*renewal, *([] if self.has_target() else self.create_target()), *self._create_log()]

    def uninstall_statements(self) -> list[str]:
        self.owned(self.log)
        return [*self._drop_log(), *([f"DROP TABLE {self.target}"] if self.owned(self.target) else [])]

    def run(self, statements: list[str]) -> None:
        """All or none."""
        for statement in (self.begin_writing, *statements, "COMMIT"):
            self.connection.execute(statement)

    def has_changes(self) -> bool:
        return self.connection.execute(f"SELECT 1 FROM {self.log} LIMIT 1").fetchone() is not None

    def ratings(self, *, only_logged: bool) -> pl.DataFrame:
        """rater and item as text, and the rating as it is stored."""
        frames = list(fetch(self.connection, self._select_ratings(only_logged), [pl.String] * 3))
        whole = pl.concat(frames, how="vertical_relaxed") if frames else pl.DataFrame(schema=["0", "1", "2"])
        return whole.select(rater=pl.nth(0).cast(pl.String), item=pl.nth(1).cast(pl.String), rating=pl.nth(2))

    def scores(self) -> pl.DataFrame:
        columns = ", ".join([self._as_key("item"), *SCORE_COLUMNS])
        return pl.DataFrame(
            self.connection.execute(f"SELECT {columns} FROM {self.target}").fetchall(), SCHEMA, orient="row"
        )

    def upsert_clause(self) -> str:
        return "ON CONFLICT (item) DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in SCORE_COLUMNS)

    def close(self) -> None:
        self.connection.close()

    begin_writing = "BEGIN"

    @abstractmethod
    def begin(self, *, following: bool) -> None:
        """All reads from here on see one moment."""

    @abstractmethod
    def read_log(self) -> Log: ...

    @abstractmethod
    def commit(self, changed: pl.DataFrame, gone: pl.Series, *, clear_log: bool) -> None:
        """Write the scores and delete the rows of the log that were read, in one transaction."""

    @abstractmethod
    def create_target(self) -> list[str]: ...

    @staticmethod
    @abstractmethod
    def is_passing(error: Exception) -> bool:
        """Whether trying again may help."""

    @abstractmethod
    def _create_log(self) -> list[str]: ...

    @abstractmethod
    def _drop_log(self) -> list[str]: ...

    @abstractmethod
    def _comment(self, table: str) -> str | None: ...

    @abstractmethod
    def _has_triggers(self) -> bool: ...

    @abstractmethod
    def _try_lock(self) -> bool: ...

    @abstractmethod
    def _as_key(self, column: str) -> str:
        """SQL for an id as text, from which the id can be had back."""

    @abstractmethod
    def _select_ratings(self, only_logged: bool) -> str: ...
