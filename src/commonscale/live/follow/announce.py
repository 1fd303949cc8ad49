"""The lines that a follower writes to standard error."""

import logging

from commonscale.core.messages import Message, for_command


def announce(message: Message) -> None:
    """Log a message. Only the command runs a follower, so options are worded as flags."""
    logging.getLogger("commonscale").warning(for_command(message))
