"""Brings the store up to date with the table of ratings, and the table of scores with the store."""

import time
from collections import Counter

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.messages import Quoted
from commonscale.live.follow.backend import SCHEMA, Backend, ChangeLog
from commonscale.live.follow.spellings import Spellings
from commonscale.live.follow.validator import RowValidator
from commonscale.live.store import ALWAYS_REFIT_BELOW, RatingStore
from commonscale.methods import Method
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.numbers import LARGEST_RATING
from commonscale.reading.pipeline import read


class Synchroniser:
    """Does a follower's work for as long as one connection lasts, in rounds of one transaction each."""

    def __init__(
        self, backend: Backend, method: Method, options: ReadingOptions, validator: RowValidator, *, following: bool
    ) -> None:
        """`following` says that further rounds will come, which need the triggers."""
        self.backend, self.options, self.validator, self.following = backend, options, validator, following
        self.store, self._spellings = RatingStore(method, options), Spellings(backend)
        self._written = pl.DataFrame(schema=SCHEMA)  # what the table of scores holds
        self.fit_seconds = 0.0
        """How long the last full fit took."""

    def synchronise(self, *, refit: bool = False) -> None:
        """Run one round. With `refit`, or where all ratings are read anew, the scores are those of a full fit."""
        backend = self.backend
        backend.begin(following=self.following)
        is_installed = self.check_installation()
        log = backend.read_log() if is_installed else ChangeLog([], is_truncated=True)
        if (
            log.is_truncated
            or log.needs_audit
            or self.store.n_ratings < ALWAYS_REFIT_BELOW
            or not self._load_changed(log)
        ):
            self._load_all()
            refit = True
        if refit:
            self._written = backend.scores()  # this also mends whatever others did to the table
            start = time.monotonic()
            self.store.refresh()
            self.fit_seconds = time.monotonic() - start
        scores = pl.concat([self._written.clear(), self.store.items()], how="diagonal_relaxed")
        scores = self._spellings.for_each_spelling(scores)
        changed, kept = self._changed_and_kept(scores)
        gone = self._written.join(scores, on="item", how="anti")["item"]
        backend.commit(changed, gone, clear_log=is_installed)
        self._written = pl.concat([changed, kept])

    def check_installation(self) -> bool:
        """Say whether the triggers are in place, and raise an error if anything is gone that this run needs."""
        backend = self.backend
        is_installed = backend.is_installed()
        if self.following and not is_installed:
            raise DataError(
                "no_triggers",
                "Following {table} by its column {column} takes triggers, and it has none for {into}. "
                "Add them with {--install} ({--print-sql} shows them), or use {--once}, which needs none.",
                table=Quoted(backend.table),
                column=Quoted(backend.columns.rater),
                into=Quoted(backend.into),
            )
        if not backend.has_target():
            raise DataError(
                "target_gone",
                "The table {into} is gone. Start the follower again to make it anew.",
                into=Quoted(backend.into),
            )
        return is_installed

    def _load_all(self) -> None:
        self.store, self._spellings = RatingStore(self.store.method, self.options), Spellings(self.backend)
        rows = self._spellings.canonical_rows(self.backend.all_ratings())
        self._store_rows(self.validator.valid_of_all(rows), Counter())

    def _load_changed(self, log: ChangeLog) -> bool:
        """Read the logged raters' rows again. Give False if it takes the whole table to validate them."""
        if not log.raters:
            return True
        logged = pl.Series(log.raters, dtype=pl.String)
        raters = self._spellings.canonical_raters(logged)
        changes = Counter(filter(None, raters.to_list()))
        if changes.total() < len(raters):
            self.validator.report_missing_rater()
        rows = self.validator.valid_of_some(self._rows_of_logged(logged, raters), self.store.allowed)
        if rows is not None:
            self._store_rows(rows, changes)
        return rows is not None

    def _rows_of_logged(self, logged: pl.Series, raters: pl.Series) -> pl.DataFrame:
        """Fetch all rows of the logged raters, also under those of their spellings that the log does not hold."""
        fetched = self.backend.logged_ratings()
        rows = self._spellings.canonical_rows(fetched)
        if spellings := self._spellings.of_raters(pl.concat([raters, rows["rater"]])):
            unread = spellings - {*logged, *fetched["rater"].cast(pl.String).unique()}
            if unread:
                more = self._spellings.canonical_rows(self.backend.ratings_of(unread))
                return pl.concat([rows, more], how="vertical_relaxed")
        return rows

    def _store_rows(self, rows: pl.DataFrame, changes: Counter[str]) -> None:
        """Replace the ratings of the raters in `rows`. A rater who is only in `changes` has none left."""
        records = dict.fromkeys(changes, b"")
        if len(rows):
            # The rows are valid already, so the widest scale keeps the reader from judging them again.
            options = ReadingOptions(
                scale=(-LARGEST_RATING, LARGEST_RATING), lower_is_better=self.options.lower_is_better
            )
            records.update(self.store.records_in(read(rows.drop("item_spelling"), options, is_whole=False).groups[0]))
        for rater, record in records.items():
            self.store.put(rater, record, changes[rater] or 1)
        self._spellings.replace_items(records, rows)

    def _changed_and_kept(self, scores: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Give the new rows that differ from the written ones by more than rounding, and the written rows that stay."""
        rounding = self.store.method.reproducibility * pl.col("score").abs().max()
        pairs = [
            (pl.col(name), pl.col(f"{name}_old"), dtype.is_float()) for name, dtype in SCHEMA.items() if name != "item"
        ]
        is_same = pl.all_horizontal(
            new.eq_missing(old) | (((new - old).abs() <= rounding).fill_null(False) if is_float else False)
            for new, old, is_float in pairs
        )
        both = scores.join(self._written, on="item", how="left", suffix="_old")
        changed = both.filter(~is_same).select(SCHEMA.names())
        kept = self._written.join(scores, on="item", how="semi").join(changed, on="item", how="anti")
        return changed, kept
