"""What every scoring method is, and what all other code may ask of one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from commonscale.core.arrays import Floats, Ints
from commonscale.core.barycenter import QuantileFunction, QuantileMethod, jumps
from commonscale.core.errors import OptionError
from commonscale.core.fit import Fit
from commonscale.core.messages import Message
from commonscale.core.options import Options, require, require_count
from commonscale.core.ratings import Ratings
from commonscale.methods.incremental import IncrementalFit
from commonscale.methods.ranking import Ranking, places
from commonscale.methods.rescaling import Stretch


class Caveats(NamedTuple):
    """A method's weak spots. The notes mention each one where the data runs into it."""

    ignores_leniency: bool = False
    """It takes a harsh rater's marks and a generous one's alike."""
    ignores_sample_size: bool = True
    """One lucky rating can top its list."""
    assumes_even_batches: bool = False
    """It takes every rater to have seen items of average quality."""
    lone_rating: str = ""
    """What it wrongly makes of a rater's only rating, to complete "The method ..."."""
    constant_rater: str = "That ranks nothing."
    """What it makes of raters who give every item one mark."""
    lone_favourite: str = "That can decide the winner."
    """What comes of a rater who gives one item a top mark, and all others the lowest."""
    unbounded_weights: str = ""
    """What to say where some rater's weight dwarfs all others."""


@dataclass(frozen=True, kw_only=True)
class Method(Options, ABC):
    """A way to score ratings. Its fields are its options, which `commonscale.score` describes.

    A subclass needs a `name`, a `summary`, a `description` and `fit`. All else has a default.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    """What it is, in one line for a list of the methods."""
    description: ClassVar[str]
    """What its score is, in one sentence for a reader who knows no statistics."""
    caveats: ClassVar[Caveats] = Caveats()
    always_rescales: ClassVar[bool] = False
    has_posterior: ClassVar[bool] = False
    """Whether its fits give intervals and draws by themselves. Other methods get them from the bootstrap."""
    has_margins: ClassVar[bool] = False
    """Whether `margins` gives it intervals by a formula. The bootstrap replaces those, if it is asked for."""
    is_incremental: ClassVar[bool] = False
    """Whether `incremental` can follow changes, as live scores need."""
    takes_weights: ClassVar[bool] = False
    """Whether its definition lets single ratings count for more than others."""
    needs_raters: ClassVar[bool] = False
    """Whether it cannot score ratings without knowing who gave each."""
    reproducibility: ClassVar[float] = 1e-13
    """Two fits of the same ratings differ by less than this share of the largest score."""

    rescale: bool = False
    quantile_method: QuantileMethod | None = None
    confidence_level: float | None = None
    bootstrap: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        level, to_method = self.confidence_level, f"to the {self.name} method"
        require("confidence_level", level, level is None or 0 < level < 1, "between 0 and 1, such as 0.95")
        if self.always_rescales:
            self.refuse("rescale", because=f"{to_method}, which always rescales")
        elif not self.rescale:
            self.refuse("quantile_method", because=f"{to_method} without rescaling")
        if self.has_posterior:
            self.refuse("bootstrap", because=f"{to_method}, which always has intervals")
        elif self.bootstrap is not None:
            require_count("bootstrap", self.bootstrap, least=2)
        elif not self.has_margins:
            without = Message("reason", "{to_method} without {--bootstrap}", to_method=to_method)
            self.refuse("confidence_level", because=without)

    @abstractmethod
    def fit(self, ratings: Ratings) -> Fit:
        """Estimate the items' qualities, by mapping pure functions over the shards and adding the results."""

    def require_weights(self) -> None:
        """Raise an error if the method cannot let single ratings count for more than others."""
        if not self.takes_weights:
            raise OptionError(
                "method_has_no_weights",
                "The published definition of the {method} method has no weights, so it cannot take {--weight} or "
                "{--half-life}. The default method can.",
                method=self.name,
            )

    def quick_fit(self, ratings: Ratings) -> Fit:
        """Fit for a comparison, which needs many fits and only their ranks. A slow method may stop early."""
        return self.fit(ratings)

    def incremental(self, fitted: "Fitted", codes: Ints, n_items: int) -> IncrementalFit:
        """Prepare a fit to follow changes. Its items have these `codes` among `n_items`."""
        return IncrementalFit(fitted.fit)

    def scores(self, fitted: "Fitted", below: Ints, through: Ints) -> Floats:
        """Turn the estimates into scores. For each, so many estimates are `below` it, and `through` are not above."""
        return fitted.on_scale(fitted.fit.estimate)

    def margins(self, fitted: "Fitted") -> Floats:
        """Give how far each item's interval reaches to either side, or NaN where the ratings cannot tell."""
        return np.full(len(fitted.fit.estimate), np.nan)

    def extra_columns(self, ranked: Ranking) -> dict[str, Floats]:
        """Give any further columns for the table of items, on the scale of the ratings."""
        return {}

    def describe(self, ratings: Ratings) -> str:
        """Say in plain words what a score is, for these ratings."""
        return self.description

    @classmethod
    def own_options(cls) -> list[str]:
        """Give the options that shape this method's estimates, as opposed to those that any method has."""
        own = [name for name in cls.names() if name not in Method.names()]
        return [*own, "quantile_method"] if cls.always_rescales else own

    @property
    def is_rescaled(self) -> bool:
        return self.rescale or self.always_rescales

    @property
    def coverage(self) -> float:
        """The share of intervals that should hold the truth."""
        return self.confidence_level or 0.95

    def consensus(self, ratings: Ratings) -> QuantileFunction:
        """Compute Raban's consensus scale: `Q(p)` is the mean over raters of their own `Q_u(p)`."""
        ratings.require_raters("The consensus scale")
        total = ratings.engine.total(jumps, ratings.summary.sizes)
        return QuantileFunction.barycenter(total, ratings.summary.n_raters, self.quantile_method or "inverted_cdf")


@dataclass(frozen=True)
class Fitted:
    """Some ratings, a method, and what it found in them. Higher is better here, whatever the user's scale."""

    ratings: Ratings
    method: Method
    fit: Fit

    @classmethod
    def of(cls, ratings: Ratings, method: Method) -> "Fitted":
        if ratings.summary.weighted is not None:
            method.require_weights()
        fit = method.fit(ratings)
        if method.rescale:  # now, while the shards are at hand
            fit = replace(fit, consensus=method.consensus(ratings))
        return cls(ratings, method, fit)

    @cached_property
    def consensus(self) -> QuantileFunction:
        return self.fit.consensus or self.method.consensus(self.ratings)

    @cached_property
    def ranking(self) -> Ranking:
        below, through = places(self.fit, self.ratings.summary.range)
        return Ranking(self.fit.estimate, len(through) - through + 1, self.method.scores(self, below, through))

    def on_scale(self, values: Floats) -> Floats:
        """Rescale or clip estimates, or the ends of their intervals, as the options and the fit ask."""
        if self.method.rescale:
            return self._stretch(values)
        return values if self.fit.bounds is None else values.clip(self.fit.bounds.low, self.fit.bounds.high)

    @cached_property
    def _stretch(self) -> Stretch:
        return Stretch.fitted_to(self.fit.estimate, self.consensus, self.ratings.bounds)
