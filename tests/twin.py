"""The default method, slowly and on a dense table, straight from `docs/calibrated.md`.

A table has a row for each rater and a column for each item, with NaN where there is no rating.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components


def mean_quantile(marks, start, end):
    """The mean of one rater's quantile function from `start` to `end`."""
    edges = np.arange(len(marks) + 1) / len(marks)
    return np.diff(np.clip(edges, start, end)) @ np.sort(marks) / (end - start)


def normalised(table):
    """The normalised ratings, and each rater's trust."""
    own = [row[np.isfinite(row)] for row in table]
    n, mean, spread = np.isfinite(table).sum(1), np.nanmean(table, 1)[:, None], np.nanstd(table, 1)
    reliability, varies = (n - 1) / (n + 14), np.array([np.ptp(marks) > 0 for marks in own])
    if not varies.any():
        return table, np.ones(len(table))
    share, moved = reliability * varies / (reliability @ varies), table.copy()
    for u, i in np.argwhere(np.isfinite(table)):
        span = (own[u] < table[u, i]).mean(), (own[u] <= table[u, i]).mean()
        moved[u, i] = share @ [mean_quantile(marks, *span) for marks in own]
    blend = reliability[:, None]
    offset = (1 - blend) * (table - mean) + blend * (moved - np.nanmean(moved, 1)[:, None])
    left = n * np.nanstd(offset, 1)
    widening = np.clip((n * spread - left).sum() / (reliability @ left), 0, 0.25)
    variety = np.array([(marks[:, None] != marks).mean() for marks in own])
    effort = np.minimum(np.maximum(spread / (0.4 * share @ spread), variety / 0.6), 1) ** 4
    return mean + (1 + widening * blend) * offset, effort + (1 - effort) * (1 - reliability) ** 4


def shrunk(average, precision, prior_variance, first_guess):
    variance = 1 / (precision + 1 / prior_variance)
    centre = np.average(average, weights=precision * variance)
    offset = precision * variance * (average - centre)
    return centre, centre + offset, variance, (offset @ offset + first_guess) / (precision @ variance + 1)


def calibrated(table):
    """Each item's estimate, and the standard deviation of its error."""
    seen, total = np.isfinite(table), np.nanvar(table)
    n_u, n_i, n, guess = seen.sum(1), seen.sum(0), seen.sum(), total / 3
    s, trust = normalised(table)
    n_parts, part = connected_components(seen.T.astype(int) @ seen)
    disagreement = (n_i @ np.nanvar(s, 0) + total) / (n - len(n_i) + 1)
    s = np.nan_to_num(s)
    average, precision = trust @ s / (trust @ seen), trust @ seen / guess
    tau_q, tau_b, noise, rho = guess, guess, guess, 1.0
    for _ in range(20_000):
        before = np.append(average, [tau_q, tau_b, noise, rho])
        centre, q, v, tau_q = shrunk(average, precision, tau_q, guess)
        pull = rho**2 / max(tau_q, total - disagreement)
        y = (precision * average + pull * centre) / (precision + pull)
        lead = y - (np.bincount(part, n_i * y) / np.bincount(part, n_i))[part]
        w = np.full(len(n_u), 1 / noise)
        for _ in range(3):
            v_u = 1 / (n_u * w + 1 / tau_b)
            b = w * v_u * (seen * (s - y)).sum(1)
            squares = (seen * ((s - q - b[:, None]) ** 2 + v)).sum(1) + n_u * v_u
            w = (n_u + 10) / (squares + 10 * noise)
        weight = trust * w
        precision = weight @ seen
        average = weight @ (seen * (s - b[:, None])) / precision + b.mean()
        tau_b = (len(b) * b.var() + guess) / ((1 - v_u / tau_b).sum() + 1)
        noise = ((n - len(n_i)) * squares.sum() / n + guess) / (n - len(n_i) + 1)
        between = ((seen @ lead) ** 2 / n_u).sum()
        rho = 1.0
        if len(n_u) not in (n_parts, n) and between > 1e-18 * total * n:
            rho = min(1, max(n_i @ lead**2 - between, 0) / (n - len(n_u)) / (between / (len(n_u) - n_parts)))
        if abs(np.append(average, [tau_q, tau_b, noise, rho]) - before).max() < 1e-8:
            break

    average += n_u @ b / n
    batch = (weight / n_u) @ (seen * ((seen @ lead)[:, None] - lead)) / precision
    for _ in range(2000):
        share = 1 / (tau_q + 1 / precision)
        apart = batch - np.average(batch, weights=share)
        slope = (1 - rho) * np.clip(share @ (apart * (average - average.mean())) / (share @ apart**2 + 1e-9), 0, 1.3)
        last = tau_q
        _, q, own, tau_q = shrunk(average - slope * apart, precision, tau_q, guess)
        if abs(tau_q - last) < 1e-9:
            break

    of_leniency = (2 - rho) * weight**2 / (np.maximum(n_u * w - w * weight * (seen @ v), 0) + 1 / tau_b)
    of_part = 1 / (np.bincount(part) / tau_q + np.bincount(part, (1 / n_u) @ seen) / tau_b)
    variance = own + own**2 * ((of_leniency + 2 * weight / (n_u + 8)) @ seen) + (own * precision) ** 2 * of_part[part]
    return q + slope * apart, np.sqrt(variance)
