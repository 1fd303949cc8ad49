"""The `commonscale` command."""

import gc
import sys

INTERRUPTED_STATUS = 1  # as Click gives
GC_THRESHOLD = 200_000  # loading the libraries makes many objects, and no garbage


def main() -> None:
    """Load the command and run it. Loading takes long enough for a Ctrl-C to fall within it."""
    gc.set_threshold(GC_THRESHOLD)
    try:
        from commonscale.cli.group import run

        run()
    except KeyboardInterrupt:
        print("\nAborted!", file=sys.stderr)
        sys.exit(INTERRUPTED_STATUS)
