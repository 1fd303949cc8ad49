"""The compact letter display, in which two items share a letter exactly if they cannot be told apart."""

from string import ascii_letters

import numpy as np

from commonscale.core.arrays import Mask


def compact_letters(differ: Mask) -> list[str]:
    """Give each item's letters, from a symmetric table of which items differ. The first item has "a".

    Each letter marks a clique of items that do not differ. The fewest cliques are hard to find, so they grow greedily.
    """
    unmarked, cliques = ~differ, []
    while unmarked.any():
        cliques.append(clique := _clique_around(np.argwhere(unmarked)[0].tolist(), differ))
        unmarked[np.ix_(clique, clique)] = False
    letters = [""] * len(differ)
    for number, clique in enumerate(sorted(cliques)):
        lap, place = divmod(number, len(ascii_letters))
        for item in clique:
            letters[item] += f"{ascii_letters[place]}{lap or ''}"
    return letters


def _clique_around(pair: list[int], differ: Mask) -> list[int]:
    """Add to a pair, in order, every item that differs from none of the members so far."""
    members, barred = [], differ[pair[0]] | differ[pair[1]]
    for item in range(len(differ)):
        if not barred[item]:
            members.append(item)
            barred |= differ[item]
    return members
