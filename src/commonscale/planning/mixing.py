"""Exchanges reviews between raters, so that all are linked through shared items, and each meets many others."""

from collections import Counter
from itertools import permutations

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from commonscale.core.arrays import Floats, Ints, Mask
from commonscale.planning.eligibility import Eligibility, values_at

_SWEEPS = 12
_MOST_EXCHANGES_WEIGHED = 200_000  # times the raters of an item; a larger plan is well mixed by chance
_LINKING_SWEEPS, _TRIES_PER_COMPONENT = 3, 12


def mixed(eligibility: Eligibility, items: Ints, raters: Ints, rng: np.random.Generator) -> Ints:
    """Give new raters for the pairs, such that fewer raters share several items. Loads and bids lose nothing."""
    raters = raters.copy()
    panels: list[set[int]] = [set() for _ in eligibility.item_tracks]
    for item, rater in zip(*(side.tolist() for side in _with_assigned(eligibility, items, raters)), strict=True):
        panels[item].add(rater)
    largest = max(map(len, panels))
    sweeps = min(_SWEEPS, _MOST_EXCHANGES_WEIGHED // (len(items) * largest)) if largest > 1 else 0
    shared = Counter(pair for panel in panels for pair in permutations(panel, 2)) if sweeps else Counter()

    for _ in range(sweeps):
        # Each review is in one exchange at most, so all can be vetted before any is made.
        ones, others = rng.permutation(len(items))[: len(items) // 2 * 2].reshape(2, -1)
        is_harmless = _exchange_losses(eligibility, items, raters, ones, others) <= 0
        for one, other in zip(ones[is_harmless].tolist(), others[is_harmless].tolist(), strict=True):
            ann, bo, anns, bos = int(raters[one]), int(raters[other]), panels[items[one]], panels[items[other]]
            if ann in bos or bo in anns:
                continue
            moves = [(ann, bo, peer) for peer in anns - bos - {ann}] + [(bo, ann, peer) for peer in bos - anns - {bo}]
            # This is half the change in the sum of the squares of the numbers of shared items.
            if sum(shared[new, peer] - shared[old, peer] + 1 for old, new, peer in moves) <= 0:
                for old, new, peer in moves:
                    shared[old, peer] = shared[peer, old] = shared[old, peer] - 1
                    shared[new, peer] = shared[peer, new] = shared[new, peer] + 1
                anns ^= {ann, bo}
                bos ^= {ann, bo}
                raters[one], raters[other] = bo, ann
    return raters


def linked(eligibility: Eligibility, items: Ints, raters: Ints, rng: np.random.Generator) -> Ints:
    """Give new raters for the pairs, such that components are joined.

    A review outside a spanning forest lies on a cycle, so its component can spare it. It is exchanged with a review of
    another component. In the last sweep it may also just be handed over, as a link matters more than one review's work.
    """
    raters, n_items = raters.copy(), len(eligibility.item_tracks)
    for sweep in range(_LINKING_SWEEPS):
        graph = _graph(eligibility, items, raters)
        _, components = connected_components(graph, directed=False)
        if len(np.unique(components[graph.nonzero()[0]])) == 1:
            break
        graph.data = 1 + rng.random(graph.nnz)
        is_spare = values_at(csr_array(minimum_spanning_tree(graph)), items, n_items + raters) == 0
        failures: Counter[int] = Counter()
        spare = rng.permutation(np.flatnonzero(is_spare))
        for one in spare[np.argsort(values_at(eligibility.bids, items[spare], raters[spare]), kind="stable")]:
            own = components[items[one]]
            if not is_spare[one] or failures[own] >= _TRIES_PER_COMPONENT:
                continue
            in_track = eligibility.tracks_match[eligibility.item_tracks[items[one]], eligibility.rater_tracks]
            is_partner = in_track & (components[n_items:] != own)
            if not is_partner.any():
                continue
            others = np.flatnonzero(is_partner[raters])
            losses = _exchange_losses(eligibility, items, raters, np.full(len(others), one), others)
            if np.isfinite(losses).any():
                other = others[losses.argmin()]
                raters[[one, other]], is_spare[other] = raters[[other, one]], False
            elif sweep == _LINKING_SWEEPS - 1 and len(
                takers := _takers(eligibility, int(items[one]), raters, is_partner)
            ):
                raters[one] = takers[0]
            else:
                failures[own] += 1
                continue
            components[components == components[n_items + raters[one]]] = own
    return raters


def rater_components(eligibility: Eligibility, items: Ints, raters: Ints) -> Ints:
    """Label the raters so that those who are linked through shared items have one label."""
    _, components = connected_components(_graph(eligibility, items, raters), directed=False)
    return np.asarray(components[len(eligibility.item_tracks) :])


def _takers(eligibility: Eligibility, item: int, raters: Ints, is_partner: Mask) -> Ints:
    """List the raters of other components who could review an item as well, the least busy first."""
    loads = np.bincount(raters, minlength=len(eligibility.room))
    work = loads + eligibility.work
    takers = np.flatnonzero(is_partner & (work > 0) & (loads < eligibility.room))
    takers = takers[eligibility.allows(np.full(len(takers), item), takers)]
    return takers[np.argsort(work[takers], kind="stable")]


def _exchange_losses(eligibility: Eligibility, items: Ints, raters: Ints, ones: Ints, others: Ints) -> Floats:
    """Give the bids that are lost if each two reviews exchange their raters, or infinity where they may not."""

    def loss(review: Ints, new: Ints) -> Floats:
        before, after = (values_at(eligibility.bids, items[review], raters[whose]) for whose in (review, new))
        return np.where(eligibility.allows(items[review], raters[new]), before - after, np.inf)

    return loss(ones, others) + loss(others, ones)


def _with_assigned(eligibility: Eligibility, items: Ints, raters: Ints) -> tuple[Ints, Ints]:
    earlier_items, earlier_raters = eligibility.assigned.nonzero()
    return np.r_[items, earlier_items], np.r_[raters, earlier_raters]


def _graph(eligibility: Eligibility, items: Ints, raters: Ints) -> csr_array:
    """Make the graph of the reviews of all rounds. Its nodes are the items, and then the raters."""
    n_items, n_raters = eligibility.assigned.shape
    items, raters = _with_assigned(eligibility, items, raters)
    edges = items.astype(np.int32), (n_items + raters).astype(np.int32)
    return csr_array((np.ones(len(items)), edges), (n_items + n_raters,) * 2)
