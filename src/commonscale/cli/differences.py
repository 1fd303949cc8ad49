"""The command that says whether one item beats another."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import polars as pl

import commonscale
from commonscale.analysis.differences import MOST_FOR_ALL_PAIRS
from commonscale.cli import flags
from commonscale.cli.ranking import score_source
from commonscale.cli.show import print_notes, show_table
from commonscale.core.messages import Message
from commonscale.core.options import does_not_apply


@click.command(short_help="Say whether one item beats another.")
@flags.source_argument
@click.option("--baseline", metavar="ITEM", help="Compare every other item with this one.")
@click.option(
    "--letters", is_flag=True, help="Give the ranking, in which items that cannot be told apart share a letter."
)
@flags.top_flag
@flags.output_flag()
@flags.option_flags()
def differences(
    source: flags.Files, baseline: str | None, letters: bool, top: int | None, output: Path | None, **options: Any
) -> None:
    """Say whether one item beats another: the difference of their scores, its interval, and a corrected p-value."""
    if letters and baseline is not None:
        raise does_not_apply("baseline", "to the letters, which compare all pairs")
    result = score_source(source, output, options)
    table = result.letters() if letters else result.differences(baseline=baseline)
    show_table(table, output, top)
    print_notes([*result.notes, *_how_to_read(result, table, baseline)])


def _how_to_read(
    result: commonscale.Result[pl.DataFrame], table: pl.DataFrame, baseline: str | None
) -> Iterator[Message]:
    is_long = any(len(found.order) > MOST_FOR_ALL_PAIRS for found in result._findings)
    if "p_value" not in table.columns:
        yield Message("letters", "Items that share a letter cannot be told apart by these ratings.")
        if is_long:
            yield Message("rows_hidden", "Only the first {most} items get letters.", most=MOST_FOR_ALL_PAIRS)
        return
    yield Message(
        "p_values", "The p-values are corrected for many comparisons. Each interval is for its own pair alone."
    )
    if is_long and baseline is None:
        yield Message(
            "neighbours",
            "Beyond {most} items, each is compared with the next. {--baseline} compares all with one.",
            most=MOST_FOR_ALL_PAIRS,
        )
    if table["p_value"].has_nulls():
        yield Message(
            "untestable", "A p-value is blank where no item has several raters, or contexts, to show its error."
        )
