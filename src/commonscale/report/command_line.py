"""The command that repeats a run, as the page states it."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from commonscale.core.messages import Option

# Any other option that holds text could name a rater: in a wide table, even a column does.
FIXED_CHOICES = ("method", "quantile_method", "duplicates", "rows", "decimal", "encoding")


def command_line(source: str | list[str], options: dict[str, Any], *, anonymous: bool) -> str:
    """Give the `report` command with these options. Files have no folders, which are the sender's own business."""
    files = [source] if isinstance(source, str) else source
    words = ["commonscale", "report", *("FILE" if anonymous else file for file in files)]
    for name, value in options.items():
        if value is not None:
            is_safe = isinstance(value, Real) or name in (*FIXED_CHOICES, "scale", "title")
            words += _words(name, value, is_withheld=anonymous and not is_safe)
    return shlex.join([*words, "-o", "report.html"])


def _words(name: str, value: Any, *, is_withheld: bool) -> Iterator[str]:
    flag = Option(name).worded("command")
    if is_withheld:
        yield from (flag, "WITHHELD")
    elif name.endswith("_ids"):
        yield from (flag, Path(value).name if isinstance(value, str | PathLike) else "IDS.csv")
    elif isinstance(value, bool):
        yield Option(name, value).worded("command")
    elif name == "scale":
        yield from (flag, *(f"{end:.15g}" for end in value))
    elif name == "columns" and not isinstance(value, str):
        yield from (flag, ",".join(value))
    else:
        values = [f"{key}={weight}" for key, weight in value.items()] if isinstance(value, Mapping) else value
        for each in values if isinstance(values, Iterable) and not isinstance(values, str) else [values]:
            yield from (flag, str(each))
