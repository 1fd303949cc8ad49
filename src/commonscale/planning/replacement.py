"""Hands the unfinished reviews of raters who drop out to others."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.ids import keys_of
from commonscale.core.messages import Ids, Message
from commonscale.core.roster import Roster
from commonscale.planning.assignment import assign
from commonscale.planning.eligibility import positions_in
from commonscale.planning.members import Members
from commonscale.planning.notes import plan_notes
from commonscale.planning.pairs import PairReader
from commonscale.planning.rosters import find_raters, pairs_in, updated


def with_done(roster: Roster, done: Any) -> Roster:
    """Mark some more of the assigned reviews as finished."""
    raters = Members.of(roster.raters, "rater").directory.including(keys_of(roster.assigned["rater"]))
    finished = PairReader(raters, Members.of(roster.items, "item").directory).reviews(done)
    is_finished = pl.Series([pair in finished for pair in pairs_in(roster.assigned)], dtype=pl.Boolean)
    return replace(roster, assigned=roster.assigned.with_columns(pl.col("done") | is_finished))


def replacements(
    roster: Roster, drop: list[Any], seed: int, **lists: Any
) -> tuple[Roster, pl.DataFrame, list[Message]]:
    """Give the next round's roster, the reviews that others take over, and notes. `lists` are as for `updated`."""
    leaving = find_raters(Members.of(roster.raters, "rater").directory, drop, "drop")
    after, notes = updated(roster, **lists)
    staying = after.raters.filter(~keys_of(after.raters["rater"]).is_in(list(leaving)))
    if staying.is_empty():
        raise DataError("no_raters_left", "No rater is left to take over. List new ones with {--raters}.")
    # A conflict that is declared only now frees its review too.
    barred, stays = set(pairs_in(after.conflicts)), set(keys_of(staying["rater"]))
    is_lost = pl.Series(
        [pair in barred or pair[0] not in stays for pair in pairs_in(roster.assigned)], dtype=pl.Boolean
    )
    is_freed = is_lost & ~roster.assigned["done"]
    freed = roster.assigned.filter(is_freed)
    after = replace(after, raters=staying, assigned=roster.assigned.filter(~is_freed), round=roster.round + 1)
    wanted = np.bincount(
        positions_in(after.items["item"], freed["item"]).drop_nulls().to_numpy(), minlength=len(after.items)
    )
    assignments = assign(after, wanted, seed=seed)
    if freed.is_empty():
        return after, assignments, [*notes, Message("replaced", "Nobody who drops out has an unfinished review.")]
    note = Message(
        "replaced",
        "Others take over {reviews} of {raters}. All other reviews stay as they are.",
        reviews=count(len(freed), "unfinished review"),
        raters=Ids.of("rater", freed["rater"].unique().sort()),
    )
    return after, assignments, [*notes, note, *plan_notes(after, assignments)]
