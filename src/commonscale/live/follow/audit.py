"""Finds the raters whose rows have changed without a word from the triggers.

No trigger fires on a replica, for a partition that is attached, or for a condition that depends on the clock. So the
follower keeps a checksum of each rater's rows, and now and then compares them with those of the whole source.
"""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from threading import Thread

import polars as pl

SHORTEST_PAUSE_SECONDS = 10.0
SHARE_OF_TIME = 0.02
"""The most of a follower's time for which an audit runs."""

_SCHEMA = {"rater": pl.String, "checksum": pl.Int64}
_HASH_RANGE = 1 << 40  # which leaves room to add the hashes of millions of rows


def checksums_of(rows: pl.DataFrame) -> pl.DataFrame:
    """Give each spelling of a rater a checksum of its parsed rows, which does not depend on their order."""
    content = pl.struct(pl.col("item").cast(pl.String), pl.exclude("rater", "item", "cell"))
    hashes = rows.select("rater", checksum=(content.hash() % _HASH_RANGE).cast(pl.Int64))
    return hashes.group_by("rater").sum().drop_nulls().cast(pl.Schema(_SCHEMA))


class Audit:
    """The checksums of the rows that a follower has read, and the periodic reading of those of the source."""

    def __init__(self, read_source: Callable[[], pl.DataFrame]) -> None:
        """`read_source` gives all parsed rows. It runs in a thread, so that rounds go on, and must connect anew."""
        self._read_source = read_source
        self._held = pl.DataFrame(schema=_SCHEMA)
        self._recent: dict[str, int | None] = {}  # of the raters read since an audit last began; None for no rows
        self._running: Future[pl.DataFrame] | None = None
        self._due = float("inf")

    def hold_all(self, checksums: pl.DataFrame, seconds: float) -> None:
        """Remember the checksums of the whole source, which took so long to read. That is as good as an audit."""
        self._held, self._recent, self._running = checksums, {}, None
        self._schedule(seconds)

    def hold(self, raters: Iterable[str], checksums: pl.DataFrame) -> None:
        """Remember the checksums of some raters who were read again. Those who have none have no rows left."""
        self._recent.update(dict.fromkeys(raters))
        self._recent.update(checksums.iter_rows())

    def run_on(self, read_source: Callable[[], pl.DataFrame]) -> set[str]:
        """Audit at once, and give the raters who differ. The caller must read them again."""
        start, checksums = time.monotonic(), checksums_of(read_source())
        differing = self._differing(checksums)
        self.hold_all(checksums, time.monotonic() - start)
        return differing

    def start_if_due(self) -> None:
        if self._running is None and time.monotonic() >= self._due:
            self._held, self._recent, self._running = self._all_held(), {}, Future()
            Thread(target=self._run, args=[self._running], daemon=True).start()

    @property
    def has_finished(self) -> bool:
        return self._running is not None and self._running.done()

    def take_findings(self) -> set[str]:
        """Give the raters whom a finished audit found changed, less those who have been read since it began."""
        if self._running is None or not self._running.done():
            return set()
        finished, self._running = self._running, None
        return self._differing(finished.result()) - self._recent.keys()

    def _run(self, outcome: Future[pl.DataFrame]) -> None:
        start = time.monotonic()
        try:
            checksums = checksums_of(self._read_source())
        except Exception as error:
            outcome.set_exception(error)
        else:
            self._schedule(time.monotonic() - start)
            outcome.set_result(checksums)

    def _differing(self, checksums: pl.DataFrame) -> set[str]:
        both = self._all_held().join(checksums, on="rater", how="full", coalesce=True)
        return set(both.filter(pl.col("checksum").ne_missing(pl.col("checksum_right")))["rater"])

    def _schedule(self, seconds: float) -> None:
        self._due = time.monotonic() + max(SHORTEST_PAUSE_SECONDS, seconds / SHARE_OF_TIME)

    def _all_held(self) -> pl.DataFrame:
        recent = pl.DataFrame([list(self._recent), list(self._recent.values())], _SCHEMA, orient="col")
        return pl.concat([self._held.join(recent, on="rater", how="anti"), recent.drop_nulls()])
