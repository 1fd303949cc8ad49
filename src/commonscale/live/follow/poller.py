"""Decides, from moment to moment, what a connected follower does next."""

import time

from commonscale.live.follow.status import StatusWriter
from commonscale.live.follow.synchroniser import Synchroniser

TRIGGER_CHECK_SECONDS = 2.0
# After a pause in the changes the scores are made exact. It must last so many seconds, and as long as so many fits.
QUIET_SECONDS, QUIET_FITS = 0.5, 10


class Poller:
    """Runs the rounds, the audits and the heartbeats that follow a connection's first round."""

    def __init__(self, synchroniser: Synchroniser, status: StatusWriter) -> None:
        self.synchroniser, self._status = synchroniser, status
        self._changed_at = self._checked_at = self._round_at = time.monotonic()

    def step(self) -> None:
        """Do whatever is due, without waiting."""
        synchroniser, now = self.synchroniser, time.monotonic()
        quiet_seconds = max(QUIET_SECONDS, QUIET_FITS * synchroniser.fit_seconds)
        if synchroniser.backend.has_changes() or synchroniser.audit.has_finished:
            self._round()
            self._changed_at = time.monotonic()
        elif synchroniser.store.n_changes and now - self._changed_at > quiet_seconds:
            self._round(refit=True)
        elif synchroniser.store.is_refitting and now - self._round_at > QUIET_SECONDS:
            self._round()  # which takes up the fit, should it have ended in the background
        elif now - self._checked_at > TRIGGER_CHECK_SECONDS:  # a migration may have dropped the triggers
            synchroniser.check_installation()
            self._checked_at = time.monotonic()
        synchroniser.audit.start_if_due()
        if self._status.is_due:
            self._status.beat(synchroniser.backend, current_as_of=now)

    def _round(self, *, refit: bool = False) -> None:
        self.synchroniser.synchronise(refit=refit)
        self._round_at = time.monotonic()
        campaigns = self.synchroniser.campaigns()
        self._status.announce_campaigns(campaigns)
        self._status.store_campaigns(self.synchroniser.backend, campaigns)
