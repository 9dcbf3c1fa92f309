"""What the benchmarks of features share."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

BUILT = Path(__file__).parents[2] / "target/release"
# A child's peak memory starts from its parent's, so a small process stands between.
_WATCH = """import resource, subprocess, sys, time
start = time.perf_counter()
out = subprocess.run(sys.argv[1:], check=True, capture_output=True, text=True).stdout
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, out)"""


def process(*words: object, runs: int = 3) -> tuple[float, float, str]:
    """The seconds, peak megabytes and output of a program: the quickest of a few runs."""
    done: list[tuple[float, float, str]] = []
    while len(done) < runs and sum(run[0] for run in done) < 3:
        watched = subprocess.check_output(
            [sys.executable, "-c", _WATCH, *map(str, words)], text=True
        )
        seconds, kibibytes, out = watched.split(" ", 2)
        done.append((float(seconds), int(kibibytes) * 1.024e-3, out))
    return min(done)


def call(work: Callable[[], object]) -> float:
    """The seconds of the quickest of up to five calls."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def format_seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def loans(rows: int) -> pd.DataFrame:
    """Simulated: twelve correlated numbers on several scales, one with gaps, and two categories."""
    random = np.random.default_rng(7)
    X = random.normal(size=(rows, 12)) + 0.7 * random.normal(size=(rows, 1))
    region, job = random.integers(0, 5, rows), random.zipf(1.5, rows) % 12
    score = X @ np.linspace(-0.6, 0.5, 12) + 0.2 * region - 0.05 * job - 1.5
    X = np.c_[np.exp(X[:, :3] + 8), X[:, 3:]].round(3)
    X[random.random(rows) < 0.03, 0] = np.nan
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(12)])
    y = (score + random.logistic(size=rows) > 0).astype(int)
    return frame.assign(
        region=np.array(list("NSEWC"))[region], job=np.array(list("abcdefghijkl"))[job], y=y
    )
