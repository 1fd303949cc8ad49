"""The functions that turn any table of results into Markdown or LaTeX."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from commonscale.core.frames import Frame, library_of
from commonscale.core.options import require, require_count
from commonscale.reading.sources.frames import open_frame
from commonscale.writing import markup
from commonscale.writing.files import check_suffix, write_text


def to_markdown(table: Frame, path: str | PathLike[str] | None = None, *, decimals: int | None = None) -> str:
    r"""Set a table in Markdown, with its numbers rounded and its text escaped.

    Parameters
    ----------
    table : data frame
        Any table of pandas, Polars or Arrow, such as `Result.items` or some of its columns. A pandas index is shown
        if it has a name.
    path : str or path, optional
        A file to write it to as well, which ends in ``.md``.
    decimals : int, optional
        How many decimals scores get. By default it is two, or more on a scale of small numbers.

    Returns
    -------
    str
        A pipe table.

    Examples
    --------
    >>> import commonscale
    >>> result = commonscale.score({"item": ["A*", "A*", "B"], "rating": [4, 5, 3]}, method="mean")
    >>> print(commonscale.to_markdown(result.items.select("rank", "item", "score")), end="")
    | rank | item | score |
    | ---: | ---- | ----: |
    |    1 | A\*  |  4.50 |
    |    2 | B    |  3.00 |
    """
    return _typeset(markup.markdown, ".md", table, path, decimals)


def to_latex(table: Frame, path: str | PathLike[str] | None = None, *, decimals: int | None = None) -> str:
    r"""Set a table in LaTeX, with its numbers rounded and its text escaped.

    Parameters
    ----------
    table, decimals
        As in `to_markdown`.
    path : str or path, optional
        A file to write it to as well, which ends in ``.tex``.

    Returns
    -------
    str
        A ``tabular``, for a document that loads the package ``booktabs``.

    Examples
    --------
    >>> import commonscale
    >>> result = commonscale.score({"item": ["R&D", "R&D", "B"], "rating": [4, 5, 3]}, method="mean")
    >>> print(commonscale.to_latex(result.items.select("item", "score"), decimals=1), end="")
    \begin{tabular}{lr}
    \toprule
    item & score \\
    \midrule
    R\&D &   4.5 \\
    B    &   3.0 \\
    \bottomrule
    \end{tabular}
    """
    return _typeset(markup.latex, ".tex", table, path, decimals)


def _typeset(
    language: Callable[[Sequence[pl.Series], int | None], str],
    suffix: str,
    table: Any,
    path: str | PathLike[str] | None,
    decimals: int | None,
) -> str:
    is_frame = hasattr(table, "columns") and library_of(table) != "pyspark"
    require("table", type(table).__name__, is_frame, "a frame of pandas, Polars or Arrow, such as result.items")
    require_count("decimals", decimals or 0, least=0)
    text = language(_columns(table), decimals)
    if path is not None:
        check_suffix(Path(path), [suffix])
        write_text(text, Path(path))
    return text


def _columns(frame: Any) -> list[pl.Series]:
    """Give a frame's columns, without an index that has no name."""
    table = open_frame(frame)
    named = [at for at, header in enumerate(table.headers) if header]
    chunks = [task().columns for task in table.read(named, ())] or [list(map(table.peek, named))]
    return [pl.concat(pieces).alias(table.headers[at]) for at, *pieces in zip(named, *chunks, strict=True)]
