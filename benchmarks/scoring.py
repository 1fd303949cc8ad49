"""The scoring itself, against the rating estimator in DuckDB."""

import sys
import tempfile

from harness import COMMAND, DATA, HERE, dataset, heading, job, once, row, side_by_side, timed

PEER_SQL = HERE.parents[1] / "shared" / "checks" / "rating_estimator.sql"
PEER_LIMITS = f"SET memory_limit = '14GB'; SET temp_directory = '{DATA / 'spill'}'; SET enable_progress_bar = false"


def from_frame(path, method):
    import polars as pl

    from commonscale import score

    frame = pl.read_parquet(path)
    return {call: timed(lambda: score(frame, method=method).items) for call in ("first", "again")}


def duckdb_loaded(path):
    import duckdb

    duckdb.execute(f"{PEER_LIMITS}; CREATE TABLE ratings AS FROM read_parquet(?)", [path])
    return {call: timed(lambda: duckdb.sql(PEER_SQL.read_text()).fetchall()) for call in ("first", "again")}


def duckdb_csv(path):
    import duckdb

    duckdb.execute(f"{PEER_LIMITS}; CREATE TABLE ratings AS FROM read_csv(?)", [path])
    duckdb.sql(PEER_SQL.read_text()).write_csv(str(DATA / "out.csv"))


def against_duckdb(*shapes):
    heading("46M ratings", "job", "commonscale, s", "DuckDB, s", "times as fast", "peak GB")
    for shape in shapes or ("grouped", "shuffled", "grouped-continuous", "shuffled-continuous"):
        path = dataset(f"46M-{shape}.parquet")
        methods = "rating-estimator", "calibrated"
        peer, *ours = side_by_side(job(duckdb_loaded, path), *(job(from_frame, path, method) for method in methods))
        for method, cost in zip(methods, ours, strict=True):
            for call in ("first", "again"):
                row(
                    shape,
                    f"{method}, frame, {call}",
                    cost.said[call],
                    peer.said[call],
                    peer.said[call] / cost.said[call],
                    "",
                )
        path = dataset(f"46M-{shape}-text.csv")
        command = [*COMMAND, "score", path, "--method", "rating-estimator", "-o", DATA / "out.csv"]
        peer, cost = side_by_side(job(duckdb_csv, path), command)
        peaks = f"{cost.gigabytes:.2f} against {peer.gigabytes:.2f}"
        row(shape, "rating-estimator, CSV to CSV", cost.seconds, peer.seconds, peer.seconds / cost.seconds, peaks)


def start_up():
    heading("job", "s", "against", "s", "ratio")
    ours, peer = side_by_side(
        [*COMMAND, "score", dataset("200.csv")], [sys.executable, "-c", "import polars"], repeats=11
    )
    row("the command on 200 rows", ours.seconds, "import polars", peer.seconds, ours.seconds / peer.seconds)
    with tempfile.TemporaryDirectory() as empty:
        cold, warm = (
            once(["env", f"NUMBA_CACHE_DIR={empty}", *COMMAND, "score", dataset("100k.csv")]) for _ in range(2)
        )
    row("the first large run, which compiles", cold.seconds, "the second", warm.seconds, "")


def growth():
    heading("Parquet, whole process", "4.6M, s", "46M, s", "ratio", "4.6M, GB", "46M, GB", "ratio")
    for shape in ("grouped", "shuffled"):
        small, large = side_by_side(
            *([*COMMAND, "score", dataset(f"{size}-{shape}.parquet")] for size in ("4_6M", "46M"))
        )
        row(
            shape,
            small.seconds,
            large.seconds,
            large.seconds / small.seconds,
            small.gigabytes,
            large.gigabytes,
            large.gigabytes / small.gigabytes,
        )


def large():
    heading("Parquet, whole process", "s", "peak GB")
    for name in ("46M-grouped", "460M-grouped", "46M-shuffled", "460M-shuffled", "50M-onetime"):
        (cost,) = side_by_side([*COMMAND, "score", dataset(f"{name}.parquet"), "-o", DATA / "out.parquet"], repeats=1)
        row(name, cost.seconds, cost.gigabytes)
