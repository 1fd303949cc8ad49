"""Gathers the commands, and runs the one that was asked for."""

import gc
import logging
import sys
import warnings
from typing import NoReturn

import click

from commonscale import ConvergenceWarning, DataError, OptionError, __version__
from commonscale.cli import differences, evidence, feedback, following, inspection, pictures, planning, ranking
from commonscale.cli.progress import progress_bar
from commonscale.cli.show import StderrHandler
from commonscale.cli.streams import discard, prepare_streams
from commonscale.core.formatting import printable
from commonscale.core.messages import Message, for_command

ERROR_STATUS = 2  # as Click gives for a wrong flag


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def commands() -> None:
    """Rank items fairly from people's ratings, allowing for harsh, generous and few raters.

    Start with: commonscale score ratings.csv
    """


for command in (
    ranking.score,
    inspection.inspect,
    ranking.raters,
    ranking.contexts,
    differences.differences,
    ranking.explain,
    ranking.campaigns,
    evidence.agreement,
    evidence.compare,
    evidence.simulate,
    pictures.report,
    pictures.plot,
    feedback.feedback,
    planning.plan,
    following.follow,
):
    commands.add_command(command)


def run() -> None:
    """Run the command, and turn the errors that users can cause into one line each."""
    prepare_streams()
    warnings.simplefilter("ignore", ConvergenceWarning)  # a note says so
    logging.getLogger("commonscale").addHandler(StderrHandler())
    try:
        with progress_bar():
            commands(prog_name="commonscale")
    except (DataError, OptionError) as error:
        _fail(error.message)
    except MemoryError:
        _fail(Message("out_of_memory", "there is not enough memory for this."))
    except BrokenPipeError:  # the reader has seen enough, as with `head`
        discard(sys.stdout.fileno())
    except OSError as error:  # a full disk or a closed stream, as files that are read or written raise their own
        discard(sys.stdout.fileno())
        _fail(Message("unwritable", "Cannot write the output: {cause}.", cause=printable(error.strerror or error)))
    finally:
        gc.freeze()  # or Python would sweep all of them on its way out


def _fail(message: Message) -> NoReturn:
    try:
        click.echo(f"Error: {for_command(message)}", err=True)
    except OSError:
        discard(sys.stderr.fileno())
    sys.exit(ERROR_STATUS)
