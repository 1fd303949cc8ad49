"""Invented ratings with a known truth, and how far each method is from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.core.errors import OptionError
from commonscale.core.formatting import listing, quoted
from commonscale.core.progress import track
from commonscale.methods import Fitted
from commonscale.reading.pipeline import read
from commonscale.settings import METHODS, Options, require_count

MOST_RATINGS = 50_000_000
Rng = np.random.Generator
Drawn = tuple[Floats, Ints, Ints, Floats]
"""The items' qualities, and each rating's rater, item and mark."""


class Design(NamedTuple):
    draw: Callable[[Rng, int, int], Drawn]
    raters: int
    items: int
    per_rater: Callable[[int, int], float]


def _panel(rng: Rng, n_raters: int, n_items: int) -> Drawn:
    """Three judges an item, on a scale of 1 to 10."""
    reviews = min(3, n_raters)
    rater = np.concatenate([rng.choice(n_raters, reviews, replace=False) for _ in range(n_items)])
    return _marks_out_of_ten(rng, rater, np.repeat(np.arange(n_items), reviews), n_raters, n_items)


def _site(rng: Rng, n_raters: int, n_items: int) -> Drawn:
    """A few busy raters and popular items, and long tails of both."""
    rater = np.repeat(np.arange(n_raters), 1 + rng.poisson(np.minimum(rng.lognormal(2, 1.2, n_raters), n_items)))
    popularity = rng.lognormal(0, 1.2, n_items)
    pairs = np.unique(rater * n_items + rng.choice(n_items, len(rater), p=popularity / popularity.sum()))
    return _marks_out_of_ten(rng, pairs // n_items, pairs % n_items, n_raters, n_items)


def _marks_out_of_ten(rng: Rng, rater: Ints, item: Ints, n_raters: int, n_items: int) -> Drawn:
    quality, noise = rng.normal(5.5, 1.2, n_items), rng.lognormal(-0.15, 0.25, n_raters)
    leniency, stretch = rng.normal(0, 0.9, n_raters), rng.lognormal(-0.02, 0.2, n_raters)
    seen = quality[item] + noise[rater] * rng.standard_normal(len(item))
    return quality, rater, item, np.clip(np.rint(5.5 + leniency[rater] + stretch[rater] * (seen - 5.5)), 1, 10)


def _reversed(rng: Rng, n_raters: int, n_items: int) -> Drawn:
    """Raban's first experiment: all rate all, each with a stretch of their own, and a quarter the wrong way round."""
    quality, (rater, item) = np.linspace(0.25, 0.75, n_items), np.divmod(np.arange(n_raters * n_items), n_items)
    stretch = rng.normal(1, 0.25, n_raters) * np.where(np.arange(n_raters) % 4 == 3, -1, 1)
    return quality, rater, item, 0.5 + stretch[rater] * (quality[item] - 0.5)


def _sparse(rng: Rng, n_raters: int, n_items: int) -> Drawn:
    """Raban's second experiment: a shift, a stretch and noise, with 5% of the table seen."""
    quality, size = rng.normal(0.5, 0.15, n_items), n_raters * n_items
    rater, item = np.divmod(np.sort(rng.choice(size, max(1, size // 20), replace=False)), n_items)
    shift, stretch = rng.normal(0, 0.2, n_raters), rng.uniform(0.25, 1.75, n_raters)
    seen = quality[item] + rng.normal(0, 0.15, len(item))
    return quality, rater, item, 0.5 + shift[rater] + stretch[rater] * (seen - 0.5)


DESIGNS = {
    "panel": Design(_panel, 12, 60, lambda raters, items: 3 * items / raters),
    "site": Design(_site, 2000, 500, lambda _, items: min(16, items)),
    "reversed": Design(_reversed, 1000, 1000, lambda _, items: items),
    "sparse": Design(_sparse, 5000, 500, lambda _, items: items / 20),
}


@dataclass(frozen=True)
class Simulation:
    ratings: pl.DataFrame
    """rater, item, rating. Both ids count from 1."""
    truth: pl.DataFrame
    """item, quality."""
    _repeat: Callable[..., "Simulation"] = field(repr=False)
    seed: int

    def errors(self, repeats: int = 5) -> pl.DataFrame:
        """Each method's root mean square error on the first so many raters, over this run and the next seeds'."""
        require_count("repeats", repeats)
        n_raters = self.ratings["rater"].n_unique()
        sizes = np.unique(np.geomspace(min(4, n_raters), n_raters, 6).round().astype(int)).tolist()
        runs = (self._repeat(seed=self.seed + run) if run else self for run in track(range(repeats), "Simulating"))
        squares = pl.DataFrame([{"raters": n} | run._squared_errors(n) for run in runs for n in sizes])
        return squares.group_by("raters", maintain_order=True).agg(pl.all().mean().sqrt())

    def _squared_errors(self, n_raters: int) -> dict[str, float]:
        first = self.ratings.filter(pl.col("rater").rank("dense") <= n_raters)
        (ratings,) = read(first, Options(scale=(-100, 100))).groups
        found = {method: Fitted.of(ratings, Options(method=method)).ranking for method in METHODS}
        scores = {method: each.score for method, each in found.items()} | {
            "primitive": found["rating-estimator"].estimate
        }
        truth = self.truth["quality"].to_numpy()[ratings.item_ids.to_numpy() - 1]
        return {name: float(((score - truth) ** 2).mean()) for name, score in scores.items()}


def simulate(
    design: str = "panel", *, raters: int | None = None, items: int | None = None, seed: int = 0
) -> Simulation:
    """Invent ratings: a `panel` or a `site` on a scale of 1 to 10, or Raban's experiments `reversed` and `sparse`."""
    if design not in DESIGNS:
        raise OptionError(f"The design must be {listing(DESIGNS, last='or')}, not {quoted(design)}.")
    draw, usual_raters, usual_items, per_rater = DESIGNS[design]
    raters, items = usual_raters if raters is None else raters, usual_items if items is None else items
    if min(raters, items) < 1 or seed < 0 or max(raters * per_rater(raters, items), raters, items) > MOST_RATINGS:
        raise OptionError(
            f"Give a seed from 0, and numbers of raters and items from 1 that make at most {MOST_RATINGS:,} ratings."
        )
    quality, rater, item, rating = draw(np.random.default_rng(seed), raters, items)
    ratings = pl.DataFrame({"rater": rater + 1, "item": item + 1, "rating": rating})
    truth = pl.DataFrame({"item": np.arange(1, items + 1), "quality": quality})
    return Simulation(ratings, truth, partial(simulate, design, raters=raters, items=items), seed)
