"""Runs every CPU benchmark, one after another."""

import subprocess
import sys

BENCHMARKS = (
    "thesis_year",
    "reading",
    "wide",
    "boosting",
    "scaling",
    "interfaces",
    "research",
    "in_memory",
    "explanations",
    "portfolios",
    "strategies speed",
    "signals",
    "factor_models",
    "size_and_power",
    "distil",
    "classify",
    "clusters",
    "scale_out",
    "long_study --preset thesis --models ols,pls,pcr,enet,rf",
    "long_study --preset thesis --years 1987 2001 2016",
    "long_study --preset default --years 1987 2016",
    "long_study --preset gkx",
)

for benchmark in BENCHMARKS:
    print(f"## {benchmark}\n", flush=True)
    subprocess.run([sys.executable, "-m", *f"benchmarks.{benchmark}".split()], check=True)
