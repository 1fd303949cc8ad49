"""Works out what stored ratings count for, as `score` does, and follows that as ratings come and go."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.core.durations import HalfLife
from commonscale.live.records import Block, Entries
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pack.weighting import HEAVIEST, LIGHTEST, ordinary_weight, weight_bins


@dataclass(frozen=True)
class WeightBasis:
    """What all weights are relative to: the ordinary stated weight, and the newest time."""

    half_life: float | None
    bins: pl.DataFrame | None = None
    """A histogram of the stated weights, if there are such."""
    newest: float = -np.inf
    n_newest: float = 0
    """How many ratings have that time. At 0 the newest is no longer known."""

    @classmethod
    def of(cls, blocks: Iterable[Block], options: ReadingOptions) -> Self:
        basis = cls(None if options.half_life is None else HalfLife.of(options.half_life).length)
        return basis.plus(blocks, 1)

    def plus(self, blocks: Iterable[Block], sign: int) -> Self:
        """Count some ratings in, or with a sign of -1 count them out."""
        bins, newest, n_newest = [] if self.bins is None else [self.bins], self.newest, self.n_newest
        for entries in (block.entries for block in blocks):
            if "weight" in (entries.dtype.names or ()):
                bins.append(weight_bins(_stated(entries)).with_columns(sign * pl.exclude("bin")))
            if self.half_life is not None:
                if (latest := float(entries["time"].max())) > newest:
                    newest, n_newest = latest, 0
                n_newest += sign * int((entries["time"] == newest).sum())
        total = pl.concat(bins).group_by("bin").sum().filter(pl.col("n") > 0) if bins else None
        return replace(self, bins=total, newest=newest, n_newest=n_newest)

    @cached_property
    def ordinary(self) -> float:
        return 1.0 if self.bins is None else ordinary_weight(self.bins)

    def weights(self, entries: Entries) -> Floats:
        """Give what each rating counts for."""
        weight = 1.0 if self.bins is None else _stated(entries) / self.ordinary
        if self.half_life is not None:
            weight = weight * np.exp2((entries["time"] - self.newest) / self.half_life)
        return np.clip(weight, LIGHTEST, HEAVIEST)

    def log_factor_from(self, earlier: Self) -> float:
        """Give the log to base 2 of the factor that turns weights on an earlier basis into weights on this one."""
        ageing = 0 if self.half_life is None else (self.newest - earlier.newest) / self.half_life
        return float(np.log2(earlier.ordinary / self.ordinary) - ageing)


def _stated(entries: Entries) -> Floats:
    return entries["weight"].clip(LIGHTEST, HEAVIEST)
