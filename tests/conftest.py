import os
import shutil
import socket
import subprocess
import tempfile
from glob import glob
from pathlib import Path

import pytest
from helpers import ROOT, need
from hypothesis import HealthCheck, settings

from commonscale.core import kernel
from commonscale.engines import sharding

settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the real ratings and golden values in ../shared are absent")
    return folder


@pytest.fixture(params=["interpreted", "compiled"])
def both_ways(request, monkeypatch):
    limit = 1 << 60 if request.param == "interpreted" else 0
    monkeypatch.setattr(kernel, "LARGE_INPUT", limit)
    monkeypatch.setattr(kernel, "PATIENCE", limit)
    monkeypatch.setattr(kernel, "_interpreted_rows", 0)


@pytest.fixture
def tiny_shards(monkeypatch):
    return lambda: monkeypatch.setattr(sharding, "SHARD_ROWS", 1)


@pytest.fixture
def file(tmp_path):
    def write(content, name="ratings.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


class Postgres:
    """A server of our own, on loopback."""

    def __init__(self, programs, folder):
        self.programs, self.data = programs, folder / "data"
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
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


@pytest.fixture(scope="session")
def postgres_server():
    found = [*sorted(glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True), shutil.which("initdb")][0]
    need(found, "PostgreSQL")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(found).resolve().parent, Path(folder))
        yield server
        server.control("stop", "immediate")


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database."""
    import psycopg

    name = f"test_{os.urandom(4).hex()}"
    with psycopg.connect(postgres_server.url(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return postgres_server.url(name)
