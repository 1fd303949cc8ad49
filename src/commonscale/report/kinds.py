"""The names of the plots, apart from them so that listing them does not load Matplotlib."""

from typing import Literal

PlotKind = Literal["ranking", "scales", "conversion", "distributions", "moves"]
PLOTS: dict[PlotKind, str] = {
    "ranking": "the leading items, with their intervals and plain averages",
    "scales": "the personal scales beside the consensus scale",
    "conversion": "what one rater's marks count as",
    "distributions": "the plain averages beside the scores",
    "moves": "rank by score against rank by plain average",
}
PICTURES = (".png", ".svg")
PAGES = (".html", ".htm")
