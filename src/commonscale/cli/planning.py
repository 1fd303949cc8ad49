"""The command that plans who reviews what."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import commonscale
from commonscale.cli import flags
from commonscale.cli.ranking import score_source
from commonscale.cli.show import print_notes, show_table
from commonscale.core.errors import OptionError
from commonscale.core.messages import Message, Option
from commonscale.core.options import does_not_apply
from commonscale.planning.lists import with_encoding
from commonscale.planning.plan import Plan, refuse_rubric
from commonscale.signatures import ALL_OPTIONS, descriptions

_LISTS = ("items", "raters", "conflicts", "bids")
_FOR_EVERY_ROUND = {"raters", "conflicts", "capacity", "bids", "seed"}
_FOR_FIRST_ROUND = {"items", "per_item", "cut", "keep", "self_review"}
_FOR_WORKBOOK = ("criteria", "scale", "lower_is_better", "one_file_each")
_FOR_SCORING = set(ALL_OPTIONS) - {"seed"}
_OF_WRITE = descriptions(Plan.write)


def _list_flag(name: str, about: str) -> Callable[[flags.F], flags.F]:
    return click.option(name, metavar="FILE", help=about)


@click.command(short_help="Plan who reviews what.")
@click.argument("source", metavar="[FILE]...", nargs=-1)
@_list_flag("--items", "The entries of a first round, with any titles, tracks and authors.")
@_list_flag("--raters", "The judges, with any e-mail addresses, tracks, capacities and conflicts.")
@click.option(
    "--per-item", type=click.IntRange(1), metavar="N", help="Reviews of each item in a first round. Default: 3."
)
@flags.cut_flag("A first round says how well it will fill them, and a later one aims its reviews at them.")
@click.option("--reviews", type=click.IntRange(1), metavar="N", help="How many reviews a later round may ask for.")
@click.option(
    "--drop", multiple=True, metavar="ID", help="A rater whose unfinished reviews go to others. May be repeated."
)
@_list_flag("--conflicts", "The pairs of a rater and an item that must not meet.")
@_list_flag("--bids", "A rater, an item and a bid in each row: yes, maybe, no, conflict, or a number.")
@click.option("--capacity", type=click.IntRange(1), metavar="N", help="The most reviews for a rater, in all rounds.")
@click.option("--self-review", is_flag=True, default=None, help="Let raters review their own entries.")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="The same seed gives the same plan. Default: 0.")
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write the workbook (.xlsx), or just the pairs (.csv).")
@click.option("--criteria", multiple=True, metavar="NAME", help=f"{_OF_WRITE['criteria']} May be repeated.")
@click.option("--one-file-each", is_flag=True, default=None, help=_OF_WRITE["one_file_each"])
@flags.option_flags(_FOR_SCORING)
def plan(source: tuple[str, ...], output: Path | None, **options: Any) -> None:
    """Plan who reviews what, and write the workbook that the judges fill in.

    \b
    A first round:  plan --items entries.csv --raters judges.csv --per-item 2 -o round1.xlsx
    A later round:  plan round1.xlsx --cut 10 --reviews 40 -o round2.xlsx
    A drop-out:     plan round1.xlsx --drop Gus -o extra.xlsx

    In a first round, --scale and --lower-is-better describe the marks to be given, and --keep shows the judges a
    further column of the entries. The flags after --one-file-each otherwise say how to read and score FILE.
    """
    options = flags.given(options)
    flags.protect_inputs(output, (*source, *(options[name] for name in _LISTS if name in options)), options)
    if lists := {name: with_encoding(options[name], options.get("encoding")) for name in _LISTS if name in options}:
        options |= lists
        if all(Path(each).is_dir() or Path(each).suffix.lower() == ".xlsx" for each in source):
            options.pop("encoding", None)  # it was meant for the lists alone
    layout = {name: options[name] for name in _FOR_WORKBOOK if name in options}
    if output is None:  # the options that `score` shares may be meant for reading
        refuse_rubric(**{name: value for name, value in layout.items() if not source or name not in ALL_OPTIONS})
    if not source:
        made = _first_round(options)
    elif "drop" in options:
        chosen = _only(options, _FOR_EVERY_ROUND | {"drop"}, "to replacing a rater")
        made = commonscale.reassign(source[0] if len(source) == 1 else source, **chosen)
    else:
        made = _later_round(source[0] if len(source) == 1 else source, options)
        layout = {name: value for name, value in layout.items() if name not in ALL_OPTIONS}  # the plan has these
    if output is None:
        show_table(made.assignments)
    else:
        made.write(output, **layout)
    print_notes(made.notes)


def _first_round(options: dict[str, Any]) -> Plan[Any]:
    _require(options, "items", "raters", purpose="A first round", otherwise="For a later one, give the marks so far.")
    return commonscale.plan(**_only(options, _FOR_EVERY_ROUND | _FOR_FIRST_ROUND, "to a first round"))


def _later_round(source: flags.Files, options: dict[str, Any]) -> Plan[Any]:
    otherwise = Message("first_round", "For a first one, give only {--items} and {--raters}.")
    _require(options, "cut", "reviews", purpose="A later round", otherwise=otherwise)
    scoring = {name: value for name, value in options.items() if name in _FOR_SCORING}
    rest = {name: value for name, value in options.items() if name not in scoring}
    chosen = _only(rest, _FOR_EVERY_ROUND | {"cut", "reviews"}, "to a later round")
    return score_source(source, None, scoring).plan(**chosen)


def _require(options: dict[str, Any], one: str, other: str, *, purpose: str, otherwise: str) -> None:
    if one not in options or other not in options:
        raise OptionError(
            "missing_option",
            "{purpose} needs {one} and {other}. {otherwise}",
            purpose=purpose,
            one=Option(one),
            other=Option(other),
            otherwise=otherwise,
        )


def _only(options: dict[str, Any], names: set[str], because: str) -> dict[str, Any]:
    """Give the options of these names, and refuse any other that is not the workbook's."""
    for name in options:
        if name not in names and name not in _FOR_WORKBOOK:
            raise does_not_apply(name, because)
    return {name: value for name, value in options.items() if name in names}
