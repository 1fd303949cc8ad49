"""Times each job in a fresh process, and keeps the generated files."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("BENCHMARK_DATA", HERE / "data"))
REPEATS = int(os.environ.get("BENCHMARK_REPEATS", 3))
COMMAND = [str(Path(sys.executable).with_name("commonscale"))]
sys.path.append(str(HERE.parent / "tests"))  # for its servers


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    said: object
    """What the process printed last, as JSON."""


def once(command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    with (DATA / "stderr.txt").open("w+") as errors:
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=errors, env=environment, cwd=HERE
        )
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            raise RuntimeError(f"{command} failed:\n{errors.read()[-3000:]}")
    last = (output.splitlines() or [b""])[-1]
    return Cost(seconds, usage.ru_maxrss / 2**20, json.loads(last) if last.startswith(b"{") else {})


def side_by_side(*commands, repeats=REPEATS):
    """The median cost of each. They take turns, so that a noisy minute hurts all alike."""
    rounds = [[once(command) for command in commands] for _ in range(repeats)]
    return [
        Cost(
            median(cost.seconds for cost in costs),
            max(cost.gigabytes for cost in costs),
            {key: median(cost.said[key] for cost in costs) for key in costs[0].said},
        )
        for costs in zip(*rounds, strict=True)
    ]


def job(function, *arguments):
    """A command that calls a function of this folder, and prints the dictionary that it returns."""
    module = Path(function.__code__.co_filename).stem
    arguments = [str(value) if isinstance(value, Path) else value for value in arguments]
    call = f"import json, {module}; print(json.dumps({module}.{function.__name__}(*{arguments!r}) or {{}}))"
    return [sys.executable, "-c", call]


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def dataset(name):
    """A file such as `46M-shuffled-text.csv`: see `generate.write`."""
    path = DATA / name
    if not path.exists():
        DATA.mkdir(exist_ok=True, parents=True)
        once([sys.executable, "generate.py", path])
    return path


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


@contextmanager
def postgres_with(name):
    """The URL of a new server, with a dataset in its table `reviews`."""
    import psycopg
    from servers import running_postgres

    with running_postgres() as server:
        with psycopg.connect(server.url(), autocommit=True) as connection:
            connection.execute("CREATE TABLE reviews (rater integer, item integer, rating real)")
            with connection.cursor().copy("COPY reviews FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(dataset(f"{name}.csv").read_bytes())
            connection.execute("VACUUM ANALYZE")
        yield server.url()
