"""Writes the report: one page that holds all that it needs."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from commonscale.analysis.comparison import comparison
from commonscale.analysis.findings import Findings
from commonscale.core.formatting import count, printable
from commonscale.core.messages import Ids, Message
from commonscale.core.progress import track
from commonscale.methods import every_method
from commonscale.reading.pipeline import Reading
from commonscale.report.anonymity import Pseudonyms
from commonscale.report.command_line import command_line
from commonscale.report.prose import Prose
from commonscale.report.section import Section
from commonscale.report.view import View
from commonscale.writing.files import replacing

MOST_GROUPS = 24
MOST_WINNERS_NAMED = 10  # of each group, in the list of groups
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
    fitted, n_shown = findings[0].fitted, min(len(findings), MOST_GROUPS)
    if anonymous:  # the page is checked against the names of all raters
        fitted.ratings.require_local("An anonymous report")
    pseudonyms = Pseudonyms(findings, reading) if anonymous else None
    prose, most_raters, most_points = (
        Prose(pseudonyms=pseudonyms),
        MOST_RATERS // max(2, n_shown),
        View.most_points // n_shown,
    )
    views = [
        View(each, cut, most_raters, most_points, pseudonyms, reading.details[at] if reading.details else None)
        for at, each in enumerate(findings)
    ]
    groups = [None] if reading.group_ids is None else reading.group_ids.to_list()
    names = [None] if reading.group_ids is None else [prose.group(group) for group in groups]
    # Groups come in order of their real names, which would give away those that are numbered by lot.
    order = sorted(range(len(views)), key=lambda at: pseudonyms.place(groups[at]) if pseudonyms else at)
    sections, uncompared = [], []
    for number, at in enumerate(track(order[:n_shown], "Writing the report")):
        ratings = findings[at].fitted.ratings
        is_thin = compare and len(findings) > 1 and ratings.summary.n_raters < 2
        uncompared += [groups[at]] if is_thin else []
        compared = comparison(ratings, every_method(**settings)) if compare and not is_thin else None
        sections.append(Section(views[at], f"s{number}", names[at], 1 / n_shown, compared))
    notes = list(reading.notes)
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
            groups=[(names[at], _winners(views[at])) for at in order if names[at] is not None],
            prose=prose if reading.group_ids is not None else views[0].prose,
            cut=cut,
            # In a wide table, what was read as criteria could be raters.
            criteria=[] if anonymous else list(zip(reading.reviews.criteria, reading.reviews.weights, strict=False)),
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


def _winners(view: View) -> Markup:
    """List a group's winners, without the cost of its intervals and chances."""
    fitted = view.findings.fitted
    codes = view.findings.order[: (fitted.ranking.rank <= (view.cut or 1)).sum()]
    return view.prose.items(fitted.ratings.item_ids.gather(codes), MOST_WINNERS_NAMED)


def _percent(share: float) -> str:
    """Give a share in whole percent, but never as certain."""
    return ">99%" if share > 0.99 else "<1%" if share < 0.01 else f"{share:.0%}"


@cache
def _templates() -> Environment:
    loader = PackageLoader("commonscale.report")
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    jinja.filters |= {"printable": printable, "count": count, "format": format, "percent": _percent}
    jinja.filters["worded"] = lambda note, prose: prose.note(note)
    return jinja


def _asset(name: str) -> str:
    return (Path(__file__).with_name("templates") / name).read_text("utf-8")
