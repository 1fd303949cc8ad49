"""Live scores in a process."""

import gc
import tracemalloc

import numpy as np
import polars as pl
from harness import dataset, heading, job, row, side_by_side, timed

import commonscale


def changes(frame, n, *, evenly=False, seed=0):
    """Raters come as often as they did before, and so do items unless `evenly`. The marks are random."""
    rng = np.random.default_rng(seed)
    pools = frame["rater"], frame["item"].unique() if evenly else frame["item"], frame["rating"]
    return list(zip(*(pool.gather(rng.integers(len(pool), size=n)) for pool in pools), strict=True))


def in_a_process(method, evenly):
    frame = pl.read_parquet(dataset("10M.parquet"))
    live, stream = commonscale.Live(frame, method=method), changes(frame, 302_000, evenly=evenly)

    reads = []

    def rate_and_read():
        for start in range(0, 300_000, 1000):
            for change in stream[start : start + 1000]:
                live.rate(*change)
            reads.append(timed(lambda: live.top(50)))

    said = {"rate": 300_000 / timed(rate_and_read)}
    waits = [timed(lambda change=change: (live.rate(*change), live.top(50))) for change in stream[300_000:]]
    said |= {"median": 1000 * np.median(waits), "slow": 1000 * np.quantile(waits, 0.99)}
    said |= {"slowest": 1000 * max(reads + waits)}
    live.refresh()  # this ends any refit that is under way
    live.rate(*stream[0])
    said |= {"refit": timed(live.refresh)}

    tracemalloc.start()
    live = commonscale.Live(frame, method=method)
    for change in stream[:90_000]:
        live.rate(*change)
    live.top(50)
    gc.collect()
    return said | dict(zip(("held", "peak"), np.divide(tracemalloc.get_traced_memory(), len(frame)), strict=True))


def on_ten_million():
    heading(
        "method",
        "items drawn",
        "changes a second",
        "change and top(50), median ms",
        "99th percentile",
        "slowest read, ms",
        "a refit, s",
        "bytes a rating",
        "at the peak",
    )
    for method, evenly in (
        ("calibrated", False),
        ("calibrated", True),
        ("rating-estimator", False),
        ("bayesian", False),
    ):
        (cost,) = side_by_side(job(in_a_process, method, evenly), repeats=1)
        rate, *rest = cost.said.values()
        row(method, "evenly" if evenly else "by popularity", f"{rate:,.0f}", *rest)
