"""Every option, declared once. The Python functions and the commands are both built from this."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from os import PathLike
from typing import Any, TypeVar

from commonscale.core.barycenter import QUANTILE_METHODS
from commonscale.core.errors import OptionError
from commonscale.core.formatting import flag, listing, quoted
from commonscale.reading.options import ReadingOptions

T = TypeVar("T")
METHODS = ("calibrated", "rating-estimator", "bayesian", "mean", "zscore", "p910")
SCORING_OPTIONS = {
    "method",
    "quantile_method",
    "prior_mean",
    "prior_weight",
    "rescale",
    "lower_is_better",
    "confidence_level",
}


def _option(default: T, kind: type | tuple[str, ...], about: str, **more: Any) -> T:
    """`kind` is the type of one value on the command line, or the choices."""
    return field(default=default, metadata={"kind": kind, "about": about, **more})


@dataclass(frozen=True, kw_only=True)
class Options(ReadingOptions):
    """How to read and score the ratings. None means that the data or the method decides."""

    method: str = _option("calibrated", METHODS, "How to score.")
    quantile_method: str | None = _option(
        None, QUANTILE_METHODS, "How marks move to the consensus scale, for rating-estimator and rescaling."
    )
    prior_mean: float | None = _option(None, float, "What bayesian pulls towards. Default: the mean of the item means.")
    prior_weight: float | None = _option(
        None, float, "How many ratings bayesian's prior is worth. Default: the mean number per item."
    )
    rescale: bool = _option(False, bool, "Spread the scores over the consensus scale.")
    lower_is_better: bool = _option(False, bool, "The best mark is the lowest.")
    min_item_ratings: int = _option(1, int, "Leave out items with fewer ratings.")
    min_rater_ratings: int = _option(1, int, "Then leave out raters with fewer ratings.")
    confidence_level: float | None = _option(None, float, "The share of intervals that hold the truth. Default: 0.95.")
    bootstrap: int | None = _option(None, int, "Give other methods than calibrated intervals, from this many refits.")
    seed: int = _option(0, int, "The seed of all that is drawn at random.")

    rater: str | None = _option(None, str, "The column that says who rated.", metavar="COLUMN")
    item: str | Sequence[str] | None = _option(
        None, str, "The column that says what was rated. Repeat it if several do.", metavar="COLUMN", many=True
    )
    rating: str | Sequence[str] | Mapping[str, float] | None = _option(
        None, str, "The column of marks. Repeat it to average criteria.", metavar="COLUMN[=WEIGHT]", many=True
    )
    by: str | None = _option(None, str, "Score each group in this column alone.", metavar="COLUMN")
    scale: tuple[float, float] | None = _option(
        None, float, "The lowest and highest possible mark. Any other is an error.", metavar="LOW HIGH", nargs=2
    )
    missing: float | str | Sequence[float | str] | None = _option(
        None, str, "A mark that means 'not rated'. May be repeated.", metavar="MARK", many=True
    )
    duplicates: str = _option("mean", ("mean", "last", "error"), "What to do where a rater rated an item twice.")

    rows: str | None = _option(None, ("raters", "items"), "What a row of a wide table is.")
    columns: str | Sequence[str] | None = _option(
        None, str, "Column names for a file without a header, such as rater,item,rating.", metavar="NAMES"
    )
    header: bool | None = _option(None, bool, "Whether the first row names the columns, where that is not plain.")
    item_ids: Sequence[Any] | str | PathLike[str] | None = _option(
        None, str, "A CSV file of the ids of a matrix's items.", metavar="FILE"
    )
    rater_ids: Sequence[Any] | str | PathLike[str] | None = _option(
        None, str, "A CSV file of the ids of a matrix's raters.", metavar="FILE"
    )
    sheet: str | None = _option(None, str, "The sheet of a workbook.", metavar="NAME")
    table: str | None = _option(None, str, "The table of a database.", metavar="NAME")
    query: str | None = _option(None, str, "A query that gives the ratings from a database.", metavar="SQL")
    decimal: str | None = _option(None, (".", ","), "The decimal mark, where 1,234 could be read in two ways.")
    encoding: str | None = _option(None, str, "The encoding of a text file that is not UTF-8.", metavar="NAME")

    def __post_init__(self) -> None:
        self._check_kinds()
        self._check_ranges()
        self._check_method()

    @property
    def sign(self) -> int:
        """What ratings are multiplied by on the way in, and results on the way out."""
        return -1 if self.lower_is_better else 1

    @property
    def level(self) -> float:
        return self.confidence_level or 0.95

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((option, getattr(self, option.name)) for option in fields(self))
        return {
            option.name: value
            for option, value in values
            if value is not None and (option.default is None or value != option.default)
        }

    def refuse(self, *names: str, because: str) -> None:
        """Raise if any of these options was given."""
        for name in self.given():
            if name in names:
                raise OptionError(f"{flag(name)} does not apply {because}.")

    def _check_kinds(self) -> None:
        for option in fields(self):
            kind, value = option.metadata["kind"], getattr(self, option.name)
            if value is None and option.default is None:
                continue
            if isinstance(kind, tuple):
                self._require(option.name, value in kind, listing(kind, most=len(kind), last="or"))
            elif kind is int:
                require_count(option.name, value, least=2 if option.name == "bootstrap" else 0)
            elif kind is bool:
                self._require(option.name, value in (True, False), "True or False")
            elif kind is float and option.name != "scale":
                self._require(option.name, _is_number(value), "a finite number")

    def _check_ranges(self) -> None:
        if self.scale is not None:
            ends = list(self.scale) if hasattr(self.scale, "__len__") else []
            rising = len(ends) == 2 and all(map(_is_number, ends)) and ends[0] < ends[1]
            self._require("scale", rising, "two numbers, the lower first")
        self._require("prior_weight", (self.prior_weight or 0) >= 0, "0 or more")
        level = self.confidence_level
        self._require("confidence_level", level is None or 0 < level < 1, "between 0 and 1, such as 0.95")

    def _check_method(self) -> None:
        to_method = f"to the {self.method} method"
        if self.method != "bayesian":
            self.refuse("prior_mean", "prior_weight", because=f"{to_method}, only to bayesian")
        if self.method == "rating-estimator":
            self.refuse("rescale", because=f"{to_method}, which always rescales")
        elif not self.rescale:
            self.refuse("quantile_method", because=f"{to_method} without rescaling")
        if self.method == "calibrated":
            self.refuse("bootstrap", because=f"{to_method}, which always has intervals")
        elif self.bootstrap is None:
            self.refuse("confidence_level", because=f"{to_method} without {flag('bootstrap')}")

    def _require(self, name: str, holds: bool, what: str) -> None:
        if not holds:
            raise OptionError(f"{flag(name)} must be {what}, not {quoted(getattr(self, name))}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def require_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise OptionError(f"{flag(name)} must be a whole number from {least}, not {quoted(value)}.")
