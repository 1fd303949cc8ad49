"""Codes each pair of an item and a context as one output, so that only repeats of an output are merged."""

import numpy as np

from commonscale.core.contexts import Contexts
from commonscale.reading.parse.coded import CodedRatings, renumbered
from commonscale.writing.compound_ids import flattened


def as_outputs(coded: CodedRatings) -> Contexts | None:
    """Make each output an item of its own that bears its item's id, in place. Give None if there are no contexts."""
    if "context" not in coded.ids:
        return None
    item_ids, (context_ids, _) = coded.ids["item"], flattened(coded.ids.pop("context"), lambda frame: frame)
    n_contexts, chunks = len(context_ids), coded.chunks
    keys = [chunk.codes["item"].astype(np.int64) * n_contexts + chunk.codes.pop("context") for chunk in chunks]
    used, output = renumbered(np.concatenate(keys), len(item_ids) * n_contexts)
    for chunk, codes in zip(chunks, np.split(output, np.cumsum(list(map(len, keys)))[:-1]), strict=True):
        chunk.codes["item"] = codes
    contexts = Contexts(context_ids, *np.divmod(used, n_contexts))
    coded.ids["item"] = item_ids.gather(contexts.item)
    return contexts
