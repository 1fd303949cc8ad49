"""`Live`: scores that a program keeps current in its own process."""

import os
from collections.abc import Collection, Iterable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import IO, Any, Generic, Self, cast

import numpy as np

from commonscale.analysis.campaigns import campaigns_table
from commonscale.analysis.findings import Findings
from commonscale.analysis.lookup import unknown
from commonscale.core.barycenter import QuantileMethod
from commonscale.core.errors import DataError, NoRatings
from commonscale.core.forks import require_polars_threads
from commonscale.core.formatting import count, printable, quoted
from commonscale.core.frames import Frame, FrameT, Source, library_of
from commonscale.core.ids import key_of
from commonscale.core.messages import Ids, Message, Option
from commonscale.core.options import require_count
from commonscale.core.versions import version_notes
from commonscale.live.arguments import RatingArguments
from commonscale.live.changes import Changes, not_older
from commonscale.live.details import ItemDetails
from commonscale.live.ids import required_key
from commonscale.live.lists import exported, findings_or_stand_in, top_items
from commonscale.live.locks import lock_for
from commonscale.live.saving import State, read_state, snapshot
from commonscale.live.store import RatingStore
from commonscale.methods import MethodName
from commonscale.reading.options import (
    Columns,
    Criteria,
    Decimal,
    Duplicates,
    Duration,
    IdList,
    Labels,
    Missing,
    ReadingOptions,
    Rows,
    Sheets,
    column_names,
)
from commonscale.reading.pipeline import Reading
from commonscale.result import Result
from commonscale.signatures import chosen_method, explains_keywords, reading_options
from commonscale.writing.details import beside
from commonscale.writing.files import replacing

# The options that also hold for later updates, unless those give their own.
_LASTING = ("rater", "item", "rating", "weight", "half_life", "keep", "where", "missing", "labels", "lower_is_better")
# These say where the first ratings were. They are of no use later, and do not belong in a saved file.
_OF_THE_SOURCE: dict[str, Any] = dict.fromkeys(("item_ids", "rater_ids", "query"))


class Live(Generic[FrameT]):
    """Scores that follow single changes without a full fit. Threads may share one.

    It can be pickled, copied and saved. A copy shares nothing with the original.

    Parameters
    ----------
    source : path, URL, data frame, dict or matrix, optional
        The ratings to start from, which can be anything that `score` reads except a Spark frame.
        It is read as a log of changes, as `update` reads it.
    method : str
        As in `score`, except that zscore and p910 cannot be kept live.
    rescale, quantile_method, prior_mean, prior_weight, discount_campaigns, confidence_level, seed, version
        As in `score`.
    keep : str or list of str, optional
        A column about the item, such as its title or genre, for `top` to show and to choose by.
    where : str, optional
        The SQL condition that a row must meet. A later row that does not meet it retracts the rating.
    duplicates : str, optional
        As in `score`, but by default the last rating counts, as it does in `rate`.
    rater, item, rating, weight, time, half_life, scale, lower_is_better, missing, labels
        As in `score`.
    min_item_ratings, min_rater_ratings
        As in `score`. The ratings that are left out are kept, and count once there are enough.
    ignore, rows, columns, header, item_ids, rater_ids, sheet, table, query, decimal, encoding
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
        weight: str | None = None,
        time: str | None = None,
        half_life: Duration | None = None,
        keep: Columns | None = None,
        ignore: Columns | None = None,
        where: str | None = None,
        scale: tuple[float, float] | None = None,
        lower_is_better: bool = False,
        missing: Missing | None = None,
        labels: Labels | None = None,
        duplicates: Duplicates | None = "last",
        min_item_ratings: int = 1,
        min_rater_ratings: int = 1,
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
        options = reading_options(arguments)
        store = RatingStore(chosen_method(arguments), replace(options, **_OF_THE_SOURCE))
        self._start(State(store, ItemDetails(column_names(keep)), library_of(source)))
        self._notes = version_notes(version)
        if source is not None:
            self._notes += self._take(source, options, is_whole=True)
        self.refresh()

    def rate(
        self, rater: Any, item: Any, rating: float | str, *, weight: float | str | None = None, time: Any = None
    ) -> None:
        """Add a rating, or replace that rater's rating of that item.

        Parameters
        ----------
        rater, item : object
            Their ids, which may be new.
        rating : float or str
            The mark, or a word that ``labels`` names. One that ``missing`` names retracts the rating.
        weight : float or str, optional
            How much it counts, which a `Live` with ``weight`` needs. A weight of 0 retracts the rating.
        time : datetime, str or float, optional
            When it was given, for a `Live` with a ``half_life``. By default it is now.
            It does not replace a rating with a later time.

        Examples
        --------
        >>> import commonscale
        >>> live = commonscale.Live(method="mean")
        >>> live.rate("Ann", "Aurora", 3)
        >>> live.rate("Ann", "Aurora", 4)
        >>> live.score("Aurora")
        4.0
        """
        store, rater_key, item_key = self._store, required_key(rater), required_key(item)
        value = self._arguments.mark(rating)
        stated = 0.0 if value is None else self._arguments.weight(weight)
        if value is None or not stated:
            with self._lock:
                self._remove(rater_key, item_key)
            return
        moment = self._arguments.time(time)
        with self._lock:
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
            if store.format.has_time:
                self._require_past(moment)
                if moment < self._time_of(rater_key, item_key):
                    return
            store.rater_column.learn(rater, rater_key)
            store.item_column.learn(item, item_key)
            store.rate(rater_key, item_key, self._options.sign * value + 0.0, stated, moment)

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
            self._record(rater)
            if not self._remove(required_key(rater), required_key(item)):
                raise DataError(
                    "unknown_rating",
                    "{rater} has no rating of {item}.",
                    rater=Ids.of("rater", [rater]),
                    item=Ids.of("item", [item]),
                )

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
            self._store.put(required_key(rater), b"", len(self._record(rater)) // self._store.format.size)

    @explains_keywords("to an update")
    def update(
        self,
        source: Frame | Source,
        *,
        rater: str | None = None,
        item: Columns | None = None,
        rating: Criteria | None = None,
        weight: str | None = None,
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
        """Add, replace or retract many ratings, in the order of the rows. If one is bad, none is taken.

        A row retracts its rating if its mark is blank or ``missing``, if its weight is 0, or if it does not meet the
        ``where`` of this `Live`. Repeats are put in order of time where the source has times.

        Parameters
        ----------
        source : path, URL, data frame, dict or matrix
            The ratings.
        where : str, optional
            A condition to use in place of this `Live`'s. The rows that do not meet it change nothing.
        rater, item, rating, weight, scale, missing, labels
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
        if self._options.weight is None:
            options.refuse("weight", because=Message("because", "unless this Live was made with {--weight}"))
        lasting = {name: value for name, value in self._options.given().items() if name in _LASTING}
        if self._options.half_life is not None:
            lasting["time"] = self._options.time
        with self._lock:
            lasting["scale"] = self._store.allowed
            self._take(source, replace(options, **lasting | options.given()), is_whole=False)

    def describe(self, item: Any, /, **details: Any) -> None:
        """Set what the columns of ``keep`` say about an item, which need not have a rating yet.

        Parameters
        ----------
        item : object
            Its id.
        **details : object
            For each column to set, a value, a list of values, or None for none.

        Examples
        --------
        >>> import commonscale
        >>> live = commonscale.Live(keep="genre")
        >>> live.describe("Aurora", genre=["Drama", "Comedy"])
        >>> live.rate("Ann", "Aurora", 3)
        >>> live.top(where="genre = 'Comedy'")["item"].to_list()
        ['Aurora']
        """
        key = required_key(item)
        with self._lock:
            checked = {name: self._details.checked(name, _listed(values)) for name, values in details.items()}
            for name, values in checked.items():
                self._details.put(name, [key] * len(values), values, cleared=[key])

    def top(self, n: int = 10, *, where: str | None = None, items: Iterable[Any] | None = None) -> FrameT:
        """Give the head of the ranking, or of a list such as a genre. An item has the same score in every list.

        Parameters
        ----------
        n : int
            How many items.
        where : str, optional
            A SQL condition on the columns of ``keep``. An item with several values is in the list if one meets it.
        items : list, optional
            The ids of the items to choose from. Those without a score are passed over.

        Returns
        -------
        data frame
            The first rows of a table like `Result.items`, whose ``rank`` is the place in this list.

        Examples
        --------
        >>> import commonscale
        >>> live = commonscale.Live(commonscale.simulate("panel").ratings)
        >>> live.top(3)["rank"].to_list()
        [1, 2, 3]
        >>> live.top(items=[7, 8])["rank"].to_list()
        [1, 2]
        """
        require_count("n", n, least=0)
        keys: Collection[str] | None = None if items is None else set(map(key_of, _listed(items)))
        with self._lock:
            members = None if where is None else self._details.members(where)
            if members is not None:
                keys = self._details.keys_among(members, self._store.item_codes.keys() if keys is None else keys)
            table = top_items(self._store, n, keys)
            if self._details.values:
                table = beside(table, self._details.columns(map(key_of, table["item"].to_list()), members))
        return cast(FrameT, exported(table, self._library))

    def campaigns(self) -> FrameT:
        """Give the campaigns that the present scores discount. This costs no more than `top`.

        Returns
        -------
        data frame
            A table like `Result.campaigns`, which is usually empty.

        Examples
        --------
        >>> import commonscale
        >>> len(commonscale.Live(commonscale.simulate("panel").ratings).campaigns())
        0
        """
        with self._lock:
            findings, has_scores = findings_or_stand_in(self._store)
            table = campaigns_table(findings.fitted)
            if not has_scores:
                table = table.clear().replace_column(0, self._store.item_column.ids([]).alias("item"))
        return cast(FrameT, exported(table, self._library))

    def score(self, item: Any) -> float:
        """Give one item's score. It is an error if the item has no rating, or too few.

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
                if (least := self._options.min_item_ratings) * self._options.min_rater_ratings > 1 and required_key(
                    item
                ) in self._store.item_codes:
                    raise DataError(
                        "too_few_ratings",
                        "{item} has no score, as it has too few ratings for {option}.",
                        item=Ids.of("item", [item]),
                        option=Option("min_item_ratings" if least > 1 else "min_rater_ratings"),
                    )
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
        require_polars_threads("A full result")
        with self._lock:
            self.refresh()
            findings, details = self._findings("result"), None
            if self._details.values:
                ids = findings.fitted.ratings.item_ids
                details = [beside(ids.to_frame("item"), self._details.columns(map(key_of, ids.to_list())))]
            reading = Reading("FILE", [], None, self._notes, partial(exported, library=self._library), details)
            return Result(reading, self._options, [findings])

    def save(self, path: str | PathLike[str]) -> None:
        """Write the ratings and the options to a file, which takes the place of an older one only once it is whole.

        Parameters
        ----------
        path : str or path
            The file, whose name may be any.

        Examples
        --------
        >>> import commonscale, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     commonscale.Live(commonscale.simulate("panel").ratings).save(f"{folder}/panel.live")
        """
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            self._write(file)
            file.flush()
            os.fsync(file.fileno())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Live[Any]":
        """Read a file that `save` wrote, and fit its ratings. It runs no code from the file.

        Parameters
        ----------
        path : str or path
            The file.

        Returns
        -------
        Live
            One with the saved ratings, options and details.

        Examples
        --------
        >>> import commonscale, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     commonscale.Live(commonscale.simulate("panel").ratings).save(f"{folder}/panel.live")
        ...     commonscale.Live.load(f"{folder}/panel.live")
        <Live: 180 ratings, by the calibrated method>
        """
        live = cls.__new__(cls)
        try:
            with Path(path).open("rb") as file:
                live._start(read_state(file, printable(path)))
        except OSError as error:
            raise DataError(
                "unreadable", "Cannot read {path}: {cause}.", path=printable(path), cause=error.strerror
            ) from error
        live.refresh()
        return live

    def __copy__(self) -> Self:
        other = type(self).__new__(type(self))
        with self._lock:
            other._start(deepcopy(State(self._store, self._details, self._library)))
        other._notes = self._notes
        return other

    def __deepcopy__(self, _memo: object) -> Self:
        return self.__copy__()

    def __getstate__(self) -> tuple[bytes, list[Message]]:
        self._write(file := BytesIO())
        return file.getvalue(), self._notes

    def __setstate__(self, state: tuple[bytes, list[Message]]) -> None:
        saved, notes = state
        self._start(read_state(BytesIO(saved), "The pickle"))
        self._notes = notes
        self.refresh()

    def __repr__(self) -> str:
        return f"<Live: {count(self._store.n_ratings, 'rating')}, by the {self._store.method.name} method>"

    def _start(self, state: State) -> None:
        self._store, self._details, self._library = state
        self._options, self._lock = state.store.options, lock_for(state.store)
        self._arguments, self._notes = RatingArguments(self._options), list[Message]()

    def _write(self, file: IO[bytes]) -> None:
        with self._lock:
            write = snapshot(State(self._store, self._details, self._library))
        write(file)

    def _findings(self, wanted: str) -> Findings:
        if not self._store.n_ratings:
            raise NoRatings("no_ratings", "There is no {wanted}, as there are no ratings.", wanted=wanted)
        return self._store.findings()

    def _record(self, rater: Any) -> bytes:
        if (record := self._store.records.get(required_key(rater))) is None:
            raise DataError("unknown_id", "There is no rater {rater}.", rater=Ids.of("rater", [rater]))
        return record

    def _remove(self, rater: str, item: str) -> bool:
        """Remove a rating by its keys, and say whether there was one."""
        store = self._store
        record, code = store.records.get(rater, b""), store.item_codes.get(item)
        if code is None or (rest := store.format.without(record, code)) is record:
            return False
        store.put(rater, rest)
        return True

    def _require_past(self, time: float) -> None:
        if time > self._store.latest_time:
            raise DataError(
                "time_in_future",
                "A rating's {--time} is in the future, {day}, and beside it the others would count for nothing.",
                day=str(np.datetime64(int(min(time, 1e15)), "s").astype("datetime64[D]")),
            )

    def _time_of(self, rater: str, item: str) -> float:
        """Give the time of a rating by its keys, or minus infinity if there is none."""
        entries = self._store.format.entries(self._store.records.get(rater, b""))
        return float(entries["time"][entries["item"] == self._store.item_codes.get(item, -1)].max(initial=-np.inf))

    def _take(self, source: Any, options: ReadingOptions, *, is_whole: bool) -> list[Message]:
        """Read a source into the store, and give the notes on the reading."""
        changes = Changes(source, options, is_whole=is_whole, where_retracts=options.where == self._options.where)
        store, batch = self._store, changes.batch
        details = [(name, keys, self._details.checked(name, values)) for name, keys, values in changes.details()]
        if batch is not None:
            batch.reading.groups[0].require_raters("Keeping scores live")
            if batch.stated and store.format.has_time and not is_whole:  # a whole source has checked its own
                self._require_past(batch.stated.columns["time"].max())
        for rater, item in changes.retracted:
            self._remove(rater, item)
        for name, keys, values in details:
            self._details.put(name, keys, values)
        if batch is None:
            return []
        reading, ratings = batch.reading, batch.reading.groups[0]
        if library_of(source) == "pandas":  # its columns of objects, such as dates, are read as text
            items = reading.export(ratings.item_ids.to_frame("item"))["item"]
            for item in items if items.dtype == "object" else ():
                store.item_column.learn(item, required_key(item))
        for rater, record in store.records_in(ratings, batch.stated):
            old = store.records.get(rater, b"")
            newer = not_older(store.format, record, old) if old and store.format.has_time else record
            store.put(rater, store.format.merged(old, newer), len(newer) // store.format.size)
        store.tidy()
        return [*reading.notes, *ratings.notes]


def _listed(given: Any) -> list[Any]:
    """List values that are given as none, one or several."""
    is_one = isinstance(given, str | bytes) or not np.iterable(given)
    return [value for value in ([given] if is_one else given) if key_of(value)]
