"""Who and what a panel consists of: all that a plan is made from, and that its workbook remembers."""

from dataclasses import dataclass, field

import polars as pl

from commonscale.core.rubric import Rubric

TRACK_SEPARATOR = "; "
"""What stands between the tracks of an item or a rater who has several."""

_PAIR = {"rater": pl.String, "item": pl.String}


@dataclass(frozen=True, eq=False)
class Roster:
    """The items and raters of a panel, and what is settled between them.

    Ids are matched between the tables by their keys (see `core.ids`), so their types may differ. A pair may name a
    rater or an item that is no longer listed.
    """

    items: pl.DataFrame
    """A row for each `item`. Raters are shown the further columns, such as `title` and `track`."""
    raters: pl.DataFrame
    """A row for each `rater` who may be given work. It may have `track`, and `capacity`, which counts all rounds.

    A missing track matches every track, and a missing capacity sets no limit.
    """
    conflicts: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_PAIR))
    """Each `rater` and `item` that must never meet, authors and their own entries included."""
    bids: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_PAIR | {"bid": pl.Float64}))
    """A `bid` for some pairs: above 0 the pair is preferred, and below 0 it is avoided."""
    assigned: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_PAIR | {"done": pl.Boolean}))
    """Each `rater` and `item` that were paired before this plan, and whether the review is `done`."""
    round: int = 1
    """The round that is being planned, or that a workbook was written for."""
    rubric: Rubric | None = None
    """What the raters of earlier rounds were asked to mark."""
