"""The `commonscale` command."""

import sys

INTERRUPTED_STATUS = 1  # as Click gives


def main() -> None:
    """Load the command and run it. Loading takes long enough for a Ctrl-C to fall within it."""
    try:
        from commonscale.cli.group import run

        run()
    except KeyboardInterrupt:
        print("\nAborted!", file=sys.stderr)
        sys.exit(INTERRUPTED_STATUS)
