"""The errors and warnings that users can catch."""

from typing import Any

from commonscale.core.messages import Message


class _Error(ValueError):
    """An error whose text is a `Message`. It takes that message, or the arguments that make one."""

    message: Message
    """The text, with its kind and the ids and options that it is about."""

    def __init__(self, kind: str, template: str = "", /, **fields: Any) -> None:
        self.message = kind if isinstance(kind, Message) else Message(kind, template, **fields)
        super().__init__(self.message)


class DataError(_Error):
    """The ratings cannot be scored as they are. The message says where, and what to do.

    It is a `ValueError`, whose ``message`` is a `Message`.

    Examples
    --------
    >>> import commonscale
    >>> try:
    ...     commonscale.score({"item": ["A", "B"], "rating": [4, 77]}, scale=(1, 10))
    ... except commonscale.DataError as error:
    ...     print(error.message.options)
    ['scale', 'missing']
    """


class NoRatings(DataError):
    """The source holds no rating."""


class OptionError(_Error):
    """An option has an impossible value, or does not apply to the method or the source.

    It is a `ValueError`, whose ``message`` is a `Message`.

    Examples
    --------
    >>> import commonscale
    >>> try:
    ...     commonscale.score({"item": ["A"], "rating": [4]}, method="mean", prior_mean=3)
    ... except commonscale.OptionError as error:
    ...     print(error)
    prior_mean= does not apply to the mean method, only to 'bayesian'.
    """


class ConvergenceWarning(RuntimeWarning):
    """An iterative fit stopped before it had converged, so its scores are approximate.

    Examples
    --------
    >>> import warnings
    >>> import commonscale
    >>> with warnings.catch_warnings(action="error", category=commonscale.ConvergenceWarning):
    ...     result = commonscale.score(commonscale.simulate("panel").ratings)
    """
