"""The command that keeps a table of scores current."""

import signal
from contextlib import suppress
from typing import Any

import click

from commonscale.cli import flags
from commonscale.cli.progress import end_progress
from commonscale.cli.show import print_notes
from commonscale.core.errors import OptionError
from commonscale.core.formatting import printable
from commonscale.core.messages import Message
from commonscale.methods import DEFAULT_METHOD, METHOD_OPTIONS
from commonscale.signatures import chosen_method, reading_options

_OPTIONS = {"method", *METHOD_OPTIONS} - {"bootstrap", "seed"} | {
    "lower_is_better",
    "rater",
    "item",
    "rating",
    "scale",
    "missing",
}


@click.command()
@click.argument("url")
@click.option("--table", required=True, metavar="NAME", help="The site's table of ratings.")
@click.option("--into", required=True, metavar="NAME", help="The table of scores, which the follower makes.")
@click.option("--once", is_flag=True, help="Bring the scores up to date and exit. This needs no triggers.")
@click.option("--install", is_flag=True, help="Add the triggers that following needs, fill the table and exit.")
@click.option("--uninstall", is_flag=True, help="Remove the triggers, their log and the table of scores.")
@click.option("--print-sql", is_flag=True, help="Only show what --install, or --uninstall, would run.")
@flags.option_flags(_OPTIONS)
def follow(url: str, into: str, once: bool, install: bool, uninstall: bool, print_sql: bool, **options: Any) -> None:
    """Keep a table of scores current, in SQLite or PostgreSQL.

    URL is sqlite:///site.db or postgresql://user@host/database.
    """
    from commonscale.live.follow.follower import Follower

    if uninstall and (install or once):
        raise OptionError("conflicting_options", "{--uninstall} goes with neither {--install} nor {--once}.")
    end_progress()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # an open transaction is simply rolled back
    options = {"method": DEFAULT_METHOD} | flags.given(options)
    follower = Follower(url, into, chosen_method(options), reading_options(options))
    if print_sql:
        statements = ["BEGIN", *follower.statements(uninstall=uninstall), "COMMIT"]
        click.echo("\n".join(map(printable, "".join(f"{statement};\n" for statement in statements).splitlines())))
    elif uninstall:
        follower.uninstall()
    elif install or once:
        follower.once(install=install)
        if not once:
            print_notes([Message("installed", "The triggers are in place. To follow, run this without {--install}.")])
    else:
        with suppress(KeyboardInterrupt):
            follower.follow()
