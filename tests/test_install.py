"""The built package works away from the checkout, also where nothing can be written."""

import os
import shutil
import subprocess
import sys
import zipfile

from helpers import ROOT, need

import commonscale


def test_the_wheel_runs_without_a_writable_cache(tmp_path):
    need(shutil.which("uv"), "uv")
    subprocess.run(["uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    site, blocked = tmp_path / "site", tmp_path / "blocked"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    assert (site / "commonscale" / "py.typed").exists()
    # Files where the cache folders would be stop even root.
    for path in [blocked, *(package.with_name("__pycache__") for package in site.rglob("__init__.py"))]:
        path.touch()
    commonscale.simulate("site").ratings.write_csv(tmp_path / "ratings.csv")
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    command = [sys.executable, "-m", "commonscale", "score", tmp_path / "ratings.csv", "--top", "1"]
    done = subprocess.run(command, cwd=site, env=environment, capture_output=True, text=True)
    assert done.stdout.startswith("item,rank,score"), done.stderr
    assert "Compiling" in done.stderr
