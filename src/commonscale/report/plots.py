"""The plots. Each draws on axes that it is handed, so that the page and `Result.plot` can arrange them."""

from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter, StrMethodFormatter

from commonscale.report.canvas import BLUE, FAINT, GREY, INK, MORE_COLOURS, ORANGE, new_figure, shortened
from commonscale.report.profiles import RaterProfile, profile_of
from commonscale.report.view import View

MOST_CURVES = 60
MOST_NAMED_CURVES = 6
NAMED_MOVES = 3  # up, and as many down
# Each method's curve takes the next of both. Their numbers share no factor, so 56 curves all look different.
CURVE_COLOURS, CURVE_MARKERS = (BLUE, ORANGE, *MORE_COLOURS, GREY), "osD^vP.X"
TITLES = {
    "ranking": "The leading items",
    "scales": "How each rater uses the scale",
    "conversion": "What marks by {rater} count as",
    "distributions": "Plain averages and scores",
    "moves": "How the ranks differ from those by plain average",
}
_WHOLE_NUMBERS = StrMethodFormatter("{x:,.0f}")


def figure_of(kind: str, view: View, rater: Any, top: int) -> Figure:
    """Draw one of the `PLOTS` as a figure of its own."""
    if kind == "ranking":
        figure, (axes,) = new_figure(size=(7, 1.5 + 0.27 * min(top, len(view.items))))
        ranking(axes, view, top)
    elif kind == "distributions":
        figure, both = new_figure(2)
        distributions(both, view)
    elif kind == "conversion":
        figure, (axes,) = new_figure()
        conversion(axes, view, profile := profile_of(view.fitted, rater))
        rater = shortened(profile.name, 24)
    else:
        figure, (axes,) = new_figure(size=(6.4, 4.4))
        {"scales": scales, "moves": moves}[kind](axes, view)
    _add_title(figure, TITLES[kind].format(rater=rater))
    return figure


def ranking(axes: Axes, view: View, top: int) -> None:
    """Draw the first items' scores, intervals and plain averages."""
    items = view.items.head(top)
    place = np.arange(len(items))
    if "low" in items.columns:
        label = f"Likely range ({100 * view.fitted.method.coverage:g}%)"
        axes.hlines(place, items["low"], items["high"], color=BLUE, alpha=0.3, linewidth=5, label=label)
    axes.plot(items["score"], place, "o", color=BLUE, label="Score")
    axes.plot(items["mean"], place, "|", color=ORANGE, markersize=11, markeredgewidth=2, label="Plain average")
    if view.cut and 0 < (n_above := int((items["rank"] <= view.cut).sum())) < len(items):
        axes.axhline(n_above - 0.5, color=INK, linestyle="--", linewidth=1, label=f"Top {view.cut}")
    axes.set_yticks(place, [shortened(name, 36) for name in view.labels.of(items["item"])], parse_math=False, color=INK)
    axes.set(ylim=(len(items) - 0.4, -0.6), xlabel=_on_scale("Score", view))
    axes.yaxis.grid(False)
    _legend(axes)


def scales(axes: Axes, view: View) -> None:
    """Draw the busiest raters' quantile functions under the consensus scale, and name the highest and the lowest."""
    shown = sorted(view.busiest[:MOST_CURVES], key=lambda profile: -profile.statistics["mean"])
    half = MOST_NAMED_CURVES // 2
    named = shown if len(shown) <= MOST_NAMED_CURVES else shown[:half] + shown[-half:]
    colours = dict(zip(map(id, named), (ORANGE, *MORE_COLOURS, INK), strict=False))
    faint = {"color": GREY, "linewidth": 1, "alpha": float(np.clip(4 / len(shown), 0.12, 0.4)), "zorder": 1}
    for profile in shown:
        share, mark = (profile.thinned_marks()[name].to_list() for name in ("quantile", "rating"))
        style: dict[str, Any] = {"color": colours[id(profile)], "linewidth": 1.4} if id(profile) in colours else faint
        axes.plot([0, *share], [mark[0], *mark], drawstyle="steps-pre", **style)
    shares = np.linspace(0, 1, 401)
    axes.plot(shares, view.consensus.quantile(shares), color=BLUE, linewidth=3)
    axes.set(xlim=(0, 1), xlabel="From a rater's worst marks to their best", ylabel=_on_scale("Mark", view))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    keys: list[tuple[str, dict[str, Any]]] = [
        (shortened(profile.name, 16), {"color": colours[id(profile)]}) for profile in named
    ]
    keys += [(f"{len(shown) - len(named)} others", faint)] * (len(shown) > len(named))
    keys.append(("All on average", {"color": BLUE, "linewidth": 3}))
    _legend(axes, [Line2D([], [], label=name, **style) for name, style in keys], columns=3)


def conversion(axes: Axes, view: View, profile: RaterProfile) -> None:
    """Draw what each of one rater's marks counts as."""
    marks = profile.thinned_marks()
    axes.plot(view.axis_range, view.axis_range, color=GREY, linewidth=1, linestyle=":", label="Unchanged")
    axes.plot(marks["rating"], marks["consensus"], "s--", color=ORANGE, markersize=4, linewidth=1, label="Consensus")
    axes.plot(marks["rating"], marks["converted"], "o-", color=BLUE, label="Counted as")
    axes.set(xlabel=f"Mark given by {shortened(profile.name)}", ylabel=_on_scale("Converted mark", view))
    _legend(axes)


def distributions(both: list[Axes], view: View) -> None:
    """Draw histograms of the plain averages and of the scores, with the same bins and height."""
    n_bins = int(np.clip(2 * len(view.items) ** 0.5, 20, 40))
    # Bins are centred on round values, where the averages of one or two marks pile up.
    step = float(np.diff(MaxNLocator(n_bins, steps=[1, 2, 2.5, 5, 10]).tick_values(*view.axis_range))[0])
    edges = (
        np.arange(np.floor(view.axis_range[0] / step + 0.5), np.floor(view.axis_range[1] / step + 0.5) + 2) - 0.5
    ) * step
    counts = [np.histogram(view.items[column], edges)[0] for column in ("mean", "score")]
    for axes, count, label, colour in zip(both, counts, ("Plain average", "Score"), (ORANGE, BLUE), strict=True):
        axes.bar(edges[:-1] + step / 2, count, 0.88 * step, color=colour)
        axes.set(xlabel=_on_scale(label, view), ylabel="Items", ylim=(0, 1.05 * max(np.max(counts), 1)))
        axes.yaxis.set(major_locator=MaxNLocator(5, integer=True), major_formatter=_WHOLE_NUMBERS)
        axes.xaxis.grid(False)


def moves(axes: Axes, view: View) -> None:
    """Draw rank by score against rank by plain average, and name the largest moves."""
    items, last = view.items, len(view.items)
    shown = items.sample(view.most_points, seed=0) if last > view.most_points else items
    axes.plot([1, last], [1, last], color=FAINT, linewidth=2)
    size = float(np.clip(40 / len(shown) ** 0.4, 2.2, 6))
    axes.plot(shown["plain_rank"], shown["rank"], "o", color=GREY, alpha=0.55, markersize=size, markeredgewidth=0)
    moved = pl.col("moved")
    named = pl.concat(items.filter(way * moved > 0).sort(-way * moved, "rank").head(NAMED_MOVES) for way in (1, -1))
    named = named.sort("rank")
    for slot, (name, item) in enumerate(zip(view.labels.of(named["item"]), named.iter_rows(named=True), strict=True)):
        point, colour = (item["plain_rank"], item["rank"]), BLUE if item["moved"] > 0 else ORANGE
        axes.plot(*point, "^" if item["moved"] > 0 else "v", color=colour, markersize=8, clip_on=False)
        axes.annotate(
            f"{shortened(name, 16)}\n{'joint ' * (item['last_plain_rank'] > point[0])}{point[0]:,} → {point[1]:,}",
            point,
            (1.04, 1 - (slot + 0.5) / len(named)),
            textcoords="axes fraction",
            verticalalignment="center",
            fontsize=9,
            color=INK,
            parse_math=False,
            arrowprops={"arrowstyle": "-", "color": colour, "linewidth": 0.7, "relpos": (0, 0.5), "shrinkB": 4},
        )
    ticks = [1, *(tick for tick in MaxNLocator(5, integer=True).tick_values(0, last) if 1 < tick <= last)]
    sampled = f" ({len(shown):,} of {last:,} items)" * (last > len(shown))
    axes.set(xlabel=f"Rank by plain average{sampled}", ylabel="Rank by score", xticks=ticks, yticks=ticks)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_WHOLE_NUMBERS)
    axes.invert_yaxis()


def error_curves(errors: pl.DataFrame) -> Figure:
    """Draw each method's error against the number of raters, from `Simulation.errors`."""
    figure, (axes,) = new_figure(size=(7, 4.2))
    for name, colour, marker in zip(errors.columns[1:], cycle(CURVE_COLOURS), cycle(CURVE_MARKERS), strict=False):
        axes.loglog(errors["raters"], errors[name], marker=marker, color=colour, label=name)
    axes.set(xlabel="Raters", ylabel="Root mean square error")
    axes.xaxis.set_major_formatter(_WHOLE_NUMBERS)
    axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_locator=NullLocator())
    figure.legend(loc="outside right center", frameon=False)
    _add_title(figure, "How each method's error falls with more raters")
    return figure


def _on_scale(label: str, view: View) -> str:
    return label + " (lower is better)" * (view.fitted.ratings.sign < 0)


def _add_title(figure: Figure, title: str) -> None:
    figure.suptitle(title, x=0.01, horizontalalignment="left", color=INK, fontweight="bold", parse_math=False)


def _legend(axes: Axes, handles: list[Line2D] | None = None, columns: int = 4) -> None:
    legend = axes.legend(
        handles=handles,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize=9,
        borderaxespad=0.2,
        borderpad=0,
        columnspacing=1.2,
        handlelength=1.5,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
