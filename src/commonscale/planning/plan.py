"""What planning gives back."""

from collections.abc import Sequence

import polars as pl

from commonscale.core.messages import Message
from commonscale.core.roster import Roster
from commonscale.writing.frames import Export


class Plan:
    """Who is to review what."""

    def __init__(
        self,
        roster: Roster,
        assignments: pl.DataFrame,
        notes: Sequence[Message] = (),
        *,
        seed: int = 0,
        export: Export | None = None,
    ) -> None:
        self._roster, self._seed = roster, seed
        self.assignments, self.notes = export(assignments) if export else assignments, list(notes)
