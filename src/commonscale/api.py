"""The functions that take ratings from any source."""

import inspect
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from commonscale.analysis.comparison import NOT_FOR_COMPARE, Comparison, comparison, for_each_method
from commonscale.analysis.findings import Findings
from commonscale.analysis.notes import NOT_CONVERGED
from commonscale.core.errors import ConvergenceWarning, OptionError
from commonscale.core.formatting import flag
from commonscale.core.progress import track
from commonscale.methods import Fitted
from commonscale.reading.pipeline import read
from commonscale.reading.sources.frames import library_of
from commonscale.result import Result
from commonscale.settings import Options, require_count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

F = TypeVar("F", bound=Callable[..., Any])


def lists_options(*, but: tuple[str, ...] = ()) -> Callable[[F], F]:
    """Spell out `**options` in a function's signature and help."""

    def decorate(function: F) -> F:
        signature, options = inspect.signature(function), inspect.signature(Options).parameters
        names = [name for name in options if name not in but]
        own = list(signature.parameters.values())[:-1]
        function.__signature__ = signature.replace(parameters=own + [options[name] for name in names])  # type: ignore[attr-defined]
        about = [f"{option.name}: {option.metadata['about']}" for option in fields(Options) if option.name in names]
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *about])
        return function

    return decorate


@lists_options()
def score(source: Any, **options: Any) -> Result:
    """Rank the items in a file, a database URL, a frame, an array or a sparse matrix. Bad data raises `DataError`."""
    settings = Options(**options)
    with ExitStack() as cached:
        if library_of(source) == "pyspark":
            from commonscale.reading.spark import read_cluster

            reading = read_cluster(source, settings, cached)
        else:
            reading = read(source, settings)
        groups = track(reading.groups, "Scoring groups") if len(reading.groups) > 1 else reading.groups
        fits = [Fitted.of(ratings, settings) for ratings in groups]
    if not all(scored.fit.converged for scored in fits):
        warnings.warn(NOT_CONVERGED, ConvergenceWarning, stacklevel=2)
    return Result(reading, settings, list(map(Findings, fits)))


@lists_options(but=(*NOT_FOR_COMPARE, "by"))
def compare(source: Any, *, folds: int = 5, in_sample: bool = False, **options: Any) -> Comparison:
    """Run every method, and see which best predicts raters that it has not seen.

    folds: Into how many parts the raters are split. Each is held out in turn.
    in_sample: Judge the top lists by the raters who made them, as Raban does.
    """
    require_count("folds", folds, least=2)
    for name in options.keys() & {*NOT_FOR_COMPARE, "by"}:
        raise OptionError(f"{flag(name)} does not apply to a comparison of all methods.")
    methods = for_each_method(options)
    reading = read(source, methods[0])
    found = comparison(reading.groups[0], methods, folds, in_sample)
    tables = {"methods": reading.export(found.methods), "top": reading.export(found.top)}
    return replace(found, **tables, notes=(*reading.notes, *found.notes))


def plot_errors(errors: pl.DataFrame) -> "Figure":
    """A Matplotlib figure of the curves from `Simulation.errors`."""
    from commonscale.report.plots import error_curves

    return error_curves(errors)
