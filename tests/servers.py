"""A PostgreSQL server, a browser and a Spark cluster of our own, for the tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from glob import glob
from pathlib import Path

INITDB = [*sorted(glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True), shutil.which("initdb")][0]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
# Without the first two, each new page spends a second on the address bar. The rest are among Playwright's own choices,
# which this list replaces. They keep the browser off the network.
UNWANTED_FEATURES = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,"
    "AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch"
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    """A server of our own, on loopback."""

    def __init__(self, programs, folder):
        self.programs, self.data = programs, folder / "data"
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        self.port = free_port()
        (folder / "password").write_text("s3cr3t")
        self.run("initdb", "-U", "owner", "-A", "scram-sha-256", f"--pwfile={folder / 'password'}", "-E", "UTF8", "-N")
        self.control("start")

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.data, *arguments]
        subprocess.run(command, user=self.user, cwd=self.data.parent, check=True, stdout=subprocess.DEVNULL)

    def control(self, action, mode="fast"):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.data}"
        self.run("pg_ctl", action, "-w", "-m", mode, "-l", self.data / "log", "-o", options)

    def url(self, database="postgres", login="owner:s3cr3t"):
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(INITDB).resolve().parent, Path(folder))
        try:
            yield server
        finally:
            server.control("stop", "immediate")


@contextmanager
def running_chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", f"--disable-features={UNWANTED_FEATURES}"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@contextmanager
def running_spark(master, **settings):
    """On loopback, with this Python on the executors."""
    import pyspark
    from pyspark.sql import SparkSession

    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1",
        PYSPARK_PYTHON=sys.executable,
        SPARK_HOME=pyspark.__path__[0],
        SPARK_SCALA_VERSION="2.13",
    )
    with tempfile.TemporaryDirectory() as folder:
        usual = {
            "driver.host": "127.0.0.1",
            "ui.enabled": "false",
            "ui.showConsoleProgress": "false",
            "sql.warehouse.dir": folder,
        }
        config = {f"spark.{name}": value for name, value in (usual | settings).items()}
        with SparkSession.builder.master(master).config(map=config).getOrCreate() as session:
            yield session


def connect_settings():
    """Give the settings with which `running_spark` also serves Spark Connect, on loopback."""
    return {
        "plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "connect.grpc.binding.address": "127.0.0.1",
        "connect.grpc.binding.port": str(free_port()),
    }


def connect_client(session):
    """Open a session of Spark Connect to the cluster of a classic one."""
    from pyspark.sql.connect.session import SparkSession

    port = session.sparkContext.getConf().get("spark.connect.grpc.binding.port")
    return SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
