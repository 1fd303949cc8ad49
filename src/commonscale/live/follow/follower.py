"""The follower's life: install, follow through lost connections, uninstall."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from commonscale.core.formatting import count, quoted
from commonscale.database import Database
from commonscale.live.follow.cycle import Cycle
from commonscale.live.follow.postgres import Postgres
from commonscale.live.follow.sieve import Sieve
from commonscale.live.follow.site import Columns, Site, Taken
from commonscale.live.follow.sqlite import SQLite
from commonscale.live.store import require_incremental
from commonscale.methods import Method
from commonscale.reading.options import ReadingOptions

POLL, CHECK_EVERY, LONGEST_RETRY = 0.03, 2.0, 5.0  # seconds
# After a pause this long the scores are made exact. Where a fit takes long, the pause must be longer.
QUIET_SECONDS, QUIET_FITS = 0.5, 10

say = logging.getLogger("commonscale").warning


class Follower:
    def __init__(self, url: str, into: str, method: Method, options: ReadingOptions) -> None:
        require_incremental(method)
        self.method = method
        self.url, self.into, self.options, self.sieve = url, into, options, Sieve(options)
        self.database = Database.at(url)
        self.kind = SQLite if self.database.path else Postgres
        self.columns = Columns("", "", "")

    def statements(self, *, uninstall: bool) -> list[str]:
        if not uninstall:
            self._find_columns()
        with self.database.errors(), self._connected(claim=False) as site:
            return site.uninstall_statements() if uninstall else site.install_statements()

    def uninstall(self) -> None:
        with self.database.errors(), self._connected() as site:
            site.run(site.uninstall_statements())
        if isinstance(site, SQLite):
            site.lock_path.unlink(missing_ok=True)

    def once(self, *, install: bool) -> None:
        self._find_columns()
        with self.database.errors(), self._connected() as site:
            if install:
                site.run(site.install_statements())
            self._started(site, following=False)

    def follow(self) -> None:
        """Until it is interrupted. After a lost connection it starts over, as it cannot know what was committed."""
        self._find_columns()
        has_run, delay = False, POLL
        with self.database.errors():
            while True:
                try:
                    with self._connected() as site:
                        cycle = self._started(site, following=True)
                        has_run, delay = True, POLL
                        self._watch(cycle)
                except (Taken, self.database.driver.Error) as error:
                    if not has_run or not (isinstance(error, Taken) or self.kind.is_passing(error)):
                        raise
                    if delay == POLL:
                        say(f"{self.database.describe(error)} Trying again.")
                    time.sleep(delay := min(2 * delay, LONGEST_RETRY))

    def _watch(self, cycle: Cycle) -> None:
        changed_at = checked_at = time.monotonic()
        while True:
            if cycle.site.has_changes():
                cycle.run()
                changed_at = time.monotonic()
            elif cycle.store.n_changes and time.monotonic() - changed_at > max(
                QUIET_SECONDS, QUIET_FITS * cycle.fit_seconds
            ):
                cycle.run(exactly=True)
            elif time.monotonic() - checked_at > CHECK_EVERY:  # a migration may have dropped the triggers
                cycle.check()
                checked_at = time.monotonic()
            time.sleep(POLL)

    def _started(self, site: Site, *, following: bool) -> Cycle:
        cycle = Cycle(site, self.method, self.options, self.sieve, following=following)
        if not site.has_target() and (not following or site.is_installed()):
            site.run(site.create_target())
        cycle.run()
        held = f"{count(len(cycle.written), 'item')} from {count(cycle.store.n_ratings, 'rating')}"
        say(f"{quoted(self.into)} holds the scores of {held}." + " Following." * following)
        return cycle

    def _find_columns(self) -> None:
        self.columns, notes = Columns.of(self.url, self.options)
        for note in notes:
            say(f"Note: {note}")

    @contextmanager
    def _connected(self, *, claim: bool = True) -> Iterator[Site]:
        with closing(self.database.connect(read_only=not claim)) as connection:
            site = self.kind(self.database, connection, str(self.options.table), self.into, self.columns)
            with closing(site):
                if claim:
                    site.claim()
                yield site
