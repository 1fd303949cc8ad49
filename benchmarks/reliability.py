"""Alpha and the ICC: their speed beside krippendorff's and pingouin's, and how often their intervals hold the truth."""

import numpy as np
import pandas as pd
from harness import heading, job, row, side_by_side, timed

import commonscale

# The peer, and the raters and items of a complete table. pingouin takes no other.
RACES = [("krippendorff", 20, 5_000), ("krippendorff", 200, 10_000), ("pingouin", 10, 100), ("pingouin", 20, 2_000)]
# The raters, the items, and each item's numbers of raters.
DESIGNS = {
    "complete": (8, 30, [8]),
    "three judges": (3, 100, [2, 3, 3]),
    "small panel": (8, 20, [3]),
    "panel": (25, 70, [3]),
    "pairs": (15, 200, [2]),
    "uneven": (60, 150, [1, 2, 2, 2, 3, 3, 5, 10, 40]),
    "one-time raters": (1_500, 150, [3]),
}
LENIENCY = 0.2  # its share of the variance


def invent(rng, n_raters, n_items, sizes, item_share, leniency):
    """Draw normal ratings whose variance is 1, of which the items have `item_share`."""
    counts = rng.choice(sizes, n_items)
    rater = np.concatenate([rng.choice(n_raters, count, replace=False) for count in counts])
    item = np.repeat(np.arange(n_items), counts)
    noise = rng.normal(0, np.sqrt(1 - LENIENCY - item_share), len(item))
    rating = rng.normal(0, np.sqrt(item_share), n_items)[item] + leniency[rater] + noise
    return pd.DataFrame({"rater": rater, "item": item, "rating": rating})


def ours(frame):
    return commonscale.score(frame, method="mean").agreement()


def by_krippendorff(frame):
    from krippendorff import alpha

    table = frame.pivot(index="rater", columns="item", values="rating").to_numpy()
    return [alpha(table, level_of_measurement=level) for level in ("interval", "ordinal")]


def by_pingouin(frame):
    from pingouin import intraclass_corr

    return intraclass_corr(frame, "item", "rater", "rating")


def one_side(name, n_raters, n_items):
    """Time one library from a long frame of stars. Ours gives every statistic, and each peer only its own."""
    run = {"ours": ours, "krippendorff": by_krippendorff, "pingouin": by_pingouin}[name]
    rng = np.random.default_rng(0)
    frame = invent(rng, n_raters, n_items, [n_raters], 0.4, rng.normal(0, np.sqrt(LENIENCY), n_raters))
    frame["rating"] = (frame["rating"] + 3).round().clip(1, 5)
    run(frame.head(20_000))
    said = {"seconds": timed(lambda: run(frame))}
    if name == "ours":
        said["once scored"] = timed(commonscale.score(frame, method="mean").agreement)
    return said


def against_peers():
    heading("peer", "raters", "items", "the peer, ms", "score and agreement, ms", "times as fast", "agreement, ms")
    for peer, *shape in RACES:
        costs = side_by_side(job(one_side, peer, *shape), job(one_side, "ours", *shape))
        theirs, own = (1000 * cost.said["seconds"] for cost in costs)
        row(peer, *shape, theirs, own, theirs / own, 1000 * costs[1].said["once scored"])


def coverage(runs=400):
    heading("design", "items' share", "alpha", "ICC of one", "consistency")
    for name, (n_raters, n_items, sizes) in DESIGNS.items():
        for share in (0.1, 0.6):
            rng, held = np.random.default_rng(0), []
            for _ in range(int(runs)):
                leniency = rng.normal(0, np.sqrt(LENIENCY), n_raters)
                found = ours(invent(rng, n_raters, n_items, sizes, share, leniency))
                # Alpha's interval is for these raters, and the ICC's for others like them.
                noise = 1 - LENIENCY - share
                alpha = 1 - (noise + leniency.var(ddof=1)) / (share + noise + leniency.var())
                consistency = share if found.consistency.name == "ICC(1,1)" else share / (share + noise)
                truths = (found.alpha, alpha), (found.icc, share), (found.consistency, consistency)
                held.append([estimate.low <= truth <= estimate.high for estimate, truth in truths])
            row(name, share, *(f"{rate:.1%}" for rate in np.mean(held, axis=0)))
