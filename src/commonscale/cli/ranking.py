"""The commands that give the ranking, and the reasons for it."""

from pathlib import Path
from typing import Any

import click
import polars as pl

import commonscale
from commonscale.analysis.influence import influence_note
from commonscale.analysis.ties import tie_notes
from commonscale.cli import flags
from commonscale.cli.show import on_terminal, print_notes, show_table
from commonscale.core.formatting import count
from commonscale.core.ids import key_of, keys_of
from commonscale.core.messages import Message
from commonscale.report.decision import ranking_notes

MOST_MARKS = 12  # more do not fit on a line
MOST_RATERS_WITH_MEANINGS = 1000
RATINGS_EXPLAINED = 50  # on a terminal, without --top


def score_source(source: flags.Files, output: Path | None, options: dict[str, Any]) -> commonscale.Result[pl.DataFrame]:
    """Score the source with the flags that were given, once it is sure that the output would not overwrite it."""
    flags.protect_inputs(output, source, options)
    return commonscale.score(source, **flags.given(options))


@click.command()
@flags.source_argument
@flags.top_flag
@flags.cut_flag("Adds each item's range of ranks and its chance of a place.")
@flags.output_flag()
@flags.option_flags()
def score(source: flags.Files, top: int | None, cut: int | None, output: Path | None, **options: Any) -> None:
    """Rank the items, best first.

    FILE is CSV, Excel, Parquet, JSON or a matrix; a sqlite:/// or postgresql:// URL; or - for standard input.
    Several files are read as one table. -o results.xlsx adds sheets for who is selected, the criteria, the judges,
    the notes and the settings.
    """
    result = score_source(source, output, options)
    table = result._ranking(cut)
    if output is None:
        show_table(table, top=top, cut=cut)
    else:
        result.write(output, cut=cut, top=top)
    print_notes([*result.notes, *ranking_notes(table, cut, top)])


@click.command(short_help="Describe each rater.")
@flags.source_argument
@click.option("--marks", is_flag=True, help="Give a row for each mark of each rater, with what it means.")
@flags.top_flag
@flags.cut_flag("Refits without each rater, and names those without whom the places change.")
@flags.output_flag()
@flags.option_flags()
def raters(
    source: flags.Files, marks: bool, top: int | None, cut: int | None, output: Path | None, **options: Any
) -> None:
    """Describe each rater: leniency, weight, spread, and agreement with the others."""
    result = score_source(source, output, options)
    table, notes = result.marks() if marks else result.raters, result.notes
    keys: list[str] = [name for name in ("group", "rater") if name in table.columns]
    if cut:
        changes = result.influence(cut=cut)
        item = pl.col("item").cast(pl.String)
        moves = {kind: item.filter(change=kind).str.join(", ") for kind in ("enters", "leaves")}
        table = table.join(changes.group_by(keys).agg(**moves), on=keys, how="left", maintain_order="left")
        alone = Message("one_rater", "There is only one rater, so the top {cut} rests on them alone.", cut=cut)
        notes = [
            *notes,
            influence_note(changes, cut) if len(table) > 1 else alone,
            *tie_notes(result.items, "cut", cut),
        ]
    elif (
        on_terminal(output)
        and not marks
        and len(table) <= MOST_RATERS_WITH_MEANINGS
        and (meanings := _meanings(result, keys)) is not None
    ):
        table = table.join(meanings, on=keys, maintain_order="left")
    show_table(table, output, top)
    print_notes(notes)


def _meanings(result: commonscale.Result[pl.DataFrame], keys: list[str]) -> pl.DataFrame | None:
    """Give a line for each rater with what their marks mean on the consensus scale, or None if it is too long."""
    marks = result.marks()
    if marks["rating"].n_unique() > MOST_MARKS:
        return None
    mark = pl.col("rating").round(2).cast(pl.String).str.strip_suffix(".0")
    meaning = pl.format("{}→{}", mark, pl.col("consensus").round(1)).str.join(" ")
    return marks.group_by(keys).agg(meaning.alias("mark→consensus"))


@click.command(short_help="List the ratings that were discounted as campaigns.")
@flags.source_argument
@flags.top_flag
@flags.output_flag()
@flags.option_flags()
def campaigns(source: flags.Files, top: int | None, output: Path | None, **options: Any) -> None:
    """List each item some of whose ratings were discounted as a campaign, with the evidence."""
    result = score_source(source, output, options)
    table = result.campaigns
    show_table(table.rename(lambda name: name.replace("_", " ")) if on_terminal(output) else table, output, top)
    print_notes(result.notes)


@click.command(short_help="Describe each prompt, utterance or criterion.")
@flags.source_argument
@click.option("--outputs", is_flag=True, help="Give a row for each item in each context, with its score there.")
@flags.top_flag
@flags.output_flag()
@flags.option_flags()
def contexts(source: flags.Files, outputs: bool, top: int | None, output: Path | None, **options: Any) -> None:
    """Describe each context, with the easiest first."""
    result = score_source(source, output, options)
    show_table(result.outputs if outputs else result.contexts, output, top)
    print_notes(result.notes)


@click.command(short_help="Take one item's score apart.")
@flags.source_argument
@click.argument("name", metavar="ITEM")
@flags.top_flag
@flags.output_flag()
@flags.option_flags()
def explain(source: flags.Files, name: str, top: int | None, output: Path | None, **options: Any) -> None:
    """Take one item's score apart: what each rating became, and how much it counted."""
    result = score_source(source, output, options)
    parts, notes = result.explain(name), list(result.notes)
    if on_terminal(output):  # the last rows complete the sum, so they are kept however many ratings there are
        is_rating, top = pl.col("part") == "rating", top or RATINGS_EXPLAINED
        if (hidden := len(parts.filter(is_rating)) - top) > 0:
            notes.append(
                Message(
                    "rows_hidden",
                    "{ratings} with less weight are not shown. Give {--top} N or -o FILE.",
                    ratings=count(hidden, "rating"),
                )
            )
        notes += [Message("campaigns", "{reason}", reason=reason) for reason in parts["reason"].drop_nulls().unique()]
        parts = parts.drop("reason", *([] if parts["discount"].sum() else ["discount"]))
        parts = parts.filter(~is_rating | (is_rating.cum_sum() <= top))
        show_table(result.items.filter(keys_of(result.items["item"]) == key_of(name)))
        top = len(parts)
    show_table(parts, output, top)
    print_notes(notes)
