"""Each item's range of ranks and its chance of making the cut, from joint draws of all scores."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from commonscale.analysis.refits import Sample, rater_codes
from commonscale.core.arrays import Floats
from commonscale.core.errors import DataError
from commonscale.core.progress import track
from commonscale.methods import Fitted
from commonscale.methods.calibrated.doubt import own_variance, shared_errors

MOST_DRAWS, FEWEST_DRAWS, MOST_CELLS = 4000, 200, 20_000_000
DEFAULT_REFITS = 200
BORDERLINE = 0.2, 0.8
LARGEST_PANEL = 1000
WIDE_OPEN = "The top {} is far from settled: many other items, with few ratings or close scores, could belong in it."


def model_ranks(scored: Fitted, seed: int) -> Iterator[Floats]:
    """Draws in which lower is better, from the calibrated model's posterior."""
    rng, estimate = np.random.default_rng(seed), scored.ranking.estimate
    shared = shared_errors(scored.ratings, scored.fit, rng)
    own = np.sqrt(own_variance(scored.fit)) if scored.ratings.summary.variance else np.zeros(len(estimate))
    n_draws = int(np.clip(MOST_CELLS / len(estimate), FEWEST_DRAWS, MOST_DRAWS))
    for _ in track(range(n_draws), "Drawing rankings"):
        # A random blend of the chains has their covariance, so that a few chains give many draws.
        blend = rng.standard_normal(shared.shape[1]) / shared.shape[1] ** 0.5
        error = np.einsum("ik,k->i", shared, blend) + own * rng.standard_normal(len(own))
        yield -estimate - error if scored.ratings.summary.variance else rng.random(len(own))


def refit_ranks(scored: Fitted, ranks: Floats, seed: int) -> Iterator[Floats]:
    """The same from the bootstrap. Ties are broken by lot, and an item that a refit lacks keeps its own place."""
    rng, usual = np.random.default_rng(seed), scored.ranking.rank
    for rank in ranks:
        is_known = np.isfinite(rank)
        yield np.where(is_known, rank, usual * is_known.mean()) + rng.random(len(rank))


def rank_draws(draws: Iterator[Floats]) -> "np.typing.NDArray[np.int32]":
    """Per item: its ranks in the draws, from best to worst."""
    rows = []
    for draw in draws:
        rows.append(np.empty(len(draw), np.int32))
        rows[-1][np.argsort(draw)] = np.arange(1, len(draw) + 1)
    ranks = np.stack(rows, axis=1)
    ranks.sort(axis=1)
    return ranks


def chances_table(scored: Fitted, ranks: "np.typing.NDArray[np.int32]", cut: int) -> pl.DataFrame:
    """In order of the items' codes."""
    tail, rank = int(ranks.shape[1] * (1 - scored.options.level) / 2), scored.ranking.rank
    columns = {"rank_low": np.minimum(ranks[:, tail], rank), "rank_high": np.maximum(ranks[:, -1 - tail], rank)}
    return pl.DataFrame({"item": scored.ratings.item_ids, **columns, "chance": (ranks <= cut).mean(axis=1)})


def borderline(chances: pl.DataFrame) -> pl.DataFrame:
    """The items that could go either way, the most open first."""
    chance = pl.col("chance")
    return chances.filter(chance.is_between(*BORDERLINE)).sort((chance - 0.5).abs(), maintain_order=True)


def is_wide_open(chances: pl.DataFrame, cut: int) -> bool:
    """Whether most of the items above the cut line are expected not to belong there. `chances` is best first."""
    return bool(chances["chance"].head(cut).to_numpy().mean() < 0.5)


def influence_table(scored: Fitted, cut: int) -> pl.DataFrame:
    """A row for each item that enters or leaves the top when one rater is left out."""
    ratings = scored.ratings
    codes, n_codes = rater_codes(ratings, "Leaving out each rater")
    if len(codes) > LARGEST_PANEL:
        raise DataError(
            f"Leaving out each rater is for panels of up to {LARGEST_PANEL:,}, and here are {len(codes):,}."
        )
    assert ratings.rater_ids is not None
    was_in, changes = scored.ranking.rank <= cut, []
    for code in track(codes if len(codes) > 1 else [], "Leaving out each rater"):
        rank, _ = Sample.of(ratings, (np.arange(n_codes) != code).astype(np.int64)).refit(scored.options)
        changes += [(code, item) for item in np.flatnonzero((rank <= cut) != was_in)]
    rater, item = np.array(changes, np.int64).reshape(-1, 2).T
    change = pl.Series(["enters", "leaves"]).gather(was_in[item].astype(np.int64))
    return pl.DataFrame(
        {"rater": ratings.rater_ids.gather(rater), "item": ratings.item_ids.gather(item), "change": change}
    )
