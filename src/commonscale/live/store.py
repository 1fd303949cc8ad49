"""Holds ratings that change, and decides between following a change and fitting anew."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.findings import Findings
from commonscale.core.arrays import Codes, Ints, starts_of
from commonscale.core.durations import DAY, HalfLife
from commonscale.core.errors import OptionError
from commonscale.core.formatting import listing, quoted
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.core.summary import Range
from commonscale.live.background import BackgroundRefit
from commonscale.live.batches import Stated, records_of
from commonscale.live.ids import IdColumn
from commonscale.live.item_codes import ItemCodes
from commonscale.live.records import RecordFormat
from commonscale.live.running import RunningFit
from commonscale.live.snapshot import Snapshot
from commonscale.methods import METHODS, Fitted, Method
from commonscale.reading.clean.outliers import reach
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.thresholds import ThresholdTooHigh
from commonscale.reading.parse.numbers import LARGEST_RATING
from commonscale.reading.pipeline import read

LIVE_METHODS = [name for name, method in METHODS.items() if method.is_incremental]
ALWAYS_REFIT_BELOW = 10_000  # ratings; one change can move every score
BACKGROUND_FROM = 500_000  # ratings; a read may wait for a fit to fewer
MOST_CHANGED = 0.01  # as a share of the ratings, which keeps the cost of refits per change constant
MOST_FOLLOWED = 0.1  # the same share; to follow more changes would be no quicker than a full fit
RANGE_KNOWN_FROM = 1000  # ratings
SPARE_CODES = 1000  # so many retired items are not worth looking for
MOST_HALF_LIVES_AHEAD = 3.3  # a rating from so far in the future leaves the others a tenth of their worth


def require_incremental(method: Method) -> None:
    if not method.is_incremental:
        raise OptionError(
            "method_not_live",
            "Live scores need the method {choices}, not {method}.",
            choices=listing(LIVE_METHODS, most=len(LIVE_METHODS), last="or"),
            method=quoted(method.name),
        )


class RatingStore:
    """Every rater's ratings as one record, and the scores that follow from them. Ids are known by their keys.

    An item's code holds only until the next read or `tidy`, so `put` a record before either.
    """

    def __init__(self, method: Method, options: ReadingOptions) -> None:
        require_incremental(method)
        if options.is_weighted:
            method.require_weights()
        self.method, self.options, self.format = method, options, RecordFormat.of(options)
        self.records: dict[str, bytes] = {}
        self._items = ItemCodes()
        self.item_codes = self._items.by_key
        self.rater_column, self.item_column = IdColumn(self.records), self._items.column
        self.n_ratings = 0
        self.n_changes = 0
        """How many ratings have changed since the snapshot of the last full fit."""
        self._counted: dict[str, bytes] = {}  # of each changed rater, the record that the sums still hold
        self._rated = np.empty(0, np.int64)
        self._running: RunningFit | None = None
        self._background: BackgroundRefit | None = None
        self._findings: Findings | None = None
        self._tidy_at = SPARE_CODES  # items
        self._reach: tuple[float, float] | None = None
        self._reach_lasts = 0.0  # changes

    def __getstate__(self) -> dict[str, Any]:
        """Leave out of a copy any refit under way. The copy finds that one is due, and starts its own."""
        return vars(self) | {"_background": None}

    @property
    def allowed(self) -> tuple[float, float]:
        """The lowest and the highest rating that is not taken for a typing error, on the user's scale."""
        if self.options.scale is not None:
            return self.options.scale
        if self.n_ratings < RANGE_KNOWN_FROM:
            return -LARGEST_RATING, LARGEST_RATING
        if self._reach is None or self._reach_lasts < 0:
            ratings = (block.entries["rating"] for block in self.format.blocks(list(self.records.values())))
            return self._learn_range(sum((Range(float(each.min()), float(each.max())) for each in ratings), Range()))
        return self._reach

    @property
    def latest_time(self) -> float:
        """The latest time of a rating that is not taken for a mistyped year."""
        if self.options.half_life is None or not (half_life := HalfLife.of(self.options.half_life)).is_in_seconds:
            return np.inf
        return time.time() + max(DAY, MOST_HALF_LIVES_AHEAD * half_life.length)

    @property
    def is_refitting(self) -> bool:
        """Whether a full fit has been started in the background, and no read has taken it up yet."""
        return self._background is not None

    def item_code(self, key: str) -> int:
        """Give an item's code, which is a new one if the item is."""
        return self._items.code(key)

    def records_in(self, ratings: Ratings, stated: Stated | None = None) -> Iterator[tuple[str, bytes]]:
        """Give each rater's key and record, and learn the ids."""
        rater_keys = self.rater_column.learn_all(ratings.require_raters("Keeping scores live"))
        codes = np.array(list(map(self.item_code, self.item_column.learn_all(ratings.item_ids))), np.uint32)

        def keyed(shard: Shard) -> list[tuple[str, bytes]]:
            keys = map(rater_keys.__getitem__, shard.rater.tolist())
            return list(zip(keys, records_of(shard, self.format, codes, stated), strict=True))

        return iter(ratings.engine.total(keyed))

    def rate(self, rater: str, item: str, rating: float, weight: float = 1.0, time: float = 0.0) -> None:
        """Add or replace one rating, in which higher is better. Its weight must be above 0."""
        code = self._items.code(item)
        others = self.format.without(self.records.get(rater, b""), code)
        self.put(rater, others + self.format.entry(code, rating, weight, time))
        self.tidy()

    def put(self, rater: str, record: bytes, n_changes: int = 1) -> None:
        """Replace all of a rater's ratings."""
        old = self.records.get(rater, b"")
        if record:
            self.records[rater] = record
        else:
            self.records.pop(rater, None)
            self.rater_column.forget(rater)
        self.n_ratings += (len(record) - len(old)) // self.format.size
        self.n_changes += n_changes
        self._reach_lasts -= n_changes
        self._findings = None
        if self._running is None:
            return
        if self.n_changes > MOST_FOLLOWED * self.n_ratings or self.n_ratings < ALWAYS_REFIT_BELOW:
            self._stop_following()
            return
        self._counted.setdefault(rater, old)
        if self._background is not None:
            self._background.counted.setdefault(rater, old)
            self._background.n_changes += n_changes

    def tidy(self) -> None:
        """Forget the items that have no rating left, if many may have gathered. Refits do that too, as they go."""
        if len(self.item_codes) > self._tidy_at:
            self._stop_following()
            self._forget_unrated()

    def findings(self) -> Findings:
        """Give the present scores. There must be a rating, and it is an error if the thresholds leave none."""
        background = self._background
        if background and self._running and background.is_ready(self.records, self._items.ids()):
            self._take_up_refit()
        if self._findings is None:
            self._findings = Findings(self._followed() or self._refit(), is_live=True)
        return self._findings

    def row_of(self, item: str) -> int | None:
        """Find an item in the arrays of the last findings, or give None if it has no score."""
        code = self.item_codes.get(item, -1)
        row = int(np.searchsorted(self._rated, code))
        return row if code in self._rated[row : row + 1] else None

    def rows_of(self, items: Iterable[str]) -> Ints:
        """Do as `row_of` for many items, in any order, and pass over those without a score."""
        codes = np.fromiter(map(self.item_codes.get, items, repeat(-1)), np.int64)
        return np.flatnonzero(np.isin(self._rated, codes))

    def items(self, n: int | None = None) -> pl.DataFrame:
        """Give the first rows of the table of items, which has the method's columns even while it is empty."""
        if self.n_ratings:
            with suppress(ThresholdTooHigh):
                return self.findings().top(n)
        else:
            self.refresh()
        one = read(pl.DataFrame({"rater": [0], "item": [0], "rating": [0]}), ReadingOptions()).groups[0]
        findings = Findings(Fitted.of(one, self.method), is_live=True)
        return findings.items.clear().with_columns(item=self.item_column.ids([]))

    def refresh(self) -> None:
        """Make the findings those of a full fit."""
        if self._background and self._running:
            self._take_up_refit()
        if self.n_changes:
            self._stop_following()
        if not self.n_ratings:
            self._forget_unrated()
            self.n_changes = 0
            return
        with suppress(ThresholdTooHigh):
            self.findings()

    def wait_for_refit(self) -> None:
        """Leave no fit half done, as before a fork. The next read takes up its result, or raises its error."""
        if self._background is not None:
            self._background.wait()

    def _followed(self) -> Fitted | None:
        """Give the scores from the running sums, or None if this read has to wait for a full fit."""
        running, counted = self._running, self._counted
        is_small, is_due = self.n_ratings < BACKGROUND_FROM, self.n_changes > MOST_CHANGED * self.n_ratings
        if running is None or (is_small and is_due):
            return None
        if counted:
            self._running, self._counted = None, {}  # should this be interrupted, fit anew
            running.exchange(counted, self.records, self._items.ids())
            self._running = running
        if running.fitted is None or (is_small and running.is_due):
            return None
        if (is_due or running.is_due) and self._background is None:
            snapshot, method = self._snapshot(), self.method
            self._background = BackgroundRefit(lambda: RunningFit(snapshot.fit(method), snapshot.options))
        self._rated = running.rated
        return running.fitted

    def _take_up_refit(self) -> None:
        background, self._background, self._findings = self._background, None, None
        assert background is not None
        running = background.result()
        self._stop_following()
        if background.counted:
            running.exchange(background.counted, self.records, self._items.ids())
        self._running, self.n_changes = running, background.n_changes
        self._items.release(running.unused_codes(len(self._items)))
        self._plan_tidying()

    def _refit(self) -> Fitted:
        """Fit anew in this thread."""
        self._stop_following()
        if (background := self._background) is not None:
            background.wait()
            self._background = None
            background.result()  # it is out of date, but an error in it must be heard
        self._forget_unrated()
        self._reach, self.n_changes, self._rated = None, 0, self._rated[:0]
        full = self._snapshot().fit(self.method)
        self._rated = full.codes
        if full.fitted.ratings.summary.n_ratings == self.n_ratings:
            self._learn_range(full.fitted.ratings.summary.range)
        if self.n_ratings >= ALWAYS_REFIT_BELOW:
            self._running = RunningFit(full, self.options)
        return full.fitted

    def _snapshot(self) -> Snapshot:
        return Snapshot(self.records.copy(), self._items.ids(), self.rater_column.ids(self.records), self.options)

    def _stop_following(self) -> None:
        """Make the next read wait for a full fit."""
        self._running, self._counted, self._findings = None, {}, None

    def _learn_range(self, given: Range) -> tuple[float, float]:
        self._reach = reach(*given.signed(self.options.sign)) if given.width else (-LARGEST_RATING, LARGEST_RATING)
        self._reach_lasts = MOST_FOLLOWED * self.n_ratings
        return self._reach

    def _forget_unrated(self) -> None:
        """Release the codes that no record has, and renumber the rest if most are free. No fit may be following."""
        is_unused = np.ones(len(self._items), bool)
        for block in self.format.blocks(list(self.records.values())):
            is_unused[block.entries["item"]] = False
        self._items.release(is_unused)
        if len(self._items) > 2 * len(self.item_codes):
            self._recode(self._items.renumber())
        self._plan_tidying()

    def _recode(self, new_code: Codes) -> None:
        raters, records = list(self.records), list[bytes]()
        for block in self.format.blocks(list(self.records.values())):
            entries = block.entries.copy()
            entries["item"] = new_code[entries["item"]]
            records += self.format.records(entries, starts_of(block.lengths))
        self.records.clear()
        self.records.update(zip(raters, records, strict=True))

    def _plan_tidying(self) -> None:
        # Tidying reads every record, so it waits for enough new items to keep its cost per change constant.
        self._tidy_at = 2 * len(self.item_codes) + SPARE_CODES + int(MOST_FOLLOWED * self.n_ratings)
