"""How often equal systems are called different, and how many pairs are told apart, beside paired t-tests."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtr

import commonscale
from commonscale.analysis.differences import holm

LEVEL = 0.05
METHODS = ("calibrated", "mean", "bayesian", "zscore", "rating-estimator", "p910")
# Eight systems: all equal, or in three sets of equals.
ALL_EQUAL, SOME_EQUAL = np.zeros(8), np.array([0, 0, 0, 0.5, 0.5, 1, 1, 1])


class Design(NamedTuple):
    """Who rates what, and the standard deviations of the parts of a rating that differ between designs."""

    raters: int
    per_output: int
    prompts: int = 0
    seen: float = 1.0
    """The share of the prompts that each system is rated on."""
    taste: float = 0.0
    unevenness: float = 1.0
    """How many times as much the noisiest system varies as the steadiest."""
    stars: bool = False


DESIGNS = {
    "complete": Design(24, 24),
    "five raters": Design(5, 5),
    "sparse": Design(40, 15),
    "stars": Design(24, 24, stars=True),
    "uneven noise": Design(24, 24, unevenness=3),
    "prompts, complete": Design(4, 4, 20),
    "prompts, sparse": Design(10, 2, 30, seen=0.7),
    "prompts, few": Design(10, 2, 8, seen=0.7),
    "prompts, one judge": Design(1, 1, 50),
    "prompts, taste": Design(6, 3, 30, taste=0.3),
    "prompts, stars": Design(10, 2, 30, stars=True),
    "prompts, uneven noise": Design(10, 2, 30, unevenness=3),
}


def invent(design, quality, rng):
    shape = n_systems, n_prompts, n_raters = len(quality), design.prompts or 1, design.raters
    is_rated = rng.random(shape).argsort(2) < design.per_output
    is_rated &= rng.random((n_systems, n_prompts, 1)).argsort(1) < design.seen * n_prompts
    system, prompt, rater = np.nonzero(is_rated)
    noise = rng.normal(0, 0.6, len(system))
    rating = quality[system] + rng.normal(0, 0.5, n_raters)[rater]
    rating += rng.normal(0, design.taste, (n_systems, n_raters))[system, rater]
    if design.prompts:
        rating += rng.normal(0, 0.8, n_prompts)[prompt]
        noise += rng.normal(0, 0.6, (n_systems, n_prompts))[system, prompt]
    rating += noise * rng.permutation(design.unevenness ** np.linspace(-0.5, 0.5, n_systems))[system]
    rating = (rating + 3.5).round().clip(1, 5) if design.stars else rating
    rows = pl.DataFrame({"rater": rater, "item": system, "prompt": prompt, "rating": rating})
    return rows if design.prompts else rows.drop("prompt")


def paired_t_tests(rows):
    """Test each pair on the prompts that both have, or else on the raters, and correct by Holm's method."""
    unit = "prompt" if "prompt" in rows.columns else "rater"
    table = rows.pivot(unit, index="item", values="rating", aggregate_function="mean")
    first, second = np.array(list(combinations(range(len(table)), 2))).T
    means = table.drop("item").to_numpy()
    gaps = np.ma.masked_invalid(means[first] - means[second])
    n = gaps.count(axis=1)
    t = (gaps.mean(axis=1) / gaps.std(axis=1, ddof=1) * np.sqrt(n)).filled(0)
    p_value = holm(2 * stdtr(np.maximum(n - 1, 1), -abs(t)), len(t))
    return pl.DataFrame({"item": table["item"][first], "other": table["item"][second], "p_value": p_value})


def tested(rows, method):
    if method == "paired t":
        return paired_t_tests(rows)
    context = "prompt" if "prompt" in rows.columns else None
    return commonscale.score(rows, rater="rater", item="item", context=context, method=method).differences()


def rates(design, quality, method, runs):
    """Give the share of runs that call any equal systems different, and the share of unequal pairs told apart."""
    wrong, found = [], []
    for rng in map(np.random.default_rng, range(runs)):
        pairs = tested(invent(design, quality, rng), method)
        is_equal, differs = quality[pairs["item"]] == quality[pairs["other"]], pairs["p_value"].to_numpy() < LEVEL
        wrong.append(differs[is_equal].any())
        found.extend(differs[~is_equal])
    return np.mean(wrong), np.mean(found or [0])


def against_t_tests(*methods, runs=1000):
    """Each cell has the false alarms with all systems equal, those with some equal, and the unequal pairs found."""
    methods = [*(methods or METHODS), "paired t"]
    print(f"| design | {' | '.join(methods)} |\n|{'---|' * (len(methods) + 1)}")
    for name, design in DESIGNS.items():
        cells = [(rates(design, ALL_EQUAL, each, runs)[0], *rates(design, SOME_EQUAL, each, runs)) for each in methods]
        print(f"| {name} |", *("{:.1%}, {:.1%}, {:.0%} |".format(*cell) for cell in cells), flush=True)
