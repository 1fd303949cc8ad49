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
from commonscale.core.options import does_not_apply, is_finite, require
from commonscale.methods import DEFAULT_METHOD, METHOD_OPTIONS
from commonscale.signatures import chosen_method, reading_options

MAX_LAG_SECONDS = 60
UNHEALTHY_STATUS = 1

_OPTIONS = {"method", *METHOD_OPTIONS} - {"bootstrap", "seed"} | {
    "lower_is_better",
    "rater",
    "item",
    "rating",
    "scale",
    "missing",
    "labels",
    "weight",
    "time",
    "half_life",
    "min_item_ratings",
    "min_rater_ratings",
}


@click.command()
@click.argument("url")
@click.option("--table", metavar="NAME", help="The site's table or view of ratings.")
@click.option("--query", metavar="SQL", help="In place of --table, a SELECT of the ratings, which may join tables.")
@click.option("--where", metavar="SQL", help="Count only the rows that meet this condition, in the database's own SQL.")
@click.option("--into", required=True, metavar="NAME", help="The table of scores, which the follower makes.")
@click.option("--once", is_flag=True, help="Bring the scores up to date and exit. This needs no triggers.")
@click.option("--install", is_flag=True, help="Add the triggers that following needs, fill the table and exit.")
@click.option("--uninstall", is_flag=True, help="Remove the triggers, their log and the table of scores.")
@click.option("--print-sql", is_flag=True, help="Only show what --install, or --uninstall, would run.")
@click.option("--status", is_flag=True, help="Show the lag, the backlog and the last error. Fail unless current.")
@click.option(
    "--max-lag",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help=f"How long a follower may be silent or behind before --status fails. Default: {MAX_LAG_SECONDS}.",
)
@flags.option_flags(_OPTIONS)
def follow(
    url: str,
    into: str,
    once: bool,
    install: bool,
    uninstall: bool,
    print_sql: bool,
    status: bool,
    max_lag: float | None,
    **options: Any,
) -> None:
    """Keep a table of scores current, in SQLite or PostgreSQL.

    URL is sqlite:///site.db or postgresql://user@host/database.
    """
    from commonscale.live.follow.follower import Follower

    if uninstall and (install or once):
        raise OptionError("conflicting_options", "{--uninstall} goes with neither {--install} nor {--once}.")
    if status and (install or once or uninstall or print_sql):
        raise OptionError("conflicting_options", "{--status} only looks, and goes with no other action.")
    if max_lag is not None:
        require("max_lag", max_lag, is_finite(max_lag), "a finite number")
        if not status:
            raise does_not_apply("max_lag", Message("because", "without {--status}"))
    end_progress()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # an open transaction is simply rolled back
    options = {"method": DEFAULT_METHOD} | flags.given(options)
    follower = Follower(url, into, chosen_method(options), reading_options(options))
    if status:
        found, max_lag = follower.status(), max_lag or MAX_LAG_SECONDS
        click.echo("\n".join(found.lines(max_lag)))
        if found.state(max_lag) != "current":
            raise click.exceptions.Exit(UNHEALTHY_STATUS)
    elif print_sql:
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
