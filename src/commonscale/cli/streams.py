"""Keeps the standard streams from ending a run in a traceback."""

import os
import sys
from io import TextIOWrapper


def prepare_streams() -> None:
    """Stand in for closed streams, and spell out what the terminal's encoding lacks.

    A closed input is empty and notes to a closed stream vanish, but writing results to one fails.
    """
    for name, mode, access in (("stdin", "r", os.O_RDONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def discard(descriptor: int) -> None:
    """Send the rest of a stream nowhere, or Python would fail again as it flushes that on its way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
