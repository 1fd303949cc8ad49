"""The options that say how to read a source. `commonscale.score` describes each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from os import PathLike
from typing import Any, Literal

import numpy as np

from commonscale.core.durations import HalfLife
from commonscale.core.options import Options, is_finite, require
from commonscale.core.rubric import require_scale

Columns = str | Sequence[str]
Criteria = str | Sequence[str] | Mapping[str, float]
Labels = Mapping[str, float]
Names = str | int | Sequence[Any]
Sheets = str | Sequence[str]
Missing = float | str | Sequence[float | str]
IdList = Sequence[Any] | str | PathLike[str]
Duplicates = Literal["mean", "last", "keep", "error"]
Duration = str | float | timedelta
Rows = Literal["raters", "items"]
Decimal = Literal[".", ","]


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(Options):
    """All that turns a source into ratings, whichever method then scores them."""

    rater: str | None = None
    item: Columns | None = None
    rating: Criteria | None = None
    context: Columns | None = None
    by: str | None = None
    weight: str | None = None
    time: str | None = None
    half_life: Duration | None = None
    keep: Columns | None = None
    comments: Columns | None = None
    ignore: Columns | None = None
    where: str | None = None
    exclude_raters: Names | None = None
    exclude_items: Names | None = None
    scale: tuple[float, float] | None = None
    lower_is_better: bool = False
    missing: Missing | None = None
    labels: Labels | None = None
    duplicates: Duplicates | None = None
    min_item_ratings: int = 1
    min_rater_ratings: int = 1
    rows: Rows | None = None
    columns: Columns | None = None
    header: bool | None = None
    item_ids: IdList | None = None
    rater_ids: IdList | None = None
    sheet: Sheets | None = None
    table: str | None = None
    query: str | None = None
    decimal: Decimal | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.half_life is not None:
            half_life = HalfLife.of(self.half_life)
            if isinstance(self.half_life, timedelta | np.timedelta64):  # a report states the command that repeats it
                object.__setattr__(self, "half_life", str(half_life))
        if self.scale is not None:
            require_scale(self.scale)
        if self.labels is not None:
            is_mapping = isinstance(self.labels, Mapping) and all(map(is_finite, self.labels.values()))
            require("labels", self.labels, is_mapping, "a dict that gives each word its number")
        require("weight", self.weight, isinstance(self.weight, str | None), "the name of a column")
        require("where", self.where, isinstance(self.where, str | None), "a SQL condition")

    @property
    def missing_marks(self) -> list[str]:
        """The text of each mark that `missing` names, whether it gives one or several."""
        return [] if self.missing is None else list(map(str, np.atleast_1d(np.array(self.missing, object)).tolist()))

    @property
    def is_weighted(self) -> bool:
        """Whether weights were asked for, even if they turn out to be equal."""
        return self.weight is not None or self.half_life is not None

    @property
    def sign(self) -> int:
        """What ratings are multiplied by on the way in, and results on the way out."""
        return -1 if self.lower_is_better else 1


def column_names(given: Any) -> list[str]:
    """List the columns that an option names, whether it gives none, one or several."""
    return [] if given is None else list(map(str, given if isinstance(given, list | tuple) else [given]))
