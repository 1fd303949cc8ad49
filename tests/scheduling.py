"""A pytest plugin that spreads the tests over the cores. `pyproject.toml` loads it before anything else."""

import os
import sys
from pathlib import Path

import pytest

# Tests that share one of these fixtures go to one worker, so that each service starts once. The slowest is first.
SERVICES = ["spark", "browser"]
# These tests are long, or spend their time waiting. They start early, and short tests fill in at the end.
SLOW_FILES = ["test_install.py", "test_docs.py", "test_follow.py"]
# More workers than this would only wait for Spark.
MAX_WORKERS = 6
# Spark's JVMs live for a minute and see little data, so optimising, verifying and generating code never pay off.
JAVA_OPTIONS = [
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:MetaspaceSize=256m -XX:-UsePerfData",
    # The JVM's warning about the last of these would break Spark's launcher, which reads its output.
    "-XX:-PrintWarnings -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote",
    "-Dspark.ui.enabled=false -Dspark.sql.codegen.wholeStage=false -Dspark.sql.codegen.factoryMode=NO_CODEGEN",
]


def cache_bytecode():
    """Keep bytecode in pytest's cache where it may not be written beside the source.

    The tests start Python hundreds of times, and each start would otherwise compile every library that it imports.
    """
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        folder = Path(__file__).resolve().parents[1] / ".pytest_cache" / "bytecode"
        sys.pycache_prefix = os.environ.setdefault("PYTHONPYCACHEPREFIX", str(folder))
        sys.dont_write_bytecode = False


cache_bytecode()
# These libraries' idle threads spin, on cores that the other workers need. commonscale's own threads are unaffected.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("POLARS_MAX_THREADS", "1")
os.environ.setdefault("JAVA_TOOL_OPTIONS", " ".join(JAVA_OPTIONS))


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers(config):
    """Run a single file in this process. Otherwise add one worker to the cores, as many tests wait for a server."""
    cores = yield
    if len(config.args) == 1 and ".py" in config.args[0]:
        return 0
    return min(cores + 1, MAX_WORKERS)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Group the tests by service and put the slow ones first, before xdist reads the groups."""
    order = [*SERVICES, *SLOW_FILES]

    def place(item):
        return next((at for at, name in enumerate(order) if name in (*item.fixturenames, item.path.name)), len(order))

    items.sort(key=place)
    for item in items:
        if place(item) < len(SERVICES):
            item.add_marker(pytest.mark.xdist_group(order[place(item)]))
