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
from commonscale.analysis.chances import borderline, wide_open_note
from commonscale.analysis.comparison import Comparison
from commonscale.report import plots
from commonscale.report.canvas import PANEL, inline, new_figure
from commonscale.report.explanations import explanations
from commonscale.report.view import View

# The budgets that all sections share, so that the page can be mailed, and what one row or rating takes of them.
ROW_BYTES, BYTES_PER_ROW = 3_500_000, 180
FIGURE_BYTES = 70_000  # what each further group adds
LISTED_BYTES, BYTES_PER_LISTED = 700_000, 32
NUMBERS_PER_ROW = 7
ABOUT_TAGS = " <small></small>"
NAMES_SAMPLED = 1000  # to estimate their mean length
MOST_MARKS_LISTED = 12  # of one rater
QUARTILES = np.linspace(0, 1, 5)


@dataclass(frozen=True)
class Section:
    """The values that the templates need for one ranking."""

    view: View
    key: str
    """The prefix of the ids of its HTML elements."""
    group: Any
    """The group's name, or None without groups."""
    share: float
    """Its share of the page's size."""
    comparison: Comparison | None
    details: pl.DataFrame | None = None
    """The columns that `keep=` names, after a column `item`."""

    @property
    def has_raters(self) -> bool:
        return self.view.fitted.ratings.rater_ids is not None

    @cached_property
    def rows(self) -> pl.DataFrame:
        """As many of the leading items as fit, each with the text `about` it."""
        items = self.view.items.head(ROW_BYTES // BYTES_PER_ROW)
        about = [""] * len(items)
        if self.details is not None:
            kept = items.select("item").join(self.details, on="item", how="left", maintain_order="left").drop("item")
            about = [" · ".join(str(cell) for cell in row if cell is not None) for row in kept.iter_rows()]
        items = items.with_columns(about=pl.Series(about))
        widest = max(len(f"{end:.{self.view.digits}f}") for end in self.view.axis_range)
        sizes = np.cumsum(
            [
                BYTES_PER_ROW + NUMBERS_PER_ROW * widest + len(escape(f"{item}{text and ABOUT_TAGS}{text}").encode())
                for item, text in items.select("item", "about").iter_rows()
            ]
        )
        room = self.share * ROW_BYTES - (1 - self.share) * FIGURE_BYTES
        return items.head(max(1, int(np.searchsorted(sizes, room))))

    @cached_property
    def data(self) -> dict[str, Any]:
        """What the page's script needs."""
        view, rater_ids = self.view, self.view.fitted.ratings.rater_ids
        name_bytes = (
            0 if rater_ids is None else np.mean([len(str(name).encode()) for name in rater_ids.head(NAMES_SAMPLED)])
        )
        listed = explanations(view, len(self.rows), int(self.share * LISTED_BYTES / (BYTES_PER_LISTED + name_bytes)))
        marks = pl.col("rating").round(view.digits + 1), "n", pl.col("consensus", "converted").round(view.digits)
        return listed | {
            "raters": [profile.thinned_marks(MOST_MARKS_LISTED).select(marks).rows() for profile in view.busiest]
            if self.has_raters
            else [],
            "digits": view.digits,
            "lastStep": "Spreading over the consensus scale"
            if view.fitted.method.is_rescaled
            else "Keeping within the scale",
        }

    @cached_property
    def outcome(self) -> dict[str, Any]:
        """The facts for the opening sentences: who leads, and what plain averages would have given."""
        items, cut, rank, plain = self.view.items, self.view.cut, pl.col("rank"), pl.col("plain_rank")
        leaders = items.filter(rank == 1)
        facts = {
            "leaders": leaders["item"],
            "first": items.row(0, named=True),
            "next": items.row(len(leaders), named=True) if len(leaders) < len(items) else None,
            "plain_leaders": items.filter(plain == 1)["item"],
            "same_leaders": items.select(((rank == 1) == (plain == 1)).all()).item(),
            "n_moved": int((items["moved"] != 0).sum()),
            "largest_move": items.row(int(items["moved"].abs().to_numpy().argmax()), named=True),
        }
        if cut:
            facts["entering"] = items.filter(rank <= cut, plain > cut)["item"]
            facts["leaving"] = items.filter(rank > cut, plain <= cut)["item"]
            facts["borderline"] = borderline(items)["item"]
            facts["wide_open"] = wide_open_note(items, cut)
            facts["n_placed"] = len(items.filter(rank <= cut))
        return facts

    @cached_property
    def campaigns(self) -> pl.DataFrame:
        return campaigns_table(self.view.fitted)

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
        if self.has_raters:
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
