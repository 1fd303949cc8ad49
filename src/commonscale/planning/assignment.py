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


def assign(
    roster: Roster, wanted: Ints, *, seed: int = 0, costs: Floats | None = None, at_most: bool = False
) -> pl.DataFrame:
    """Give `rater` and `item` for `wanted[i]` further reviews of the roster's item `i`.

    No conflict, track or capacity is broken, and no assigned pair is repeated. Within that, the work of all rounds
    together is as even as it can be, then the bids are followed, and then `costs`, which has a row for each rater and a
    column for each item. Raters are linked through shared items where that is possible.

    An impossible request is a `DataError`. With `at_most`, as many of the reviews are given as can be.
    """
    rng = np.random.default_rng(seed)
    # Shuffling the sorted ids leaves nothing to the order of the rows, or to the alphabet.
    item_order = rng.permutation(keys_of(roster.items["item"]).arg_sort().to_numpy())
    rater_order = rng.permutation(keys_of(roster.raters["rater"]).arg_sort().to_numpy())
    roster = replace(roster, items=roster.items[item_order], raters=roster.raters[rater_order])
    wanted, items, raters = np.asarray(wanted, int)[item_order], np.zeros(0, int), np.zeros(0, int)
    if wanted.any():
        eligibility = Eligibility.of(roster)
        if costs is not None:
            eligibility = eligibility.with_costs(costs[np.ix_(rater_order, item_order)].T)
        network = Network(eligibility, wanted, rng)
        cut = network.minimum_cut(wanted, eligibility.room, np.ones(len(rater_order), bool))
        if cut.shortfall and not at_most:
            raise _impossible(roster, wanted, cut, network)
        if cut.served.any():
            items, raters = network.best_pairs(cut.served, network.even_loads(cut.served))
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
        first = roster.items["item"].filter(lacking.items).sort()[:1]
        eligible = (roster.items["item"] == first).to_numpy() @ network.candidates > 0
        return DataError(
            "too_few_raters",
            "Too few raters may review {items}: {reviews} cannot be given. For {first}, conflicts, tracks and "
            "earlier reviews leave {raters}. Add raters, or ask for fewer reviews.",
            items=named("item", lacking.items),
            first=Ids.of("item", first),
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
