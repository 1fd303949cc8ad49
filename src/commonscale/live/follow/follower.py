"""The follower's life: install, follow through lost connections, uninstall."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from commonscale.core.formatting import count
from commonscale.core.messages import Message, Quoted
from commonscale.database import Database
from commonscale.live.follow.announce import announce
from commonscale.live.follow.backend import Backend, TargetLocked
from commonscale.live.follow.columns import Columns, find_columns
from commonscale.live.follow.postgres import PostgresBackend
from commonscale.live.follow.source import Source
from commonscale.live.follow.sqlite import SQLiteBackend
from commonscale.live.follow.synchroniser import Synchroniser
from commonscale.live.follow.validator import RowValidator
from commonscale.live.store import require_incremental
from commonscale.methods import Method
from commonscale.reading.options import ReadingOptions

POLL_SECONDS = 0.03
TRIGGER_CHECK_SECONDS = 2.0
LONGEST_RETRY_SECONDS = 5.0
# After a pause in the changes the scores are made exact. It must last so many seconds, and as long as so many fits.
QUIET_SECONDS, QUIET_FITS = 0.5, 10


class Follower:
    """Keeps the table `into` filled with the scores of the table of ratings that the options name."""

    def __init__(self, url: str, into: str, method: Method, options: ReadingOptions) -> None:
        require_incremental(method)
        self.url, self.into, self.method, self.options = url, into, method, options
        self.validator = RowValidator(options)  # it outlives each connection, so that no row is reported twice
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

    def once(self, *, install: bool) -> None:
        """Bring the scores up to date, after adding the triggers if that is asked for."""
        self._find_columns()
        with self.database.errors(), self._connected() as backend:
            if install:
                backend.run(backend.install_statements())
            self._first_round(backend, following=False)

    def follow(self) -> None:
        """Follow until interrupted. After a lost connection this starts over, as it cannot know what was committed."""
        self._find_columns()
        has_run, delay = False, POLL_SECONDS
        with self.database.errors():
            while True:
                try:
                    with self._connected() as backend:
                        synchroniser = self._first_round(backend, following=True)
                        has_run, delay = True, POLL_SECONDS
                        self._poll(synchroniser)
                except (TargetLocked, self.database.driver.Error) as error:
                    # The lock may still be that of our own lost connection.
                    if not has_run or not (isinstance(error, TargetLocked) or self.backend_type.is_transient(error)):
                        raise
                    if delay == POLL_SECONDS:
                        announce(Message("reconnecting", "{error} Trying again.", error=self.database.describe(error)))
                    time.sleep(delay := min(2 * delay, LONGEST_RETRY_SECONDS))

    def _poll(self, synchroniser: Synchroniser) -> None:
        changed_at = checked_at = time.monotonic()
        while True:
            quiet_seconds = max(QUIET_SECONDS, QUIET_FITS * synchroniser.fit_seconds)
            if synchroniser.backend.has_changes():
                synchroniser.synchronise()
                changed_at = time.monotonic()
            elif synchroniser.store.n_changes and time.monotonic() - changed_at > quiet_seconds:
                synchroniser.synchronise(refit=True)
            elif time.monotonic() - checked_at > TRIGGER_CHECK_SECONDS:  # a migration may have dropped the triggers
                synchroniser.check_installation()
                checked_at = time.monotonic()
            time.sleep(POLL_SECONDS)

    def _first_round(self, backend: Backend, *, following: bool) -> Synchroniser:
        synchroniser = Synchroniser(backend, self.method, self.options, self.validator, following=following)
        if not backend.has_target() and (not following or backend.is_installed()):
            backend.run(backend.target_statements())
        synchroniser.synchronise()
        announce(
            Message(
                "scores_written",
                "{into} holds the scores of {items} from {ratings}.{next_step}",
                into=Quoted(self.into),
                items=count(len(synchroniser.store.item_codes), "item"),
                ratings=count(synchroniser.store.n_ratings, "rating"),
                next_step=" Following." if following else "",
            )
        )
        return synchroniser

    def _find_columns(self) -> None:
        self.columns, notes = find_columns(self.url, self.options)
        for note in notes:
            announce(Message(note.kind, "Note: {note}", note=note))

    @contextmanager
    def _connected(self, *, read_only: bool = False) -> Iterator[Backend]:
        with closing(self.database.connect(read_only=read_only)) as connection:
            source = Source(self.options.table, self.options.query, self.options.where)
            backend = self.backend_type(self.database, connection, source, self.into, self.columns)
            with closing(backend):
                if not read_only:
                    backend.lock()
                yield backend
