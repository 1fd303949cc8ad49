"""Keeps track of ids that a table spells in several ways, such as "Café" with its accent composed and decomposed.

The store knows each id by its canonical spelling (see `Backend.canonical`), but SQL finds a rater's rows, and joins the
scores, by the spellings in the table. Only the variants are remembered, so a table that has none needs no memory here.
"""

from collections.abc import Iterable

import polars as pl

from commonscale.live.follow.backend import Backend

_ROW_SCHEMA = dict.fromkeys(("rater", "item", "item_spelling"), pl.String)


class Spellings:
    """The spellings in one table of ratings that are not canonical."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._rater_variants: dict[str, set[str]] = {}  # by canonical spelling
        self._item_rows = pl.DataFrame(schema=_ROW_SCHEMA)  # all rows of each (rater, item) pair that has a variant

    def canonical_raters(self, spellings: pl.Series) -> pl.Series:
        """Give the raters' canonical spellings, and remember the variants."""
        variants = self._variants(self._backend.columns.rater, spellings)
        for variant, canonical in variants.items():
            if canonical:
                self._rater_variants.setdefault(canonical, set()).add(variant)
        return _respelled(spellings, variants)

    def canonical_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Respell the ids of some ratings. The further column `item_spelling` keeps the item as the table has it."""
        items, variants = rows["item"].cast(pl.String), self._variants(self._backend.columns.item, rows["item"])
        return rows.with_columns(
            rater=self.canonical_raters(rows["rater"]),
            item=_respelled(items, variants),
            item_spelling=items,
        )

    def of_raters(self, raters: pl.Series) -> set[str]:
        """Give all spellings of those among these canonical raters who have several."""
        if not self._rater_variants:
            return set()
        with_variants = self._rater_variants.keys() & set(raters.unique())
        return with_variants.union(*(self._rater_variants[rater] for rater in with_variants))

    def replace_items(self, raters: Iterable[str], rows: pl.DataFrame) -> None:
        """Forget how these raters spelled their items, and learn it from their present `canonical_rows`."""
        if len(self._item_rows):
            self._item_rows = self._item_rows.filter(~pl.col("rater").is_in(list(raters)))
        if (is_variant := rows["item"] != rows["item_spelling"]).any():
            pairs = rows.join(rows.filter(is_variant), on=["rater", "item"], how="semi")
            self._item_rows = pl.concat([self._item_rows, pairs.select(*_ROW_SCHEMA)])

    def for_each_spelling(self, scores: pl.DataFrame) -> pl.DataFrame:
        """Repeat each item's row of scores for every spelling under which the item has a rating."""
        if self._item_rows.is_empty():
            return scores
        remembered = self._item_rows.group_by("item").agg(n_remembered=pl.col("rater").n_unique())
        joined = scores.join(remembered, on="item", how="left")
        # `n` counts an item's raters. Any who are not remembered here used the canonical spelling.
        canonical = joined.filter(pl.col("n") > pl.col("n_remembered").fill_null(0))
        variants = scores.join(self._item_rows.select("item", "item_spelling").unique(), on="item")
        parts = (canonical, variants.with_columns(item="item_spelling"))
        return pl.concat(part.select(scores.columns) for part in parts).unique("item")

    def _variants(self, column: str, spellings: pl.Series) -> dict[str, str]:
        """Map the spellings that are not canonical to those that are."""
        if self._backend.holds_integers(column, spellings):
            return {}
        distinct = spellings.cast(pl.String).unique().drop_nulls()
        canonical = self._backend.canonical(column, distinct)
        is_variant = canonical != distinct
        return dict(zip(distinct.filter(is_variant), canonical.filter(is_variant), strict=True))


def _respelled(spellings: pl.Series, variants: dict[str, str]) -> pl.Series:
    text = spellings.cast(pl.String)
    return text.replace(variants) if variants else text
