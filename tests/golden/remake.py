"""Invent the ratings in this folder, and write beside each table the values that the methods must give.

The values come from `tests/oracle.py` and, for P.910, from Netflix's sureal. None comes from commonscale.

    PYTHONPATH=tests uv run --group bench python tests/golden/remake.py
"""

import json
import random
from importlib.metadata import version
from math import nan
from pathlib import Path
from types import SimpleNamespace

import oracle
from sureal import P910AnnexEModel
from sureal.dataset_reader import RawDatasetReader

# The number of items that each rater rates, out of 12, and the step between two ratings.
DESIGNS = {"complete": ([12] * 8, 1), "gaps": ([12, 11, 10, 10, 9, 9, 8, 8, 7], 0.5), "sparse": ([1, 2, 3, 4] * 5, 1)}


def invent(name, counts, step):
    """Draw ratings from 1 to 10 by raters who differ in leniency, spread and noise."""
    rng = random.Random(name)
    quality, rows = {item: rng.gauss(0, 1) for item in "ABCDEFGHIJKL"}, []
    for rater, count in enumerate(counts):
        centre, spread, noise = rng.uniform(4, 7), rng.uniform(1, 2), rng.uniform(0.6, 1.4)
        for item in sorted(rng.sample(list(quality), count)):
            rating = round(rng.gauss(centre + spread * quality[item], noise) / step) * step
            rows.append((f"r{rater:02}", item, min(max(rating, 1), 10)))
    return rows


def sureal_p910(rows):
    raters, items = (sorted({row[column] for row in rows}) for column in (0, 1))
    cells = {(rater, item): float(rating) for rater, item, rating in rows}
    videos = [
        {"content_id": 0, "asset_id": at, "path": item, "os": [cells.get((rater, item), nan) for rater in raters]}
        for at, item in enumerate(items)
    ]
    study = SimpleNamespace(ref_videos=[{"content_id": 0, "path": "source"}], dis_videos=videos, ref_score=10)
    found = P910AnnexEModel(RawDatasetReader(study)).run_modeling()
    return {
        "sureal": version("sureal"),
        "score": dict(zip(items, found["quality_scores"], strict=True)),
        "margin": dict(zip(items, found["quality_scores_ci95"][0], strict=True)),
        "bias": dict(zip(raters, found["observer_bias"], strict=True)),
    }


def expected(rows):
    return {
        "rating-estimator": {
            method: dict(zip(("primitive", "score"), oracle.rating_estimator(rows, method), strict=True))
            for method in oracle.QUANTILE_METHODS
        },
        "agreement": dict(zip(("scale", "ratings"), oracle.agreement(rows), strict=True)),
        "bayesian": oracle.bayesian(rows),
        "zscore": oracle.zscore(rows),
        "p910": sureal_p910(rows),
    }


if __name__ == "__main__":
    for name, design in DESIGNS.items():
        rows, path = invent(name, *design), Path(__file__).with_name(f"{name}.csv")
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in [("rater", "item", "rating"), *rows]))
        path.with_suffix(".json").write_text(json.dumps(expected(rows), indent=1, sort_keys=True, default=float) + "\n")
