"""Notes on items that were rated on other contexts than the rest: fewer, easier, harder, or all their own."""

from collections.abc import Iterator

import numpy as np

from commonscale.analysis.notes.items import FEW_RATINGS, STANDARD_ERRORS, THIN_SHARE
from commonscale.core.arrays import Floats, ratio
from commonscale.core.contexts import Contexts
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message
from commonscale.methods import DEFAULT_METHOD, Fitted

NOTABLE_LUCK = 0.15  # standard deviations of the ratings
SWEEPS = 10


def uneven_contexts(fitted: Fitted) -> Iterator[Message]:
    if (contexts := fitted.ratings.contexts) is None:
        return
    yield from _unlinked(contexts)
    if fitted.fit.contexts is None:
        yield from _few(fitted, contexts)
        yield from _easy_or_hard(fitted, contexts)


def _unlinked(contexts: Contexts) -> Iterator[Message]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n_items = int(contexts.item.max()) + 1
    edges = np.ones(len(contexts.item)), (contexts.item, n_items + contexts.context)
    n_groups, _ = connected_components(coo_array(edges, shape=(n_items + len(contexts.ids),) * 2), directed=False)
    if n_groups > 1:
        yield Message(
            "unlinked_contexts",
            "The items fall into {number:,} groups that share no context. No data can tell easier contexts from better "
            "items, so the scores assume that the groups' contexts are about equally easy.",
            number=n_groups,
        )


def _few(fitted: Fitted, contexts: Contexts) -> Iterator[Message]:
    n = np.bincount(contexts.item)
    usual = np.median(n[contexts.item])
    if len(thin := np.flatnonzero(n < min(FEW_RATINGS, usual * THIN_SHARE))):
        thin = thin[np.lexsort([fitted.ratings.item_places[thin], fitted.ranking.rank[thin]])]
        yield Message(
            "few_contexts",
            "{items} had only {number}, where {usual:,.0f} is usual. The {method} method does not allow for the luck "
            "in that, and {default} does.",
            items=Ids.of("item", fitted.ratings.item_ids.gather(thin), len(thin)),
            number="up to " * bool(np.ptp(n[thin])) + count(n[thin].max(), "context"),
            usual=usual,
            method=fitted.method.name,
            default=DEFAULT_METHOD,
        )


def _easy_or_hard(fitted: Fitted, contexts: Contexts) -> Iterator[Message]:
    ratings = fitted.ratings
    luck, error = _luck(contexts, ratings.by_output.summary.weight, ratings.by_output.summary.weighted_mean)
    by_chance = error * (STANDARD_ERRORS + np.sqrt(np.log(len(luck))))
    if len(found := np.flatnonzero(abs(luck) > np.maximum(by_chance, NOTABLE_LUCK * ratings.summary.variance**0.5))):
        worst, *rest = found[np.argsort(-abs(luck[found]))]
        others = Ids.of("item", ratings.item_ids.gather(rest), len(rest))
        yield Message(
            "uneven_contexts",
            "{item} was rated on unusually {kind} contexts, where other items do about {gap:g} {way} than they do "
            "on average. {others}The {method} method does not allow for that, and {default} does.",
            item=Ids.of("item", [ratings.item_ids[int(worst)]]),
            kind="easy" if luck[worst] > 0 else "hard",
            gap=float(f"{abs(luck[worst]):.2g}"),
            way="better" if luck[worst] > 0 else "worse",
            others=Message("uneven_contexts", "Those of {items} were unusual too. ", items=others) if rest else "",
            method=fitted.method.name,
            default=DEFAULT_METHOD,
        )


def _luck(contexts: Contexts, weight: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """Give what each item's mean gains from its contexts, judged by the other items, and the standard error of that."""
    item, context = contexts.item, contexts.context
    of_item, of_context, ease = np.bincount(item), np.bincount(context), np.zeros(len(contexts.ids))
    for _ in range(SWEEPS):  # backfitting
        lead = mean - (contexts.sum_by_item(mean - ease[context]) / of_item)[item]
        ease = contexts.sum_by_context(lead) / of_context
    noise = ((lead - ease[context]) ** 2).sum() / max(len(mean) - len(of_item) - len(of_context) + 1, 1)
    per_other = ratio(np.ones(len(mean)), of_context[context] - 1)
    by_others = (contexts.sum_by_context(lead)[context] - lead) * per_other
    share = weight / contexts.sum_by_item(weight)[item]
    luck = contexts.sum_by_item(share * by_others)
    return luck - np.median(luck), np.sqrt(noise * contexts.sum_by_item(share**2 * per_other))
