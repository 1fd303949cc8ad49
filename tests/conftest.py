import os

import pytest
from browsers import FIREFOX, ChromiumTab, FirefoxTab, running_firefox
from helpers import ROOT, need
from hypothesis import HealthCheck, settings
from servers import CHROMIUM, INITDB, running_chromium, running_postgres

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
    monkeypatch.setattr(kernel, "MOST_INTERPRETED_ROWS", limit)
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


@pytest.fixture(scope="module")
def chromium():
    need(CHROMIUM, "Chromium")
    with running_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def firefox():
    need(FIREFOX, "Firefox")
    with running_firefox() as marionette:
        yield marionette


@pytest.fixture(scope="module", params=["chromium", "chromium without scripts", "firefox", "firefox without scripts"])
def tab(request):
    """A tab of each browser, with JavaScript on and off."""
    name, _, without = request.param.partition(" ")
    browser = request.getfixturevalue(name)
    if name == "firefox":
        yield FirefoxTab(browser, has_scripts=not without)
    else:
        with browser.new_context(java_script_enabled=not without) as context:
            yield ChromiumTab(context.new_page(), has_scripts=not without)


@pytest.fixture(scope="session")
def postgres_server():
    need(INITDB, "PostgreSQL")
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database."""
    import psycopg

    name = f"test_{os.urandom(4).hex()}"
    with psycopg.connect(postgres_server.url(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return postgres_server.url(name)
