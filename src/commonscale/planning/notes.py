"""What a chair should know about a plan."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message
from commonscale.core.roster import Roster
from commonscale.planning.eligibility import Eligibility, positions_in
from commonscale.planning.mixing import rater_components


def plan_notes(roster: Roster, assignments: pl.DataFrame) -> Iterator[Message]:
    """Say how the work is shared, and name the raters who have none or cannot be compared with the rest."""
    ids, eligibility = roster.raters["rater"], Eligibility.of(roster)
    items = positions_in(roster.items["item"], assignments["item"]).to_numpy()
    raters = positions_in(ids, assignments["rater"]).to_numpy()
    work = eligibility.work + np.bincount(raters, minlength=len(ids))
    least, most = work[work > 0].min(), work.max()
    yield Message(
        "workload",
        "Planned {reviews} of {items}. Each rater has {load}{ever}.",
        reviews=count(len(assignments), "review"),
        items=count(len(np.unique(items)), "item"),
        load=f"{most:,}" if least == most else f"{least:,} to {most:,}",
        ever=" in all" if len(roster.assigned) else "",
    )
    if not work.all():
        yield Message(
            "idle_raters", "There is no review for {raters}.", raters=Ids.of("rater", ids.filter(work == 0).sort())
        )
    components = rater_components(eligibility, items, raters)
    sizes = np.bincount(components[work > 0])
    if np.count_nonzero(sizes) == 1:
        return
    if len(assignments) + len(roster.assigned) <= len(roster.items):
        yield Message(
            "unlinked_raters",
            "With one review of each item, no two raters can be compared. Plan a later round, or raise {--per-item}.",
        )
        return
    yield Message(
        "unlinked_raters",
        "The raters fall into {sets} sets that share no item, so scores can be compared only within a set. Outside "
        "the largest: {raters}. To link them, let some raters review in several tracks, or raise {--per-item}.",
        sets=np.count_nonzero(sizes),
        raters=Ids.of("rater", ids.filter((work > 0) & (components != sizes.argmax())).sort()),
    )
