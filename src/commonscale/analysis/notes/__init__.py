"""What the user should know about their data, in plain words. Clean data gets no note."""

from collections.abc import Iterator

from commonscale.analysis.campaigns import campaign_notes
from commonscale.analysis.notes import components, contexts, items, raters, scales
from commonscale.core.messages import Message
from commonscale.methods import Fitted

NOT_CONVERGED = Message(
    "not_converged",
    "The fit did not converge, so the scores are approximate and close ranks may be in the wrong order.",
)


def notes_on(fitted: Fitted) -> Iterator[Message]:
    ratings = fitted.ratings
    yield from ratings.notes
    if not fitted.fit.converged:
        yield NOT_CONVERGED
    if ratings.summary.variance == 0:
        if ratings.summary.n_ratings > 1:
            yield Message("all_equal", "All ratings are equal, so all items tie.")
        return
    if ratings.rater_ids is not None:
        yield from components.unlinked_raters(fitted)
        yield from scales.different_scales(fitted)
        yield from raters.unusual_raters(fitted)
        yield from campaign_notes(fitted)
        yield from items.bursts(fitted)
    yield from items.lucky_leader(fitted)
    yield from contexts.uneven_contexts(fitted)
