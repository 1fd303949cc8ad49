"""The look of every plot, and how a figure becomes a file."""

import warnings
from io import StringIO
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from commonscale.core.formatting import printable
from commonscale.core.messages import Message
from commonscale.writing.files import replacing

# From Okabe and Ito's palette, whose colours stay apart under the common kinds of colour blindness.
BLUE, ORANGE = "#0072b2", "#d55e00"
MORE_COLOURS = ("#009e73", "#e69f00", "#cc79a7", "#56b4e9")
INK, GREY, FAINT = "#1c2630", "#5b6773", "#dfe4e9"
PANEL = 4.7, 3.5  # inches: small enough for its type to be legible on a phone
DOTS_PER_INCH = 200


def new_figure(panels: int = 1, size: tuple[float, float] = PANEL) -> tuple[Figure, list[Axes]]:
    """Make a figure with a row of panels, each of this size in inches."""
    figure = Figure((size[0] * panels, size[1]), layout="constrained")
    for axes in figure.subplots(1, panels, squeeze=False)[0]:
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.spines["bottom"].set_color(GREY)
        axes.tick_params(length=0, pad=5, labelcolor=GREY, which="both")
        axes.grid(color=FAINT, linewidth=0.7)
        axes.set_axisbelow(True)
        for label in (axes.xaxis.label, axes.yaxis.label):
            label.set(color=INK, parse_math=False)
    return figure, figure.axes


def shortened(name: Any, length: int = 18) -> str:
    text = printable(name)
    return text if len(text) <= length else text[: length - 1] + "…"


def save(figure: Figure, path: Path) -> list[Message]:
    """Write a figure in the format of the file's suffix, and give any note on the result."""
    with replacing(path) as scratch:
        lacks_glyphs = _render(figure, scratch, path.suffix.lower()[1:])
    if lacks_glyphs and path.suffix.lower() != ".svg":
        return [Message("missing_glyphs", "The font lacks some characters of the ids. An .svg shows them.")]
    return []


def inline(figure: Figure, prefix: str) -> str:
    """Give the figure as an SVG element of a page. `prefix` keeps its ids apart from other figures'."""
    text = StringIO()
    _render(figure, text, "svg", prefix)
    return text.getvalue()[text.getvalue().index("<svg") :]


def _render(figure: Figure, target: Path | IO[str], kind: str, salt: str = "commonscale") -> bool:
    """Write the figure, and say whether the font lacked a character. SVG keeps text for the viewer's own fonts."""
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type")) if kind == "svg" else None
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": salt}),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        figure.savefig(target, format=kind, dpi=DOTS_PER_INCH, metadata=metadata)
    return any("Glyph" in str(warning.message) for warning in caught)
