"""Brings the store up to date with the table of ratings, and the table of scores with the store."""

import time
from collections import Counter
from collections.abc import Callable

import polars as pl

from commonscale.analysis.campaigns import campaigns_table
from commonscale.core.durations import HalfLife
from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Message, Quoted
from commonscale.live.batches import read_batch
from commonscale.live.follow.announce import announce
from commonscale.live.follow.audit import Audit, checksums_of
from commonscale.live.follow.backend import SCHEMA, Backend, ChangeLog
from commonscale.live.follow.cells import CellParser
from commonscale.live.follow.spellings import Spellings
from commonscale.live.follow.validator import RowValidator
from commonscale.live.store import ALWAYS_REFIT_BELOW, RatingStore
from commonscale.methods import Method
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.numbers import LARGEST_RATING

MOST_RATERS_BY_NAME = 10_000  # with more to fetch, all are read anew
MOST_SECONDS_PER_RATING = 1e-5  # a fit that took longer spent its time on compiling, which the next will not


class Synchroniser:
    """Does a follower's work for as long as one connection lasts, in rounds of one transaction each."""

    def __init__(
        self,
        backend: Backend,
        method: Method,
        options: ReadingOptions,
        validator: RowValidator,
        read_source: Callable[[], pl.DataFrame],
        *,
        following: bool,
    ) -> None:
        """`read_source` fetches all ratings over another connection. `following` says that further rounds will come."""
        self.backend, self.options, self.validator, self.following = backend, options, validator, following
        self.store, self._spellings = RatingStore(method, options), Spellings(backend)
        self._parse = CellParser(options, lambda: self.store.latest_time)
        self.audit = Audit(lambda: self._parse(read_source()))
        self._written = pl.DataFrame(schema=SCHEMA)  # what the table of scores holds
        self.n_items = 0
        """How many items have a score."""
        self.fit_seconds = 0.0
        """How long the last full fit took."""

    def synchronise(self, *, refit: bool = False) -> None:
        """Run one round. With `refit`, or where all ratings are read anew, the scores are those of a full fit."""
        backend = self.backend
        backend.begin(following=self.following)
        is_installed = self.check_installation()
        log = backend.read_log() if is_installed else ChangeLog([], is_truncated=True)
        missed = self._missed_by(log)
        if log.is_truncated or self.store.n_ratings < ALWAYS_REFIT_BELOW or not self._load_changed(log, missed):
            self._load_all()
            refit = True
        if refit:
            self._written = backend.scores()  # this also mends whatever others did to the table
            start = time.monotonic()
            self.store.refresh()
            self.fit_seconds = min(time.monotonic() - start, MOST_SECONDS_PER_RATING * self.store.n_ratings)
        items = self.store.items()
        scores = self._spellings.for_each_spelling(pl.concat([self._written.clear(), items], how="diagonal_relaxed"))
        changed, kept = self._changed_and_kept(scores)
        gone = self._written.join(scores, on="item", how="anti")["item"]
        backend.commit(changed, gone, clear_log=is_installed)
        self._written, self.n_items = pl.concat([changed, kept]), len(items)

    def campaigns(self) -> pl.DataFrame | None:
        """Give the table of the campaigns that the present scores discount, or None if there are none."""
        if not self.n_items or not len((fitted := self.store.findings().fitted).fit.discounts.item):
            return None
        table = campaigns_table(fitted)
        return table.with_columns(item=pl.Series(list(map(self.backend.id_text, table["item"]))))

    def check_installation(self) -> bool:
        """Say whether the triggers are in place, and raise an error if anything is gone that this run needs."""
        backend = self.backend
        is_installed = backend.is_installed()
        if self.following and not is_installed:
            raise DataError(
                "no_triggers",
                "Following {table} by its column {column} takes triggers, and those for {into} are missing or were "
                "made for other options. "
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

    def _missed_by(self, log: ChangeLog) -> set[str]:
        """Give the raters whose change a finished audit has found, and of whom the log says nothing."""
        missed = self.audit.take_findings()
        if not missed or log.is_truncated or log.needs_audit:  # then the whole source is read anyway
            return set()
        if missed := missed.difference(log.raters):
            template = "The audit found changes to the ratings of {raters} that no trigger logged. They count now."
            announce(Message("healed", template, raters=count(len(missed), "rater")))
        return missed

    def _load_all(self) -> None:
        self.store, self._spellings = RatingStore(self.store.method, self.options), Spellings(self.backend)
        start, rows = time.monotonic(), self._parse(self.backend.all_ratings())
        if self.following:
            self.audit.hold_all(checksums_of(rows), time.monotonic() - start)
        self._store_rows(self.validator.valid_of_all(self._spellings.canonical_rows(rows)), Counter())

    def _load_changed(self, log: ChangeLog, missed: set[str]) -> bool:
        """Read the rows of the logged and the missed raters again. Give False if it takes the whole source."""
        if log.needs_audit:
            missed = self.audit.run_on(lambda: self._parse(self.backend.all_ratings())).difference(log.raters)
        if len(missed) > MOST_RATERS_BY_NAME:
            return False
        if not log.raters and not missed:
            return True
        changed = pl.Series([*log.raters, *missed], dtype=pl.String)
        raters = self._spellings.canonical_raters(changed)
        changes = Counter(filter(None, raters.to_list()))
        if changes.total() < len(raters):
            self.validator.report_missing_rater()
        rows = self.validator.valid_of_some(self._rows_of(log, missed, raters), self.store.allowed)
        if rows is not None:
            self._store_rows(rows, changes)
        return rows is not None

    def _rows_of(self, log: ChangeLog, missed: set[str], raters: pl.Series) -> pl.DataFrame:
        """Fetch all rows of the logged and the missed raters, also under their other spellings."""
        rows = self._parse(self.backend.logged_ratings())
        found = rows["rater"].cast(pl.String).unique().drop_nulls()
        spellings = self._spellings.of_raters(pl.concat([raters, self._spellings.canonical_raters(found)]))
        read = {*filter(None, log.raters), *found}
        if unread := (spellings | missed) - read:
            rows = pl.concat([rows, self._parse(self.backend.ratings_of(unread))], how="vertical_relaxed")
        self.audit.hold(read | unread, checksums_of(rows))
        return self._spellings.canonical_rows(rows)

    def _store_rows(self, rows: pl.DataFrame, changes: Counter[str]) -> None:
        """Replace the ratings of the raters in `rows`. A rater who is only in `changes` has none left."""
        records = dict.fromkeys(changes, b"")
        if len(rows):
            batch = read_batch(rows.drop("item_spelling"), _for_valid_rows(self.options), is_whole=False)
            records.update(self.store.records_in(batch.reading.groups[0], batch.stated))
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


def _for_valid_rows(options: ReadingOptions) -> ReadingOptions:
    """Give the options under which rows that are parsed and valid already are not judged again."""
    return ReadingOptions(
        scale=(-LARGEST_RATING, LARGEST_RATING),
        lower_is_better=options.lower_is_better,
        weight=None if options.weight is None else "weight",
        time=None if options.half_life is None else "time",
        half_life=None if options.half_life is None else HalfLife.of(options.half_life).length,
    )
