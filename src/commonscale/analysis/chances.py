"""Each item's range of ranks and its chance of making the cut, from joint draws of all scores."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonscale.core.arrays import Floats
from commonscale.core.fit import Posterior
from commonscale.core.messages import Ids, Message
from commonscale.core.progress import track
from commonscale.methods import Fitted

# Long lists get fewer draws, so that the table of draws by items stays within so many cells.
MOST_DRAWS, FEWEST_DRAWS, MOST_CELLS = 4000, 200, 20_000_000
BORDERLINE = 0.2, 0.8
MOST_NAMED = 8


def posterior_draws(fitted: Fitted, posterior: Posterior, seed: int) -> Iterator[Floats]:
    """Draw the items' true qualities from the method's own model."""
    n_draws = int(np.clip(MOST_CELLS / len(fitted.ratings.item_ids), FEWEST_DRAWS, MOST_DRAWS))
    return track(posterior.draws(fitted.ratings, np.random.default_rng(seed), n_draws), "Drawing rankings")


def bootstrap_draws(fitted: Fitted, ranks: Floats, seed: int) -> Iterator[Floats]:
    """Turn the ranks in each refit into a draw. Ties are broken by lot, and an item that it lacks keeps its place."""
    rng, usual, places = np.random.default_rng(seed), fitted.ranking.rank, fitted.ratings.item_places
    for rank in ranks:
        is_known = np.isfinite(rank)
        yield -np.where(is_known, rank, usual * is_known.mean()) - rng.random((1, len(rank)))[:, places]


def chances_table(fitted: Fitted, draws: Iterable[Floats], cut: int) -> pl.DataFrame:
    """Sum up the blocks of draws, in which higher is better. The rows are in order of the items' codes."""
    ranks = _sorted_ranks(draws)
    tail, rank = int(ranks.shape[1] * (1 - fitted.method.coverage) / 2), fitted.ranking.rank
    columns = {"rank_low": np.minimum(ranks[:, tail], rank), "rank_high": np.maximum(ranks[:, -1 - tail], rank)}
    return pl.DataFrame({"item": fitted.ratings.item_ids, **columns, "chance": (ranks <= cut).mean(axis=1)})


def _sorted_ranks(draws: Iterable[Floats]) -> NDArray[np.int32]:
    """Give a row for each item, with its ranks in the draws from best to worst."""
    blocks = []
    for block in draws:
        blocks.append(np.empty(block.shape, np.int32))
        np.put_along_axis(blocks[-1], np.argsort(-block), np.arange(1, block.shape[1] + 1), axis=1)
    ranks = np.concatenate(
        [block.T for block in blocks], axis=1, out=np.empty((block.shape[1], sum(map(len, blocks))), np.int32)
    )
    ranks.sort(axis=1)
    return ranks


def borderline(chances: pl.DataFrame) -> pl.DataFrame:
    """Keep the items that could go either way, with the most open first."""
    chance = pl.col("chance")
    return chances.filter(chance.is_between(*BORDERLINE)).sort((chance - 0.5).abs(), maintain_order=True)


def wide_open_note(chances: pl.DataFrame, cut: int) -> Message | None:
    """Say so if most of the items above the cut line are expected not to belong there. `chances` is best first."""
    if chances["chance"].head(cut).to_numpy().mean() >= 0.5:
        return None
    return Message(
        "wide_open",
        "The top {cut} is far from settled: many other items, with few ratings or close scores, could belong in it.",
        cut=cut,
    )


def chances_notes(chances: pl.DataFrame, cut: int) -> Iterator[Message]:
    """Say how open the cut is, from the table that `Result.chances` gives."""
    if "group" not in chances.columns and (note := wide_open_note(chances, cut)):
        yield note
    if len(items := borderline(chances)["item"]):
        yield Message(
            "borderline",
            "Borderline for the top {cut}, so another review would help most: {items}.",
            cut=cut,
            items=Ids.of("item", items, len(items), most=MOST_NAMED),
        )
