"""Rank items fairly from people's ratings."""

from commonscale.analysis.agreement import Agreement
from commonscale.analysis.comparison import Comparison
from commonscale.analysis.consensus import Consensus
from commonscale.analysis.simulation import Simulation, simulate
from commonscale.api import compare, plot_errors, score
from commonscale.core.errors import ConvergenceWarning, DataError, OptionError
from commonscale.core.messages import Message
from commonscale.live.api import Live
from commonscale.result import Result

__version__ = "0.1.0"
__all__ = [
    "Agreement",
    "Comparison",
    "Consensus",
    "ConvergenceWarning",
    "DataError",
    "Live",
    "Message",
    "OptionError",
    "Result",
    "Simulation",
    "compare",
    "plot_errors",
    "score",
    "simulate",
]
