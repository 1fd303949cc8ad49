"""The published methods, slowly and in exact fractions, straight from their definitions."""

from collections import defaultdict
from decimal import Decimal
from fractions import Fraction as F
from itertools import pairwise
from math import ceil, floor
from statistics import mean, pvariance

POSITIONS = {
    "interpolated_inverted_cdf": (F(0), F(1)),
    "hazen": (F(1, 2), F(1, 2)),
    "weibull": (F(0), F(0)),
    "linear": (F(1), F(1)),
    "median_unbiased": (F(1, 3), F(1, 3)),
    "normal_unbiased": (F(3, 8), F(3, 8)),
}
QUANTILE_METHODS = ["inverted_cdf", "averaged_inverted_cdf", "tie_average", *POSITIONS]


def grouped(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def step_quantile(marks, p, from_right=False):
    place = floor(p * len(marks)) if from_right else ceil(p * len(marks)) - 1
    return marks[min(max(place, 0), len(marks) - 1)]


def sloped_quantile(marks, p, alpha, beta):
    place = min(max(p * (len(marks) + 1 - alpha - beta) + alpha - 1, 0), len(marks) - 1)
    return marks[floor(place)] + (place - floor(place)) * (marks[ceil(place)] - marks[floor(place)])


def transported(value, among, scales, method):
    n, below, through = len(among), sum(other < value for other in among), sum(other <= value for other in among)
    if method == "inverted_cdf":
        return mean(step_quantile(marks, F(through, n)) for marks in scales)
    if method == "averaged_inverted_cdf":
        return mean(step_quantile(marks, F(below + through, 2 * n), side) for marks in scales for side in (False, True))
    if method == "tie_average":
        start, end = F(below, n), F(through, n)
        cuts = {F(c, len(marks)) for marks in scales for c in range(len(marks))}
        cuts = sorted({start, end} | {cut for cut in cuts if start < cut < end})
        areas = ((b - a) * mean(step_quantile(marks, b) for marks in scales) for a, b in pairwise(cuts))
        return sum(areas) / (end - start)
    alpha, beta = POSITIONS[method]
    span = n + 1 - alpha - beta
    p = (F(below + through + 1, 2) - alpha) / span if span else F(1, 2)
    return mean(sloped_quantile(marks, p, alpha, beta) for marks in scales)


def rating_estimator(rows, method):
    own = grouped((rater, F(rating)) for rater, _, rating in rows)
    scales = [sorted(marks) for marks in own.values()]
    moved = grouped((item, transported(F(rating), own[rater], scales, method)) for rater, item, rating in rows)
    primitive = {item: mean(values) for item, values in moved.items()}
    everything = list(primitive.values())
    return primitive, {item: transported(value, everything, scales, method) for item, value in primitive.items()}


def bayesian(rows):
    marks = grouped((item, F(rating)) for _, item, rating in rows)
    prior_mean, prior_weight = mean(map(mean, marks.values())), F(len(rows), len(marks))
    return {item: (prior_weight * prior_mean + sum(own)) / (prior_weight + len(own)) for item, own in marks.items()}


def square_root(value):
    """Return the root of a fraction to 28 digits. This is the only step here that rounds."""
    return F((Decimal(value.numerator) / value.denominator).sqrt())


def zscore(rows):
    own, everything = grouped((rater, F(rating)) for rater, _, rating in rows), [F(rating) for *_, rating in rows]
    spread = {rater: square_root(pvariance(marks)) or 1 for rater, marks in own.items()}
    z = grouped((item, (F(rating) - mean(own[rater])) / spread[rater]) for rater, item, rating in rows)
    return {item: mean(everything) + square_root(pvariance(everything)) * mean(values) for item, values in z.items()}


def agreement(rows):
    """Return W_scale and W_ratings, which are undefined if no rater's ratings vary."""
    scales = [sorted(marks) for marks in grouped((rater, F(rating)) for rater, _, rating in rows).values()]
    cuts = sorted({F(place, len(marks)) for marks in scales for place in range(len(marks) + 1)})
    steps = [(b - a, mean(step_quantile(marks, b) for marks in scales)) for a, b in pairwise(cuts)]
    centre = sum(width * level for width, level in steps)
    consensus_variance = sum(width * (level - centre) ** 2 for width, level in steps)
    primitive, _ = rating_estimator(rows, "inverted_cdf")
    personal_variance = mean(map(pvariance, scales))
    return consensus_variance / personal_variance, pvariance(primitive.values()) / personal_variance
