"""Shards in this process, worked on by one thread per core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from itertools import chain, islice
from typing import Any, ClassVar, Concatenate, Generic, ParamSpec, Self, TypeVar

import numpy as np
import polars as pl

from commonscale.core.engine import add

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[S], R], tasks: Iterable[S], ahead: int = 2 * CORES) -> Iterator[R]:
    """Map over the tasks in threads, lazily and in order, so that memory stays bounded and sums repeat exactly."""
    tasks = iter(tasks)
    first = list(islice(tasks, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    # Having freed one large block, glibc's allocator keeps smaller ones for reuse, and spares their page faults.
    np.empty(31 << 20, np.uint8)
    with ThreadPoolExecutor(CORES) as pool:
        running: deque[Future[R]] = deque()
        for task in chain(drained(first), tasks):
            running.append(pool.submit(work, task))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def drained(values: list[S]) -> Iterator[S]:
    """Hand out a list's values while emptying it, so that each is freed as soon as it has been used."""
    values.reverse()
    while values:
        yield values.pop()


class Threads(Generic[S]):
    """The `Engine` for shards in this process."""

    is_local: ClassVar[bool] = True

    def __init__(self, shards: Iterable[S | None]) -> None:
        self.shards = [shard for shard in shards if shard is not None]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def total(self, part: Callable[Concatenate[S, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        total: R = reduce(add, self._map(part, *args, **kwargs))
        return total

    def derive(self, make: Callable[Concatenate[S, P], R | None], /, *args: P.args, **kwargs: P.kwargs) -> Any:
        return Threads(self._map(make, *args, **kwargs))

    def table(self, rows: Callable[Concatenate[S, P], pl.DataFrame], /, *args: P.args, **kwargs: P.kwargs) -> Any:
        return pl.concat(self._map(rows, *args, **kwargs))

    def _map(self, part: Callable[Concatenate[S, P], R], /, *args: P.args, **kwargs: P.kwargs) -> Iterator[R]:
        return in_parallel(lambda shard: part(shard, *args, **kwargs), self.shards)
