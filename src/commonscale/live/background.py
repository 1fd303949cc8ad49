"""A full fit that is made in another thread, while the ratings go on changing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from commonscale.live.running import RunningFit

FEW_RATERS = 2000  # a read may catch up with so many changed raters itself
MOST_ROUNDS = 4  # of catching up in the thread, in case changes come as fast as they are followed


class BackgroundRefit:
    """Fits a snapshot, and then catches up with the changes since. The thread sees copies only, and takes no lock.

    It does not hold up the interpreter's exit: from then on thread pools refuse work, which ends the fit's next pass.
    """

    def __init__(self, fit: Callable[[], RunningFit]) -> None:
        self.counted: dict[str, bytes] = {}
        """Of each rater who has changed since the thread's copy was made, the record in that copy."""
        self.n_changes = 0
        """How many ratings have changed since the snapshot."""
        self._rounds = 0
        self._start(fit)

    def wait(self) -> None:
        """Wait until the thread has ended. Any error is kept for `result`."""
        self._pool.shutdown()

    def result(self) -> RunningFit:
        """Wait for the fit, which still lacks the changes in `counted`, or raise the thread's error."""
        self.wait()
        return self._future.result()

    def is_ready(self, records: dict[str, bytes], item_ids: pl.Series) -> bool:
        """Say whether the `result` is at hand and little behind. If it is far behind, let the thread catch up."""
        if not self._future.done():
            return False
        if self._future.exception() or len(self.counted) <= FEW_RATERS or self._rounds == MOST_ROUNDS:
            return True
        running, counted, copy = self.result(), self.counted, records.copy()

        def caught_up() -> RunningFit:
            running.exchange(counted, copy, item_ids)
            return running

        self._start(caught_up)
        self.counted, self._rounds = {}, self._rounds + 1
        return False

    def _start(self, work: Callable[[], RunningFit]) -> None:
        self._pool = ThreadPoolExecutor(1, "commonscale-refit")
        self._future = self._pool.submit(work)
        self._pool.shutdown(wait=False)  # so the thread ends with this work
