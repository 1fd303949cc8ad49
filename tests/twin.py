"""The default method, slowly and on a dense table, straight from `docs/calibrated.md`.

A table has a row for each rater and a column for each item, with NaN where there is no rating.
"""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from scipy import optimize, stats
from scipy.sparse.csgraph import connected_components
from scipy.special import log_ndtr


def ramp(value, start, end):
    return np.clip((value - start) / (end - start), 0, 1)


def openness(n_i, n_raters):
    return ramp(n_i.std() / n_i.mean(), 0.8, 1.3) * ramp(n_raters, 50, 150)


def softly(values, low, high, slope):
    return (1 - slope) * np.clip(values, low, high) + slope * values


def shrunk(average, precision, prior_variance, first_guess):
    variance = 1 / (precision + 1 / prior_variance)
    centre = np.average(average, weights=precision * variance)
    offset = precision * variance * (average - centre)
    return centre, centre + offset, variance, (offset @ offset + first_guess) / (precision @ variance + 1)


def kept_shares(table):
    """The share of its weight that each rating keeps, and 0 where there is none."""
    z, seen = (table - np.nanmean(table)) / np.nanstd(table), np.isfinite(table)
    n_u, n_i, means, low, high = seen.sum(1), seen.sum(0), np.nanmean(z, 0), np.nanmin(z), np.nanmax(z)
    cohort = np.minimum(np.log2(n_u).astype(int), 8)
    cells = [cell for own in set(cohort) for column in z[cohort == own].T if len(cell := column[np.isfinite(column)])]
    noise = (sum(len(cell) * cell.var() for cell in cells) + 0.5) / (seen.sum() - len(cells) + 1)
    tau = 1 / 3
    for _ in range(8):
        centre, _, _, tau = shrunk(means, n_i / noise, tau, 1 / 3)
    levelled = (
        z
        - np.array([np.nansum((z - means)[cohort == own]) / (n_u[cohort == own].sum() + 100) for own in cohort])[
            :, None
        ]
    )
    bands = [
        (first <= cohort) & (cohort <= last)
        for first, last in combinations_with_replacement(sorted(set(cohort)), 2)
        if last < cohort.max() and n_u[(cohort > last) | ((cohort >= 4) & (cohort < first))].sum() >= 0.1 * n_u.sum()
    ]
    kept, prior_odds = seen * 1.0, 1e-3 * 4 ** openness(n_i, len(n_u)) / max(len(bands), 1) ** 0.5
    for i in range(len(n_i)):
        odds = []
        for band in bands:
            inside, outside = seen[:, i] & band, seen[:, i] & ~band
            if (k := inside.sum()) >= 3 and (inside & (cohort == cohort[band].max())).sum() >= 0.1 * k:
                rest, expected = outside.sum() + noise / tau, n_u[band].sum() / n_u[~band].sum() * (outside.sum() + 1)
                many, chance = max(k, expected), 2 / (2 + expected)
                usual = (many + 1) * chance**2 * (1 - chance) ** many
                by_count = 1 / (usual * 7 * many + np.exp(-9 * ramp(len(n_u), 50, 150)))
                gap = levelled[inside, i].mean() - (levelled[outside, i].sum() + noise / tau * centre) / rest
                variance = noise / k + noise / rest + 0.2**2
                if k <= 2.5 * expected and gap**2 <= 6 * variance:
                    continue
                honest = (1 + gap**2 / variance / 50) ** -25.5 / np.sqrt(2 * np.pi * variance)
                aim = z[inside, i].mean() + gap * (1 / max(1 - expected / k, 0.5) - 1)
                aimed = 0.5 / (high - low) + np.exp(-4 * min(abs(high - aim), abs(aim - low)))
                odds.append((prior_odds * by_count * aimed * (1 - np.exp(-((gap / 0.8) ** 4))) / honest, inside, rest))
        if odds:
            total, (_, inside, rest) = sum(each[0] for each in odds), max(odds, key=lambda each: each[0])
            discount = 0.98 * ramp(total / (1 + total), 0.5, 0.9)
            kept[inside, i] = (1 - discount) * rest / (rest + discount * inside.sum())
    return kept


def normalised(table):
    """The normalised ratings, and each rater's trust."""
    own = [np.sort(row[np.isfinite(row)]) for row in table]
    n, mean, spread = np.isfinite(table).sum(1), np.nanmean(table, 1)[:, None], np.nanstd(table, 1)
    reliability, varies = (n - 1) / (n + 14), np.array([np.ptp(marks) > 0 for marks in own])
    if not varies.any():
        return table, np.ones(len(table))
    share, moved = reliability * varies / (reliability @ varies), table.copy()

    @cache
    def consensus_between(start, end):
        areas = [np.diff(np.clip(np.arange(len(marks) + 1) / len(marks), start, end)) @ marks for marks in own]
        return share @ areas / (end - start)

    for u, i in np.argwhere(np.isfinite(table)):
        moved[u, i] = consensus_between((own[u] < table[u, i]).mean(), (own[u] <= table[u, i]).mean())
    blend = reliability[:, None]
    offset = (1 - blend) * (table - mean) + blend * (moved - np.nanmean(moved, 1)[:, None])
    left = n * np.nanstd(offset, 1)
    offset *= 1 + blend * np.clip((n * spread - left).sum() / (reliability @ left), 0, 0.25)
    for u in np.flatnonzero(n > 2):
        ordered, k = np.sort(offset[u])[: n[u]], n[u]
        reach = stats.norm.ppf((k - 0.375) / (k + 0.25)) + 1.25
        low, high = (
            rest.mean()
            + side * reach * np.sqrt(((k - 1) * rest.var() + 0.5 * (share @ spread) ** 2) / (k - 1.5) * k / (k - 1))
            for side, rest in ((-1, ordered[1:]), (1, ordered[:-1]))
        )
        offset[u] = softly(offset[u], min(low, 0), max(high, 0), 0.25)
    variety = np.array([(marks[:, None] != marks).mean() for marks in own])
    effort = np.minimum(np.maximum(spread / (0.4 * share @ spread), variety / 0.6), 1) ** 4
    return mean + offset, effort + (1 - effort) / (1 + (n / 7) ** 4)


def posterior_moments(location, variance, ceiling, blur):
    """The mean, variance and third central moment of a normal bump times a soft ceiling, by quadrature."""
    quality = location[:, None] + np.sqrt(variance)[:, None] * np.linspace(-14, 8, 2001)
    logs = (
        log_ndtr((ceiling[:, None] - quality) / blur**0.5) - (quality - location[:, None]) ** 2 / variance[:, None] / 2
    )
    weights = np.exp(logs - logs.max(1, keepdims=True))
    mean = np.average(quality, 1, weights)
    return mean, *(np.average((quality - mean[:, None]) ** power, 1, weights) for power in (2, 3))


def posterior(average, noise, fitting_offset, offset, popularity, top):
    """Each item's skew-normal posterior, with all in standard deviations of the ratings."""

    def given(parameters, shift):
        (intercept, ceiling), (tau, blur, thin, popular, rise) = parameters[:2], np.exp(parameters[2:])
        location = shift + intercept + np.where(popularity < 0, thin, popular) * popularity
        ceiling, reliability = ceiling + rise * popularity, tau / (tau + noise)
        after = location + reliability * (average - location), reliability * noise, ceiling, blur
        likelihood = -(np.log(tau + noise) + (average - location) ** 2 / (tau + noise)) / 2
        likelihood += log_ndtr((ceiling - after[0]) / np.sqrt(blur + after[1])) - log_ndtr(
            (ceiling - location) / np.sqrt(blur + tau)
        )
        return after, likelihood.sum()

    centre = np.array([0, top, *np.log([1 / 3, 0.09, 0.05, 0.05, 0.03])])
    deviation = np.array([10, 1, 2**0.5, 1, 1, 1, 0.5])
    best = optimize.minimize(
        lambda x: x @ x / 2 - given(centre + deviation * x, fitting_offset)[1], np.zeros(7), jac="3-point"
    )
    return given(centre + deviation * best.x, offset)[0]


def calibrated(table):
    """Each item's estimate, and the ends of its 95% interval."""
    seen, overall, total = np.isfinite(table), np.nanmean(table), np.nanvar(table)
    n_u, n_i, n, guess, unit = seen.sum(1), seen.sum(0), seen.sum(), total / 3, total**0.5
    kept, (s, trust) = kept_shares(table), normalised(table)
    how_open = openness(kept.sum(0), len(n_u))
    ends = np.nanmin(table) - (1 - how_open) * unit / 2, np.nanmax(table) + (1 - how_open) * unit / 2
    n_parts, part = connected_components(seen.T.astype(int) @ seen)
    disagreement = (n_i @ np.nanvar(s, 0) + total) / (n - len(n_i) + 1)
    s = np.nan_to_num(s)
    average, precision = trust @ (kept * s) / (trust @ kept), trust @ kept / guess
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
        precision = weight @ kept
        average = weight @ (kept * (s - b[:, None])) / precision + b.mean()
        tau_b = (len(b) * b.var() + guess) / ((1 - v_u / tau_b).sum() + 1)
        noise = ((n - len(n_i)) * squares.sum() / n + guess) / (n - len(n_i) + 1)
        between = ((seen @ lead) ** 2 / n_u).sum()
        rho = 1.0
        if len(n_u) not in (n_parts, n) and between > 1e-18 * total * n:
            rho = min(1, max(n_i @ lead**2 - between, 0) / (n - len(n_u)) / (between / (len(n_u) - n_parts)))
            rho += (0.3 - rho) * 2 / (2 + min(n - len(n_u), len(n_u) - n_parts))
        if abs(np.append(average, [tau_q, tau_b, noise, rho]) - before).max() < 1e-8:
            break

    average += n_u @ b / n
    weight = trust * np.minimum(w, 1.25 * n_u @ w / n)
    converted = s - b[:, None] + b.mean() + n_u @ b / n
    for _ in range(3):
        _, q, variance, _ = shrunk(average, precision, tau_q, guess)
        low, high = (np.clip(q + side * 2 * np.sqrt(noise + variance), *ends) for side in (-1, 1))
        precision = weight @ kept
        average = weight @ (kept * softly(converted, low, high, 0.2)) / precision
    others = (weight / n_u) @ (kept * ((seen @ lead)[:, None] - lead)) / precision
    batch = (weight * (seen @ lead) * (n_u - 1) / n_u**2) @ kept / precision
    for _ in range(2000):
        share, last = 1 / (tau_q + 1 / precision), tau_q
        apart = others - np.average(others, weights=share)
        slope = (1 - rho) * np.clip(
            (share @ (apart * (average - average.mean())) + 2.8) / (share @ apart**2 + 4), 0, 1.3
        )
        tau_q = shrunk(average - slope * apart, precision, tau_q, guess)[3]
        if abs(tau_q - last) < 1e-9:
            break
    a, p = (average - overall) / unit, precision * total
    offsets = (slope * (each - others.mean()) / unit for each in (others, batch))
    location, variance, *ceiling = posterior(
        a, 1 / p, *offsets, how_open * np.log(kept.sum(0) / 8), (np.nanmax(table) - overall) / unit
    )
    mean, own, _ = posterior_moments(location, variance, *ceiling)
    stars, needed = ((kept * np.nan_to_num(table)).sum(0) / kept.sum(0) - overall) / unit, 0.1 * np.sqrt(kept.sum(0))
    floor, cap = 0.05 * stars - 4 * np.maximum(needed - stars, 0), 0.05 * stars + 4 * np.maximum(needed + stars, 0)
    mean += how_open * (np.clip(mean, floor, cap) - mean)

    prior_weight = 1 / own - p
    prior_mean = mean + (mean - a) * p / prior_weight
    of_leniency = (
        (weight**2 / (np.maximum(n_u * w - w * weight * (seen @ v), 0) + 1 / tau_b)) @ kept / precision**2 / total
    )
    overlap = 1 + (1 - rho) * (0.6 + 2.8 / np.maximum(n_i - 1, 1) ** 3)
    of_level = 1 / np.bincount(part, prior_weight + (1 / n_u) @ kept * total / tau_b)[part]
    gain = 1 - own * prior_weight * rho
    whole = own + gain**2 * (overlap * of_leniency + of_level) + own**2 * total * ((2 * weight / (n_u + 8)) @ kept)
    whole += 0.18 / (1 + (n - len(n_i)) / 5) * (a - prior_mean) ** 2
    middle, spread, third = posterior_moments(location, variance * whole / own, *ceiling)
    shape = np.maximum(-third / spread**1.5 / 3, 1e-4)
    mirrored = stats.lognorm(shape)
    low, high = (
        middle - spread**0.5 * (mirrored.ppf(end) - mirrored.mean()) / mirrored.std() for end in (0.975, 0.025)
    )
    return tuple(overall + unit * each for each in (mean, np.minimum(low, mean), np.maximum(high, mean)))
