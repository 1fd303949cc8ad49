"""Invented ratings with a known truth, and how far each method is from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.core.errors import OptionError
from commonscale.core.forks import require_polars_threads
from commonscale.core.options import require_count, require_type
from commonscale.core.progress import track
from commonscale.methods import Fitted, every_method
from commonscale.reading.options import ReadingOptions
from commonscale.reading.pipeline import read

MOST_RATINGS = 50_000_000
Rng = np.random.Generator
Drawn = tuple[Floats, Ints, Ints, Floats]
"""The items' qualities, and each rating's rater, item and mark."""


DesignName = Literal["panel", "site", "reversed", "sparse"]


class Design(NamedTuple):
    """A way to invent ratings, with its usual size."""

    draw: Callable[[Rng, int, int], Drawn]
    raters: int
    items: int
    per_rater: Callable[[int, int], float]
    """Gives about how many ratings a rater has, from the numbers of raters and items."""


def _panel(rng: Rng, n_raters: int, n_items: int) -> Drawn:
    """Draw three judges for each item, on a scale of 1 to 10."""
    reviews = min(3, n_raters)
    rater = np.concatenate([rng.choice(n_raters, reviews, replace=False) for _ in range(n_items)])
    return _marks_out_of_ten(rng, rater, np.repeat(np.arange(n_items), reviews), n_raters, n_items)


def _site(rng: Rng, n_raters: int, n_items: int) -> Drawn:
    """Draw a few busy raters and popular items, and long tails of both."""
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
    """Invented ratings with a known truth, from `simulate`.

    Examples
    --------
    >>> import commonscale
    >>> simulation = commonscale.simulate("panel", raters=5, items=20)
    >>> simulation.ratings.shape, simulation.truth.shape
    ((60, 3), (20, 2))
    """

    ratings: pl.DataFrame
    """The columns ``rater``, ``item`` and ``rating``. Both ids count from 1."""
    truth: pl.DataFrame
    """Each ``item`` with its true ``quality``."""
    _repeat: Callable[..., "Simulation"] = field(repr=False)
    seed: int
    """The seed that the ratings were drawn with."""

    def errors(self, repeats: int = 5) -> pl.DataFrame:
        """Measure how near each method comes to the truth, as more and more of the raters are used.

        Parameters
        ----------
        repeats : int
            How many runs to average: this one, and those of the next seeds.

        Returns
        -------
        polars.DataFrame
            A row for each number of ``raters``, with each method's root mean square error.

        Examples
        --------
        >>> import commonscale
        >>> errors = commonscale.simulate("panel").errors(repeats=2)
        >>> errors["calibrated"][-1] < errors["mean"][-1]
        True
        """
        require_count("repeats", repeats)
        n_raters = self.ratings["rater"].n_unique()
        sizes = np.unique(np.geomspace(min(4, n_raters), n_raters, 6).round().astype(int)).tolist()
        runs = (self._repeat(seed=self.seed + run) if run else self for run in track(range(repeats), "Simulating"))
        squares = pl.DataFrame([{"raters": n} | run._squared_errors(n) for run in runs for n in sizes])
        return squares.group_by("raters", maintain_order=True).agg(pl.all().mean().sqrt())

    def _squared_errors(self, n_raters: int) -> dict[str, float]:
        first = self.ratings.filter(pl.col("rater").rank("dense") <= n_raters)
        (ratings,) = read(first, ReadingOptions(scale=(-100, 100))).groups
        rankings = [(method, Fitted.of(ratings, method).ranking) for method in every_method()]
        scores = {method.name: ranking.score for method, ranking in rankings}
        for method, ranking in rankings:
            scores |= method.extra_columns(ranking)
        truth = self.truth["quality"].to_numpy()[ratings.item_ids.to_numpy() - 1]
        return {name: float(((score - truth) ** 2).mean()) for name, score in scores.items()}


def simulate(
    design: DesignName = "panel", *, raters: int | None = None, items: int | None = None, seed: int = 0
) -> Simulation:
    """Invent ratings with a known truth.

    Parameters
    ----------
    design : str
        A "panel" or a "site" on a scale of 1 to 10, or one of Raban's experiments, "reversed" and "sparse".
    raters, items : int, optional
        How many there are. Each design has a usual size.
    seed : int
        The same seed gives the same ratings.

    Returns
    -------
    Simulation
        The ratings, and the items' true qualities.

    Examples
    --------
    >>> import commonscale
    >>> commonscale.simulate("site", raters=100, items=30).ratings.columns
    ['rater', 'item', 'rating']
    """
    require_polars_threads("A simulation")
    require_type("design", design, DesignName)
    draw, usual_raters, usual_items, per_rater = DESIGNS[design]
    raters, items = usual_raters if raters is None else raters, usual_items if items is None else items
    if min(raters, items) < 1 or seed < 0 or max(raters * per_rater(raters, items), raters, items) > MOST_RATINGS:
        raise OptionError(
            "bad_simulation_size",
            "Give a seed from 0, and numbers of raters and items from 1 that make at most {limit:,} ratings.",
            limit=MOST_RATINGS,
        )
    quality, rater, item, rating = draw(np.random.default_rng(seed), raters, items)
    ratings = pl.DataFrame({"rater": rater + 1, "item": item + 1, "rating": rating})
    truth = pl.DataFrame({"item": np.arange(1, items + 1), "quality": quality})
    return Simulation(ratings, truth, partial(simulate, design, raters=raters, items=items), seed)
