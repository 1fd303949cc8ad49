"""Every public name has a numpydoc docstring that matches its signature."""

import inspect
import re
from functools import cached_property

import pytest

import commonscale

HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}$", re.MULTILINE)


def members(cls):
    """Yield the public methods and properties that a class defines, or inherits from within the package."""
    for name in dir(cls):
        owner = next((base for base in cls.__mro__ if name in vars(base)), object)
        if not name.startswith("_") and owner.__module__.startswith("commonscale"):
            member = getattr(cls, name)
            if inspect.isroutine(member) or isinstance(member, property | cached_property):
                yield f"{cls.__name__}.{name}", member


EXPORTED = {name: getattr(commonscale, name) for name in commonscale.__all__}
PUBLIC = EXPORTED | {
    name: member for cls in filter(inspect.isclass, EXPORTED.values()) for name, member in members(cls)
}
CALLABLES = {name: public for name, public in PUBLIC.items() if callable(public)}


def docstring(public):
    """Return an object's own docstring: not its base class's, nor the signature that `dataclass` puts in its place."""
    text = inspect.cleandoc(public.__doc__ or "")
    return "" if inspect.isclass(public) and text.startswith(f"{public.__name__}(") else text


def sections(public):
    _, *parts = HEADING.split(docstring(public))
    return {heading: body.strip("\n") for heading, body in zip(parts[::2], parts[1::2], strict=True)}


def described(section):
    """List the names of a section's entries that have a description. One entry may name several: `low, high`."""
    entries = re.findall(r"^([^\s:][^:\n]*)(?::.*)?\n +\S", section, re.MULTILINE)
    return [name.strip().lstrip("\\*") for entry in entries for name in entry.split(",")]


def parameters(public):
    return [name for name in inspect.signature(public).parameters if name != "self"]


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_has_a_summary(name):
    assert HEADING.split(docstring(PUBLIC[name]))[0].strip()


@pytest.mark.parametrize(
    "name", [name for name, public in CALLABLES.items() if name == "Live" or not inspect.isclass(public)]
)
def test_parameters_are_those_of_the_signature(name):
    """Of the classes, users construct only `Live`. The others are handed to them."""
    public = CALLABLES[name]
    assert sorted(described(sections(public).get("Parameters", ""))) == sorted(parameters(public))


@pytest.mark.parametrize("name", [name for name, public in CALLABLES.items() if not inspect.isclass(public)])
def test_returns_is_there_if_something_is_returned(name):
    public = CALLABLES[name]
    returns_something = inspect.signature(public).return_annotation not in (None, "None")
    assert bool(sections(public).get("Returns")) == returns_something


@pytest.mark.parametrize("name", CALLABLES)
def test_there_is_an_example(name):
    assert ">>> " in sections(CALLABLES[name]).get("Examples", "")
