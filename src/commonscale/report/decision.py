"""The record of a decision: the tables of the workbook that a chair files."""

from collections.abc import Mapping
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from commonscale.analysis.chances import chances_notes
from commonscale.analysis.findings import Findings
from commonscale.analysis.ties import tie_notes
from commonscale.core.messages import Message, for_command
from commonscale.methods import Fitted
from commonscale.reading.pipeline import Reading
from commonscale.writing.details import beside
from commonscale.writing.files import FIRST_SHEET, Sheet

MOST_RATERS = 20_000  # a site's users would take far longer to write than its ranking
_FIGURES = ("n", "mean", "low", "high", "primitive", "rank_low", "rank_high")


def first_rows(table: pl.DataFrame, top: int | None) -> pl.DataFrame:
    """Keep the `top` rows of each group."""
    return table if top is None else table.filter(_in_each_group(table, pl.int_range(pl.len())) < top)


def ranking_notes(ranking: pl.DataFrame, cut: int | None, top: int | None) -> list[Message]:
    """Name the ties that `cut` and `top` fall within, and the places that are open."""
    ties = [*tie_notes(ranking, "top", top), *tie_notes(ranking, "cut", cut)]
    return [*ties, *chances_notes(ranking, cut)] if cut else ties


def lists_raters(findings: list[Findings]) -> bool:
    """Say whether the raters are known, and few enough for a sheet."""
    ratings = [found.fitted.ratings for found in findings]
    is_known = all(each.rater_ids is not None and each.engine.is_local for each in ratings)
    return is_known and sum(each.summary.n_raters for each in ratings) <= MOST_RATERS


def sheets(
    ranking: pl.DataFrame,
    criteria: pl.DataFrame,
    raters: pl.DataFrame | None,
    notes: list[Message],
    settings: pl.DataFrame,
    cut: int | None,
    top: int | None,
) -> list[Sheet]:
    """Give the sheets in order. Programs read the first, which is the table that any other format holds."""
    shown, texts = first_rows(ranking, top), list(map(for_command, notes))
    found = [Sheet(FIRST_SHEET, shown)]
    if cut:
        found.append(Sheet("Selected", _selected(ranking, cut)))
    if len(criteria):
        found.append(Sheet("Criteria", _by_criterion(shown, criteria)))
    if raters is None:
        texts.append(f"The judges have a sheet only where they are named, and no more than {MOST_RATERS:,}.")
    else:
        found.append(Sheet("Judges", raters))
    notes_table = pl.DataFrame({"note": texts or ["There is nothing to note."]})
    return [*found, Sheet("Notes", notes_table, wraps=True), Sheet("Settings", settings, wraps=True)]


def settings_table(reading: Reading, fitted: Fitted, settings: dict[str, Any]) -> pl.DataFrame:
    """Give a row for each option that repeats the run, and for what a later reader needs to know about it."""
    weights = dict(zip(reading.reviews.criteria, reading.reviews.weights, strict=False))
    rows = {
        "source": reading.label,
        **{name: value for name, value in settings.items() if value is not None},
        **({"criteria and weights": weights} if len(weights) > 1 else {}),
        "best score": "the highest" if fitted.ratings.sign > 0 else "the lowest",
        "what a score is": fitted.method.describe(fitted.ratings),
        "commonscale version": version("commonscale"),
    }
    return pl.DataFrame({"setting": list(rows), "value": [_as_text(name, value) for name, value in rows.items()]})


def _selected(ranking: pl.DataFrame, cut: int) -> pl.DataFrame:
    """List the items that make the cut. Where it falls within a tie, the order of the rows must not decide."""
    rank = pl.col("rank")
    is_tied = rank + pl.len().over(ranking.select(pl.col("^(group|rank)$")).columns) - 1 > cut
    outcome = pl.when(is_tied).then(pl.lit("tied for the last place")).otherwise(pl.lit("selected"))
    chosen = ranking.filter(rank <= cut)
    return beside(chosen.drop(_FIGURES, strict=False), [chosen.select(outcome=outcome).to_series()])


def _by_criterion(ranking: pl.DataFrame, criteria: pl.DataFrame) -> pl.DataFrame:
    """Give the ranking with two columns for each criterion."""
    keys = [name for name in ("group", "item") if name in ranking.columns]
    columns = []
    for (name,), own in criteria.partition_by("criterion", as_dict=True).items():
        own = ranking.select(keys).join(own, on=keys, how="left", maintain_order="left")
        columns += [own[figure].alias(f"{name}: {figure}") for figure in ("score", "mean")]
    return beside(ranking.drop(*_FIGURES, "chance", strict=False), columns)


def _in_each_group(table: pl.DataFrame, value: pl.Expr) -> pl.Expr:
    return value.over("group") if "group" in table.columns else value


def _as_text(name: str, value: Any) -> str:
    if name.endswith("_ids"):
        return Path(value).name if isinstance(value, str | PathLike) else "a list"
    if isinstance(value, Mapping):
        value = [f"{key}={_as_text(name, number)}" for key, number in value.items()]
    if isinstance(value, list | tuple | set):
        return ", ".join(_as_text(name, each) for each in value)
    return f"{value:.15g}" if isinstance(value, float) else str(value)
