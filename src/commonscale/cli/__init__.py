"""The `commonscale` command."""

import gc
import logging
import os
import sys
import warnings

import click

from commonscale import ConvergenceWarning, DataError, OptionError, __version__
from commonscale.cli import evidence, following, pictures, ranking
from commonscale.cli.progress import progress_bar
from commonscale.cli.show import NoteHandler
from commonscale.core.messages import for_command


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def commands() -> None:
    """Rank items fairly from people's ratings, allowing for harsh, generous and few raters.

    Start with: commonscale score ratings.csv
    """


for command in (
    ranking.score,
    ranking.raters,
    ranking.explain,
    evidence.agreement,
    evidence.compare,
    evidence.simulate,
    pictures.report,
    pictures.plot,
    following.follow,
):
    commands.add_command(command)


def main() -> None:
    gc.set_threshold(200_000)  # loading Numba makes many objects, and no garbage
    warnings.simplefilter("ignore", ConvergenceWarning)  # a note says so
    logging.getLogger("commonscale").addHandler(NoteHandler())
    try:
        with progress_bar():
            commands(prog_name="commonscale")
    except (DataError, OptionError, MemoryError) as error:
        click.echo(
            f"Error: {'there is not enough memory for this.' if isinstance(error, MemoryError) else for_command(error.message)}",
            err=True,
        )
        sys.exit(2)
    except BrokenPipeError:  # the reader has seen enough, as with `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        gc.freeze()  # or Python would sweep all of them on its way out
