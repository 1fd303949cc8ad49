"""The layout stage's result."""

from dataclasses import dataclass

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
    """In a long table, the weight of each column of ratings."""
    across: IdRole | None = None
    """In a wide table, whether each column of ratings is a `rater` or an `item`."""
    notes: tuple[Message, ...] = ()

    @property
    def along(self) -> IdRole:
        """What each row of a wide table is."""
        return "item" if self.across == "rater" else "rater"

    @property
    def columns(self) -> list[int]:
        """The positions of all the columns to read: the ids, and then the ratings."""
        return [at for positions in self.ids.values() for at in positions] + self.rating_columns
