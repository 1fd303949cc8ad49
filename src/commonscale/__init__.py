"""Rank items fairly from people's ratings."""

from importlib import import_module

TYPE_CHECKING = False  # as importing `typing` would be most of this module's time

if TYPE_CHECKING:
    from commonscale.analysis.agreement import Agreement
    from commonscale.analysis.comparison import Comparison
    from commonscale.analysis.consensus import Consensus
    from commonscale.analysis.reliability.estimate import Estimate
    from commonscale.analysis.simulation import Simulation, simulate
    from commonscale.api import compare, plot_errors, score
    from commonscale.core.errors import ConvergenceWarning, DataError, OptionError
    from commonscale.core.messages import Message
    from commonscale.live.api import Live
    from commonscale.planner import plan, reassign
    from commonscale.planning.plan import Plan
    from commonscale.result import Result
    from commonscale.typesetting import to_latex, to_markdown

__version__ = "0.1.0"
__all__ = [
    "Agreement",
    "Comparison",
    "Consensus",
    "ConvergenceWarning",
    "DataError",
    "Estimate",
    "Live",
    "Message",
    "OptionError",
    "Plan",
    "Result",
    "Simulation",
    "compare",
    "plan",
    "plot_errors",
    "reassign",
    "score",
    "simulate",
    "to_latex",
    "to_markdown",
]

# Each name is imported on first use, so that the command can answer a Ctrl-C before NumPy and Polars have loaded.
_MODULES = {
    "Agreement": "analysis.agreement",
    "Comparison": "analysis.comparison",
    "Consensus": "analysis.consensus",
    "Estimate": "analysis.reliability.estimate",
    "Simulation": "analysis.simulation",
    "simulate": "analysis.simulation",
    "compare": "api",
    "plot_errors": "api",
    "score": "api",
    "ConvergenceWarning": "core.errors",
    "DataError": "core.errors",
    "OptionError": "core.errors",
    "Message": "core.messages",
    "Live": "live.api",
    "plan": "planner",
    "reassign": "planner",
    "Plan": "planning.plan",
    "Result": "result",
    "to_latex": "typesetting",
    "to_markdown": "typesetting",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
