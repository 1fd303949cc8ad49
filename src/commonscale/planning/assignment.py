"""Chooses the raters for each item's further reviews."""

from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints, Mask
from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.ids import keys_of
from commonscale.core.messages import Ids, Message
from commonscale.core.roster import Roster
from commonscale.planning.eligibility import Eligibility
from commonscale.planning.flows import Cut, Network
from commonscale.planning.mixing import linked, mixed

_MOST_NAMED = 10


def assign(roster: Roster, wanted: Ints, *, seed: int = 0, rater_costs: Floats | None = None) -> pl.DataFrame:
    """Give `rater` and `item` for `wanted[i]` further reviews of the roster's item `i`.

    No conflict, track or capacity is broken, and no assigned pair is repeated. Within that, the work of all rounds
    together is as even as it can be, and then the bids are followed. `rater_costs` count as reviews that each rater
    has done already, so a rater at -2 ends with about two more than the others. An impossible request is a `DataError`.
    """
    rng = np.random.default_rng(seed)
    # Shuffling the sorted ids leaves nothing to the order of the rows, or to the alphabet.
    item_order = rng.permutation(keys_of(roster.items["item"]).arg_sort().to_numpy())
    rater_order = rng.permutation(keys_of(roster.raters["rater"]).arg_sort().to_numpy())
    roster = replace(roster, items=roster.items[item_order], raters=roster.raters[rater_order])
    wanted, items, raters = np.asarray(wanted, int)[item_order], np.zeros(0, int), np.zeros(0, int)
    if wanted.any():
        eligibility = Eligibility.of(roster)
        network = Network(eligibility, wanted, rng)
        cut = network.minimum_cut(wanted, eligibility.room, np.ones(len(rater_order), bool))
        if cut.shortfall:
            raise _impossible(roster, wanted, cut, network)
        start = eligibility.work + (0.0 if rater_costs is None else rater_costs[rater_order])
        items, raters = network.best_pairs(start, network.even_loads(start))
        raters = linked(eligibility, items, mixed(eligibility, items, raters, rng), rng)
    pairs = pl.DataFrame([roster.raters["rater"].gather(raters), roster.items["item"].gather(items)])
    return pairs.sort("rater", "item")


def _impossible(roster: Roster, wanted: Ints, cut: Cut, network: Network) -> DataError:
    """Name a set of items that needs more reviews than its raters can give, which by Hall's theorem exists."""

    def named(role: Literal["rater", "item"], among: Mask) -> Ids:
        table = roster.raters if role == "rater" else roster.items
        return Ids.of(role, table[role].filter(among).sort(), most=_MOST_NAMED)

    # An item that lacks raters whatever their capacities is the plainest cause, so it is named first.
    everyone = np.ones(len(roster.raters), bool)
    lacking = network.minimum_cut(wanted, everyone * (len(wanted) + 1), everyone)
    if lacking.shortfall:
        eligible = lacking.items @ network.candidates > 0
        return DataError(
            "too_few_raters",
            "Too few raters may review {items}: {reviews} cannot be given. Conflicts, tracks and earlier reviews "
            "leave {raters}. Add raters, or ask for fewer reviews.",
            items=named("item", lacking.items),
            reviews=count(lacking.shortfall, "review"),
            raters=Message("eligible", "only {ids}", ids=named("rater", eligible)) if eligible.any() else "nobody",
        )
    return DataError(
        "too_little_capacity",
        "Only {possible:,} of the {reviews} of {items} can be given, because of the capacity of {raters}. "
        "Raise it by {shortfall:,} in all, add raters, or ask for fewer reviews.",
        possible=int(wanted[cut.items].sum()) - cut.shortfall,
        reviews=count(wanted[cut.items].sum(), "review"),
        items=named("item", cut.items),
        raters=named("rater", cut.raters),
        shortfall=cut.shortfall,
    )
