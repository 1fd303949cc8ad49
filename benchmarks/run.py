"""Runs the benchmarks that are named, or all, and prints Markdown tables. Let nothing else run meanwhile.

uv run --group bench python benchmarks/run.py [NAME[:CASE,CASE] ...]
"""

import sys

import accuracy
import analyses
import cluster
import contexts
import differences
import factorising
import following
import live
import paths
import peers
import planning
import reliability
import scoring
import sources
from harness import COMMAND, dataset, once

BENCHMARKS = {
    "duckdb": scoring.against_duckdb,
    "start-up": scoring.start_up,
    "growth": scoring.growth,
    "large": scoring.large,
    "sources": sources.against_loading,
    "analyses": analyses.on_a_site,
    "panel": analyses.on_a_panel,
    "paths": paths.against_plain,
    "peers": peers.against_peers,
    "lme4": contexts.against_lme4,
    "contexts": contexts.against_plain_fits,
    "factorising": factorising.against_libraries,
    "planning": planning.against_scoring,
    "live": live.on_ten_million,
    "follow": following.on_one_million,
    "spark": cluster.against_spark_sql,
    "differences": differences.against_t_tests,
    "coverage": accuracy.coverage,
    "reliability": reliability.against_peers,
    "reliability-coverage": reliability.coverage,
}

if __name__ == "__main__":
    once([*COMMAND, "score", dataset("100k-shuffled-text.csv")])  # compiles
    for argument in sys.argv[1:] or BENCHMARKS:
        name, _, cases = argument.partition(":")
        BENCHMARKS[name](*filter(None, cases.split(",")))
