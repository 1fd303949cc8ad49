"""Holds the marks of a review workbook to the scale of each criterion."""

import numpy as np

from commonscale.core.errors import DataError
from commonscale.reading.clean.outliers import cell_locator, with_rounding
from commonscale.reading.layout.roles import Layout
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import CodedRatings
from commonscale.reading.sources.table import Table


def check_criteria(coded: CodedRatings, table: Table, layout: Layout, options: ReadingOptions) -> None:
    """Refuse the first mark that is outside its own scale. A cell's check does not stop one that is pasted."""
    rubric = table.roster and table.roster.rubric
    if not rubric or options.scale is None or tuple(options.scale) != rubric.scale:
        return  # a scale that the user gave holds for all the criteria
    scales = {criterion.name: (criterion.low, criterion.high) for criterion in rubric.criteria}
    for at, column in enumerate(layout.rating_columns):
        scale = scales.get(table.headers[column], rubric.scale)
        low, high = with_rounding(scale)
        for chunk in coded.chunks:
            marks = chunk.ratings[at]
            if len(outside := np.flatnonzero((marks < low) | (marks > high))):
                raise DataError(
                    "outside_scale",
                    "{cell}: {mark:.12g} is outside the scale of {low:g} to {high:g}. "
                    "Correct it, or if it means 'not rated' give {--missing}.",
                    cell=cell_locator(table, layout, coded.ids)(chunk, int(outside[0]), at),
                    mark=marks[outside[0]],
                    low=scale[0],
                    high=scale[1],
                )
