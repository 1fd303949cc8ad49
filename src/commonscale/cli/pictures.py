"""The commands that write a report or a plot."""

from pathlib import Path
from typing import Any

import click
import polars as pl

from commonscale.analysis.ties import tie_notes
from commonscale.cli import flags
from commonscale.cli.ranking import score_source
from commonscale.cli.show import print_notes
from commonscale.core.errors import OptionError
from commonscale.core.formatting import listing
from commonscale.core.ids import key_of
from commonscale.report.kinds import PAGES, PICTURES, PLOTS, PlotKind
from commonscale.result import Result


@click.command()
@flags.source_argument
@flags.cut_flag("Draws the cut line, and gives each item's chance of a place.")
@click.option("--title", metavar="TEXT", help="The page's heading.")
@click.option("--anonymous", is_flag=True, help="Replace the raters' ids, everywhere in the file.")
@click.option("--compare", is_flag=True, help="Add a comparison of all methods.")
@flags.output_flag(PAGES, required=True)
@flags.option_flags()
def report(
    source: flags.Files,
    output: Path,
    cut: int | None,
    title: str | None,
    anonymous: bool,
    compare: bool,
    **options: Any,
) -> None:
    """Write one page that a committee can read, offline."""
    result = score_source(source, output, options)
    result.report(output, cut=cut, anonymous=anonymous, compare=compare, title=title)
    print_notes([*result.notes, *tie_notes(result.items, "cut", cut)])


@click.command(
    help="Save one plot. KIND is one of:\n\n\b\n" + "\n".join(f"{kind:14} {about}" for kind, about in PLOTS.items()),
    short_help="Save one plot as a picture.",
)
@click.argument("kind", type=click.Choice(list(PLOTS)), metavar="KIND")
@flags.source_argument
@click.option(
    "--top", type=click.IntRange(1), default=30, metavar="N", help="How many items ranking shows. Default: 30."
)
@flags.cut_flag("Draws the cut line in ranking.")
@click.option("--of", "chosen", metavar="RATER", help="Whose marks conversion shows. Default: the busiest rater's.")
@click.option("--group", metavar="NAME", help="With --by: the group to plot.")
@flags.output_flag(PICTURES, required=True)
@flags.option_flags()
def plot(
    kind: PlotKind,
    source: flags.Files,
    output: Path,
    top: int,
    cut: int | None,
    chosen: str | None,
    group: str | None,
    **options: Any,
) -> None:
    from commonscale.report.canvas import save

    if chosen is not None and kind != "conversion":
        raise OptionError("option_does_not_apply", "{--of} applies only to the conversion plot.")
    result = score_source(source, output, options)
    shown = _group_of(result, group)
    figure = shown.plot(kind, cut=cut, top=top, rater=chosen)
    ties = [*tie_notes(shown.items, "top", top), *tie_notes(shown.items, "cut", cut)] if kind == "ranking" else []
    print_notes([*save(figure, output), *result.notes, *ties])


def _group_of(result: Result[pl.DataFrame], name: str | None) -> Result[pl.DataFrame]:
    """Give the result of the group that `--group` names, or the whole result if it has no groups."""
    groups = {key_of(group): part for group, part in result.groups.items()}
    if not groups:
        if name is not None:
            raise OptionError("option_does_not_apply", "{--group} needs {--by}.")
        return result
    if name is None or key_of(name) not in groups:
        raise OptionError("ask_a_group", "Say which group with {--group}: {groups}.", groups=listing(groups, last="or"))
    return groups[key_of(name)]
