"""All that the page says about one ranking: the whole, or one group's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup, escape
from matplotlib.ticker import MaxNLocator

from commonscale.analysis.agreement import Agreement, agreement
from commonscale.analysis.campaigns import campaigns_table
from commonscale.analysis.comparison import Comparison
from commonscale.analysis.contexts import contexts_table
from commonscale.report import plots
from commonscale.report.canvas import PANEL, inline, new_figure
from commonscale.report.explanations import Explanations
from commonscale.report.outcome import Outcome
from commonscale.report.view import View

# The budgets that all sections share, so that the page can be mailed, and what one row or rating takes of them.
ROW_BYTES, BYTES_PER_ROW = 3_300_000, 170
FIGURE_BYTES = 70_000  # what each further group adds
LISTED_BYTES, BYTES_PER_LISTED = 700_000, 32
WRITTEN_BYTES = 200_000, 2_000_000  # for explanations in HTML: at least, and at most with the rows
NUMBERS_PER_ROW = 7
ABOUT_TAGS = " <small></small>"
NAMES_SAMPLED = 1000  # to estimate their mean length
QUARTILES = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class Section:
    """The values that the templates need for one ranking."""

    view: View
    key: str
    """The prefix of the ids of its HTML elements."""
    group: str | None
    """The group's name as it is shown, or None without groups."""
    share: float
    """Its share of the page's size."""
    comparison: Comparison | None

    @property
    def has_raters(self) -> bool:
        return self.view.fitted.ratings.rater_ids is not None

    @property
    def shows_raters(self) -> bool:
        return self.has_raters and not self.view.hides_marks

    @cached_property
    def figure_width(self) -> int:
        """How many characters the longest score takes."""
        return max(len(f"{end:.{self.view.digits}f}") for end in self.view.axis_range)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """As many of the leading items as fit, each with its `label`, the text `about` it, and the `bytes` so far."""
        items = self.view.items.head(int(self.share * ROW_BYTES / BYTES_PER_ROW) + 1)
        labels, about = self.view.labels.of(items["item"]), self.view.labels.about(items["item"])
        texts = [f"{escape(name + text)}{text and ABOUT_TAGS}" for name, text in zip(labels, about, strict=True)]
        sizes = np.cumsum([BYTES_PER_ROW + NUMBERS_PER_ROW * self.figure_width + len(text.encode()) for text in texts])
        items = items.with_columns(label=pl.Series(labels), about=pl.Series(about), bytes=sizes)
        room = self.share * ROW_BYTES - (1 - self.share) * FIGURE_BYTES
        return items.head(max(1, int(np.searchsorted(sizes, room))))

    @cached_property
    def explanations(self) -> Explanations:
        rater_ids, (least, most) = self.view.fitted.ratings.rater_ids, WRITTEN_BYTES
        names = [] if rater_ids is None else rater_ids.head(NAMES_SAMPLED).to_list()
        if self.has_raters and not names:  # a cluster does not list them
            names = [profile.name for profile in self.view.busiest]
        name_bytes = np.mean([len(str(name).encode()) for name in names or [""]])
        most_listed = int(self.share * LISTED_BYTES / (BYTES_PER_LISTED + name_bytes))
        written_bytes = max(self.share * least, self.share * most - self.rows["bytes"][-1])
        return Explanations(self.view, len(self.rows), most_listed, written_bytes)

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome(self.view.items, self.view.cut)

    @cached_property
    def campaigns(self) -> pl.DataFrame:
        return campaigns_table(self.view.fitted)

    @cached_property
    def contexts(self) -> pl.DataFrame | None:
        """The table of contexts, unless there are none or they could tell who rated."""
        view = self.view
        if view.fitted.ratings.contexts is None or (view.pseudonyms and view.pseudonyms.hides_contexts):
            return None
        return contexts_table(view.fitted)

    @cached_property
    def agreement(self) -> Agreement | None:
        return agreement(self.view.fitted) if self.has_raters else None

    @cached_property
    def figures(self) -> dict[str, Markup]:
        """The plots, as SVG elements."""
        sizes = {"averages": (PANEL[0], 2.5), "scores": (PANEL[0], 2.5), "moves": (5.4, 3.9)}
        made = {name: new_figure(size=size) for name, size in (sizes | {"scales": PANEL}).items()}
        plots.distributions(made["averages"][1] + made["scores"][1], self.view)
        plots.moves(made["moves"][1][0], self.view)
        if self.shows_raters:
            plots.scales(made["scales"][1][0], self.view)
        return {name: Markup(inline(figure, f"{self.key}-{name}")) for name, (figure, _) in made.items()}

    @cached_property
    def ticks(self) -> list[float]:
        """The round values that label the tables' axis."""
        low, high = self.view.axis_range
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        return [tick for tick in np.round(ticks, self.view.digits + 2) + 0.0 if low <= tick <= high]

    def position(self, value: float) -> str:
        """Say where a value lies on the tables' axis, in percent."""
        low, high = self.view.axis_range
        return f"{min(max(100 * (value - low) / (high - low), 0), 100):.3g}"

    def quartiles(self, scale: Any) -> list[float]:
        """Give the lowest mark of a personal or the consensus scale, its quartiles, and its highest mark."""
        return sorted(scale.quantile(QUARTILES))
