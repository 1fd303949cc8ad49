"""Makes each Python option a flag, and declares the flags that several commands share."""

import inspect
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import click
import polars as pl

from commonscale.api import score
from commonscale.core.errors import OptionError
from commonscale.core.formatting import printable
from commonscale.core.messages import Option
from commonscale.core.options import choices_of, is_finite, require, value_type
from commonscale.database import Database
from commonscale.reading.sources.dispatch import is_url
from commonscale.signatures import ALL_OPTIONS, descriptions
from commonscale.writing.files import WRITERS, check_suffix

F = TypeVar("F", bound=Callable[..., Any])
Files = str | tuple[str, ...]

_PARAMETERS, _DESCRIPTIONS = dict(inspect.signature(score).parameters), descriptions(score)
_REPEATABLE = (
    "item",
    "context",
    "rating",
    "keep",
    "comments",
    "ignore",
    "exclude_raters",
    "exclude_items",
    "missing",
    "labels",
    "sheet",
)
_METAVARS = {
    **dict.fromkeys(("rater", "item", "context", "by", "weight", "time", "keep", "comments", "ignore"), "COLUMN"),
    **dict.fromkeys(("exclude_raters", "exclude_items"), "ID"),
    **dict.fromkeys(("item_ids", "rater_ids"), "FILE"),
    "rating": "COLUMN[=WEIGHT]",
    "scale": "LOW HIGH",
    "half_life": "DURATION",
    "missing": "MARK",
    "columns": "NAMES",
    "query": "SQL",
    "where": "SQL",
    "labels": "WORD=NUMBER",
}


def _one_or_several(_context: click.Context, _flag: click.Parameter, values: tuple[str, ...]) -> Any:
    return values[0] if len(values) == 1 else values


def _labels(_context: click.Context, _flag: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float] | None:
    labels = {}
    for pair in pairs:
        word, _, number = pair.rpartition("=")
        value = pl.Series([number.strip()]).cast(pl.Float64, strict=False).item()
        require("labels", pair, bool(word) and is_finite(value), "a word and its number, as in Yes=1")
        labels[word] = value
    return labels or None


source_argument = click.argument("source", metavar="FILE...", nargs=-1, required=True, callback=_one_or_several)
top_flag = click.option("--top", type=click.IntRange(1), metavar="N", help="Give only the first N rows, of each group.")


def cut_flag(about: str) -> Callable[[F], F]:
    return click.option("--cut", type=click.IntRange(1), metavar="K", help=f"How many places are on offer. {about}")


def output_flag(suffixes: Collection[str] = WRITERS, *, required: bool = False) -> Callable[[F], F]:
    return file_flag("-o", "--output", about="Write to this file", suffixes=suffixes, required=required)


def file_flag(*names: str, about: str, suffixes: Collection[str] = WRITERS, required: bool = False) -> Callable[[F], F]:
    """Declare a flag that names a file to write. Its suffix is checked before any work is done."""

    def checked(_context: click.Context, _flag: click.Parameter, path: Path | None) -> Path | None:
        if path is not None:
            check_suffix(path, list(suffixes))
        return path

    about = f"{about}: {', '.join(suffixes)}."
    return click.option(*names, type=Path, metavar="FILE", callback=checked, required=required, help=about)


def option_flags(names: Collection[str] = ALL_OPTIONS) -> Callable[[F], F]:
    """Give a command a flag for each of these options, made from the signature and the docstring of `score`."""

    def decorate(command: F) -> F:
        for name in reversed(_PARAMETERS):
            if name in names:
                command = _flag(_PARAMETERS[name])(command)
        return command

    return decorate


def _flag(option: inspect.Parameter) -> Callable[[F], F]:
    """Make the flag for one parameter of `score`. It has no default of its own, so that the function's applies."""
    name, kind = Option(option.name).worded("command"), value_type(option.annotation)
    about = _DESCRIPTIONS.get(option.name, "")
    if kind is bool:
        names = name if option.default is False else f"{name}/--no-{name[2:]}"
        return click.option(names, is_flag=True, default=None, help=about)
    if option.name in _REPEATABLE:
        about += " May be repeated."
    if option.default is not None:
        about += f" Default: {option.default}."
    if choices := choices_of(kind):
        return click.option(name, type=click.Choice(choices), help=about)
    return click.option(
        name,
        type=get_args(kind) if get_origin(kind) is tuple else kind if kind in (int, float) else str,
        multiple=option.name in _REPEATABLE,
        callback={"labels": _labels, "sheet": _one_or_several}.get(option.name),
        metavar=_METAVARS.get(option.name, {int: "N", float: "NUMBER"}.get(kind, "NAME")),
        help=about,
    )


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Keep the flags that the user gave."""
    return {name: value for name, value in flags.items() if value not in (None, ())}


def protect_inputs(output: Path | None, source: Files, flags: dict[str, Any]) -> None:
    """Raise an error if writing to `output` would change any of the files that are read."""
    if output is not None:
        for each in [source] if isinstance(source, str) else source:
            _protect_input(output, each, flags)


def _protect_input(output: Path, source: str, flags: dict[str, Any]) -> None:
    file = Database.at(source).path if is_url(source) else Path(source)
    inputs = [Path(path) for path in (file, flags.get("item_ids"), flags.get("rater_ids")) if path]
    if file is not None and file.suffix.lower() in (".npz", ".npy"):
        inputs.append(file.with_name("item_index.csv"))
    is_input = os.path.exists(output) and (
        any(os.path.exists(path) and output.samefile(path) for path in inputs)
        or (source == "-" and os.path.samestat(os.fstat(0), output.stat()))
    )
    # A further Parquet file in a folder of them would be read as ratings next time.
    if is_input or (file and output.suffix.lower() == ".parquet" and output.resolve().is_relative_to(file.resolve())):
        raise OptionError(
            "output_is_input",
            "{output} is part of the input, which is never overwritten. Choose another name.",
            output=printable(output),
        )
