"""Writes the report: one page that holds all that it needs."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from commonscale.analysis.comparison import comparison
from commonscale.analysis.findings import Findings
from commonscale.core.formatting import count, printable
from commonscale.core.messages import Ids, Message, for_command
from commonscale.core.progress import track
from commonscale.methods import every_method
from commonscale.reading.pipeline import Reading
from commonscale.report.anonymity import Pseudonyms
from commonscale.report.command_line import command_line
from commonscale.report.section import Section
from commonscale.report.view import View
from commonscale.writing.files import replacing

MOST_GROUPS = 24
MOST_RATERS = 400  # on the whole page, and half as many in one section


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
    """Write the page, with a section for each group's findings. `settings` are the options that repeat the run."""
    shown, fitted = findings[:MOST_GROUPS], findings[0].fitted
    fitted.ratings.require_local("A report")
    pseudonyms = Pseudonyms(shown) if anonymous else None
    groups = [None] if reading.group_ids is None else reading.group_ids
    sections, uncompared = [], []
    for number, each in enumerate(track(shown, "Writing the report")):
        is_thin = compare and len(findings) > 1 and each.fitted.ratings.summary.n_raters < 2
        uncompared += [groups[number]] if is_thin else []
        compared = comparison(each.fitted.ratings, every_method(**settings)) if compare and not is_thin else None
        view = View(each, cut, MOST_RATERS // max(2, len(shown)), View.most_points // len(shown), pseudonyms)
        details = reading.details[number] if reading.details else None
        sections.append(Section(view, f"s{number}", groups[number], 1 / len(shown), compared, details))
    notes = sections[0].view.shown_notes(reading.notes)
    if uncompared:
        template = "Comparing methods needs two raters or more, so there is no comparison for {groups}."
        notes.append(Message("too_few_raters", template, groups=Ids.of("group", uncompared)))
    flags = {"cut": cut, "anonymous": anonymous or None, "compare": compare or None, "title": title}
    script = _asset("report.js")
    page = (
        _templates()
        .get_template("report.html")
        .render(
            title=title or "Ranking",
            sections=sections,
            n_groups=len(findings),
            method=fitted.method,
            lower_is_better=fitted.ratings.sign < 0,
            reading_notes=notes,
            cautions=[note for note in notes if note.kind != "columns_taken"],
            command=command_line(reading.label, settings | flags, anonymous=anonymous),
            anonymous=anonymous,
            version=version("commonscale"),
            style=_asset("report.css"),
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )
    )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8")


@cache
def _templates() -> Environment:
    loader = PackageLoader("commonscale.report")
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    jinja.filters |= {"printable": printable, "count": count, "format": format}
    jinja.filters["note"] = lambda note: printable(for_command(note))  # as the page states a command
    return jinja


def _asset(name: str) -> str:
    return (Path(__file__).with_name("templates") / name).read_text("utf-8")
