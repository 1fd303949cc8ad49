"""Asks what repeats mean where they are the rule, as averaging them would then hide the design of a study."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.layout.named import NamedColumns
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions, column_names
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.headers import is_context, is_metadata

# Every source passes through here, so a large one is judged by some of its raters, or of a few raters' items.
_ENOUGH_ROWS, _ENOUGH_RATERS, _ENOUGH_ITEMS = 20_000, 100, 100
_FEWEST_REPEATS = 5  # fewer are corrections, however small the panel
_SHARE_DIFFERING = 0.2  # on a short scale many true repeats have equal marks, but in a doubled file all do


@dataclass(frozen=True)
class RepeatCounts:
    """How common it is for a rater to rate an item again. Those of different raters can be added."""

    n_raters: int = 0
    n_repeating: int = 0
    """The raters who rated most of their items more than once."""
    n_repeated: int = 0
    """The pairs of a rater and an item that have ratings in several rows."""
    n_differing: int = 0
    """Those of them whose marks differ."""

    @classmethod
    def of(cls, coded: CodedRatings) -> Self:
        if "rater" not in coded.ids:
            return cls()
        sample = _sample(coded)
        keys, rows = sample.row_keys(), sample.whole()
        if np.diff(np.sort(keys)).all():
            return cls(len(np.unique(rows.codes["rater"])))
        marks = {f"mark {at}": column for at, column in enumerate(rows.ratings)}
        table = pl.DataFrame({"key": keys, "rater": rows.codes["rater"], "row": rows.row_numbers, **marks})
        # A wide table with two columns of one name shows its repeats in one row, where they are plainly meant.
        pairs = table.group_by("key", "rater").agg(
            repeated=pl.col("row").n_unique() > 1, differs=pl.any_horizontal(pl.col(list(marks)).n_unique() > 1)
        )
        shares = pairs.group_by("rater").agg(pl.col("repeated").mean())["repeated"]
        return cls(
            len(shares),
            int((shares > 0.5).sum()),
            int(pairs["repeated"].sum()),
            int((pairs["repeated"] & pairs["differs"]).sum()),
        )

    def __add__(self, other: "RepeatCounts") -> "RepeatCounts":
        return RepeatCounts(*(one + another for one, another in zip(astuple(self), astuple(other), strict=True)))

    def check(self, table: Table, layout: Layout, options: ReadingOptions) -> None:
        """Ask, if most raters repeat most of their items with differing marks and `duplicates=` was not given."""
        is_usual = 2 * self.n_repeating > self.n_raters and self.n_repeated >= _FEWEST_REPEATS
        if options.duplicates is not None or not is_usual or self.n_differing < _SHARE_DIFFERING * self.n_repeated:
            return
        advice = Message("advice", "If a column says what each was rated on, name it with {--context}.")
        if headers := _explaining_headers(table, layout, options):
            advice = Message(
                "advice",
                "If another column says what each was rated on, name it, as in {context}. It could be among {columns}."
                if len(headers) > 1
                else "If {columns} says what each was rated on, give {context}.",
                columns=Ids.of("column", headers),
                context=Option("context", headers[0]),
            )
        raise DataError(
            "unexplained_repeats",
            "{source}: most raters rated most of their items more than once{where}, with differing marks. {advice} "
            "Otherwise give {keep} to count each rating, {mean} to average a rater's repeats, or {last} to keep the "
            "latest.",
            source=table.name,
            where=" in one context" if column_names(options.context) else "",
            advice=advice,
            **{choice: Option("duplicates", choice) for choice in ("keep", "mean", "last")},
        )


def _sample(coded: CodedRatings) -> CodedRatings:
    """Keep all the rows of some pairs of a rater and an item."""
    spare = coded.n_rows // _ENOUGH_ROWS
    rater_step = _power_of_two(min(spare, len(coded.ids["rater"]) // _ENOUGH_RATERS))
    item_step = _power_of_two(min(spare // rater_step, len(coded.ids["item"]) // _ENOUGH_ITEMS))
    if rater_step == item_step == 1:
        return coded
    chunks = []
    for chunk in coded.chunks:
        is_chosen = chunk.codes["rater"] & (rater_step - 1) == 0
        rows = np.flatnonzero(is_chosen if chunk.run_lengths is None else np.repeat(is_chosen, chunk.run_lengths))
        chunks.append(chunk.take(rows[chunk.codes["item"][rows] & (item_step - 1) == 0]))
    return CodedRatings(chunks, coded.ids)


def _power_of_two(most: int) -> int:
    return 1 << max(most.bit_length() - 1, 0)


def _explaining_headers(table: Table, layout: Layout, options: ReadingOptions) -> list[str]:
    """List the unused columns that tell the repeats in the first rows apart, or all of them if those have none."""
    unused = sorted(set(NamedColumns.of(table, options).free) - {*layout.columns, *table.faulty})
    ids = [table.peek(at) for columns in layout.ids.values() for at in columns]
    pairs = list(zip(*(map(str, column) for column in ids), strict=True))
    n_pairs, likelihood = len(set(pairs)), {}
    for at in unused:
        cells, header = list(map(str, table.peek(at))), table.headers[at]
        n_told_apart = len(set(zip(pairs, cells, strict=False))) - n_pairs
        if header and not is_metadata(header) and 2 * n_told_apart >= len(pairs) - n_pairs:
            likelihood[header] = (not is_context(header), -n_told_apart, len(set(cells)))
    return sorted(likelihood, key=likelihood.__getitem__)
