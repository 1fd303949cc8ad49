"""What both reading and writing need to know of the frame libraries. None of them is imported here."""

from typing import Any


def library_of(source: Any) -> str:
    """Give `pandas`, `pyarrow` or `pyspark` for an object of that library or of a subclass, and otherwise nothing."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    return next(iter(libraries & {"pandas", "pyarrow", "pyspark"}), "")


def pandas_column(frame: Any, at: int) -> Any:
    """Give the column at a position. The levels of the index count as the first columns."""
    n_levels = frame.index.nlevels
    return frame.index.get_level_values(at).to_series() if at < n_levels else frame.iloc[:, at - n_levels]
