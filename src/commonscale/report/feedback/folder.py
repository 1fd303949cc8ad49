"""Replaces the pages of an earlier run in a folder, and leaves every other file alone."""

import os
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import polars as pl

from commonscale.core.errors import OptionError
from commonscale.core.formatting import printable
from commonscale.writing.file_names import file_stems
from commonscale.writing.files import write_table

AUDIENCES = ("entrant", "judge")
_DOCTYPE = "<!doctype html>\n"


class Changes(NamedTuple):
    """What a folder held before, besides the pages that were replaced."""

    n_removed: int
    foreign: list[str]
    """The files among the pages that no run wrote."""


def replace_pages(folder: Path, pages: Mapping[str, Mapping[str, str]]) -> Changes:
    """Write each audience's pages, which are given by their readers' keys, and a list of who gets which."""
    paths = {
        audience: [folder / f"{audience}s" / f"{stem}.html" for stem in file_stems(list(pages[audience]))]
        for audience in AUDIENCES
    }
    new = {path for own in paths.values() for path in own}
    try:
        found = [path for audience in AUDIENCES for path in sorted((folder / f"{audience}s").glob("[!.]*"))]
        old = {path for path in found if _starts_with(path, _stamp(path))}
        lists = {audience: folder / f"{audience}-pages.csv" for audience in AUDIENCES}
        old_lists = {path for audience, path in lists.items() if _starts_with(path, f"{audience},feedback_page\n")}
        _require_free({*new, *lists.values()}, old | old_lists)
        for path in old | old_lists:  # first, so that a run that is cut short leaves nothing stale
            path.unlink()
        for audience, own in paths.items():
            if own:
                own[0].parent.mkdir(parents=True, exist_ok=True)
                for path, page in zip(own, pages[audience].values(), strict=True):
                    path.write_bytes((_stamp(path) + page).encode())
                files = [path.relative_to(folder).as_posix() for path in own]
                write_table(pl.DataFrame({audience: list(pages[audience]), "feedback_page": files}), lists[audience])
    except OSError as error:
        raise OptionError(
            "unwritable", "Cannot write {path}: {cause}.", path=printable(folder), cause=error.strerror or str(error)
        ) from error
    return Changes(len(old - new), [path.name for path in found if path not in old])


def _stamp(path: Path) -> str:
    """Give the start of a page. It is tied to the file's name, so a copy that someone saved counts as their own."""
    digest = sha256(os.fsencode(path.name)).hexdigest()[:12]
    return f"{_DOCTYPE}<!-- commonscale feedback {digest} -->\n"


def _starts_with(path: Path, start: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(start)) == start.encode()


def _require_free(paths: set[Path], replaceable: set[Path]) -> None:
    """Refuse to write over a file of the user's. Some systems find a file by a name in another case."""
    ours = {os.fspath(path).casefold() for path in replaceable}
    for path in sorted(paths - replaceable):
        if os.path.lexists(path) and os.fspath(path).casefold() not in ours:
            raise OptionError(
                "file_in_the_way",
                "{path} is not from an earlier run, and is never overwritten. Move it, or choose another folder.",
                path=printable(path),
            )
