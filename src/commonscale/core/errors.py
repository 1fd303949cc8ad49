"""What goes wrong, by whose fault."""


class DataError(ValueError):
    """The ratings cannot be scored as they are. The message says where, and what to do."""


class NoRatings(DataError):
    """The source is empty."""


class OptionError(ValueError):
    """An option has an impossible value, or does not apply."""


class ConvergenceWarning(RuntimeWarning):
    """An iterative fit stopped before its scores had settled."""
