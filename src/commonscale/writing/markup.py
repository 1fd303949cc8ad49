"""Sets a table in Markdown or LaTeX, such that none of its text is taken for markup."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from commonscale.core.formatting import printable
from commonscale.writing.cells import holds_numbers, rounded

_NARROWEST = 3  # Markdown's rule below a header needs a colon and some dashes
_LONGEST_LINE = 40  # characters

# Dialects differ in what a backslash escapes, but all know character references. `$`, `^`, `@` and `:` start
# mathematics, superscripts, citations, links and emoji in some. An underscore within a word is no emphasis.
_MARKDOWN_REFERENCED = re.compile(r"[\\&<>|~$^@`]|:(?! )|(?<=www)\.")
_MARKDOWN_ESCAPED = re.compile(r"[*\[\]{}]|(?<![^\W_])_|_(?![^\W_])")

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # the end of the row before would take these as its own
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",  # the default encoding has a straight double quote only in this font
    }
)
_LATEX_LIGATURE = re.compile(r"([-,])(?=\1)")
_LATEX_SIGNS = str.maketrans({"-": "$-$", "<": "$<$", ">": "$>$", "%": r"\%"})


def markdown(columns: Sequence[pl.Series], decimals: int | None = None) -> str:
    """Give a pipe table, as GitHub, Pandoc and MkDocs read it."""
    header, *rows = _rows(columns, decimals, _markdown_text, str)
    rule = [
        "-" * (len(cell) - 1) + (":" if holds_numbers(column) else "-")
        for column, cell in zip(columns, header, strict=True)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def latex(columns: Sequence[pl.Series], decimals: int | None = None) -> str:
    """Give a `tabular` with the rules of the package booktabs."""
    cells = _rows(columns, decimals, _latex_text, lambda number: number.translate(_LATEX_SIGNS))
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    alignment = "".join(map(_latex_alignment, columns))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _rows(
    columns: Sequence[pl.Series], decimals: int | None, text: Callable[[str], str], number: Callable[[str], str]
) -> list[tuple[str, ...]]:
    """Give the header and the rows, escaped by `text` and `number`, and padded so that the source reads as a table."""
    padded = []
    for column, values in zip(columns, rounded(columns, decimals), strict=True):
        escape, pad = (number, str.rjust) if holds_numbers(column) else (text, str.ljust)
        cells = [text(printable(column.name)), *map(escape, values)]
        width = min(max(_NARROWEST, *map(len, cells)), _LONGEST_LINE)
        padded.append([pad(cell, width) for cell in cells])
    return list(zip(*padded, strict=True))


def _latex_alignment(column: pl.Series) -> str:
    """Put numbers right and text left. Sentences get a width, or they would run off the page."""
    if column.dtype == pl.String and (column.str.len_chars() > _LONGEST_LINE).any():
        return r"p{0.35\linewidth}"
    return "r" if holds_numbers(column) else "l"


def _markdown_text(text: str) -> str:
    referenced = _MARKDOWN_REFERENCED.sub(lambda found: f"&#{ord(found[0])};", text)
    return _MARKDOWN_ESCAPED.sub(r"\\\g<0>", referenced)


def _latex_text(text: str) -> str:
    return _LATEX_LIGATURE.sub(r"\1{}", text.translate(_LATEX_ESCAPES))
