"""What a follower stores about itself beside the scores, and what another process makes of that."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

import polars as pl

from commonscale.analysis.campaigns import campaign_notes_of, evidence
from commonscale.core.errors import DataError
from commonscale.core.formatting import count, printable
from commonscale.core.messages import Message, Option, Quoted, for_command
from commonscale.live.follow.announce import announce
from commonscale.live.follow.backend import Backend

HEARTBEAT_SECONDS = 2.0

State = Literal["current", "behind", "stuck", "dead"]


class Status(NamedTuple):
    """A follower as another process sees it. All times are by the database's clock."""

    is_running: bool
    """Whether a process holds the follower's lock."""
    silence: float
    """The seconds since the last heartbeat."""
    lag: float
    """The seconds for which a logged change may have waited."""
    backlog: int
    """The rows in the log."""
    last_error: str | None
    campaigns: list[dict[str, Any]]

    @classmethod
    def read(cls, backend: Backend) -> Self:
        stored = backend.read_status()
        if "heartbeat" not in stored:
            raise DataError(
                "no_status",
                "No follower has kept {into} current in {database}. Check {--into}, or begin with {--install}.",
                into=Quoted(backend.into),
                database=backend.database.name,
            )
        backlog, now, heartbeat, error = backend.backlog(), backend.now(), stored["heartbeat"], stored.get("error")
        return cls(
            is_running=backend.is_locked(),
            silence=max(now - heartbeat["at"], 0),
            lag=max(now - heartbeat["current_as_of"], 0) if backlog else 0,
            backlog=backlog,
            last_error=error and f"{datetime.fromtimestamp(error['at'], UTC):%Y-%m-%d %H:%M:%S} UTC, {error['text']}",
            campaigns=stored.get("campaigns", []),
        )

    def state(self, max_lag: float) -> State:
        """Judge the follower, given the seconds for which it may be silent or leave a change waiting."""
        if not self.is_running:
            return "dead"
        if self.silence > max_lag:
            return "stuck"
        return "behind" if self.lag > max_lag else "current"

    def lines(self, max_lag: float) -> list[str]:
        lines = [
            f"state: {self.state(max_lag)}",
            f"heartbeat: {self.silence:.1f} s ago",
            f"lag: {self.lag:.1f} s",
            f"backlog: {count(self.backlog, 'change')}",
            f"last error: {self.last_error or 'none'}",
            *(f"campaign: {_in_short(campaign)}" for campaign in self.campaigns),
        ]
        return list(map(printable, lines))


class StatusWriter:
    """Stores a follower's heartbeat, options, last error and campaigns. It outlives each connection."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = {name: _as_flag(name, value) for name, value in options.items()}
        self._error: tuple[float, str] | None = None  # one that could not be stored yet, and when it was met
        self._announced: set[str] = set()  # the items whose campaigns have been reported
        self._campaigns: list[dict[str, Any]] | None = None
        self._beaten_at = -float("inf")

    def start(self, backend: Backend, current_as_of: float) -> None:
        """Store the options after a connection's first round, and say so if they are not those of the last run."""
        before = backend.read_status().get("options", self._options)
        if before != self._options:
            announce(
                Message(
                    "options_changed",
                    "Note: The options have changed, so all scores were worked out anew. Before: {old}. Now: {new}.",
                    old=_only_in(before, self._options),
                    new=_only_in(self._options, before),
                )
            )
        backend.write_status({"options": self._options})
        self._campaigns = None
        self._store_error(backend)
        self.beat(backend, current_as_of)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._beaten_at >= HEARTBEAT_SECONDS

    def beat(self, backend: Backend, current_as_of: float) -> None:
        """Store a heartbeat. The scores hold every change logged before `current_as_of`, by `time.monotonic`."""
        now, self._beaten_at = backend.now(), time.monotonic()
        backend.write_status({"heartbeat": {"at": now, "current_as_of": now - (self._beaten_at - current_as_of)}})

    def fail(self, backend: Backend, error: Message) -> None:
        """Store an error now if the connection still allows it, and otherwise after the next one is made."""
        self._error = time.monotonic(), for_command(error)
        with suppress(backend.database.driver.Error):
            backend.connection.rollback()
            if backend.read_status():  # without it nothing was installed, and the schema must stay as it is
                self._store_error(backend)

    def announce_campaigns(self, table: pl.DataFrame | None) -> None:
        """Report the campaigns that are new since the last call, in the words of `score`."""
        if table is not None:
            for note in campaign_notes_of(table.filter(~pl.col("item").is_in(list(self._announced)))):
                announce(Message(note.kind, "Note: {note}", note=note))
        self._announced = set() if table is None else set(table["item"])

    def store_campaigns(self, backend: Backend, table: pl.DataFrame | None) -> None:
        campaigns = [] if table is None else table.with_columns(pl.col(pl.Float64).round_sig_figs(3)).to_dicts()
        if campaigns != self._campaigns:
            backend.write_status({"campaigns": campaigns})
            self._campaigns = campaigns

    def _store_error(self, backend: Backend) -> None:
        if self._error:
            met_at, text = self._error
            backend.write_status({"error": {"at": backend.now() - (time.monotonic() - met_at), "text": text}})
            self._error = None


def _as_flag(name: str, value: Any) -> str:
    if isinstance(value, dict):
        value = tuple(f"{word}={number:g}" for word, number in sorted(value.items()))
    return Option(name, value).worded("command")


def _only_in(options: dict[str, str], others: dict[str, str]) -> str:
    return printable(" ".join(flag for name, flag in options.items() if others.get(name) != flag)) or "the defaults"


def _in_short(campaign: dict[str, Any]) -> str:
    return f"item {Quoted(campaign['item'])}, {campaign['discount']:.0%} discounted: {evidence(campaign)}"
