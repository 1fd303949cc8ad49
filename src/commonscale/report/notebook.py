"""A result as a notebook shows it."""

from collections.abc import Sequence
from html import escape

import polars as pl

from commonscale.core.formatting import count, decimals_for, printable

ROWS_SHOWN = 10


def compact_table(summary: str, items: pl.DataFrame, notes: Sequence[str]) -> str:
    """Give HTML with a headline, the first items and the notes."""
    digits = decimals_for(items["score"].to_numpy())

    def cell(name: str, value: object) -> str:
        is_mark = isinstance(value, float) and name not in ("item", "group")
        return f"<td>{_text(f'{value:z.{digits}f}' if is_mark else value)}</td>"

    head = "".join(f"<th>{_text(name)}</th>" for name in items.columns)
    rows = "".join(f"<tr>{''.join(map(cell, items.columns, row))}</tr>" for row in items.head(ROWS_SHOWN).rows())
    more = [f"And {count(len(items) - ROWS_SHOWN, 'more item')}, in .items"] * (len(items) > ROWS_SHOWN)
    below = "".join(f"<p><small>{_text(line)}</small></p>" for line in more + [f"Note: {note}" for note in notes])
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
    # These classes keep a notebook from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_text(summary)}</b></p>{table}{below}</div>'


def _text(value: object) -> str:
    return escape(printable(value))
