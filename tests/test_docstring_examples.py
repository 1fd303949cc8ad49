"""Every example in a docstring runs as a reader would type it, and prints what it shows."""

import doctest
import importlib
import pkgutil

import pytest

import commonscale

NAMES = [found.name for found in pkgutil.walk_packages(commonscale.__path__, "commonscale.")]
# Importing `__main__` would run the command.
MODULES = [commonscale, *(importlib.import_module(name) for name in NAMES if not name.endswith(".__main__"))]
# Each starts from an empty namespace, so that it has to import what it uses.
EXAMPLES = [found for module in MODULES for found in doctest.DocTestFinder().find(module, globs={}) if found.examples]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example_prints_what_it_shows(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    differences = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example, out=differences.append).failed == 0, "".join(differences)
