"""What `score` returns: a thin facade over the fit and its ratings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from commonscale.analysis import chances, explanation, tables
from commonscale.analysis.agreement import Agreement, agreement
from commonscale.analysis.consensus import Consensus
from commonscale.analysis.findings import Findings
from commonscale.core.errors import OptionError
from commonscale.core.formatting import count, flag, listing, quoted
from commonscale.reading.pipeline import Reading
from commonscale.report.kinds import PAGES, PLOTS
from commonscale.report.notebook import compact_table
from commonscale.report.view import View
from commonscale.settings import Options, require_count
from commonscale.writing.files import check_suffix

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_GROUP_NOTES = 20
MOST_PLOTTED = 200


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Scores, and all that can be asked about them. Tables come in the library that the ratings came in.

    With `by=`, each table starts with a column `group`, and `groups` has a result for each.
    """

    _reading: Reading
    _options: Options
    _findings: list[Findings]

    @cached_property
    def items(self) -> Any:
        """Best first: item, rank, score, n, mean. `calibrated` adds low and high, `rating-estimator` primitive."""
        return self._table(lambda found: found.items)

    @cached_property
    def raters(self) -> Any:
        """rater, n, mean, spread, agreement. `calibrated` and `p910` add leniency and weight."""
        return self._table(lambda found: tables.raters_table(found.scored))

    @cached_property
    def notes(self) -> list[str]:
        """What you should know about this data, in plain words."""
        names = self._reading.group_ids
        if names is None:
            return [*self._reading.notes, *self._only.notes]
        notes = [
            f"In {quoted(name)}: {note}"
            for name, found in zip(names, self._findings, strict=True)
            for note in found.notes
        ]
        if (more := len(notes) - MOST_GROUP_NOTES) > 0:
            notes[MOST_GROUP_NOTES:] = [f"And {count(more, 'more note')} on groups: see result.groups in Python."]
        return [*self._reading.notes, *notes]

    @property
    def reading_notes(self) -> list[str]:
        """Only the notes on how the source was read, and on what was left out or merged."""
        return [*self._reading.notes, *(note for found in self._findings for note in found.scored.ratings.notes)]

    @property
    def method(self) -> str:
        return self._options.method

    @property
    def settings(self) -> dict[str, Any]:
        """The options that repeat this run."""
        return {"method": self.method} | self._options.given()

    @cached_property
    def groups(self) -> dict[Any, "Result"]:
        """With `by=`: each group's own result. Otherwise empty."""
        alone, names = replace(self._reading, group_ids=None), self._reading.group_ids
        pairs = zip([] if names is None else names, self._findings, strict=False)
        return {name: Result(alone, self._options, [found]) for name, found in pairs}

    @cached_property
    def consensus(self) -> Consensus:
        """The raters' common scale."""
        return Consensus(self._only.scored.consensus, self._options.sign)

    def agreement(self) -> Agreement:
        """How alike the raters' scales are (`.scale`), and their opinions (`.ratings`)."""
        with self._only.scored.ratings.engine:
            return agreement(self._only.scored)

    def marks(self) -> Any:
        """What each rater's marks mean: rater, rating, n, quantile, consensus, converted, weight."""
        return self._table(lambda found: tables.marks_table(found.scored))

    def adjusted(self) -> Any:
        """Every rating with what it counted as: rater, item, rating, quantile, converted, weight."""
        return self._table(lambda found: tables.adjusted_table(found.scored))

    def explain(self, item: Any) -> Any:
        """An item's score in parts, one for each rating and one for the prior. `contribution` adds up to the score."""
        codes = {found: explanation.code_of(found.scored.ratings.item_ids, item) for found in self._findings}
        if set(codes.values()) == {None}:
            raise explanation.unknown(pl.concat(found.scored.ratings.item_ids for found in codes), item, "item")
        return self._table(
            lambda found: None if (code := codes[found]) is None else explanation.explanation(found.scored, code)
        )

    def chances(self, *, cut: int, seed: int | None = None) -> Any:
        """Each item's range of ranks, and its chance of truly being in the top `cut`: rank_low, rank_high, chance."""
        return self._table(self._chances(cut, seed))

    def borderline(self, *, cut: int, seed: int | None = None) -> Any:
        """The rows of `chances` between 20% and 80%, the most open first. Another review helps these most."""
        return self._table(lambda found: chances.borderline(self._chances(cut, seed)(found)))

    def influence(self, *, cut: int) -> Any:
        """How the top `cut` changes without each rater, by a refit: rater, item, change (enters or leaves)."""
        require_count("cut", cut)
        return self._table(lambda found: chances.influence_table(found.scored, cut))

    def plot(self, kind: str = "ranking", *, cut: int | None = None, top: int = 30, rater: Any = None) -> "Figure":
        """A Matplotlib figure: `ranking`, `scales`, `conversion` (of one `rater`), `distributions` or `moves`."""
        from commonscale.report.plots import figure_of

        if kind not in PLOTS:
            raise OptionError(f"The kind of plot must be {listing(PLOTS, last='or')}, not {quoted(kind)}.")
        for name, value, owner in (("cut", cut, "ranking"), ("rater", rater, "conversion")):
            if value is not None and kind != owner:
                raise OptionError(f"{flag(name)} applies only to the {owner} plot.")
        require_count("top", top)
        require_count("cut", 1 if cut is None else cut)
        return figure_of(kind, View(self._only, cut), rater, min(top, MOST_PLOTTED))

    def report(
        self,
        path: str | PathLike[str],
        *,
        cut: int | None = None,
        anonymous: bool = False,
        compare: bool = False,
        title: str | None = None,
    ) -> None:
        """Write one self-contained HTML page. `anonymous` hides who rated, and `compare` adds a test of all methods."""
        from commonscale.report.page import write_page

        check_suffix(Path(path), list(PAGES))
        require_count("cut", 1 if cut is None else cut)
        write_page(Path(path), self._reading, self._findings, cut, title, anonymous=anonymous, compare=compare)

    def _repr_html_(self) -> str:
        return compact_table(self._summary, self._joined(lambda found: found.items), self.notes)

    def __repr__(self) -> str:
        return f"<Result: {self._summary}>"

    @property
    def _summary(self) -> str:
        tallies = [found.scored.ratings.summary for found in self._findings]
        n_items, n_ratings = sum(len(summary.n) for summary in tallies), sum(summary.n_ratings for summary in tallies)
        return f"{count(n_items, 'item')} from {count(n_ratings, 'rating')}, by the {self.method} method"

    @property
    def _only(self) -> Findings:
        if (names := self._reading.group_ids) is not None:
            raise OptionError(
                f"Each group has its own. Ask result.groups[name], for {listing(names, len(names), last='or')}."
            )
        return self._findings[0]

    def _chances(self, cut: int, seed: int | None) -> Callable[[Findings], pl.DataFrame]:
        require_count("cut", cut)
        options = self._options if seed is None else replace(self._options, seed=seed)
        return lambda found: found.chances(cut, options.seed)

    def _table(self, make: Callable[[Findings], Any]) -> Any:
        return self._reading.export(self._joined(make))

    def _joined(self, make: Callable[[Findings], Any]) -> Any:
        if (names := self._reading.group_ids) is None:
            return make(self._only)
        parts = [make(found) for found in self._findings]
        group = names.gather(np.repeat(np.arange(len(names)), [0 if part is None else len(part) for part in parts]))
        whole = pl.concat((part for part in parts if part is not None), how="diagonal")
        return whole.insert_column(0, group.alias("group"))
