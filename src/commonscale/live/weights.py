"""Works out what stored ratings count for, as `score` does, and follows that as ratings come and go."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from commonscale.core.arrays import Floats
from commonscale.core.durations import HalfLife
from commonscale.live.records import Block, Entries
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.weighting import HEAVIEST, LIGHTEST, WeightBins


@dataclass(frozen=True)
class WeightBasis:
    """What all weights are relative to: the ordinary stated weight, and the newest time."""

    has_weight: bool
    half_life: float | None
    bins: WeightBins = field(default_factory=WeightBins)
    """A histogram of the stated weights, if there are such."""
    newest: float = -np.inf
    n_newest: float = 0
    """How many ratings have that time."""

    @classmethod
    def of(cls, blocks: Iterable[Block], options: ReadingOptions) -> Self:
        basis = cls(
            options.weight is not None, None if options.half_life is None else HalfLife.of(options.half_life).length
        )
        return basis.plus(blocks, 1)

    def plus(self, blocks: Iterable[Block], sign: int) -> Self:
        """Count some ratings in, or with a sign of -1 count them out."""
        bins, newest, n_newest = self.bins, self.newest, self.n_newest
        for entries in (block.entries for block in blocks):
            if self.has_weight:
                bins += WeightBins.of(_stated(entries), sign)
            if self.half_life is not None:
                if (latest := float(entries["time"].max())) > newest:
                    newest, n_newest = latest, 0
                n_newest += sign * int((entries["time"] == newest).sum())
        return replace(self, bins=bins, newest=newest, n_newest=n_newest)

    @cached_property
    def ordinary(self) -> float:
        return self.bins.ordinary()

    @property
    def has_lost_newest(self) -> bool:
        return self.half_life is not None and not self.n_newest

    def weights(self, entries: Entries) -> Floats:
        """Give what each rating counts for."""
        weight = _stated(entries) / self.ordinary if self.has_weight else 1.0
        if self.half_life is not None:
            weight = weight * np.exp2(np.minimum((entries["time"] - self.newest) / self.half_life, np.log2(HEAVIEST)))
        return np.clip(weight, LIGHTEST, HEAVIEST)

    def log_factor_from(self, earlier: Self) -> float:
        """Give the log to base 2 of the factor that turns weights on an earlier basis into weights on this one."""
        ageing = 0 if self.half_life is None else (self.newest - earlier.newest) / self.half_life
        return float(np.log2(earlier.ordinary / self.ordinary) - ageing)


def _stated(entries: Entries) -> Floats:
    return entries["weight"].clip(LIGHTEST, HEAVIEST)
