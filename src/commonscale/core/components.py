"""The connected components of the items, where sharing a rater connects two. They are found by union-find."""

from dataclasses import dataclass

import numpy as np

from commonscale.core.arrays import Codes, Ints
from commonscale.core.engine import Engine
from commonscale.core.kernel import kernel
from commonscale.core.shard import Shard

_NO_ROOT = 0xFFFFFFFF


def connected_components(engine: Engine[Shard]) -> Ints:
    """Give each item the number of its component, from 0."""
    root = engine.total(_forest).parent
    while not np.array_equal(root, above := root[root]):
        root = above
    component: Ints = (np.cumsum(root == np.arange(len(root))) - 1)[root]
    return component


@dataclass
class _Forest:
    """Each item's parent in a tree for each component. Adding two forests joins their trees."""

    parent: Codes

    def __add__(self, other: "_Forest") -> "_Forest":
        child = np.flatnonzero(other.parent != np.arange(len(other.parent))).astype(np.uint32)
        pairs = np.column_stack([child, other.parent[child]]).ravel()
        _join(pairs, np.arange(0, len(pairs) + 1, 2), self.parent)
        return self


def _forest(shard: Shard) -> _Forest:
    parent = np.arange(shard.n_items, dtype=np.uint32)
    _join(shard.item, shard.rater_rows, parent)
    return _Forest(parent)


@kernel
def _join(item: Codes, starts: Ints, parent: Codes) -> None:
    """Join the items of each run. The lowest code of a component is its root."""
    for run in range(len(starts) - 1):
        root = np.uint32(_NO_ROOT)
        for row in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
            other = parent[item[row]]
            if other == root:
                continue
            while parent[other] != other:
                parent[other] = parent[parent[other]]
                other = parent[other]
            if root != _NO_ROOT:
                parent[max(root, other)] = min(root, other)
            root = min(root, other)
            parent[item[row]] = root
