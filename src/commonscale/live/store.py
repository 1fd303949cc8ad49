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
from commonscale.live.ids import keys_of, typed
from commonscale.live.records import SIZE, blocks_of, records_of
from commonscale.live.running import Running
from commonscale.methods import Fitted
from commonscale.reading.clean.outliers import reach
from commonscale.reading.parse.numbers import LARGEST
from commonscale.reading.pipeline import read
from commonscale.settings import Options

LIVE_METHODS = ("calibrated", "rating-estimator", "bayesian", "mean")
NOT_FOR_LIVE = ("by", "bootstrap", "min_item_ratings", "min_rater_ratings")
ALWAYS_REFIT_BELOW = 10_000  # ratings; one change can move every score
MOST_CHANGED = 0.01  # as a share of the ratings, which keeps the cost of refits per change constant
RANGE_KNOWN_FROM = 1000  # ratings


def check_options(options: Options) -> None:
    options.refuse(*NOT_FOR_LIVE, because="to live scores")
    if options.method not in LIVE_METHODS:
        raise OptionError(
            f"Live scores need the method {listing(LIVE_METHODS, last='or')}, not {quoted(options.method)}."
        )


class RatingStore:
    def __init__(self, options: Options) -> None:
        check_options(options)
        self.options = options
        self.records: dict[str, bytes] = {}
        self.item_codes: dict[str, int] = {}
        self.dtypes: dict[str, pl.DataType] = {}
        self.n_ratings = 0
        self.n_changes = 0
        """Since the last fit."""
        self._counted: dict[str, bytes] = {}  # of each changed rater, the record that the sums still hold
        self._item_ids = pl.Series()
        self._rated = np.empty(0, np.int64)
        self._fitted: Fitted | None = None
        self._running: Running | None = None
        self._findings: Findings | None = None

    @property
    def allowed(self) -> tuple[float, float]:
        """The lowest and highest mark that is not taken for a slip, on the user's scale."""
        if self.options.scale is not None:
            return self.options.scale
        summary = self._fitted.ratings.summary if self._fitted else None
        if summary is None or summary.n_ratings < RANGE_KNOWN_FROM or not summary.range.width:
            return -LARGEST, LARGEST
        return reach(*summary.range.signed(self.options.sign))

    def item_code(self, key: str) -> int:
        return self.item_codes.setdefault(key, len(self.item_codes))

    def records_in(self, ratings: Ratings) -> Iterator[tuple[str, bytes]]:
        """Each rater's key and record. The store learns the items' ids."""
        ratings.require_raters("Keeping scores live")
        assert ratings.rater_ids is not None
        self.dtypes = {"rater": ratings.rater_ids.dtype, "item": ratings.item_ids.dtype} | self.dtypes
        codes = np.array(list(map(self.item_code, keys_of(ratings.item_ids))), np.uint32)

        def keyed(shard: Shard) -> list[tuple[str, bytes]]:
            return list(zip(keys_of(shard.rater_names(ratings.rater_ids)), records_of(shard, codes), strict=True))

        return iter(ratings.engine.total(keyed))

    def put(self, rater: str, record: bytes, n_changes: int = 1) -> None:
        """Replace all of a rater's ratings."""
        old = self.records.pop(rater, b"")
        if record:
            self.records[rater] = record
        self.n_ratings += (len(record) - len(old)) // SIZE
        self.n_changes += n_changes
        self._findings = None
        if self._running and self.n_changes <= MOST_CHANGED * self.n_ratings and self.n_ratings >= ALWAYS_REFIT_BELOW:
            self._counted.setdefault(rater, old)
        elif self._running:
            self._running, self._counted = None, {}

    def findings(self) -> Findings:
        """The present scores. There must be a rating."""
        if self._findings is None:
            scored = self._followed(self._running) if self._running else None
            self._findings = Findings(scored or self._refit())
        return self._findings

    def row_of(self, item: str) -> int | None:
        """Where an item is in the arrays of the last findings, if it has a rating."""
        code = self.item_codes.get(item, -1)
        row = int(np.searchsorted(self._rated, code))
        return row if code in self._rated[row : row + 1] else None

    def items(self, n: int | None = None) -> pl.DataFrame:
        """The first rows of the table of items."""
        if self.n_ratings:
            return self.findings().items[:n]
        one = read(pl.DataFrame({"rater": [0], "item": [0], "rating": [0]}), Options()).groups[0]
        table = Findings(Fitted.of(one, self.options)).items.clear()  # for the columns that the method has
        return table.with_columns(item=typed([], self.dtypes.get("item")))

    def refresh(self) -> None:
        """Make the findings those of a full fit."""
        if self.n_changes:
            self._findings = self._running = None
        self.n_changes = 0
        if self.n_ratings:
            self.findings()

    def _followed(self, running: Running) -> Fitted | None:
        counted, self._counted, self._running = self._counted, {}, None  # should this be interrupted, fit anew
        new = [self.records[rater] for rater in counted if rater in self.records]
        scored = running.exchange(list(filter(None, counted.values())), new, self._current_item_ids())
        self._running, self._rated = running if scored else None, running.rated
        return scored

    def _refit(self) -> Fitted:
        self._fitted, self._counted, n_items = None, {}, len(self.item_codes)
        shards, _ = into_shards(list(blocks_of(list(self.records.values()))), len(self.records), n_items, None)
        whole = Ratings(
            shards,
            self._current_item_ids(),
            typed(self.records, self.dtypes.get("rater")),
            (),
            self.options.sign,
            self.options.scale,
        )
        ratings, self._rated = whole.subset(shards)
        self._fitted, self.n_changes = Fitted.of(ratings, self.options), 0
        if self.n_ratings >= ALWAYS_REFIT_BELOW:
            self._running = Running(self._fitted, self._rated, shards, n_items)
        return self._fitted

    def _current_item_ids(self) -> pl.Series:
        if len(self._item_ids) < len(self.item_codes):
            self._item_ids = typed(self.item_codes, self.dtypes.get("item"))
        return self._item_ids
