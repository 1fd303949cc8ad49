"""`Live`: scores that a program keeps current in its own process."""

from contextlib import suppress
from threading import RLock
from typing import Any

from commonscale.analysis.explanation import unknown
from commonscale.analysis.findings import Findings
from commonscale.api import lists_options
from commonscale.core.errors import DataError, NoRatings, OptionError
from commonscale.core.formatting import count, flag, quoted
from commonscale.live.ids import dtype_of, key_of
from commonscale.live.records import SIZE, entry, merged, without
from commonscale.live.store import NOT_FOR_LIVE, RatingStore
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.pipeline import Reading, read
from commonscale.result import Result
from commonscale.settings import SCORING_OPTIONS, Options, require_count
from commonscale.writing.frames import plain_exporter

# The options that also hold for later batches.
_LASTING = ("rater", "item", "rating", "missing", "lower_is_better")


class Live:
    """Scores that follow single changes without a full fit. Threads may share one."""

    @lists_options(but=NOT_FOR_LIVE)
    def __init__(self, source: Any = None, **options: Any) -> None:
        """Start from any source that `score` reads, or from nothing."""
        self._options = Options(**options)
        self._store, self._lock = RatingStore(self._options), RLock()
        self._missing = RatingParser.of(self._options, None).missing_numbers
        self._reading = Reading("FILE", [], None, [], plain_exporter(source))
        if source is not None:
            self._reading.notes.extend(self._take(source, self._options, is_whole=True))
            self.refresh()

    def rate(self, rater: Any, item: Any, rating: float) -> None:
        """Add a rating, or replace that rater's rating of that item."""
        store, rater_key, item_key, mark = self._store, key_of(rater), key_of(item), _number(rating)
        with self._lock:
            if mark in self._missing:
                with suppress(DataError):
                    self.retract(rater, item)
                return
            low, high = store.allowed
            if not low <= mark <= high:
                raise DataError(
                    f"A rating must be a number from {low:g} to {high:g}, not {quoted(rating)}. "
                    f"Use retract to remove one, and {flag('scale')} to say which marks are possible."
                )
            if not store.dtypes:
                store.dtypes = {"rater": dtype_of(rater), "item": dtype_of(item)}
            code = store.item_code(item_key)
            others = without(store.records.get(rater_key, b""), code)
            store.put(rater_key, others + entry(code, self._options.sign * mark + 0.0))

    def retract(self, rater: Any, item: Any) -> None:
        """Remove one rating."""
        with self._lock:
            record, code = self._record(rater), self._store.item_codes.get(key_of(item))
            if code is None or (rest := without(record, code)) is record:
                raise DataError(f"{quoted(rater)} has no rating of {quoted(item)}.")
            self._store.put(key_of(rater), rest)

    def forget(self, rater: Any) -> None:
        """Remove all of a rater's ratings."""
        with self._lock:
            self._store.put(key_of(rater), b"", len(self._record(rater)) // SIZE)

    def update(self, source: Any, **options: Any) -> None:
        """Rate many, in the order of the rows. `options` say how to read them. If one is bad, none is taken."""
        for name in options.keys() & {*NOT_FOR_LIVE, *SCORING_OPTIONS}:
            raise OptionError(f"{flag(name)} does not apply to an update.")
        lasting = {name: value for name, value in self._options.given().items() if name in _LASTING}
        with self._lock:
            defaults: dict[str, Any] = {"duplicates": "last", "scale": self._store.allowed}
            batch = Options(**defaults | lasting | options)
            self._take(source, batch, is_whole=False)

    def top(self, n: int = 10) -> Any:
        """The first rows of a table like `Result.items`."""
        require_count("n", n, least=0)
        with self._lock:
            return self._reading.export(self._store.items(n))

    def score(self, item: Any) -> float:
        """An item's score. One without ratings is an error."""
        with self._lock:
            scored = self._findings(f"There is no item {quoted(item)}").scored
            if (row := self._store.row_of(key_of(item))) is None:
                raise unknown(scored.ratings.item_ids, item, "item")
            return self._options.sign * float(scored.ranking.score[row]) + 0.0

    def refresh(self) -> None:
        """Fit anew, so that the scores equal those of `commonscale.score`."""
        with self._lock:
            self._store.refresh()

    def result(self) -> Result:
        """Refresh, and give all that `commonscale.score` would. Later changes leave it as it is."""
        with self._lock:
            self.refresh()
            return Result(self._reading, self._options, [self._findings("There is no result")])

    def __repr__(self) -> str:
        return f"<Live: {count(self._store.n_ratings, 'rating')}, by the {self._options.method} method>"

    def _findings(self, otherwise: str) -> Findings:
        if not self._store.n_ratings:
            raise NoRatings(f"{otherwise}, as there are no ratings.")
        return self._store.findings()

    def _record(self, rater: Any) -> bytes:
        if (record := self._store.records.get(key_of(rater))) is None:
            raise DataError(f"There is no rater {quoted(rater)}.")
        return record

    def _take(self, source: Any, options: Options, *, is_whole: bool) -> list[str]:
        try:
            reading = read(source, options, is_whole=is_whole)
        except NoRatings:
            return []
        store = self._store
        for rater, record in store.records_in(reading.groups[0]):
            store.put(rater, merged(store.records.get(rater, b""), record), len(record) // SIZE)
        return [*reading.notes, *reading.groups[0].notes]


def _number(rating: Any) -> float:
    try:
        return float(rating)
    except (TypeError, ValueError, OverflowError):
        raise DataError(f"A rating must be a number, not {quoted(rating)}. Use retract to remove one.") from None
