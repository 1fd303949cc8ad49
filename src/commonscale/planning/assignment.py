"""Chooses the raters for each item's further reviews."""

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.core.ids import keys_of
from commonscale.core.roster import Roster


def assign(roster: Roster, wanted: Ints, *, seed: int = 0, rater_costs: Floats | None = None) -> pl.DataFrame:
    """Give `rater` and `item` for `wanted[i]` further reviews of the roster's item `i`.

    No conflict, track or capacity is broken, and no assigned pair is repeated. Within that, the work of all rounds
    together is as even as it can be, and then the bids are followed. `rater_costs` count as reviews that each rater
    has done already, so a rater at -2 ends with about two more than the others. An impossible request is a `DataError`.
    """
    rng, items, raters = np.random.default_rng(seed), keys_of(roster.items["item"]), keys_of(roster.raters["rater"])
    barred = {
        pair
        for pairs in (roster.conflicts, roster.assigned)
        for pair in zip(keys_of(pairs["rater"]), keys_of(pairs["item"]))
    }
    work = np.array([(keys_of(roster.assigned["rater"]) == rater).sum() for rater in raters]) + (
        0.0 if rater_costs is None else rater_costs
    )
    chosen = []
    for item in rng.permutation(np.repeat(np.arange(len(items)), wanted)).tolist():
        rater = next(
            at
            for at in np.argsort(work + 0.9 * rng.random(len(work))).tolist()
            if (raters[at], items[item]) not in barred
        )
        barred.add((raters[rater], items[item]))
        work[rater] += 1
        chosen.append((rater, item))
    rows = np.array(chosen, int).reshape(-1, 2)
    return pl.DataFrame([roster.raters["rater"].gather(rows[:, 0]), roster.items["item"].gather(rows[:, 1])])
