"""The command that keeps a table of scores current."""

import signal
from contextlib import suppress
from dataclasses import fields
from typing import Any

import click

from commonscale.cli import flags
from commonscale.cli.progress import end_progress
from commonscale.cli.show import tell
from commonscale.core.errors import OptionError
from commonscale.core.formatting import printable
from commonscale.settings import SCORING_OPTIONS, Options

_OPTIONS = SCORING_OPTIONS | {"rater", "item", "rating", "scale", "missing"}


@click.command()
@click.argument("url")
@click.option("--table", required=True, metavar="NAME", help="The site's table of ratings.")
@click.option("--into", required=True, metavar="NAME", help="The table of scores, which the follower makes.")
@click.option("--once", is_flag=True, help="Bring the scores up to date and exit. This needs no triggers.")
@click.option("--install", is_flag=True, help="Add the triggers that following needs, fill the table and exit.")
@click.option("--uninstall", is_flag=True, help="Remove the triggers, their log and the table of scores.")
@click.option("--print-sql", is_flag=True, help="Only show what --install, or --uninstall, would run.")
@flags.option_flags(but={option.name for option in fields(Options)} - _OPTIONS)
def follow(url: str, into: str, once: bool, install: bool, uninstall: bool, print_sql: bool, **options: Any) -> None:
    """Keep a table of scores current, in SQLite or PostgreSQL.

    URL is sqlite:///site.db or postgresql://user@host/database.
    """
    from commonscale.live.follow.follower import Follower

    if uninstall and (install or once):
        raise OptionError("--uninstall goes with neither --install nor --once.")
    end_progress()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # an open transaction is simply rolled back
    follower = Follower(url, into, Options(**flags.given(options)))
    if print_sql:
        statements = ["BEGIN", *follower.statements(uninstall=uninstall), "COMMIT"]
        click.echo("\n".join(map(printable, "".join(f"{statement};\n" for statement in statements).splitlines())))
    elif uninstall:
        follower.uninstall()
    elif install or once:
        follower.once(install=install)
        tell(["The triggers are in place. To follow, run this without --install."] * (not once))
    else:
        with suppress(KeyboardInterrupt):
            follower.follow()
