"""The follower beside a database of 1M ratings: how soon a change shows, and what the triggers cost writers."""

import shutil
import subprocess
import time
from bisect import bisect_left
from contextlib import closing, contextmanager
from threading import Event, Thread

import numpy as np
import polars as pl
from harness import COMMAND, DATA, dataset, heading, once, postgres_with, row, timed
from live import changes

from commonscale.database import Database

PER_SECOND, SECONDS, PER_COMMIT = 2000, 30, 10


@contextmanager
def _database(kind):
    if kind == "postgres":
        with postgres_with("1M") as url:
            yield url
    else:
        shutil.copy(dataset("1M.db"), DATA / "site.db")
        yield f"sqlite:///{DATA / 'site.db'}"


def _connect(url):
    return closing(Database.at(url).connect(read_only=False))


def _follow(url, *flags):
    return [*COMMAND, "follow", url, "--table", "reviews", "--into", "item_scores", *flags]


def _delays(url, frame):
    """Each commit adds its ratings, so the sum of the column `n` says which commits have arrived."""
    stream, committed, seen, done = changes(frame, 3 * PER_SECOND * SECONDS), [], [], Event()
    fresh = pl.DataFrame(stream, frame.columns, orient="row").join(frame, on=["rater", "item"], how="anti")
    fresh = fresh.unique(["rater", "item"]).sample(PER_SECOND * SECONDS, shuffle=True, seed=0)

    def watch():
        with _connect(url) as connection:
            while not done.wait(0.02):
                seen.append((connection.execute("SELECT sum(n) FROM item_scores").fetchone()[0], time.perf_counter()))

    (watcher := Thread(target=watch)).start()
    with _connect(url) as connection:
        start = time.perf_counter()
        for number, rows in enumerate(fresh.iter_slices(PER_COMMIT)):
            time.sleep(max(0, start + number * PER_COMMIT / PER_SECOND - time.perf_counter()))
            connection.execute(f"INSERT INTO reviews VALUES {str(rows.rows())[1:-1]}")
            committed.append((len(frame) + (number + 1) * PER_COMMIT, time.perf_counter()))
    time.sleep(5)
    done.set()
    watcher.join()
    delays = [seen[bisect_left(seen, (total,))][1] - at for total, at in committed]
    return len(fresh) / (committed[-1][1] - start), np.median(delays), np.quantile(delays, 0.99)


def _writing_seconds(url, frame, per_statement):
    rows = changes(frame, 4000 if per_statement == 1 else 50_000, seed=1)
    statements = [
        f"INSERT INTO reviews VALUES {str(rows[at : at + per_statement])[1:-1]}"
        for at in range(0, len(rows), per_statement)
    ]
    with _connect(url) as connection:
        return timed(lambda: [connection.execute(statement) for statement in statements])


def on_one_million(*kinds):
    heading(
        "database",
        "changes a second",
        "delay, median s",
        "99th percentile",
        "triggers add, 1 row a commit",
        "1,000 rows",
    )
    frame = pl.read_parquet(dataset("1M.parquet"))
    for kind in kinds or ("postgres", "sqlite"):
        with _database(kind) as url:
            with _connect(url) as connection:
                connection.execute("CREATE INDEX by_rater ON reviews (rater, item)")
                connection.execute("PRAGMA journal_mode = WAL" if kind == "sqlite" else "ANALYZE")
            once(_follow(url, "--install"))
            with subprocess.Popen(_follow(url), stderr=subprocess.PIPE) as follower:
                follower.stderr.readline()
                try:
                    rate, *delays = _delays(url, frame)
                finally:
                    follower.terminate()
            seconds = []
            for flag in ("--uninstall", "--install") * 5:
                once(_follow(url, flag))
                seconds.append([_writing_seconds(url, frame, size) for size in (1, 1000)])
            cost = np.median(seconds[1::2], axis=0) / np.median(seconds[::2], axis=0) - 1
            row(kind, f"{rate:,.0f}", *delays, *(f"{share:.0%}" for share in cost))
