"""Writes the feedback: a page for each entrant and for each judge, each of which holds all that it needs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from commonscale.analysis.findings import Findings
from commonscale.core.errors import DataError
from commonscale.core.formatting import count, printable
from commonscale.core.ids import key_of, keys_of
from commonscale.core.messages import Message, Option
from commonscale.core.progress import track
from commonscale.reading.pipeline import Reading
from commonscale.reading.reviews import Reviews, is_title
from commonscale.reading.vocabulary.headers import IdRole
from commonscale.reading.wording import quoted_list
from commonscale.report.feedback.entrants import Assessment, assessments
from commonscale.report.feedback.folder import Changes, replace_pages
from commonscale.report.feedback.judges import records
from commonscale.report.feedback.redaction import JUDGE, Redactor

MOST_RATINGS = 500_000


def write_feedback(
    folder: Path, reading: Reading, groups: Mapping[Findings, Reviews], title: str | None
) -> list[Message]:
    """Write the pages, each with a section for every group that its reader is in, and give the notes."""
    _require_panel(reading)
    titles, ratings = _titles(reading), reading.groups[0]
    entries = [*_names(reading, "item"), *(name for own in titles.values() for name in own)]
    redact = Redactor(_names(reading, "rater"), entries)
    titles = {key: [text for text in own if redact(text, own) != JUDGE] for key, own in titles.items()}  # no judge
    entrants, judges = defaultdict(list), defaultdict(list)
    # Without a column of raters, the groups may be the judges.
    names = [""] * len(groups) if reading.group_ids is None or ratings.rater_ids is None else reading.group_ids
    for name, (found, reviews) in zip(map(key_of, names), groups.items(), strict=True):
        for key, assessment in assessments(found, reviews, redact, titles):
            entrants[key].append((redact(name, [key]), assessment))
        for key, record in records(found):
            judges[key].append((name, record))
    templates = _templates()
    templates.globals |= {"event": title, "lower_is_better": ratings.sign < 0, **_scales(reading)}
    entrant, judge = templates.get_template("entrant.html"), templates.get_template("judge.html")
    pages = {
        "entrant": {
            key: entrant.render(name=key, titles=titles.get(key, []), sections=entrants[key])
            for key in track(sorted(entrants), "Writing feedback")
        },
        "judge": {key: judge.render(name=key, titles=titles, sections=judges[key]) for key in sorted(judges)},
    }
    changes = replace_pages(folder, pages)
    written = Message(
        "feedback_written",
        "Wrote pages for {entrants} and {judges} to {folder}.",
        entrants=count(len(entrants), "entrant"),
        judges=count(len(judges), "judge"),
        folder=printable(folder),
    )
    assessed = [assessment for sections in entrants.values() for _, assessment in sections]
    return [written, *_comment_notes(reading.reviews, assessed), *_folder_notes(changes)]


def _require_panel(reading: Reading) -> None:
    reading.groups[0].require_local("Feedback")
    if (n_ratings := sum(group.summary.n_ratings for group in reading.groups)) > MOST_RATINGS:
        raise DataError(
            "too_many_ratings",
            "Feedback lists every rating, so it is for up to {most:,} of them, and these are {n:,}.",
            most=MOST_RATINGS,
            n=int(n_ratings),
        )
    if unread := reading.reviews.unread:
        raise DataError(
            "comments_not_read",
            "The comments in {columns} were not read, as the source may be large or a cell holds an error. "
            "Name them, as in {option}.",
            columns=quoted_list(unread),
            option=Option("comments", printable(unread[0])),
        )


def _scales(reading: Reading) -> dict[str, object]:
    """Give the `scale` of all marks where it is known, or else the `scales` of the criteria."""
    scales = reading.reviews.scales
    differ = len(set(scales.values())) > 1
    return {"scale": None if differ else reading.groups[0].scale, "scales": scales if differ else {}}


def _titles(reading: Reading) -> dict[str, list[str]]:
    """Give the titles of each item. No other kept column is shown, as it may be for the committee alone."""
    titles: dict[str, list[str]] = {}
    tables = [
        pl.DataFrame({"item": keys_of(details["item"]), "text": keys_of(details[header])})
        for details in reading.details or []
        for header in filter(is_title, details.columns)
    ]
    if columns := [at for at, role in reading.reviews.name_columns.items() if role == "item"]:
        is_constant = pl.col("text").n_unique().over("item", "column") == 1  # or it is the title of each review
        tables.append(reading.reviews.cells(columns).filter(is_constant).select("item", "text"))
    for table in tables:
        for item, text in table.unique(maintain_order=True).iter_rows():
            if text not in ("", item, *titles.get(item, [])):
                titles.setdefault(item, []).append(text)
    return titles


def _names(reading: Reading, role: IdRole) -> set[str]:
    """Give all that the source calls its raters, or its items, also those that were left out."""
    reviews = reading.reviews
    scored = [group.rater_ids if role == "rater" else group.item_ids for group in reading.groups]
    columns = [at for at, named in reviews.name_columns.items() if named == role]
    others = reviews.texts.filter(pl.col("column").is_in(columns))["text"].unique()
    lists = [*scored, reviews.ids.get(role), *reviews.unrated.get(role, []), others]
    if (roster := reading.roster) is not None:
        listed = roster.raters if role == "rater" else roster.items
        lists += [column for column in listed if column.name == role or is_title(column.name)]
    return {key for ids in lists if ids is not None for key in keys_of(ids)}


def _comment_notes(reviews: Reviews, assessed: list[Assessment]) -> Iterator[Message]:
    comments = [comment for own in assessed for review in own.reviews for comment in review.comments]
    comments += [comment for own in assessed for comment in own.comments]
    if comments:
        yield Message(
            "comments_shown",
            "The entrants' pages hold {comments}, and names were taken out of {redacted:,}. "
            "Read them before you send them: a nickname or a hint can still give a judge away.",
            comments=count(len(comments), "comment"),
            redacted=sum(comment.is_redacted for comment in comments),
        )
    if reviews.private:
        yield Message(
            "comments_left_out",
            "Left off the pages, as not plainly meant for one entrant: {columns}. {--comments} names those to show.",
            columns=quoted_list(reviews.private),
        )


def _folder_notes(changes: Changes) -> Iterator[Message]:
    if changes.n_removed:
        yield Message(
            "stale_pages", "Removed {pages} that an earlier run left.", pages=count(changes.n_removed, "page")
        )
    if changes.foreign:
        template = "These files among the pages are not from this run, and were left alone: {files}."
        yield Message("foreign_files", template, files=quoted_list(changes.foreign))


def _templates() -> Environment:
    loader = PackageLoader("commonscale.report.feedback")
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.auto_reload = False  # or each page would look at the files again
    jinja.filters |= {
        "printable": printable,
        "count": count,
        "lines": lambda text: "\n".join(printable(line.expandtabs()) for line in text.splitlines()),
        "fixed": lambda value, digits: f"{value:z,.{digits}f}",
        "mark": lambda value, digits: f"{round(value, digits):z,.15g}",
    }
    return jinja
