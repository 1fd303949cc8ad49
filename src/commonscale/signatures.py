"""Ties the keywords of the public functions to the options behind them."""

import inspect
import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from commonscale.core.options import does_not_apply
from commonscale.methods import METHOD_OPTIONS, METHODS, Method, method_named
from commonscale.reading.options import ReadingOptions

P = ParamSpec("P")
R = TypeVar("R")

ALL_OPTIONS = ["method", *METHOD_OPTIONS, *ReadingOptions.names()]


def reading_options(arguments: dict[str, Any]) -> ReadingOptions:
    """Pick the options for reading out of a public function's arguments."""
    return ReadingOptions(**{name: arguments[name] for name in ReadingOptions.names() if name in arguments})


def chosen_method(arguments: dict[str, Any]) -> Method:
    """Make the method that a public function's arguments ask for."""
    options = {name: arguments[name] for name in METHOD_OPTIONS if name in arguments}
    return method_named(arguments["method"], **options)


def explains_keywords(because: str = "here") -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a function say why it refuses an option that `score` has, and suggest the keyword that a typo meant."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        known = inspect.signature(function).parameters

        @wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            for name in kwargs:
                if name in ALL_OPTIONS and name not in known:
                    raise does_not_apply(name, because)
                if name not in known:
                    advice = "".join(f" Did you mean {meant!r}?" for meant in get_close_matches(name, known, n=1))
                    caller = function.__qualname__.removesuffix(".__init__")
                    raise TypeError(f"{caller}() has no option {name!r}.{advice}")
            return function(*args, **kwargs)

        return checked

    return decorate


def lists_methods(function: Callable[P, R]) -> Callable[P, R]:
    """Add the registry's methods to a function's help, before its parameters."""
    methods = "".join(f"    - ``{name}``: {method.summary}\n" for name, method in METHODS.items())
    text = inspect.cleandoc(function.__doc__ or "")
    function.__doc__ = text.replace("\nParameters\n", f"\nThe methods are:\n\n{methods}\nParameters\n", 1)
    return function


def descriptions(function: Callable[..., Any]) -> dict[str, str]:
    """Give the text that a function's numpydoc docstring has for each of its parameters, on one line."""
    parameters = (inspect.getdoc(function) or "").partition("Parameters\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^(\w+)(?: : .*)?\n((?:    .*\n?)+)", parameters, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}
