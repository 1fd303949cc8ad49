"""`Live`: scores that a program keeps current in its own process."""

from contextlib import suppress
from dataclasses import replace
from threading import RLock
from typing import Any, Generic, cast

from commonscale.analysis.findings import Findings
from commonscale.analysis.lookup import unknown
from commonscale.core.barycenter import QuantileMethod
from commonscale.core.errors import DataError, NoRatings
from commonscale.core.formatting import count, quoted
from commonscale.core.frames import Frame, FrameT, Source, library_of
from commonscale.core.messages import Ids, Message
from commonscale.core.options import require_count
from commonscale.core.versions import version_notes
from commonscale.live.ids import required_key
from commonscale.live.records import SIZE, entry, merged, without
from commonscale.live.store import RatingStore
from commonscale.methods import MethodName
from commonscale.reading.options import (
    Columns,
    Criteria,
    Decimal,
    Duplicates,
    IdList,
    Labels,
    Missing,
    ReadingOptions,
    Rows,
    Sheets,
)
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.pipeline import Reading, read
from commonscale.result import Result
from commonscale.signatures import chosen_method, explains_keywords, reading_options
from commonscale.writing.frames import plain_exporter

# The options that also hold for later updates, unless those give their own.
_LASTING = ("rater", "item", "rating", "where", "missing", "labels", "lower_is_better")


class Live(Generic[FrameT]):
    """Scores that follow single changes without a full fit. Threads may share one.

    Parameters
    ----------
    source : path, URL, data frame, dict or matrix, optional
        The ratings to start from, which can be anything that `score` reads except a Spark frame.
    method : str
        As in `score`, except that zscore and p910 cannot be kept live.
    rescale, quantile_method, prior_mean, prior_weight, discount_campaigns, confidence_level, seed, version
        As in `score`.
    rater, item, rating, where, scale, lower_is_better, missing, labels, duplicates
        As in `score`.
    time, ignore, rows, columns, header, item_ids, rater_ids, sheet, table, query, decimal, encoding
        As in `score`.

    Examples
    --------
    >>> import commonscale
    >>> live = commonscale.Live(scale=(1, 5))
    >>> live.rate("Ann", "Aurora", 3)
    >>> live.rate("Ann", "Beacon", 5)
    >>> live.top(1)["item"].to_list()
    ['Beacon']
    """

    @explains_keywords("to live scores")
    def __init__(
        self,
        source: FrameT | Source | None = None,
        *,
        method: MethodName = "calibrated",
        rescale: bool = False,
        quantile_method: QuantileMethod | None = None,
        prior_mean: float | None = None,
        prior_weight: float | None = None,
        discount_campaigns: bool | None = None,
        confidence_level: float | None = None,
        seed: int = 0,
        version: str | None = None,
        rater: str | None = None,
        item: Columns | None = None,
        rating: Criteria | None = None,
        time: str | None = None,
        ignore: Columns | None = None,
        where: str | None = None,
        scale: tuple[float, float] | None = None,
        lower_is_better: bool = False,
        missing: Missing | None = None,
        labels: Labels | None = None,
        duplicates: Duplicates | None = None,
        rows: Rows | None = None,
        columns: Columns | None = None,
        header: bool | None = None,
        item_ids: IdList | None = None,
        rater_ids: IdList | None = None,
        sheet: Sheets | None = None,
        table: str | None = None,
        query: str | None = None,
        decimal: Decimal | None = None,
        encoding: str | None = None,
    ) -> None:
        arguments = dict(locals())
        self._options = reading_options(arguments)
        self._store, self._lock = RatingStore(chosen_method(arguments), self._options), RLock()
        self._missing = RatingParser.of(self._options, None).missing_numbers
        notes = [] if source is None else self._take(source, self._options, is_whole=True)
        self._reading = Reading("FILE", [], None, [*version_notes(version), *notes], plain_exporter(source))
        self.refresh()

    def rate(self, rater: Any, item: Any, rating: float | str) -> None:
        """Add a rating, or replace that rater's rating of that item.

        Parameters
        ----------
        rater, item : object
            Their ids, which may be new.
        rating : float or str
            The mark, or a word that ``labels`` names. One that ``missing`` names retracts the rating.

        Examples
        --------
        >>> import commonscale
        >>> live = commonscale.Live(method="mean")
        >>> live.rate("Ann", "Aurora", 3)
        >>> live.rate("Ann", "Aurora", 4)
        >>> live.score("Aurora")
        4.0
        """
        if isinstance(rating, str):
            rating = (self._options.labels or {}).get(rating, rating)
        store, rater_key, item_key, value = self._store, required_key(rater), required_key(item), _number(rating)
        with self._lock:
            if value in self._missing:
                with suppress(DataError):
                    self.retract(rater, item)
                return
            low, high = store.allowed
            if not low <= value <= high:
                raise DataError(
                    "outside_scale",
                    "A rating must be a number from {low:g} to {high:g}, not {rating}. "
                    "Use retract to remove one, and {--scale} to say which marks are possible.",
                    low=low,
                    high=high,
                    rating=quoted(rating),
                )
            store.rater_column.learn(rater, rater_key)
            store.item_column.learn(item, item_key)
            code = store.item_code(item_key)
            others = without(store.records.get(rater_key, b""), code)
            store.put(rater_key, others + entry(code, self._options.sign * value + 0.0))

    def retract(self, rater: Any, item: Any) -> None:
        """Remove one rating. It is an error if there is none.

        Parameters
        ----------
        rater, item : object
            Their ids.

        Examples
        --------
        >>> import commonscale
        >>> live = commonscale.Live({"rater": ["Ann", "Bo"], "item": ["A", "A"], "rating": [2, 4]}, method="mean")
        >>> live.retract("Bo", "A")
        >>> live.score("A")
        2.0
        """
        with self._lock:
            record, code = self._record(rater), self._store.item_codes.get(required_key(item))
            if code is None or (rest := without(record, code)) is record:
                raise DataError(
                    "unknown_rating",
                    "{rater} has no rating of {item}.",
                    rater=Ids.of("rater", [rater]),
                    item=Ids.of("item", [item]),
                )
            self._store.put(required_key(rater), rest)

    def forget(self, rater: Any) -> None:
        """Remove all of a rater's ratings.

        Parameters
        ----------
        rater : object
            Their id.

        Examples
        --------
        >>> import commonscale
        >>> live = commonscale.Live({"rater": ["Ann", "Bo", "Bo"], "item": ["A", "A", "B"], "rating": [2, 4, 5]})
        >>> live.forget("Bo")
        >>> live
        <Live: 1 rating, by the calibrated method>
        """
        with self._lock:
            self._store.put(required_key(rater), b"", len(self._record(rater)) // SIZE)

    @explains_keywords("to an update")
    def update(
        self,
        source: Frame | Source,
        *,
        rater: str | None = None,
        item: Columns | None = None,
        rating: Criteria | None = None,
        time: str | None = None,
        ignore: Columns | None = None,
        where: str | None = None,
        scale: tuple[float, float] | None = None,
        missing: Missing | None = None,
        labels: Labels | None = None,
        duplicates: Duplicates | None = "last",
        rows: Rows | None = None,
        columns: Columns | None = None,
        header: bool | None = None,
        item_ids: IdList | None = None,
        rater_ids: IdList | None = None,
        sheet: Sheets | None = None,
        table: str | None = None,
        query: str | None = None,
        decimal: Decimal | None = None,
        encoding: str | None = None,
    ) -> None:
        """Add or replace many ratings, in the order of the rows. If one is bad, none is taken.

        Parameters
        ----------
        source : path, URL, data frame, dict or matrix
            The ratings.
        rater, item, rating, where, scale, missing, labels
            As in `score`. By default they are what this `Live` was given.
        time, ignore, duplicates, rows, columns, header, item_ids, rater_ids, sheet, table, query, decimal, encoding
            As in `score`.

        Examples
        --------
        >>> import commonscale
        >>> live = commonscale.Live(method="mean")
        >>> live.update({"rater": ["Ann", "Bo", "Bo"], "item": ["A", "A", "A"], "rating": [2, 5, 4]})
        >>> live.score("A")
        3.0
        """
        options = reading_options(dict(locals()))
        lasting = {name: value for name, value in self._options.given().items() if name in _LASTING}
        with self._lock:
            lasting["scale"] = self._store.allowed
            self._take(source, replace(options, **lasting | options.given()), is_whole=False)

    def top(self, n: int = 10) -> FrameT:
        """Give the head of the ranking.

        Parameters
        ----------
        n : int
            How many items.

        Returns
        -------
        data frame
            The first rows of a table like `Result.items`.

        Examples
        --------
        >>> import commonscale
        >>> commonscale.Live(commonscale.simulate("panel").ratings).top(3)["rank"].to_list()
        [1, 2, 3]
        """
        require_count("n", n, least=0)
        with self._lock:
            return cast(FrameT, self._reading.export(self._store.items(n)))

    def score(self, item: Any) -> float:
        """Give one item's score. It is an error if the item has no rating.

        Parameters
        ----------
        item : object
            Its id.

        Returns
        -------
        float
            The score.

        Examples
        --------
        >>> import commonscale
        >>> commonscale.Live({"rater": ["Ann", "Bo"], "item": [7, 7], "rating": [2, 4]}, method="mean").score(7)
        3.0
        """
        with self._lock:
            fitted = self._findings(f"item {quoted(item)}").fitted
            if (row := self._store.row_of(required_key(item))) is None:
                raise unknown(fitted.ratings.item_ids, item, "item")
            return self._options.sign * float(fitted.ranking.score[row]) + 0.0

    def refresh(self) -> None:
        """Fit anew, so that the scores equal those of `commonscale.score`.

        Examples
        --------
        >>> import commonscale
        >>> live = commonscale.Live(commonscale.simulate("panel").ratings)
        >>> live.rate(1, 61, 8)
        >>> live.refresh()
        """
        with self._lock:
            self._store.refresh()

    def result(self) -> Result[FrameT]:
        """Refresh, and give all that `commonscale.score` would.

        Returns
        -------
        Result
            The present state, which later changes leave as it is.

        Examples
        --------
        >>> import commonscale
        >>> commonscale.Live(commonscale.simulate("panel").ratings).result()
        <Result: 60 items from 180 ratings, by the calibrated method>
        """
        with self._lock:
            self.refresh()
            return Result(self._reading, self._options, [self._findings("result")])

    def __repr__(self) -> str:
        return f"<Live: {count(self._store.n_ratings, 'rating')}, by the {self._store.method.name} method>"

    def _findings(self, wanted: str) -> Findings:
        if not self._store.n_ratings:
            raise NoRatings("no_ratings", "There is no {wanted}, as there are no ratings.", wanted=wanted)
        return self._store.findings()

    def _record(self, rater: Any) -> bytes:
        if (record := self._store.records.get(required_key(rater))) is None:
            raise DataError("unknown_id", "There is no rater {rater}.", rater=Ids.of("rater", [rater]))
        return record

    def _take(self, source: Any, options: ReadingOptions, *, is_whole: bool) -> list[Message]:
        """Read a source into the store, and give the notes on the reading."""
        try:
            reading = read(source, options, is_whole=is_whole, may_reverse=False, explains_repeats=False)
        except NoRatings:
            return []
        store = self._store
        if library_of(source) == "pandas":  # its columns of objects, such as dates, are read as text
            items = reading.export(reading.groups[0].item_ids.to_frame("item"))["item"]
            for item in items if items.dtype == "object" else ():
                store.item_column.learn(item, required_key(item))
        for rater, record in store.records_in(reading.groups[0]):
            store.put(rater, merged(store.records.get(rater, b""), record), len(record) // SIZE)
        return [*reading.notes, *reading.groups[0].notes]


def _number(rating: Any) -> float:
    try:
        return float(rating)
    except (TypeError, ValueError, OverflowError):
        raise DataError(
            "not_a_number", "A rating must be a number, not {rating}. Use retract to remove one.", rating=quoted(rating)
        ) from None
