"""The scoring methods, and the registry through which all other code finds them.

To add a method, write a module here whose `METHOD` is a subclass of `Method`, and add its name to `MethodName`. The
module has the method's name, with underscores for hyphens.
"""

from importlib import import_module
from typing import Any, Literal, get_args

from commonscale.core.formatting import listing
from commonscale.core.options import does_not_apply, require_type
from commonscale.methods.base import Fitted, Method

MethodName = Literal[
    "calibrated",
    "rating-estimator",
    "bayesian",
    "mean",
    "zscore",
    "p910",
]

METHODS: dict[str, type[Method]] = {
    name: import_module(f"{__name__}.{name.replace('-', '_')}").METHOD for name in get_args(MethodName)
}
DEFAULT_METHOD = next(iter(METHODS))
METHOD_OPTIONS = list(dict.fromkeys(option for method in METHODS.values() for option in method.names()))
"""The names of the options that some method has."""

__all__ = [
    "DEFAULT_METHOD",
    "METHODS",
    "METHOD_OPTIONS",
    "Fitted",
    "Method",
    "MethodName",
    "every_method",
    "method_named",
]


def method_named(name: str, **options: Any) -> Method:
    """Make the method of that name. An option that is None was not given."""
    require_type("method", name, MethodName)
    given = {option: value for option, value in options.items() if value is not None}
    for option in given:
        if option not in METHODS[name].names():
            owners = [method.name for method in METHODS.values() if option in method.names()]
            raise does_not_apply(option, f"to the {name} method, only to {listing(owners)}")
    return METHODS[name](**given)


def every_method(**options: Any) -> list[Method]:
    """Make all methods, each with those of the options that shape its own estimates, and with the seed."""
    return [
        method(**{name: value for name, value in options.items() if name in (*method.own_options(), "seed")})
        for method in METHODS.values()
    ]
