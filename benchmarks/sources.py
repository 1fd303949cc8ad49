"""Each kind of source, against the fastest library that only loads it."""

from contextlib import nullcontext

from harness import COMMAND, dataset, heading, job, postgres_with, row, side_by_side, timed

LARGE = {
    "csv": "10M.csv",
    "gzip": "10M.csv.gz",
    "wide": "10M-dense-wide.csv",
    "jsonl": "10M.jsonl",
    "json": "2M.json",
    "parquet": "10M.parquet",
    "xlsx": "1M.xlsx",
    "npz": "10M.npz",
    "sqlite": "10M.db",
    "postgres": "10M",
}


def load(kind, source):
    """The seconds that each library takes, once it is imported."""
    import connectorx
    import polars as pl
    import pyarrow.csv
    import pyarrow.json
    import pyarrow.parquet
    from scipy.sparse import load_npz

    def adbc(uri):
        return pl.read_database_uri("SELECT * FROM reviews", uri, engine="adbc")

    def connector(uri):
        return connectorx.read_sql(uri, "SELECT * FROM reviews", return_type="arrow")

    loaders = {
        "jsonl": [pl.read_ndjson, pyarrow.json.read_json],
        "json": [pl.read_json],
        "parquet": [pl.read_parquet, pyarrow.parquet.read_table],
        "xlsx": [pl.read_excel],
        "npz": [load_npz],
        "sqlite": [lambda path: adbc(f"sqlite:///{path}"), lambda path: connector(f"sqlite://{path}")],
        "postgres": [adbc, connector],
    }.get(kind, [pl.read_csv, pyarrow.csv.read_csv])
    return {"seconds": min(timed(lambda loader=loader: loader(source)) for loader in loaders)}


def against_loading(*kinds):
    heading("source", "ratings", "the command, s", "loading, s", "start-up, s", "share of the time allowed")
    for kind in kinds or LARGE:
        large = LARGE[kind]
        # Start-up includes loading the compiled loops, where the input is large enough to need them.
        for name, least in (("5k" + large[large.index("M") + 1 :], "200.csv"), (large, "20k.csv")):
            with postgres_with(name) if kind == "postgres" else nullcontext(dataset(name)) as source:
                table = ["--table", "reviews"] * (kind in ("sqlite", "postgres"))
                ours, peer, start_up = side_by_side(
                    [*COMMAND, "score", source, *table], job(load, kind, source), [*COMMAND, "score", dataset(least)]
                )
            allowed = 2 * peer.said["seconds"] + start_up.seconds
            size = name.replace("-", ".").partition(".")[0]
            row(kind, size, ours.seconds, peer.said["seconds"], start_up.seconds, ours.seconds / allowed)
