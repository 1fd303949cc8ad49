"""Unusual data and options, against the plain case: integer ids, whole stars, default options, Parquet."""

from harness import COMMAND, DATA, dataset, heading, job, row, side_by_side, timed

from commonscale.core.barycenter import QUANTILE_METHODS
from commonscale.methods import METHODS

CASES = {
    "shuffled": ("shuffled", {}),
    "text": ("shuffled-text", {}),
    "uuid": ("shuffled-uuid", {}),
    "continuous": ("continuous", {}),
    "dense": ("dense", {}),
    "huge": ("huge", {}),
    "onetime": ("onetime", {}),
    "groups": ("groups", {"by": "track"}),
    "rescale": ("plain", {"rescale": True}),
    "thinned": ("plain", {"min_item_ratings": 10, "min_rater_ratings": 10}),
    **{method: ("plain", {"method": method}) for method in list(METHODS)[1:]},
    **{name: ("plain", {"method": "rating-estimator", "quantile_method": name}) for name in QUANTILE_METHODS[1:]},
    **{suffix: ("plain", {"output": f"out.{suffix}"}) for suffix in ("csv", "json", "xlsx")},
}


def through_python(path, options):
    import commonscale

    options.pop("output", None)
    commonscale.score(dataset("20k.csv"))
    return {"seconds": timed(lambda: commonscale.score(path, **options).items)}


def _both_ways(size, traits, options):
    path, flags = dataset(f"{size}-{traits}.parquet"), []
    for name, value in (options | {"output": DATA / options.get("output", "out.parquet")}).items():
        flags += [f"--{name.replace('_', '-')}"] + [value] * (value is not True)
    return job(through_python, path, options), [*COMMAND, "score", path, *flags]


def against_plain(*cases):
    heading("case", *(f"{size}, {way}" for size in ("50k", "10M") for way in ("Python", "command")))
    for case in cases or CASES:
        cells = []
        for size in ("50k", "10M"):
            costs = side_by_side(*_both_ways(size, "plain", {}), *_both_ways(size, *CASES[case]))
            seconds = [cost.said.get("seconds", cost.seconds) for cost in costs]
            cells += [f"{seconds[2 + way]:.2f} s, {seconds[2 + way] / seconds[way]:.1f}x" for way in (0, 1)]
        row(case, *cells)
