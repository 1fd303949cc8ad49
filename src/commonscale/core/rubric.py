"""What raters are asked to mark: the criteria, each with its weight and scale, and which end is best."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from commonscale.core.ids import key_of
from commonscale.core.options import is_finite, require

Scale = tuple[float, float]

_NUMBER = r"\s*(-?\d+(?:\.\d+)?)\s*"
_CRITERION = re.compile(rf"(.*?)(?:=([^=:]*))?(?::{_NUMBER}-{_NUMBER})?", re.S)


class Criterion(NamedTuple):
    """One thing to be marked."""

    name: str
    weight: float = 1
    low: float = 1
    high: float = 10


class Rubric(NamedTuple):
    """The criteria of a panel. A review counts as the weighted mean of its marks, as they were typed."""

    criteria: tuple[Criterion, ...] = (Criterion("Mark"),)
    lower_is_better: bool = False

    @classmethod
    def of(
        cls,
        criteria: str | Sequence[str] | Mapping[str, float] | None = None,
        scale: Scale | None = None,
        lower_is_better: bool | None = None,
        *,
        earlier: Self | None = None,
    ) -> Self:
        """Make a rubric from the user's options. What they leave open is as in the `earlier` round.

        A criterion is a name, which a weight and a scale of its own may follow: `Impact=2`, `Cost:1-5` or `Cost=2:1-5`.
        """
        base = earlier or cls()
        if scale is not None:
            require_scale(scale)
        if criteria is None:
            chosen = [Criterion(each.name, each.weight, *(scale or (each.low, each.high))) for each in base.criteria]
        else:
            texts = [criteria] if isinstance(criteria, str) else criteria
            weights = criteria if isinstance(criteria, Mapping) else {}
            chosen = [_criterion(str(text), weights.get(text, 1), scale or base.scale) for text in texts]
        names = {each.name.casefold() for each in chosen}
        require("criteria", criteria, 0 < len(names) == len(chosen), "one or more different names")
        return cls(
            tuple(Criterion(name, *map(float, numbers)) for name, *numbers in chosen),
            base.lower_is_better if lower_is_better is None else bool(lower_is_better),
        )

    @property
    def scale(self) -> Scale:
        """The shortest scale that holds those of all the criteria."""
        return min(each.low for each in self.criteria), max(each.high for each in self.criteria)

    @property
    def weights(self) -> dict[str, float]:
        return {each.name: each.weight for each in self.criteria}


def require_scale(scale: Any) -> None:
    ends = list(scale) if hasattr(scale, "__len__") else []
    is_rising = len(ends) == 2 and all(map(is_finite, ends)) and ends[0] < ends[1]
    require("scale", scale, is_rising, "two numbers, the lower first")


def _criterion(text: str, weight: Any, scale: Scale) -> Criterion:
    found = _CRITERION.fullmatch(text)
    assert found  # all but the name is optional
    name, own_weight, low, high = found.groups()
    if own_weight is not None:
        weight = float(own_weight) if re.fullmatch(_NUMBER, own_weight) else None
    low, high = scale if low is None else (float(low), float(high))
    is_sound = bool(key_of(name)) and is_finite(weight) and weight > 0 and low < high
    require("criteria", text, is_sound, "a name, with any weight above 0 and rising scale, as in Impact=2:1-5")
    return Criterion(key_of(name), weight, low, high)
