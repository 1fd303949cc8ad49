"""The follower's life: install, follow through lost connections, uninstall."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import count
from commonscale.core.messages import Message, Quoted
from commonscale.database import Database
from commonscale.live.follow.announce import announce
from commonscale.live.follow.backend import Backend, TargetLocked
from commonscale.live.follow.columns import Columns, find_columns
from commonscale.live.follow.poller import Poller
from commonscale.live.follow.postgres import PostgresBackend
from commonscale.live.follow.source import Source
from commonscale.live.follow.sqlite import SQLiteBackend
from commonscale.live.follow.status import Status, StatusWriter
from commonscale.live.follow.synchroniser import Synchroniser
from commonscale.live.follow.validator import RowValidator
from commonscale.live.store import require_incremental
from commonscale.methods import Method
from commonscale.reading.options import ReadingOptions

POLL_SECONDS = 0.03
LONGEST_RETRY_SECONDS = 5.0


class Follower:
    """Keeps the table `into` filled with the scores of the table, view or query that the options name."""

    def __init__(self, url: str, into: str, method: Method, options: ReadingOptions) -> None:
        require_incremental(method)
        if options.is_weighted:
            method.require_weights()
        self.url, self.into, self.method, self.options = url, into, method, options
        self.validator = RowValidator(options)  # it outlives each connection, so that no row is reported twice
        self.status_writer = StatusWriter({"method": method.name} | method.given() | options.given())
        self.source = Source(options.table, options.query, options.where)
        self.database = Database.at(url)
        self.backend_type = SQLiteBackend if self.database.path else PostgresBackend
        self.columns = Columns("", "", "")  # uninstalling needs none, and must work after they are gone

    def statements(self, *, uninstall: bool) -> list[str]:
        """Give the SQL that would install or uninstall, and change nothing."""
        if not uninstall:
            self._find_columns()
        with self.database.errors(), self._connected(read_only=True) as backend:
            return backend.uninstall_statements() if uninstall else backend.install_statements()

    def uninstall(self) -> None:
        """Remove the triggers, their log and the table of scores."""
        with self.database.errors(), self._connected() as backend:
            backend.run(backend.uninstall_statements())
        if isinstance(backend, SQLiteBackend):
            backend.lock_path.unlink(missing_ok=True)

    def status(self) -> Status:
        """Find out how the follower of this target is doing, from any process."""
        with self.database.errors(), self._connected(read_only=True) as backend:
            return Status.read(backend)

    def once(self, *, install: bool) -> None:
        """Bring the scores up to date, after adding the triggers if that is asked for."""
        self._find_columns()
        with self.database.errors(), self._connected() as backend:
            if install:
                backend.run(backend.install_statements())
            self._first_round(backend, following=False)

    def follow(self) -> None:
        """Follow until interrupted. After a lost connection this starts over, as it cannot know what was committed."""
        has_run, delay = False, POLL_SECONDS
        with self.database.errors():
            while True:
                try:
                    with self.polling() as poller:
                        has_run, delay = True, POLL_SECONDS
                        while True:
                            poller.step()
                            time.sleep(POLL_SECONDS)
                except (TargetLocked, self.database.driver.Error) as error:
                    # The lock may still be that of our own lost connection.
                    if not has_run or not (isinstance(error, TargetLocked) or self.backend_type.is_transient(error)):
                        raise
                    if delay == POLL_SECONDS:
                        announce(Message("reconnecting", "{error} Trying again.", error=self.database.describe(error)))
                    time.sleep(delay := min(2 * delay, LONGEST_RETRY_SECONDS))

    @contextmanager
    def polling(self) -> Iterator[Poller]:
        """Connect and run the first round. An error that ends the connection is stored for `status`."""
        if not self.columns.rater:
            self._find_columns()
        with self._connected() as backend:
            try:
                yield Poller(self._first_round(backend, following=True), self.status_writer)
            except Exception as error:
                self.status_writer.fail(backend, self._described(error))
                raise

    def _first_round(self, backend: Backend, *, following: bool) -> Synchroniser:
        started_at = time.monotonic()
        synchroniser = Synchroniser(
            backend, self.method, self.options, self.validator, self._read_source, following=following
        )
        if not backend.has_target() and (not following or backend.is_installed()):
            backend.run(backend.target_statements())
        synchroniser.synchronise()
        self.status_writer.announce_campaigns(campaigns := synchroniser.campaigns())
        if backend.is_installed() or backend.read_status():  # otherwise the schema is to gain only the scores
            self.status_writer.start(backend, started_at)
            self.status_writer.store_campaigns(backend, campaigns)
        announce(
            Message(
                "scores_written",
                "{into} holds the scores of {items} from {ratings}.{next_step}",
                into=Quoted(self.into),
                items=count(synchroniser.n_items, "item"),
                ratings=count(synchroniser.store.n_ratings, "rating"),
                next_step=" Following." if following else "",
            )
        )
        return synchroniser

    def _read_source(self) -> pl.DataFrame:
        with self._connected(read_only=True) as backend:
            return backend.all_ratings()

    def _described(self, error: Exception) -> Message:
        if isinstance(error, DataError | OptionError):
            return error.message
        if isinstance(error, self.database.driver.Error):
            return self.database.describe(error)
        return Message("unexpected_error", "{name}", name=type(error).__name__)

    def _find_columns(self) -> None:
        self.columns, notes = find_columns(self.url, self.options)
        for note in notes:
            announce(Message(note.kind, "Note: {note}", note=note))

    @contextmanager
    def _connected(self, *, read_only: bool = False) -> Iterator[Backend]:
        with closing(self.database.connect(read_only=read_only)) as connection:
            backend = self.backend_type(self.database, connection, self.source, self.into, self.columns)
            with closing(backend):
                if not read_only:
                    backend.lock()
                yield backend
