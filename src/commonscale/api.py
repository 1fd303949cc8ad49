"""The functions that take ratings from any source. The docstring of `score` is where each option is described."""

import warnings
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from commonscale.analysis.comparison import Comparison, comparison
from commonscale.analysis.findings import Findings
from commonscale.analysis.notes import NOT_CONVERGED
from commonscale.core.barycenter import QuantileMethod
from commonscale.core.errors import ConvergenceWarning
from commonscale.core.frames import FrameT, Source, library_of
from commonscale.core.options import require_count
from commonscale.core.progress import track
from commonscale.core.versions import version_notes
from commonscale.methods import Fitted, MethodName, every_method
from commonscale.reading.options import (
    Columns,
    Criteria,
    Decimal,
    Duplicates,
    Duration,
    IdList,
    Labels,
    Missing,
    Names,
    Rows,
    Sheets,
)
from commonscale.reading.pipeline import read
from commonscale.result import Result
from commonscale.signatures import chosen_method, explains_keywords, lists_methods, reading_options

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@lists_methods
@explains_keywords()
def score(
    source: FrameT | Source,
    *,
    method: MethodName = "calibrated",
    rescale: bool = False,
    quantile_method: QuantileMethod | None = None,
    prior_mean: float | None = None,
    prior_weight: float | None = None,
    discount_campaigns: bool | None = None,
    confidence_level: float | None = None,
    bootstrap: int | None = None,
    seed: int = 0,
    version: str | None = None,
    rater: str | None = None,
    item: Columns | None = None,
    rating: Criteria | None = None,
    context: Columns | None = None,
    by: str | None = None,
    weight: str | None = None,
    time: str | None = None,
    half_life: Duration | None = None,
    keep: Columns | None = None,
    comments: Columns | None = None,
    ignore: Columns | None = None,
    where: str | None = None,
    exclude_raters: Names | None = None,
    exclude_items: Names | None = None,
    scale: tuple[float, float] | None = None,
    lower_is_better: bool = False,
    missing: Missing | None = None,
    labels: Labels | None = None,
    duplicates: Duplicates | None = None,
    min_item_ratings: int = 1,
    min_rater_ratings: int = 1,
    rows: Rows | None = None,
    columns: Columns | None = None,
    header: bool | None = None,
    item_ids: IdList | None = None,
    rater_ids: IdList | None = None,
    sheet: Sheets | None = None,
    table: str | None = None,
    query: str | None = None,
    decimal: Decimal | None = None,
    encoding: str | None = None,
) -> Result[FrameT]:
    """Rank items from people's ratings.

    Parameters
    ----------
    source : path, URL, data frame, dict or matrix
        A CSV, Excel, Parquet or JSON file; a ``sqlite:///`` or ``postgresql://`` URL; a frame of pandas, Polars, Arrow
        or Spark; a dict of columns; or a NumPy array or SciPy sparse matrix with a row for each rater.
        A list of files is read as one table.
    method : str
        How to score.
    rescale : bool
        Stretch the scores until they vary as much as the consensus scale.
    quantile_method : str, optional
        How marks move to the consensus scale, for rating-estimator and for rescaling.
    prior_mean : float, optional
        What bayesian pulls towards. By default it is the mean of the item means.
    prior_weight : float, optional
        How many ratings bayesian's prior is worth. By default it is the mean number per item.
    discount_campaigns : bool, optional
        Whether calibrated discounts ratings that look like a campaign. By default it does.
    confidence_level : float, optional
        The share of intervals that hold the truth. By default it is 0.95.
    bootstrap : int, optional
        Give intervals to a method that has none of its own, from this many refits.
    seed : int
        The seed of all that is drawn at random.
    version : str, optional
        The version of commonscale that `Result.settings` recorded. A note says so if this is another.
    rater : str, optional
        The column that says who rated.
    item : str or list of str, optional
        The column that says what was rated, or several that do so together.
    rating : str, list of str or dict, optional
        The column of marks, or several criteria to average. Each may have a weight, as in impact=2.
        With rows, the columns of a wide table that hold marks.
    context : str or list of str, optional
        The column that says what an item was rated on, such as a prompt, an utterance or a criterion.
        By default it is a column with such a name, if that tells repeated ratings apart.
    by : str, optional
        Score each group in this column alone.
    weight : str, optional
        The column that says how much each rating counts, such as a reviewer's confidence. A weight of 0 is no rating.
    time : str, optional
        The column that says when each rating was given, which decides its age and the last of several.
    half_life : str, timedelta or float, optional
        The age at which a rating counts half as much as the newest, such as 12h, 90d, 2w, 6mo or 1y.
        A plain number is in the units of a column of numbers, such as rounds.
    keep : str or list of str, optional
        A column about the item, such as its title, to show beside it in the results.
    comments : str or list of str, optional
        A column of comments that the entrants may read in their feedback. By default it is any with a header such as
        "Comments" or "Feedback for the team".
    ignore : str or list of str, optional
        A column to leave out.
    where : str, optional
        Read only the rows that meet this SQL condition, such as "deleted_at IS NULL".
    exclude_raters : id or list, optional
        A rater to leave out.
    exclude_items : id or list, optional
        An item to leave out.
    scale : (float, float), optional
        The lowest and the highest possible mark. Any other is an error.
    lower_is_better : bool
        The best mark is the lowest.
    missing : float, str or list, optional
        A mark that means "not rated", or several.
    labels : dict, optional
        The number that a word stands for, as in Yes=1.
    duplicates : str, optional
        What to do where a rater rated an item twice. With keep, each repeat counts. By default repeats are averaged,
        unless they are the rule, which gets a question.
    min_item_ratings : int
        Leave out items with fewer ratings.
    min_rater_ratings : int
        Then leave out raters with fewer ratings.
    rows : str, optional
        What a row of a wide table is.
    columns : str or list of str, optional
        Column names for a file without a header, such as rater,item,rating.
    header : bool, optional
        Whether the first row names the columns, where that is not plain.
    item_ids : list or path, optional
        The ids of a matrix's items. They can come from a CSV file.
    rater_ids : list or path, optional
        The ids of a matrix's raters. They can come from a CSV file.
    sheet : str or list of str, optional
        The sheet of a workbook, or several.
    table : str, optional
        The table of a database.
    query : str, optional
        A query that gives the ratings from a database.
    decimal : str, optional
        The decimal mark, where 1,234 could be read in two ways.
    encoding : str, optional
        The encoding of a text file that is not UTF-8.

    Returns
    -------
    Result
        The ranking, and all that can be asked about it. Its tables are frames of the source's own library, and
        otherwise of Polars.

    Raises
    ------
    DataError
        If the ratings cannot be scored as they are.
    OptionError
        If an option is impossible, or does not apply to the method or the source.

    Examples
    --------
    Ann is harsh and Bo is generous, so Ann's 6 is worth more than Bo's 8.

    >>> import commonscale
    >>> ratings = {
    ...     "rater": ["Ann", "Ann", "Ann", "Bo", "Bo", "Bo"],
    ...     "item": ["Aurora", "Beacon", "Cascade", "Aurora", "Beacon", "Dune"],
    ...     "rating": [2, 4, 6, 7, 9, 8],
    ... }
    >>> commonscale.score(ratings).items["item"].to_list()
    ['Cascade', 'Beacon', 'Dune', 'Aurora']
    >>> commonscale.score(ratings, method="mean").items["item"].to_list()
    ['Dune', 'Beacon', 'Cascade', 'Aurora']
    """
    arguments = dict(locals())
    chosen, options, notes = chosen_method(arguments), reading_options(arguments), version_notes(version)
    if options.is_weighted:
        chosen.require_weights()
    with ExitStack() as cached:
        if library_of(source) == "pyspark":
            from commonscale.reading.spark import read_cluster

            chosen.refuse("bootstrap", because="on Spark")
            reading = read_cluster(source, options, cached)
        else:
            reading = read(source, options)
        groups = track(reading.groups, "Scoring groups") if len(reading.groups) > 1 else reading.groups
        fits = [Fitted.of(ratings, chosen) for ratings in groups]
    if not all(fitted.fit.converged for fitted in fits):
        warnings.warn(NOT_CONVERGED, ConvergenceWarning, stacklevel=3)
    return Result(replace(reading, notes=[*notes, *reading.notes]), options, list(map(Findings, fits)))


@explains_keywords("to a comparison of all methods")
def compare(
    source: FrameT | Source,
    *,
    folds: int = 5,
    in_sample: bool = False,
    quantile_method: QuantileMethod | None = None,
    prior_mean: float | None = None,
    prior_weight: float | None = None,
    discount_campaigns: bool | None = None,
    seed: int = 0,
    rater: str | None = None,
    item: Columns | None = None,
    rating: Criteria | None = None,
    context: Columns | None = None,
    weight: str | None = None,
    time: str | None = None,
    half_life: Duration | None = None,
    ignore: Columns | None = None,
    where: str | None = None,
    exclude_raters: Names | None = None,
    exclude_items: Names | None = None,
    scale: tuple[float, float] | None = None,
    lower_is_better: bool = False,
    missing: Missing | None = None,
    labels: Labels | None = None,
    duplicates: Duplicates | None = None,
    min_item_ratings: int = 1,
    min_rater_ratings: int = 1,
    rows: Rows | None = None,
    columns: Columns | None = None,
    header: bool | None = None,
    item_ids: IdList | None = None,
    rater_ids: IdList | None = None,
    sheet: Sheets | None = None,
    table: str | None = None,
    query: str | None = None,
    decimal: Decimal | None = None,
    encoding: str | None = None,
) -> Comparison[FrameT]:
    """Run every method, and see which best predicts raters that it has not seen.

    Parameters
    ----------
    source : path, URL, data frame, dict or matrix
        Anything that `score` reads, except a Spark frame.
    folds : int
        Into how many parts the raters are split. Each is held out in turn.
    in_sample : bool
        Judge the top lists by the raters who made them, as Raban does.
    quantile_method, prior_mean, prior_weight, discount_campaigns, seed
        As in `score`. Each goes to the methods that have it, so a site can enter its own formula.
    rater, item, rating, scale, lower_is_better, missing, duplicates, min_item_ratings, min_rater_ratings
        As in `score`.
    context, weight, time, half_life, ignore, where, exclude_raters, exclude_items, labels
        As in `score`.
    rows, columns, header, item_ids, rater_ids, sheet, table, query, decimal, encoding
        As in `score`.

    Returns
    -------
    Comparison
        Each method's accuracy and top ten, and a verdict.

    Examples
    --------
    >>> import commonscale
    >>> found = commonscale.compare(commonscale.simulate("panel").ratings, folds=3)
    >>> found.methods.filter(method="mean")["gain"].item()
    0.0
    """
    arguments = dict(locals())
    require_count("folds", folds, least=2)
    methods, reading = every_method(**arguments), read(source, reading_options(arguments))
    found = comparison(reading.groups[0], methods, folds, in_sample)
    notes = (*reading.notes, *found.notes)
    return Comparison(reading.export(found.methods), reading.export(found.top), found.verdict, notes)


def plot_errors(errors: pl.DataFrame) -> "Figure":
    """Plot each method's error against the number of raters.

    Parameters
    ----------
    errors : polars.DataFrame
        The table that `Simulation.errors` gives.

    Returns
    -------
    matplotlib.figure.Figure
        A curve for each method.

    Examples
    --------
    >>> import commonscale
    >>> figure = commonscale.plot_errors(commonscale.simulate("panel").errors(repeats=1))
    >>> figure.axes[0].get_xlabel()
    'Raters'
    """
    from commonscale.report.plots import error_curves

    return error_curves(errors)
