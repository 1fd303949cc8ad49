"""Write the reliability of the invented ratings in this folder, as krippendorff, pingouin and sureal give it.

uv run --group bench python tests/golden/remake_reliability.py
"""

import json
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import krippendorff
import numpy as np
import pandas as pd
import pingouin
from sureal.dataset_reader import RawDatasetReader
from sureal.subjective_model import SubjrejMosModel

HERE = Path(__file__).parent


def alphas(name):
    table = pd.read_csv(HERE / f"{name}.csv").pivot(index="rater", columns="item", values="rating").to_numpy(float)
    return {level: krippendorff.alpha(table, level_of_measurement=level) for level in ("interval", "ordinal")}


def correlations(name):
    pingouin.options.clear()  # or it rounds the intervals
    pingouin.options["round"] = None
    table = pingouin.intraclass_corr(pd.read_csv(HERE / f"{name}.csv"), "item", "rater", "rating")
    return {row.Type: [row.ICC, *row.CI95] for row in table.itertuples()}


def screening():
    """Invent a viewing test with two erratic viewers and a generous one. A row is a viewer's marks."""
    rng = np.random.default_rng(0)
    marks = rng.uniform(30, 70, 30) + rng.uniform(-9, 9, (20, 30))
    marks[0, :6] += [20, -20] * 3
    marks[1, 6:12] += [20, -20] * 3
    marks[2, 12:] += 18
    marks = marks.round()
    videos = [{"content_id": 0, "asset_id": at, "path": "", "os": os} for at, os in enumerate(marks.T.tolist())]
    study = SimpleNamespace(ref_videos=[{"content_id": 0, "path": "source"}], dis_videos=videos, ref_score=100)
    rejected = SubjrejMosModel(RawDatasetReader(study)).run_modeling()["observer_rejected"]
    return {
        "marks": [" ".join(f"{mark:.0f}" for mark in row) for row in marks],
        "rejected": np.flatnonzero(rejected).tolist(),
    }


if __name__ == "__main__":
    expected = {
        "versions": {name: version(name) for name in ("krippendorff", "pingouin", "sureal")},
        "alpha": {name: alphas(name) for name in ("complete", "gaps", "sparse")},
        "icc": correlations("complete"),
        "screening": screening(),
    }
    (HERE / "reliability.json").write_text(json.dumps(expected, indent=1, default=float) + "\n")
