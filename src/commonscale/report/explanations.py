"""The explanations that open under the rows of the ranking, within a budget of ratings."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from string import Formatter
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.campaigns import discount_reasons
from commonscale.analysis.reasons import SENTENCES, reasons_table, sentence
from commonscale.core.arrays import Floats, Ints
from commonscale.core.shard import Shard
from commonscale.report.labels import label
from commonscale.report.view import View

LEADERS, LISTED_PER_LEADER = 100, 20
SPARE_DRAWS = 16  # beyond an item's quota, so that chance all but never leaves it without a rating
BYTES_PER_WRITTEN_ITEM, BYTES_PER_WRITTEN_PART = 350, 150


@dataclass(frozen=True)
class Explanations:
    """The reasons for the first `n_items` scores.

    The leading ones are written out as HTML, which needs no script. The rest are packed, to keep the page small.
    """

    view: View
    n_items: int
    most_listed: int
    """About how many single ratings there is room for."""
    written_bytes: float
    """The room for explanations that are written out."""

    @cached_property
    def parts(self) -> pl.DataFrame:
        """The `reasons_table`, with each item's `row` in the ranking."""
        fitted, codes = self.view.fitted, self.view.findings.order[: self.n_items].astype(np.int64)
        n, rate = fitted.ratings.summary.n[codes].astype(np.int64), np.zeros(len(fitted.fit.sums))
        quotas = np.zeros_like(n) if self.view.hides_marks else _quotas(n, self.most_listed)
        rate[codes] = np.where(quotas > 0, (quotas + SPARE_DRAWS) / n, 0)
        parts = reasons_table(fitted, codes, partial(_sampled_rows, rate=rate), quotas)
        return parts.with_columns(row=pl.col("item").rle_id())

    @property
    def n_listed(self) -> int:
        """How many ratings have a sentence to themselves."""
        return int((self.parts["n"] == 1).sum())

    @cached_property
    def n_written(self) -> int:
        sizes = BYTES_PER_WRITTEN_ITEM + BYTES_PER_WRITTEN_PART * np.bincount(self.parts["row"].to_numpy())
        return max(1, int(np.searchsorted(np.cumsum(sizes), self.written_bytes)))

    @cached_property
    def written(self) -> list[list[dict[str, Any]]]:
        """For each leading item, its parts with their `sentence`."""
        items: list[list[dict[str, Any]]] = [[] for _ in range(self.n_written)]
        for part in self.parts.filter(pl.col("row") < self.n_written).iter_rows(named=True):
            items[part["row"]].append(part | {"sentence": self.view.prose.html(sentence(part))})
        return items

    @cached_property
    def campaigns(self) -> dict[int, str]:
        """Why some ratings were discounted, under the row of each item that has any."""
        reasons = dict(discount_reasons(self.view.fitted).select("item", "reason").reverse().iter_rows())
        codes = self.view.findings.order[: self.n_items].tolist()
        return {row: reasons[code] for row, code in enumerate(codes) if code in reasons}

    def packed(self) -> dict[str, Any]:
        """Give the other items' parts as `report.js` reads them: `[sentence, percent, adds, *its fields]`."""
        parts = self.parts.filter(pl.col("row") >= self.n_written)
        names = {name: at for at, name in enumerate(parts["rater"].drop_nulls().unique(maintain_order=True))}
        kinds = {kind: (at, list(_fields_of(template))) for at, (kind, template) in enumerate(SENTENCES.items())}
        items: list[list[list[Any]]] = [[] for _ in range(self.n_written, self.n_items)]
        for part in parts.iter_rows(named=True):
            (kind, fields), part["rater"] = kinds[part["kind"]], names.get(part["rater"])
            figures = (part[name] for name in ("percent", "adds", *fields))
            items[part["row"] - self.n_written].append([kind, *map(_shortest, figures)])
        return {
            "first": self.n_written,
            "items": items,
            "sentences": list(SENTENCES.values()),
            "names": [label(name, "Rater") for name in names],
            "campaigns": self.campaigns,
            "digits": self.view.digits,
        }


def _quotas(n: Ints, budget: int) -> Ints:
    """Say how many of each item's `n` ratings to list: more for the leaders, and for the rest as many as fit, alike."""
    if n.sum() <= budget:
        return n
    n_leaders = min(LEADERS, budget // (4 * LISTED_PER_LEADER))
    least = np.where(np.arange(len(n)) < n_leaders, LISTED_PER_LEADER, 1)
    levels = range(1, int(n.max()) + 1)
    level = bisect_right(levels, budget, key=lambda level: np.minimum(n, np.maximum(least, level)).sum())
    return np.minimum(n, np.maximum(least, level))


def _sampled_rows(shard: Shard, rate: Floats) -> Ints:
    return np.flatnonzero(np.random.default_rng(len(shard.item)).random(len(shard.item)) < rate.take(shard.item))


def _fields_of(template: str) -> Iterator[str]:
    return (name for _, name, _, _ in Formatter().parse(template) if name)


def _shortest(figure: float | None) -> float | None:
    return int(figure) if figure is not None and figure % 1 == 0 else figure
