"""What users would otherwise run. Each side starts from a frame in memory, with its libraries loaded."""

from types import SimpleNamespace

import numpy as np
import polars as pl
from harness import DATA, dataset, heading, job, row, side_by_side, timed


def pandas_zscore(frame):
    marks = frame.groupby("rater")["rating"]
    z = ((frame["rating"] - marks.transform("mean")) / marks.transform("std", ddof=0)).fillna(0)
    return z.groupby(frame["item"]).mean()


def polars_zscore(frame):
    mark = pl.col("rating")
    z = ((mark - mark.mean().over("rater")) / mark.std(ddof=0).over("rater")).fill_nan(0)
    return frame.lazy().with_columns(z=z).group_by("item").agg(pl.col("z").mean()).collect()


def surprise_baseline(frame):
    from surprise import BaselineOnly, Dataset, Reader

    return BaselineOnly(verbose=False).fit(
        Dataset.load_from_df(frame, Reader(rating_scale=(1, 10))).build_full_trainset()
    )


def sureal_p910(frame):
    from sureal.dataset_reader import RawDatasetReader
    from sureal.subjective_model import SubjectMLEModelProjectionSolver

    table = frame.pivot(index="item", columns="rater", values="rating")
    videos = [
        {"content_id": 0, "asset_id": item, "path": "", "os": marks}
        for item, marks in enumerate(table.to_numpy().tolist())
    ]
    study = SimpleNamespace(ref_videos=[{"content_id": 0, "path": "source"}], dis_videos=videos, ref_score=10)
    np.save(
        DATA / "sureal.npy", SubjectMLEModelProjectionSolver(RawDatasetReader(study)).run_modeling()["quality_scores"]
    )


PEERS = {
    "pandas": (pandas_zscore, "zscore", "46M-grouped"),
    "polars": (polars_zscore, "zscore", "46M-grouped"),
    "surprise": (surprise_baseline, "calibrated", "4_6M-grouped"),
    "sureal": (sureal_p910, "p910", "2M-dense"),
}


def one_side(peer, is_ours):
    import commonscale

    run, method, name = PEERS[peer]
    if is_ours:
        run = lambda frame: commonscale.score(frame, method=method).items  # noqa: E731
    frame = pl.read_parquet(dataset(f"{name}.parquet"))
    frame = frame if peer == "polars" else frame.to_pandas()
    run(frame.head(20_000))
    said = {"seconds": timed(lambda: run(frame))}
    if is_ours and peer == "sureal":
        said["difference"] = abs(run(frame).sort_values("item")["score"] - np.load(DATA / "sureal.npy")).max()
    return said


def against_peers(*peers):
    heading("peer", "our method", "ratings", "the peer, s", "commonscale, s", "times as fast", "largest difference")
    for peer in peers or PEERS:
        _, method, name = PEERS[peer]
        theirs, ours = (cost.said for cost in side_by_side(job(one_side, peer, False), job(one_side, peer, True)))
        difference = f"{ours['difference']:.0e}" if "difference" in ours else ""
        row(peer, method, name, theirs["seconds"], ours["seconds"], theirs["seconds"] / ours["seconds"], difference)
