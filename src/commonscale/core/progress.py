"""Lets long work say how far it is, to whoever listens."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

listener: ContextVar[Callable[[str, int, int | None], None] | None] = ContextVar("listener", default=None)
"""The listener is told what is being done, how many of its steps are, and how many there are if that is known."""


def track(steps: Iterable[T], label: str) -> Iterator[T]:
    """Pass the steps through, and tell the listener of each one that is done."""
    tell = listener.get() or (lambda *_: None)
    total = len(steps) if isinstance(steps, Sized) else None
    tell(label, 0, total)
    for done, step in enumerate(steps, start=1):
        yield step
        tell(label, done, total)
    tell("Working", 0, None)
