"""The layout stage's result."""

from dataclasses import dataclass, field
from typing import Any

from commonscale.core.messages import Message
from commonscale.reading.vocabulary.headers import (
    IdRole,
)


@dataclass(frozen=True)
class Layout:
    """What the columns of a table mean. A long table has a row for each rating, and a wide one a cell."""

    ids: dict[IdRole, list[int]]
    """The positions of the columns of ids, for the roles that the table has. Several columns can make up one id."""
    rating_columns: list[int]
    """The positions of the columns of ratings."""
    weights: list[float]
    """The weight of each criterion. In a long table each column of ratings is one."""
    across: IdRole | None = None
    """In a wide table, whether each column of ratings is a `rater` or an `item`."""
    notes: tuple[Message, ...] = ()
    column_ids: list[Any] = field(default_factory=list)
    """In a wide table, the rater or item that each column of ratings stands for."""
    criteria: list[int] = field(default_factory=list)
    """In a wide table with several criteria, the one that each column of ratings holds, as a position in `weights`."""
    rater_columns: list[int] = field(default_factory=list)
    """The positions of columns such as `Reviewer 1`, which name the rater of the marks beside them, in their order."""
    is_ranking: bool = False
    """Whether the ratings were found to be ranks, which are best when low."""

    @property
    def along(self) -> IdRole:
        """What each row of a wide table is."""
        return "item" if self.across == "rater" else "rater"

    @property
    def columns(self) -> list[int]:
        """The positions of all the columns to read: the ids, and then the ratings."""
        return [at for positions in self.ids.values() for at in positions] + self.rater_columns + self.rating_columns
