"""The passes that come before packing, where it depends on all the rows. Most sources need none."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from commonscale.core.errors import DataError
from commonscale.engines.spark import Cluster
from commonscale.reading.clean.contexts import Separation, separating
from commonscale.reading.pack.weighting import Weighting, WeightTotals
from commonscale.reading.spark.executors import Plan, cleaned, groups_of, joined


def completed(plan: Plan, pieces: Cluster[Any]) -> Plan:
    """Add to a plan the columns that turn out to be contexts, and each group's weighting."""
    contexts = separating(plan.candidates, lambda positions: pieces.summed(partial(_separation, positions)))
    plan = replace(plan, contexts=tuple(contexts))
    return replace(plan, weightings=_weightings(plan, pieces)) if plan.options.is_weighted else plan


def _separation(positions: list[int], arrivals: Iterator[Any]) -> Iterator[Separation]:
    coded, _, _ = joined(arrivals)
    yield Separation.of(coded, positions) if coded.chunks else Separation()


def _weightings(plan: Plan, pieces: Cluster[Any]) -> dict[str, Weighting]:
    totals: dict[str, WeightTotals] = defaultdict(WeightTotals)
    for found in pieces.summed(partial(_weight_totals, plan)):
        if isinstance(found, Exception):
            raise found
        totals[found[0]] += found[1]
    date_order = sum(totals.values(), WeightTotals()).date_order()  # one group may not show whether the day comes first
    return {name: total.weighting(plan.options, date_order) for name, total in totals.items()}


def _weight_totals(plan: Plan, arrivals: Iterator[Any]) -> Iterator[list[tuple[str, WeightTotals] | Exception]]:
    """List the totals of each group in a partition, or else the error in its rows."""
    (coded, _, error), table = cleaned(plan, arrivals), plan.table()
    if error:
        yield [error]
        return
    try:
        yield [(name, WeightTotals.of(group, table, plan.options)) for name, group in groups_of(coded)]
    except DataError as bad_weight:
        yield [bad_weight]
