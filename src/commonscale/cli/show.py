"""Shows results: a readable table on a terminal, CSV on a pipe, and notes on standard error."""

import logging
import sys
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

import click
import polars as pl

from commonscale.cli.progress import end_progress
from commonscale.core.formatting import printable
from commonscale.core.messages import Message, for_command
from commonscale.report.decision import first_rows
from commonscale.writing.files import write_csv, write_table

MOST_ROWS = 100
# All that can steer a terminal, should the pipe end in one. Tabs and line ends are data.
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"


class StderrHandler(logging.Handler):
    """Prints log lines to whatever standard error is at that moment, as a progress bar redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)  # Rich puts this above its bar


def on_terminal(output: Path | None) -> bool:
    """Say whether a table will be shown to a person, and not written to a file or a pipe."""
    return output is None and sys.stdout.isatty()


def show_table(
    table: pl.DataFrame, output: Path | None = None, top: int | None = None, *, cut: int | None = None
) -> None:
    """Write the `top` rows of each group to the output. On a terminal, a line marks the `cut`."""
    table = first_rows(table, top)
    if output is not None:
        write_table(table, output)
        return
    end_progress()
    if on_terminal(output):
        _print_table(table, len(table) if top else MOST_ROWS, cut)
        return
    text = BytesIO()
    write_csv(table.with_columns(map(_without_controls, table.select(pl.col(pl.String)))).rename(printable), text)
    sys.stdout.buffer.write(text.getbuffer())
    sys.stdout.buffer.flush()


def print_notes(notes: Iterable[str], label: str = "Note: ") -> None:
    """Print notes to standard error, with their options worded as flags."""
    notes = list(notes)  # working them out may still report progress
    end_progress()
    for note in notes:
        click.echo(
            click.style(label, bold=True) + printable(for_command(note) if isinstance(note, Message) else note),
            err=True,
        )


def _without_controls(text: pl.Series) -> pl.Series:
    """Spell out the characters that could steer a terminal."""
    risky = text.filter(text.str.contains(_CONTROL)).unique()
    return text.replace(risky, risky.map_elements(printable, pl.String)) if len(risky) else text


def _print_table(table: pl.DataFrame, most: int, cut: int | None) -> None:
    from commonscale.cli.terminal import print_table

    print_table(table.head(most), cut)
    if len(table) > most:
        print_notes(
            [
                Message(
                    "rows_hidden",
                    "These are {shown} of {total:,} rows. Give {--top} N for more, or -o FILE for all.",
                    shown=most,
                    total=len(table),
                )
            ]
        )
