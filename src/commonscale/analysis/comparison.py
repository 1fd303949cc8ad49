"""Runs all methods on the user's own data, and judges them by raters or contexts that the fit has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic

import numpy as np
import polars as pl

from commonscale.analysis.folds import PURPOSE, units_of
from commonscale.analysis.held_out import LIST_LENGTHS, PAIRS, UTILITIES, pair_moments, utility_sums
from commonscale.core.arrays import Floats, Ints, ratio
from commonscale.core.errors import DataError
from commonscale.core.formatting import count, listing
from commonscale.core.frames import FrameT
from commonscale.core.messages import Message
from commonscale.core.progress import track
from commonscale.core.ratings import Ratings
from commonscale.methods import Fitted, Method
from commonscale.methods.mean import Mean

ENOUGH_HELD_OUT = 5_000_000  # ratings; further folds would add time and no certainty
SHOWN = 10
# The best method is set against all the others, so each test is strict.
VERDICT_CONFIDENCE = 0.995
_JUDGED = {"rater": "predicting what {} preferred", "context": "predicting which items did better on {}"}
_TOO_FEW = {
    "rater": "gave different marks to items that others rated too",
    "context": "have different marks for items that were rated on others too",
}


@dataclass(frozen=True)
class Comparison(Generic[FrameT]):
    """How well each method predicts unseen raters or contexts, from `compare`.

    Examples
    --------
    >>> import commonscale
    >>> found = commonscale.compare(commonscale.simulate("panel").ratings)
    >>> found.methods.columns[:4]
    ['method', 'accuracy', 'gain', 'gain_error']
    >>> len(found.top)
    10
    """

    methods: FrameT
    """A row for each method, with the most accurate first."""
    top: FrameT
    """The first ten items under each method."""
    verdict: str
    """Whether any method is clearly better, in plain words."""
    notes: tuple[Message, ...]
    """How the source was read, and any short cut that was taken on large data."""


def comparison(
    ratings: Ratings, methods: list[Method], folds: int = 5, in_sample: bool = False
) -> Comparison[pl.DataFrame]:
    """Cross-validate the methods over folds of the raters or contexts. The plain mean must be among them."""
    units, seed = units_of(ratings), methods[0].seed
    if len(codes := units.codes) < 2:
        template = "Comparing methods needs two {unit}s or more, as some are held out."
        raise DataError("too_few_raters", template, unit=units.name)
    methods, left_out = _applicable(methods, ratings)
    folds = min(folds, len(codes))
    fold_of = np.full(codes.max() + 1, -1)
    fold_of[np.random.default_rng(seed).permutation(codes)] = np.arange(len(codes)) % folds
    n_used = min(folds, int(np.ceil(folds * ENOUGH_HELD_OUT / ratings.summary.n_ratings)))
    steps = track(range((n_used + 1) * len(methods)), PURPOSE)
    unconverged = set[str]()

    def ranks_on(part: Ratings) -> Iterator[Ints]:
        for method, _ in zip(methods, steps, strict=False):
            fitted = Fitted(part, method, method.quick_fit(part))
            unconverged.update([] if fitted.fit.converged else [method.name])
            yield fitted.ranking.rank

    whole = np.array(list(ranks_on(ratings)), float)
    moments, utilities, pairs_per_rating = [], [], max(1, PAIRS // ratings.summary.n_ratings)
    for fold in range(n_used):
        training = units.training((fold_of != fold).astype(np.int64))
        ranks = np.array([training.in_whole(rank) for rank in ranks_on(training.ratings)])
        held_out = units.held_out((fold_of == fold).astype(np.int64))
        moments.append(held_out.total(pair_moments, ranks, pairs_per_rating, seed, units.context_of))
        utilities.append(held_out.total(utility_sums, _places(ranks, ratings)))
    list(steps)  # which reports the last step as done
    places, names = _places(whole, ratings), [method.name for method in methods]
    utility = units.judges.engine.total(utility_sums, places) if in_sample else np.sum(utilities, axis=0)

    n_judges, accuracy, error = _accuracies(np.sum(moments, axis=0))
    baseline = names.index(Mean.name)
    columns = {"accuracy": accuracy, "gain": accuracy - accuracy[baseline], "gain_error": error[baseline]}
    columns["rank_change"] = abs(whole - whole[baseline]).mean(axis=1) / max(len(ratings.item_ids) - 1, 1)
    table = pl.DataFrame({"method": names, **columns, **_utility_columns(utility, ratings.sign)}, nan_to_null=True)
    top = {name: ratings.item_ids.gather(np.argsort(place)[:SHOWN]) for name, place in zip(names, places, strict=True)}
    return Comparison(
        table.sort("accuracy", descending=True, maintain_order=True),
        pl.DataFrame(top).with_row_index("place", 1),
        _verdict(names, accuracy, error, n_judges, units.name),
        (*ratings.notes, *left_out, *_ties_cut(names, whole), *_short_cuts(n_used, folds, unconverged)),
    )


def _places(ranks: Floats, ratings: Ratings) -> Floats:
    """Break the ties in each row of ranks by id. An item without a rank is on no list."""
    by_id = ratings.item_ids.arg_sort().to_numpy()
    places = np.empty_like(ranks)
    np.put_along_axis(places, by_id[np.argsort(ranks[:, by_id], kind="stable")], np.arange(1, ranks.shape[1] + 1), 1)
    return np.where(np.isnan(ranks), np.inf, places)


def _accuracies(moments: Floats) -> tuple[int, Floats, Floats]:
    """From `pair_moments`, give the number of raters, each method's mean, and the standard error of each difference."""
    n = moments[0, 0]
    accuracy = moments[0, 1:] / (n or np.nan)
    covariance = moments[1:, 1:] / (n or np.nan) - np.outer(accuracy, accuracy)
    variance = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
    return int(n), accuracy, np.sqrt(np.maximum(variance, 0) / (n - 1 if n > 1 else np.nan))


def _utility_columns(sums: Floats, sign: int) -> dict[str, Floats]:
    columns = {}
    for at, length in enumerate(LIST_LENGTHS):
        n_raters, *totals = sums[:, at].T
        for name, total in zip(UTILITIES, totals, strict=True):
            columns[f"{name}_{length}"] = ratio(total, n_raters, np.nan) * (sign if name == "rating" else 1)
    return columns


def _applicable(methods: list[Method], ratings: Ratings) -> tuple[list[Method], list[Message]]:
    """Give the methods that can score these ratings, and notes that name the others."""
    is_weighted, is_unnamed = ratings.summary.weighted is not None, ratings.rater_ids is None
    unable = {
        "their definitions have no weights": [each.name for each in methods if is_weighted and not each.takes_weights],
        "they need a column of raters": [each.name for each in methods if is_unnamed and each.needs_raters],
    }
    notes = [
        Message("methods_left_out", "Left out, as {reason}: {methods}.", reason=reason, methods=listing(names))
        for reason, names in unable.items()
        if names
    ]
    return [each for each in methods if not any(each.name in names for names in unable.values())], notes


def _ties_cut(names: list[str], ranks: Floats) -> Iterator[Message]:
    """Say under which methods the list of the first items ends within a tie."""
    if ranks.shape[1] <= SHOWN:
        return
    n_tied_out = (ranks <= SHOWN).sum(axis=1) - SHOWN
    if cut := [f"{count(n, 'item')} under {name}" for name, n in zip(names, n_tied_out, strict=True) if n > 0]:
        yield Message(
            "tie_at_the_line",
            "The top {shown} ends within a tie, and tied items are in order of id. Tied but not listed: {cut}.",
            shown=SHOWN,
            cut=", ".join(cut),
        )


def _short_cuts(n_used: int, folds: int, unconverged: set[str]) -> Iterator[Message]:
    if n_used < folds:
        yield Message(
            "folds_skipped",
            "{n_used} of the {folds} folds held out enough ratings, so the rest were not run.",
            n_used=n_used,
            folds=folds,
        )
    if unconverged:
        yield Message(
            "not_converged",
            "Some fits of {methods} were stopped before they had settled.",
            methods=listing(sorted(unconverged)),
        )


def _verdict(names: list[str], accuracy: Floats, error: Floats, n_judges: int, unit: str) -> str:
    from scipy.special import stdtrit

    if n_judges < 2:
        return f"There is no clear difference: too few {unit}s {_TOO_FEW[unit]}."
    best = int(accuracy.argmax())
    is_behind = accuracy[best] - accuracy > stdtrit(n_judges - 1, VERDICT_CONFIDENCE) * error[best] + 1e-9
    ahead, behind = ([name for name, lags in zip(names, is_behind, strict=True) if lags == kind] for kind in (0, 1))
    judged = _JUDGED[unit].format(count(n_judges, f"held-out {unit}"))
    if not behind:
        return f"There is no clear difference between the methods in {judged}."
    if len(ahead) == 1:
        return f"{listing(ahead)} is clearly the best at {judged}: {accuracy[best]:.1%} of pairs."
    return (
        f"There is no clear difference between {listing(ahead, most=len(names))} in {judged}. "
        f"{listing(behind, most=len(names))} {'is' if len(behind) == 1 else 'are'} clearly behind."
    )
