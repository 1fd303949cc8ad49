"""One connection's work: bring the store up to date with the ratings, and the table of scores with the store."""

import time
from collections import Counter

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import quoted
from commonscale.live.follow.sieve import Sieve
from commonscale.live.follow.site import SCHEMA, Log, Site
from commonscale.live.store import ALWAYS_REFIT_BELOW, RatingStore
from commonscale.methods import Method
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.numbers import LARGEST
from commonscale.reading.pipeline import read


class Cycle:
    def __init__(self, site: Site, method: Method, options: ReadingOptions, sieve: Sieve, *, following: bool) -> None:
        self.site, self.options, self.sieve, self.following = site, options, sieve, following
        self.store, self.written = RatingStore(method, options), pl.DataFrame(schema=SCHEMA)
        self.fit_seconds = 0.0

    def run(self, *, exactly: bool = False) -> None:
        site = self.site
        site.begin(following=self.following)
        is_installed = self.check()
        log = site.read_log() if is_installed else Log([], is_truncated=True)
        if log.is_truncated or self.store.n_ratings < ALWAYS_REFIT_BELOW or not self._take_logged(log):
            self.store, exactly = RatingStore(self.store.method, self.options), True
            self._take(self.sieve.whole(site.ratings(only_logged=False)), Counter())
        if exactly:
            self.written = site.scores()  # this also mends whatever others did to the table
            start = time.monotonic()
            self.store.refresh()
            self.fit_seconds = time.monotonic() - start
        scores = pl.concat([self.written.clear(), self.store.items()], how="diagonal_relaxed")
        changed, kept = self._compared(scores)
        gone = self.written.join(scores, on="item", how="anti")["item"]
        site.commit(changed, gone, clear_log=is_installed)
        self.written = pl.concat([changed, kept])

    def check(self) -> bool:
        """Whether the triggers are in place."""
        site = self.site
        is_installed = site.is_installed()
        if self.following and not is_installed:
            raise DataError(
                f"Following {quoted(site.table)} by its column {quoted(site.columns.rater)} takes triggers, "
                f"and it has none for {quoted(site.into)}. Add them with --install (--print-sql shows them), "
                "or use --once, which needs none."
            )
        if not site.has_target():
            raise DataError(f"The table {quoted(site.into)} is gone. Start the follower again to make it anew.")
        return is_installed

    def _take_logged(self, log: Log) -> bool:
        if None in log.raters:
            self.sieve.report([(None, None, None)], "without a rater")
        if not log.raters:
            return True
        rows = self.sieve.part(self.site.ratings(only_logged=True), self.store.allowed)
        if rows is not None:
            self._take(rows, Counter(filter(None, log.raters)))
        return rows is not None

    def _take(self, rows: pl.DataFrame, changes: Counter[str]) -> None:
        records = dict.fromkeys(changes, b"")
        if len(rows):
            options = ReadingOptions(scale=(-LARGEST, LARGEST), lower_is_better=self.options.lower_is_better)
            records.update(self.store.records_in(read(rows, options, is_whole=False).groups[0]))
        for rater, record in records.items():
            self.store.put(rater, record, changes[rater] or 1)

    def _compared(self, scores: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The new rows where they differ, and the written rows where they do not."""
        least = self.store.method.reproducibility * pl.col("score").abs().max()
        pairs = [
            (pl.col(name), pl.col(f"{name}_old"), dtype.is_float()) for name, dtype in SCHEMA.items() if name != "item"
        ]
        is_same = pl.all_horizontal(
            new.eq_missing(old) | (((new - old).abs() <= least).fill_null(False) if is_float else False)
            for new, old, is_float in pairs
        )
        changed = (
            scores.join(self.written, on="item", how="left", suffix="_old").filter(~is_same).select(SCHEMA.names())
        )
        kept = self.written.join(scores, on="item", how="semi").join(changed, on="item", how="anti")
        return changed, kept
