"""How a fit follows single changes: all that it has learned stays fixed, and only its sums over items move."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from commonscale.core.arrays import Floats, Ints
from commonscale.core.fit import Fit
from commonscale.core.reductions import sum_by_item
from commonscale.core.shard import Shard
from commonscale.core.summary import Summary


@dataclass(frozen=True)
class IncrementalFit:
    """Follows a fit whose rule looks at nothing but a rater's own ratings, and whose prior is fixed."""

    depends_on_consensus: ClassVar[bool] = True
    """Whether it goes stale as the raters' personal scales change."""
    depends_on_items: ClassVar[bool] = False
    """Whether it goes stale as items move, because their raters are judged against them."""

    full: Fit
    """The last full fit."""

    def sums(self, shard: Shard, sign: Floats) -> Floats:
        """Give a row of sums for each item. A rater whose `sign` is -1 is taken out of them."""
        value, weight, leniency = self.full.rule(shard)
        return sum_by_item(shard, value, sign if weight is None else sign * weight, leniency, shard.weight)

    def is_outdated_by(self, changed: list[Shard], signs: Floats) -> bool:
        """Take note of some changed raters, and say whether they call for a full fit. `signs` is by rater code."""
        return False

    def updated(self, sums: Floats, summary: Summary, rated: Ints) -> Fit:
        """Give the fit that the running `sums` amount to, for the items with the codes `rated`."""
        bounds = self.full.bounds and self.full.bounds + summary.range
        return replace(self.full, sums=sums.take(rated, axis=0), bounds=bounds)

    def for_items(self, n_items: int) -> Self:
        """Make room for new items."""
        return self
