"""Writes the report: one page that holds all that it needs."""

import re
import shlex
from base64 import b64encode
from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from commonscale.analysis.comparison import comparison
from commonscale.analysis.findings import Findings
from commonscale.core.formatting import count, printable
from commonscale.core.progress import track
from commonscale.methods import every_method
from commonscale.reading.layout.columns import COLUMNS_TAKEN
from commonscale.reading.pipeline import Reading
from commonscale.report.anonymity import WITHHELD_OPTIONS, anonymised, withheld
from commonscale.report.section import Section
from commonscale.report.view import View
from commonscale.writing.files import replacing

MOST_GROUPS = 24
MOST_RATERS = 400


@cache
def templates() -> Environment:
    loader = PackageLoader("commonscale.report")
    found = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    found.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    found.filters |= {"printable": printable, "note": _for_readers, "count": count, "format": format}
    return found


def _for_readers(note: str) -> str:
    return printable(re.sub(r" \(\w+= in Python\)", "", note))


def write_page(
    path: Path,
    reading: Reading,
    findings: list[Findings],
    settings: dict[str, Any],
    cut: int | None,
    title: str | None,
    *,
    anonymous: bool,
    compare: bool,
) -> None:
    real = findings[:MOST_GROUPS]
    real[0].fitted.ratings.require_local("A report")
    groups = [None] if reading.group_ids is None else reading.group_ids
    sections = []
    for number, found in enumerate(track(anonymised(real) if anonymous else real, "Writing the report")):
        compared = comparison(real[number].fitted.ratings, every_method(**settings)) if compare else None
        view = View(found, cut, MOST_RATERS // max(2, len(real)), View.most_points // len(real))
        sections.append(Section(view, f"s{number}", groups[number], 1 / len(real), compared))
    notes = [withheld(note) if anonymous else note for note in reading.notes]
    flags = {"cut": cut, "anonymous": anonymous or None, "compare": compare or None, "title": title}
    style, script = (
        Path(__file__).with_name("templates").joinpath(f"report.{kind}").read_text("utf-8") for kind in ("css", "js")
    )
    page = (
        templates()
        .get_template("report.html")
        .render(
            title=title or "Ranking",
            sections=sections,
            n_groups=len(findings),
            method=real[0].fitted.method,
            lower_is_better=real[0].fitted.ratings.sign < 0,
            reading_notes=notes,
            cautions=[note for note in notes if not note.startswith(COLUMNS_TAKEN)],
            command=shlex.join(_command("FILE" if anonymous else reading.label, settings, flags, anonymous)),
            anonymous=anonymous,
            version=version("commonscale"),
            style=style,
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )
    )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8")


def _command(source: str, settings: dict[str, Any], flags: dict[str, Any], anonymous: bool) -> Iterator[str]:
    """The command that repeats the run. It names files without their folders, which are the sender's own business."""
    yield from ("commonscale", "report", source)
    for name, value in (settings | flags).items():
        flag = f"--{name.replace('_', '-')}"
        if value is None:
            continue
        if anonymous and name in WITHHELD_OPTIONS:
            yield from (flag, "WITHHELD")
        elif name.endswith("_ids"):
            yield from (flag, Path(value).name if isinstance(value, str | PathLike) else "IDS.csv")
        elif isinstance(value, bool):
            yield flag if value else f"--no-{name}"
        elif name == "scale":
            yield from (flag, *(f"{end:.15g}" for end in value))
        elif name == "columns" and not isinstance(value, str):
            yield from (flag, ",".join(value))
        else:
            values = [f"{key}={weight}" for key, weight in value.items()] if isinstance(value, Mapping) else value
            for each in values if isinstance(values, list | tuple) else [values]:
                yield from (flag, str(each))
    yield from ("-o", "report.html")
