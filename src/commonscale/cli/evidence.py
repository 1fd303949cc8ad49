"""The commands that show how far to trust the ratings, and the methods."""

import inspect
from pathlib import Path
from typing import Any

import click
import polars as pl

import commonscale
from commonscale.analysis.agreement import rows
from commonscale.analysis.simulation import DESIGNS
from commonscale.cli import flags
from commonscale.cli.ranking import score_source
from commonscale.cli.show import on_terminal, print_notes, show_table
from commonscale.reading.options import ReadingOptions
from commonscale.report.kinds import PICTURES
from commonscale.signatures import ALL_OPTIONS
from commonscale.writing.files import write_table


@click.command(short_help="Say how far the raters agree: alpha, ICC and more.")
@flags.source_argument
@flags.output_flag()
@flags.option_flags(ReadingOptions.names())
def agreement(source: flags.Files, output: Path | None, **options: Any) -> None:
    """Say how far the raters agree: Krippendorff's alpha and the ICC with 95% intervals, and Raban's two statistics."""
    # No statistic depends on the method, so the quickest will do.
    result = score_source(source, output, options | {"method": "mean"})
    statistics, notes = [], list(result.reading_notes)
    for group, part in (result.groups or {None: result}).items():
        measured = part.agreement()
        statistics += [{"group": group, **row._asdict()} for row in rows(measured)]
        notes += [note for note in measured.notes if note not in notes]
    # A reader wants the interval beside its value, while a program may count on the places of the first columns.
    last = ["low", "high", "meaning"] if on_terminal(output) else ["meaning", "low", "high"]
    table = pl.DataFrame(statistics).select("group", "statistic", "value", *last)
    table = table.with_columns(pl.col("low", "high").fill_nan(None))
    show_table(table if result.groups else table.drop("group"), output)
    print_notes(notes)


@click.command(short_help="Test all methods on your data.")
@flags.source_argument
@click.option("--folds", type=int, default=5, metavar="N", help="Hold out each of N parts of the raters. Default: 5.")
@click.option("--in-sample", is_flag=True, help="Judge the top lists by the raters who made them, as Raban does.")
@flags.output_flag()
@flags.file_flag("--top-ten", about="Also write each method's first ten items to this file")
@flags.option_flags(inspect.signature(commonscale.compare).parameters.keys() & ALL_OPTIONS)
def compare(source: flags.Files, output: Path | None, top_ten: Path | None, **options: Any) -> None:
    """Run every method, and see which best predicts raters that it has not seen."""
    for path in (output, top_ten):
        flags.protect_inputs(path, source, options)
    comparison = commonscale.compare(source, **flags.given(options))
    if on_terminal(output):
        points = {"points over mean": 100 * pl.col("gain"), "standard error": 100 * pl.col("gain_error")}
        show_table(comparison.methods.select("method", "accuracy", "rank_change", **points))
        show_table(
            comparison.methods.select("method", pl.col(r"^.*_\d+$").name.map(lambda name: name.replace("_", " top ")))
        )
        show_table(comparison.top.cast(pl.String).rename(lambda name: name.replace("-", " ")))
    else:
        show_table(comparison.methods, output)
    if top_ten:
        write_table(comparison.top, top_ten)
    print_notes([comparison.verdict], "Verdict: ")
    print_notes(comparison.notes)


@click.command(short_help="Invent ratings with a known truth.")
@click.option("--design", type=click.Choice(list(DESIGNS)), default="panel", help="What to imitate. Default: panel.")
@click.option("--raters", type=int, metavar="N", help="How many raters.")
@click.option("--items", type=int, metavar="N", help="How many items.")
@click.option("--seed", type=int, default=0, metavar="N", help="The same seed gives the same ratings. Default: 0.")
@click.option("--errors", is_flag=True, help="Give each method's error by the number of raters, not the ratings.")
@flags.file_flag("--truth", about="Also write the items' true qualities to this file")
@flags.file_flag("--plot", about="Also plot the errors in this file", suffixes=PICTURES)
@flags.output_flag()
def simulate(errors: bool, truth: Path | None, plot: Path | None, output: Path | None, **design: Any) -> None:
    """Invent ratings with a known truth, or see how near each method comes to it."""
    simulation = commonscale.simulate(**design)
    curves = simulation.errors() if errors or plot else pl.DataFrame()
    if truth:
        write_table(simulation.truth, truth)
    if plot:
        from commonscale.report.canvas import save

        print_notes(save(commonscale.plot_errors(curves), plot))
    show_table(curves if errors else simulation.ratings, output)
