"""Takes an item's score apart into what each rating, and the prior, added to it."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.tables import Tables, signed
from commonscale.core.arrays import Ints
from commonscale.core.errors import DataError
from commonscale.core.formatting import listing, quoted
from commonscale.core.shard import Shard
from commonscale.methods import Fitted

COLUMNS = ["part", "rater", "rating", "quantile", "converted", "weight", "share", "contribution"]


def code_of(ids: pl.Series, wanted: Any) -> int | None:
    """An id's code, given the id or its text."""
    texts = [str(wanted), " / ".join(map(str, wanted))] if isinstance(wanted, tuple) else [str(wanted)]
    if ids.dtype.is_temporal() or ids.dtype.is_nested() or ids.dtype in (pl.Binary, pl.Boolean):
        found = pl.Series([value == wanted or str(value) in texts for value in ids])
    else:
        found = ids.cast(pl.String).is_in(texts)
    return found.arg_true()[0] if found.any() else None


def unknown(ids: pl.Series, wanted: Any, role: str) -> DataError:
    similar = get_close_matches(str(wanted), [str(value) for value in ids.head(20_000)], n=3)
    return DataError(
        f"There is no {role} {quoted(wanted)}." + (f" Did you mean {listing(similar, last='or')}?" if similar else "")
    )


def explanation(scored: Fitted, code: int) -> pl.DataFrame:
    """The column `contribution` adds up to the score."""
    scored.ratings.require_local("An explanation", "Filter result.adjusted() for the item.")
    rows = rating_parts(scored, partial(_rows_of, code=code)).sort("share", "rater", descending=[True, False])
    rest = other_parts(scored, np.array([code]))
    return pl.concat([rows.drop("item"), rest.drop("item")], how="diagonal").select(COLUMNS)


def _rows_of(shard: Shard, code: int) -> Ints:
    return np.flatnonzero(shard.item == code)


def rating_parts(scored: Fitted, choose: Callable[[Shard], Ints]) -> pl.DataFrame:
    """The chosen ratings' parts, with items as codes."""
    fit, codes = scored.fit, pl.int_range(len(scored.fit.sums), eager=True)
    rows: pl.DataFrame = scored.ratings.engine.table(Tables.of(scored, codes).ratings, choose)
    share = rows["weight"] * fit.usual_weight / pl.Series(fit.sums[rows["item"].to_numpy(), 0] + fit.prior_weight)
    return rows.with_columns(part=pl.lit("rating"), share=share, contribution=share * pl.col("converted"))


def other_parts(scored: Fitted, codes: Ints) -> pl.DataFrame:
    """The pull of the prior, and what rescaling or clipping then added, for the items that have them."""
    fit, sign, (estimate, _, score) = scored.fit, scored.options.sign, scored.ranking
    value = signed(np.broadcast_to(fit.prior_mean, len(score))[codes], sign)
    share = fit.prior_weight / (fit.sums[codes, 0] + fit.prior_weight)
    prior = {"converted": value, "weight": fit.prior_weight / fit.usual_weight, "share": share}
    moved = signed((score - estimate)[codes], sign)
    is_moved = abs(moved) > 1e-12 * scored.ratings.summary.range.width
    last = {"item": codes, "part": "rescaling" if scored.is_rescaled else "clipping", "contribution": moved}
    tables = [
        pl.DataFrame({"item": codes, "part": "prior", **prior, "contribution": share * value}).filter(share > 0),
        pl.DataFrame(last).filter(is_moved | scored.is_rescaled),
    ]
    return pl.concat(tables, how="diagonal")
