"""Invents `invented_systems.csv`: six systems' answers to 24 prompts, each marked from 1 to 7 by 3 of 12 raters."""

from pathlib import Path

import numpy as np
import polars as pl

QUALITIES = {"Alder": 5.0, "Birch": 4.9, "Cedar": 4.2, "Damson": 4.1, "Elm": 3.5, "Fir": 2.9}
TRIED_ON_EASY_PROMPTS, N_EASY_PROMPTS = "Damson", 6
N_PROMPTS, N_RATERS, RATERS_PER_ANSWER = 24, 12, 3


def invent(seed: int = 1) -> pl.DataFrame:
    """Add to each system's quality the prompt's ease, the answer's luck, the rater's leniency, and noise."""
    rng = np.random.default_rng(seed)
    ease, leniency = rng.normal(0, 0.9, N_PROMPTS), rng.normal(0, 0.5, N_RATERS)
    ease, leniency = ease - ease.mean(), leniency - leniency.mean()
    easiest, rows = np.argsort(ease)[-N_EASY_PROMPTS:], []
    for prompt in range(N_PROMPTS):
        for system, quality in QUALITIES.items():
            if system == TRIED_ON_EASY_PROMPTS and prompt not in easiest:
                continue
            answer = quality + ease[prompt] + rng.normal(0, 0.4)
            for rater in rng.choice(N_RATERS, RATERS_PER_ANSWER, replace=False):
                mark = np.clip(round(answer + leniency[rater] + rng.normal(0, 0.6)), 1, 7)
                rows.append((system, f"P{prompt + 1:02}", f"R{rater + 1:02}", int(mark)))
    return pl.DataFrame(rows, ["system", "prompt", "rater", "rating"], orient="row")


if __name__ == "__main__":
    invent().write_csv(Path(__file__).with_name("invented_systems.csv"))
