"""Checks options against their annotations. `commonscale.score` describes what each one means."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from commonscale.core.errors import OptionError
from commonscale.core.formatting import listing, quoted
from commonscale.core.messages import Option


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of a dataclass whose fields are options. A default of None means that the data or the method decides."""

    def __post_init__(self) -> None:
        for option in fields(self):
            if (value := getattr(self, option.name)) is not None or option.default is not None:
                require_type(option.name, value, option.type)

    @classmethod
    def names(cls) -> list[str]:
        return [option.name for option in fields(cls)]

    def given(self) -> dict[str, Any]:
        """Give the options that differ from their defaults."""
        values = ((option, getattr(self, option.name)) for option in fields(self))
        return {
            option.name: value
            for option, value in values
            if value is not None and (option.default is None or value != option.default)
        }

    def refuse(self, *names: str, because: object) -> None:
        """Raise an error if any of these options was given. `because` completes "... does not apply"."""
        for name in self.given():
            if name in names:
                raise does_not_apply(name, because)


def does_not_apply(name: str, because: object) -> OptionError:
    return OptionError(
        "option_does_not_apply", "{option} does not apply {because}.", option=Option(name), because=because
    )


def value_type(annotation: Any) -> Any:
    """Give the one type that an annotation allows besides None, or `object` if it allows several."""
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    kind, *others = (member for member in members if member is not NoneType)
    return object if others else kind


def choices_of(annotation: Any) -> tuple[str, ...]:
    """Give the values that a `Literal` annotation allows. Any other annotation has none."""
    kind = value_type(annotation)
    return get_args(kind) if get_origin(kind) is Literal else ()


def require_type(name: str, value: Any, annotation: Any) -> None:
    """Check a choice, a switch or a number. Options of other types are checked where they are used."""
    kind = value_type(annotation)
    if choices := choices_of(kind):
        require(name, value, value in choices, listing(choices, most=len(choices), last="or"))
    elif kind is int:
        require_count(name, value, least=0)
    elif kind is bool:
        require(name, value, value in (True, False), "True or False")
    elif kind is float:
        require(name, value, is_finite(value), "a finite number")


def require_count(name: str, value: Any, least: int = 1) -> None:
    require(name, value, isinstance(value, Integral) and int(value) >= least, f"a whole number from {least}")


def require(name: str, value: Any, holds: bool, expected: str) -> None:
    """Raise an error that says what the option must be, unless the condition holds."""
    if not holds:
        raise OptionError(
            "bad_option_value",
            "{option} must be {expected}, not {value}.",
            option=Option(name),
            expected=expected,
            value=quoted(value),
        )


def is_finite(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
