"""Tells whether a run is repeated by the version that made it."""

from importlib.metadata import version

from commonscale.core.messages import Message
from commonscale.core.options import require


def running_version() -> str:
    return version("commonscale")


def version_notes(recorded: str | None) -> list[Message]:
    """Give a note if settings were recorded by another version than this one."""
    require("version", recorded, isinstance(recorded, str | None), "text, such as '0.1.0'")
    if recorded in (None, running_version()):
        return []
    template = "These settings are from commonscale {recorded}, and this is {running}, so the results may differ."
    return [Message("other_version", template, recorded=recorded, running=running_version())]
