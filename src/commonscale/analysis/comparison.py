"""All methods on the user's own data, judged by raters whom the fit has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from commonscale.analysis.held_out import LIST_LENGTHS, PAIRS, UTILITIES, pair_moments, utility_sums
from commonscale.analysis.refits import Sample, rater_codes, raters_taken
from commonscale.core.arrays import Floats, Ints, ratio
from commonscale.core.engine import add
from commonscale.core.errors import DataError
from commonscale.core.formatting import count, listing
from commonscale.core.progress import track
from commonscale.core.ratings import Ratings
from commonscale.methods import Fitted, p910
from commonscale.settings import METHODS, Options

ENOUGH_HELD_OUT = 5_000_000  # ratings; further folds would add time and no certainty
P910_WORK = 200_000_000  # sweeps times ratings
SHOWN = 10
NOT_FOR_COMPARE = ("method", "rescale", "bootstrap", "confidence_level")
_OWNERS = {"prior_mean": "bayesian", "prior_weight": "bayesian", "quantile_method": "rating-estimator"}
_MEAN = METHODS.index("mean")


@dataclass(frozen=True)
class Comparison:
    methods: Any
    """A row for each method, the most accurate first."""
    top: Any
    """The first ten items under each method."""
    verdict: str
    notes: tuple[str, ...]


def for_each_method(options: dict[str, Any]) -> list[Options]:
    """To pit a site's own formula against the rest, an option of one method goes to that method alone."""
    common = {name: value for name, value in options.items() if name not in (*NOT_FOR_COMPARE, *_OWNERS)}
    return [
        Options(method=method, **common, **{name: options[name] for name in options if _OWNERS.get(name) == method})
        for method in METHODS
    ]


def comparison(ratings: Ratings, settings: list[Options], folds: int = 5, in_sample: bool = False) -> Comparison:
    options = settings[0]
    codes, n_codes = rater_codes(ratings, "Comparing methods")
    if len(codes) < 2:
        raise DataError("Comparing methods needs two raters or more, as some are held out.")
    folds = min(folds, len(codes))
    fold_of = np.full(n_codes, -1)
    fold_of[np.random.default_rng(options.seed).permutation(codes)] = np.arange(len(codes)) % folds
    n_used = min(folds, int(np.ceil(folds * ENOUGH_HELD_OUT / ratings.summary.n_ratings)))
    steps = track(range((n_used + 1) * len(METHODS)), "Comparing methods")
    unsettled = set[str]()

    def ranks_on(part: Ratings) -> Iterator[Ints]:
        for each, _ in zip(settings, steps, strict=False):
            scored = _scored(part, each)
            unsettled.update([] if scored.fit.converged else [each.method])
            yield scored.ranking.rank

    whole = np.array(list(ranks_on(ratings)), float)
    sums = (np.zeros((len(METHODS) + 1,) * 2), 0.0)
    for fold in range(n_used):
        training = Sample.of(ratings, (fold_of != fold).astype(np.int64))
        ranks = np.array([training.in_whole(rank) for rank in ranks_on(training.ratings)])
        held_out = raters_taken(ratings, (fold_of == fold).astype(np.int64))
        moments = held_out.total(pair_moments, ranks, max(1, PAIRS // ratings.summary.n_ratings), options.seed)
        sums = add(sums, (moments, held_out.total(utility_sums, _places(ranks, ratings))))
    list(steps)
    places = _places(whole, ratings)
    moments, utilities = sums[0], ratings.engine.total(utility_sums, places) if in_sample else np.asarray(sums[1])

    accuracy, error = _accuracies(moments)
    columns = {"accuracy": accuracy, "gain": accuracy - accuracy[_MEAN], "gain_error": error[_MEAN]}
    columns["rank_change"] = abs(whole - whole[_MEAN]).mean(axis=1) / max(len(ratings.item_ids) - 1, 1)
    for at, length in enumerate(LIST_LENGTHS):
        n_raters, *totals = utilities[:, at].T
        for name, total in zip(UTILITIES, totals, strict=True):
            columns[f"{name}_{length}"] = ratio(total, n_raters, np.nan) * (options.sign if name == "rating" else 1)
    methods = pl.DataFrame({"method": METHODS, **columns}, nan_to_null=True)
    top = {
        name: ratings.item_ids.gather(np.argsort(place)[:SHOWN]) for name, place in zip(METHODS, places, strict=True)
    }
    notes = [f"{n_used} of the {folds} folds held out enough ratings, so the rest were not run."] * (n_used < folds)
    if unsettled:
        notes.append(f"Some fits of {listing(sorted(unsettled))} were stopped before they had settled.")
    return Comparison(
        methods.sort("accuracy", descending=True, maintain_order=True),
        pl.DataFrame(top).with_row_index("place", 1),
        _verdict(accuracy, error, int(moments[0, 0])),
        (*ratings.notes, *notes),
    )


def _scored(ratings: Ratings, options: Options) -> Fitted:
    """P.910 creeps on for all of its sweeps wherever a rater rated once, so on large data it gets fewer."""
    if options.method != "p910":
        return Fitted.of(ratings, options)
    return Fitted(ratings, options, p910.fit(ratings, options, max(30, P910_WORK // ratings.summary.n_ratings)))


def _places(ranks: Floats, ratings: Ratings) -> Floats:
    """Ranks with ties broken by id. An item without a rank is on no list."""
    by_id = ratings.item_ids.arg_sort().to_numpy()
    places = np.empty_like(ranks)
    np.put_along_axis(places, by_id[np.argsort(ranks[:, by_id], kind="stable")], np.arange(1, ranks.shape[1] + 1), 1)
    return np.where(np.isnan(ranks), np.inf, places)


def _accuracies(moments: Floats) -> tuple[Floats, Floats]:
    """Each method's mean over raters, and the standard error of the difference between any two."""
    n = moments[0, 0]
    accuracy = moments[0, 1:] / (n or np.nan)
    covariance = moments[1:, 1:] / (n or np.nan) - np.outer(accuracy, accuracy)
    variance = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
    return accuracy, np.sqrt(np.maximum(variance, 0) / (n - 1 if n > 1 else np.nan))


def _verdict(accuracy: Floats, error: Floats, n_raters: int) -> str:
    from scipy.special import stdtrit

    if n_raters < 2:
        return "There is no clear difference: too few raters gave different marks to items that others rated too."
    best = int(accuracy.argmax())
    # The best of six is set against five others, so each test is strict.
    is_behind = accuracy[best] - accuracy > stdtrit(n_raters - 1, 0.995) * error[best] + 1e-9
    level, behind = ([name for name, lags in zip(METHODS, is_behind, strict=True) if lags == kind] for kind in (0, 1))
    judged = f"predicting what {count(n_raters, 'held-out rater')} preferred"
    if not behind:
        return f"There is no clear difference between the methods in {judged}."
    if len(level) == 1:
        return f"{listing(level)} is clearly the best at {judged}: {accuracy[best]:.1%} of pairs."
    return (
        f"There is no clear difference between {listing(level)} in {judged}. "
        f"{listing(behind)} {'is' if len(behind) == 1 else 'are'} clearly behind."
    )
