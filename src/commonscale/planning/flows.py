"""Assignment as a network flow from items to raters.

The network holds only a few candidate pairs for each item. More are added wherever a minimum cut or the dual prices
show that they could help, so the answers are those of the whole network.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from commonscale.core.arrays import Floats, Ints, Mask
from commonscale.planning.eligibility import Eligibility, values_at

_SPARE_CANDIDATES = 5
_STRONGEST_BID = 1000  # in units of the random cost that breaks ties


class Cut(NamedTuple):
    """The source's side of a minimum cut: items that cannot all be served, and the full raters they compete for."""

    items: Mask
    raters: Mask
    shortfall: int
    served: Ints
    """How many reviews each item gets in a maximum flow."""


class Network:
    """The candidate pairs of one request, which grow as it is solved."""

    def __init__(self, eligibility: Eligibility, wanted: Ints, rng: np.random.Generator) -> None:
        self._eligibility, self._rng = eligibility, rng
        self._bids = eligibility.bids * (_STRONGEST_BID / (abs(eligibility.bids.data).max(initial=0) or 1))
        self._most = int(wanted.max()) + _SPARE_CANDIDATES
        self.candidates = csr_array(eligibility.barred.shape)
        self._widen(wanted > 0, eligibility.room > 0)

    def minimum_cut(self, wanted: Ints, limits: Ints, among: Mask) -> Cut:
        """Find what keeps the raters `among` from giving the wanted reviews within their limits."""
        while True:
            cut = self._cut_of_candidates(wanted, limits * among, among)
            if not cut.shortfall or not self._widen(cut.items, among & ~cut.raters):
                return cut

    def even_loads(self, wanted: Ints) -> Ints:
        """Share out a feasible request so that the sum of the squares of the raters' work is least.

        This is the decomposition algorithm (Groenevelt, 1991). Where equal shares are infeasible, the raters beyond the
        minimum cut take all that they can, and each side is shared out on its own.
        """
        start, room = self._eligibility.work, self._eligibility.room
        loads = np.zeros(len(start), int)
        parts = [(wanted, np.ones(len(start), bool))]
        while parts:
            wanted, among = parts.pop()
            shares = _water_filling(start + loads, (room - loads) * among, int(wanted.sum()))
            cut = self.minimum_cut(wanted, shares, among)
            if not cut.shortfall:
                loads += shares
                continue
            beyond = among & ~cut.raters
            loads += (cut.items @ self.candidates).astype(int) * beyond
            crossing = (self.candidates @ beyond).astype(int)
            parts += [((wanted - crossing) * cut.items, cut.raters), (wanted * ~cut.items, beyond)]
        return loads

    def best_pairs(self, wanted: Ints, loads: Ints) -> tuple[Ints, Ints]:
        """Give the items and raters of the pairs that follow the bids best, among all that are as even as `loads`."""
        items, raters = np.flatnonzero(wanted), np.flatnonzero(self._eligibility.room)
        while True:
            pairs, item_prices, rater_prices = self._solve(wanted, loads)
            if not self._bids.nnz:
                return pairs

            def reduced_cost(block: Ints, by_item: Floats = item_prices, by_rater: Floats = rater_prices) -> Floats:
                cost = 1 - self._bids[block].toarray()[:, raters] - by_item[block, None] - by_rater[raters]
                return np.where(cost < -1, cost + self._rng.random(cost.shape), np.inf)

            better = self._eligibility.cheapest(items, raters, self._most, reduced_cost, self.candidates)
            if not better.nnz:
                return pairs
            self.candidates += better

    def _widen(self, items: Mask, raters: Mask) -> bool:
        """Add some pairs of these items and raters, the best bids first. Say whether there were any to add."""
        columns = np.flatnonzero(raters)
        bids = self._bids[:, columns]

        def cost(block: Ints) -> Floats:
            offered: Floats = bids[block].toarray()
            return self._rng.random(offered.shape) - offered

        more = self._eligibility.cheapest(np.flatnonzero(items), columns, self._most, cost, self.candidates)
        self.candidates += more
        return bool(more.nnz)

    def _cut_of_candidates(self, wanted: Ints, limits: Ints, among: Mask) -> Cut:
        n_items, n_raters = self.candidates.shape
        source, sink = n_items + n_raters, n_items + n_raters + 1
        item, rater = self.candidates.nonzero()
        is_open = (wanted[item] > 0) & among[rater]
        tails = np.r_[np.full(n_items, source), item[is_open], n_items + np.arange(n_raters)]
        heads = np.r_[np.arange(n_items), n_items + rater[is_open], np.full(n_raters, sink)]
        sizes = np.r_[wanted, np.ones(is_open.sum()), limits]
        graph = csr_array((sizes.astype(np.int32), (tails.astype(np.int32), heads.astype(np.int32))), (sink + 1,) * 2)
        flow = maximum_flow(graph, source, sink)
        reached = np.zeros(sink + 1, bool)
        reached[breadth_first_order(graph - flow.flow > 0, source, return_predecessors=False)] = True
        served = flow.flow[[source]].toarray()[0, :n_items].astype(int)
        return Cut(reached[:n_items], reached[n_items:source], int(wanted.sum() - served.sum()), served)

    def _solve(self, wanted: Ints, loads: Ints) -> tuple[tuple[Ints, Ints], Floats, Floats]:
        """Solve the linear programme of the candidates, whose vertices are whole. Give its pairs and its dual prices.

        Each load may move up or down by one, at a price that no bids outweigh, so that bids settle only who of several
        equally busy raters gets one review more.
        """
        n_items, n_raters = self.candidates.shape
        item, rater = self.candidates.nonzero()
        n_pairs, rater_rows = len(item), n_items + np.arange(n_raters)
        rows = np.r_[item, n_items + rater, rater_rows, rater_rows]
        columns = np.r_[np.arange(n_pairs), np.arange(n_pairs + 2 * n_raters)]
        signs = np.repeat([1, -1, 1], [2 * n_pairs, n_raters, n_raters])
        price, level = 2 * (_STRONGEST_BID + 1) * n_raters, self._eligibility.work + loads
        costs = np.r_[
            self._rng.random(n_pairs) - values_at(self._bids, item, rater), price * (level + 1), -price * level
        ]
        upper = np.r_[np.ones(n_pairs), loads < self._eligibility.room, loads > 0]
        solution = linprog(
            costs,
            A_eq=csr_array((signs, (rows, columns))),
            b_eq=np.r_[wanted, loads],
            bounds=np.c_[np.zeros(len(upper)), upper],
            method="highs-ds",
            options={"presolve": False},  # it finds nothing in a network, and takes longer than the solution
        )
        chosen, prices = solution.x[:n_pairs] > 0.5, solution.eqlin.marginals
        return (item[chosen].astype(int), rater[chosen].astype(int)), prices[:n_items], prices[n_items:]


def _water_filling(start: Ints, room: Ints, total: int) -> Ints:
    """Share out a total so that each unit goes to whoever stands lowest and has room. Ties go to the first."""

    def shares(level: int) -> Ints:
        return np.clip(level - start, 0, room)

    level = bisect_right(range(start.max() + total + 1), total, key=lambda level: shares(level).sum())
    sure, tied = shares(level - 1), shares(level) - shares(level - 1)
    return np.where(tied.cumsum() <= total - sure.sum(), sure + tied, sure)
