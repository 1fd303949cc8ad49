"""The command that writes pages for the entrants and the judges."""

from pathlib import Path
from typing import Any

import click

from commonscale.cli import flags
from commonscale.cli.ranking import score_source
from commonscale.cli.show import print_notes


@click.command(short_help="Write a page for each entrant and each judge.")
@flags.source_argument
@click.option("--title", metavar="TEXT", help="The name of the event, which heads each page.")
@click.option("-o", "--output", type=Path, metavar="FOLDER", required=True, help="Write the pages to this folder.")
@flags.option_flags()
def feedback(source: flags.Files, output: Path, title: str | None, **options: Any) -> None:
    """Write a page for each entrant, with their marks, comments and the reason for their score, and one for each judge.

    An entrant's page names no judge and no other entry. The pages of an earlier run are removed from the folder.
    """
    result = score_source(source, None, options)
    print_notes([*result.reading_notes, *result.feedback(output, title=title)])
