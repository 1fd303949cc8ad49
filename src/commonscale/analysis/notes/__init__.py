"""What the user should know about their data, in plain words. Clean data gets no note."""

from collections.abc import Iterator

from commonscale.analysis.notes import groups, items, raters, scales
from commonscale.methods import Fitted

NOT_CONVERGED = "The fit did not converge, so the scores are approximate and close ranks may be in the wrong order."


def notes_on(scored: Fitted) -> Iterator[str]:
    ratings = scored.ratings
    yield from ratings.notes
    if not scored.fit.converged:
        yield NOT_CONVERGED
    if ratings.summary.variance == 0:
        if ratings.summary.n_ratings > 1:
            yield "All ratings are equal, so all items tie."
        return
    if ratings.rater_ids is not None:
        yield from groups.unlinked(scored)
        yield from scales.different_scales(scored)
        yield from raters.unusual_raters(scored)
        yield from items.bursts(scored)
    yield from items.lucky_leader(scored)
