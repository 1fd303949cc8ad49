"""Makes each Python option a flag, and declares the flags that several commands share."""

import os
from collections.abc import Callable, Collection
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, TypeVar

import click

from commonscale.core.errors import OptionError
from commonscale.core.formatting import printable
from commonscale.database import Database
from commonscale.reading.sources.dispatch import is_url
from commonscale.settings import Options
from commonscale.writing.files import WRITERS, check_suffix

F = TypeVar("F", bound=Callable[..., Any])

source_argument = click.argument("source", metavar="FILE")
top_flag = click.option("--top", type=click.IntRange(1), metavar="N", help="Give only the first N rows, of each group.")


def cut_flag(about: str) -> Callable[[F], F]:
    return click.option("--cut", type=click.IntRange(1), metavar="K", help=f"How many places are on offer. {about}")


def output_flag(suffixes: Collection[str] = WRITERS, *, required: bool = False) -> Callable[[F], F]:
    return file_flag("-o", "--output", about="Write to this file", suffixes=suffixes, required=required)


def file_flag(*names: str, about: str, suffixes: Collection[str] = WRITERS, required: bool = False) -> Callable[[F], F]:
    def checked(_context: click.Context, _flag: click.Parameter, path: Path | None) -> Path | None:
        if path is not None:
            check_suffix(path, list(suffixes))
        return path

    about = f"{about}: {', '.join(suffixes)}."
    return click.option(*names, type=Path, metavar="FILE", callback=checked, required=required, help=about)


def option_flags(*, but: Collection[str] = ()) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(fields(Options)):
            if option.name not in but:
                command = _flag(option)(command)
        return command

    return decorate


def _flag(option: "Field[Any]") -> Callable[[F], F]:
    name, kind, about = f"--{option.name.replace('_', '-')}", option.metadata["kind"], option.metadata["about"]
    if kind is bool:
        names = name if option.default is False else f"{name}/--no-{name[2:]}"
        return click.option(names, is_flag=True, default=None, help=about)
    return click.option(
        name,
        type=click.Choice(kind) if isinstance(kind, tuple) else kind,
        multiple=option.metadata.get("many", False),
        nargs=option.metadata.get("nargs", 1),
        metavar=option.metadata.get("metavar", {int: "N", float: "NUMBER"}.get(kind)),
        help=about if option.default is None else f"{about} Default: {option.default}.",
    )


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value not in (None, ())}


def protect_inputs(output: Path | None, source: str, flags: dict[str, Any]) -> None:
    if output is None:
        return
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
        raise OptionError(f"{printable(output)} is part of the input, which is never overwritten. Choose another name.")
