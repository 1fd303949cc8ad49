"""Holds ratings that change, and decides between following a change and fitting anew."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from commonscale.analysis.findings import Findings
from commonscale.core.errors import OptionError
from commonscale.core.formatting import listing, quoted
from commonscale.core.ratings import Ratings
from commonscale.core.shard import Shard
from commonscale.engines.sharding import into_shards
from commonscale.live.batches import Stated, records_of
from commonscale.live.ids import IdColumn
from commonscale.live.records import RecordFormat
from commonscale.live.running import RunningFit
from commonscale.live.weights import WeightBasis
from commonscale.methods import METHODS, Fitted, Method
from commonscale.reading.clean.outliers import reach
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.thresholds import at_least
from commonscale.reading.pack.weights import within_effective_numbers
from commonscale.reading.parse.numbers import LARGEST_RATING
from commonscale.reading.pipeline import read

LIVE_METHODS = [name for name, method in METHODS.items() if method.is_incremental]
ALWAYS_REFIT_BELOW = 10_000  # ratings; one change can move every score
MOST_CHANGED = 0.01  # as a share of the ratings, which keeps the cost of refits per change constant
RANGE_KNOWN_FROM = 1000  # ratings


def require_incremental(method: Method) -> None:
    if not method.is_incremental:
        raise OptionError(
            "method_not_live",
            "Live scores need the method {choices}, not {method}.",
            choices=listing(LIVE_METHODS, most=len(LIVE_METHODS), last="or"),
            method=quoted(method.name),
        )


class RatingStore:
    """Every rater's ratings as one record, and the scores that follow from them. Ids are known by their keys."""

    def __init__(self, method: Method, options: ReadingOptions) -> None:
        require_incremental(method)
        if options.is_weighted:
            method.require_weights()
        self.method, self.options = method, options
        self.format = RecordFormat.of(options)
        self.records: dict[str, bytes] = {}
        self.item_codes: dict[str, int] = {}
        self.rater_column, self.item_column = IdColumn(self.records), IdColumn(self.item_codes)
        self.n_ratings = 0
        self.n_changes = 0
        """How many ratings have changed since the last full fit."""
        self._counted: dict[str, bytes] = {}  # of each changed rater, the record that the sums still hold
        self._item_ids = pl.Series()
        self._rated = np.empty(0, np.int64)
        self._fitted: Fitted | None = None
        self._running: RunningFit | None = None
        self._findings: Findings | None = None

    @property
    def allowed(self) -> tuple[float, float]:
        """The lowest and the highest rating that is not taken for a typing error, on the user's scale."""
        if self.options.scale is not None:
            return self.options.scale
        summary = self._fitted.ratings.summary if self._fitted else None
        if summary is None or summary.n_ratings < RANGE_KNOWN_FROM or not summary.range.width:
            return -LARGEST_RATING, LARGEST_RATING
        return reach(*summary.range.signed(self.options.sign))

    def item_code(self, key: str) -> int:
        """Give an item's code, which is a new one if the item is."""
        return self.item_codes.setdefault(key, len(self.item_codes))

    def records_in(self, ratings: Ratings, stated: Stated | None = None) -> Iterator[tuple[str, bytes]]:
        """Give each rater's key and record, and learn the ids."""
        rater_keys = self.rater_column.learn_all(ratings.require_raters("Keeping scores live"))
        codes = np.array(list(map(self.item_code, self.item_column.learn_all(ratings.item_ids))), np.uint32)

        def keyed(shard: Shard) -> list[tuple[str, bytes]]:
            return list(
                zip(
                    map(rater_keys.__getitem__, shard.rater.tolist()),
                    records_of(shard, self.format, codes, stated),
                    strict=True,
                )
            )

        return iter(ratings.engine.total(keyed))

    def rate(self, rater: str, item: str, rating: float, weight: float = 1.0, time: float = 0.0) -> None:
        """Add or replace one rating, in which higher is better. Its weight must be above 0."""
        code = self.item_code(item)
        others = self.format.without(self.records.get(rater, b""), code)
        self.put(rater, others + self.format.entry(code, rating, weight, time))

    def wait_for_refit(self) -> None:
        """Leave no fit half done, as before a copy or a fork."""

    def put(self, rater: str, record: bytes, n_changes: int = 1) -> None:
        """Replace all of a rater's ratings."""
        old = self.records.pop(rater, b"")
        if record:
            self.records[rater] = record
        else:
            self.rater_column.forget(rater)
        self.n_ratings += (len(record) - len(old)) // self.format.size
        self.n_changes += n_changes
        self._findings = None
        if self._running and self.n_changes <= MOST_CHANGED * self.n_ratings and self.n_ratings >= ALWAYS_REFIT_BELOW:
            self._counted.setdefault(rater, old)
        elif self._running:
            self._running, self._counted = None, {}

    def findings(self) -> Findings:
        """Give the present scores. There must be a rating."""
        if self._findings is None:
            fitted = self._followed(self._running) if self._running else None
            self._findings = Findings(fitted or self._refit(), is_live=True)
        return self._findings

    def row_of(self, item: str) -> int | None:
        """Find an item in the arrays of the last findings, or give None if it has no rating."""
        code = self.item_codes.get(item, -1)
        row = int(np.searchsorted(self._rated, code))
        return row if code in self._rated[row : row + 1] else None

    def items(self, n: int | None = None) -> pl.DataFrame:
        """Give the first rows of the table of items, which has the method's columns even while it is empty."""
        if self.n_ratings:
            return self.findings().top(n)
        one = read(pl.DataFrame({"rater": [0], "item": [0], "rating": [0]}), ReadingOptions()).groups[0]
        findings = Findings(Fitted.of(one, self.method), is_live=True)
        return findings.items.clear().with_columns(item=self.item_column.ids([]))

    def refresh(self) -> None:
        """Make the findings those of a full fit."""
        if self.n_changes:
            self._findings = self._running = None
        self.n_changes = 0
        if self.n_ratings:
            self.findings()

    def _followed(self, running: RunningFit) -> Fitted | None:
        counted, self._counted, self._running = self._counted, {}, None  # should this be interrupted, fit anew
        new = [self.records[rater] for rater in counted if rater in self.records]
        fitted = running.exchange(list(filter(None, counted.values())), new, self._current_item_ids())
        self._running, self._rated = running if fitted else None, running.rated
        return fitted

    def _refit(self) -> Fitted:
        self._fitted, self._counted, n_items = None, {}, len(self.item_codes)
        options, blocks = self.options, list(self.format.blocks(list(self.records.values())))
        basis = WeightBasis.of(blocks, options) if options.is_weighted else None
        rows = [block.rows(basis and basis.weights(block.entries)) for block in blocks]
        shards, _ = into_shards(rows, len(self.records), n_items, None)
        rater_ids = self.rater_column.ids(self.records)
        whole = Ratings(shards, self._current_item_ids(), rater_ids, sign=self.options.sign, scale=self.options.scale)
        ratings, self._rated = whole.subset(shards)
        rated = ratings.item_ids
        ratings = at_least(ratings, options.min_item_ratings, options.min_rater_ratings)
        self._rated = self._rated[rated.is_in(ratings.item_ids.implode()).to_numpy()]
        ratings = within_effective_numbers(ratings) if basis else ratings
        self._fitted, self.n_changes = Fitted.of(ratings, self.method), 0
        if (
            self.n_ratings >= ALWAYS_REFIT_BELOW
            and not basis
            and options.min_item_ratings * options.min_rater_ratings == 1
        ):
            self._running = RunningFit(self._fitted, self._rated, shards, n_items)
        return self._fitted

    def _current_item_ids(self) -> pl.Series:
        if len(self._item_ids) < len(self.item_codes):
            self._item_ids = self.item_column.ids(self.item_codes)
        return self._item_ids
