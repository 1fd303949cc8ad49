"""Crossed random effects, against lme4 and against fits without contexts. `Rscript` with lme4 must be on the PATH."""

import numpy as np
import polars as pl
from harness import DATA, dataset, heading, job, row, side_by_side, timed

LME4 = """
rows <- read.csv(commandArgs(TRUE)[1])
model <- as.formula(commandArgs(TRUE)[2])
suppressMessages(library(lme4))
seconds <- system.time(lmer(model, rows))[["elapsed"]]
cat(sprintf('{"seconds": %f}\\n', seconds))
"""
MODELS = {
    "plain": "rating ~ 1 + (1|item) + (1|rater)",
    "contexts": "rating ~ 1 + (1|system) + (1|prompt) + (1|system:prompt) + (1|rater)",
}
WAYS = {
    "plain": {},
    "contexts": {"item": "system", "context": "prompt"},
    "outputs": {"item": ["system", "prompt"]},
    "systems": {"item": "system", "duplicates": "keep", "ignore": "prompt"},
}


def evaluation(n_systems, n_prompts, n_raters, per_output):
    """The path of ratings from 1 to 5, with each output's by different raters."""
    path = DATA / f"evaluation-{n_systems}-{n_prompts}-{n_raters}-{per_output}.csv"
    if not path.exists():
        rng, n_outputs = np.random.default_rng(0), n_systems * n_prompts
        steps = rng.integers(1, n_raters // per_output, (n_outputs, per_output))
        rater = ((rng.integers(n_raters, size=(n_outputs, 1)) + steps.cumsum(axis=1)) % n_raters).ravel()
        output = np.repeat(np.arange(n_outputs), per_output)
        system, prompt = np.divmod(output, n_prompts)
        parts = (system, 0.5), (prompt, 0.8), (output, 0.6), (rater, 0.5), (np.arange(len(output)), 0.6)
        felt = sum(rng.normal(0, spread, codes.max() + 1)[codes] for codes, spread in parts)
        rating = np.rint(3 + felt).clip(1, 5).astype(int)
        pl.DataFrame({"rater": rater, "system": system, "prompt": prompt, "rating": rating}).write_csv(path)
    return path


def from_frame(path, way):
    from commonscale import score

    frame = pl.read_csv(path)
    score(frame.sample(50_000, seed=0), **WAYS[way])  # loads the libraries, as R has
    return {"seconds": timed(lambda: score(frame, **WAYS[way]).items)}


def against_lme4():
    heading("ratings", "commonscale, s", "lme4, s", "times as fast")
    for name, path, way in (
        ("60,000 of 20,000 outputs", evaluation(20, 1000, 200, 3), "contexts"),
        ("100,000 of 1,000 items", dataset("100k-dense.csv"), "plain"),
    ):
        costs = side_by_side(job(from_frame, path, way), ["Rscript", "-e", LME4, path, MODELS[way]])
        ours, peer = (cost.said["seconds"] for cost in costs)
        row(name, ours, peer, peer / ours)


def against_plain_fits():
    heading("10M ratings", "with contexts, s", "plain fits of the outputs", "plain fits of the systems")
    for n_prompts, per_output in ((2000, 50), (10_000, 10), (33_333, 3)):
        path = evaluation(100, n_prompts, 20_000, per_output)
        costs = side_by_side(*(job(from_frame, path, way) for way in ("contexts", "outputs", "systems")))
        ours, *plain = (cost.said["seconds"] for cost in costs)
        row(f"{100 * n_prompts:,} outputs", ours, *(ours / seconds for seconds in plain))
