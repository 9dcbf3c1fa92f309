"""Thread scaling: each problem's default fit on one thread, and its speed-up on more.

    scaling.py [PROBLEM...] [--program PATH]

The speed-up on 16 threads is always estimated, from the tasks' durations on one thread. It is also
measured if the machine has 16 cores. The means are over the fits that take over half a second.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import problems
import scipy.sparse as sp

TARGET_THREAD_COUNT = 16
MIN_SERIAL_SECONDS = 0.5


def write_problem(problem: problems.Problem, directory: Path) -> None:
    arrays = {
        "labels": problem.y.astype("<i4"),
        "settings": np.array([problem.X.shape[1], problem.l1_ratio, *problem.Cs], "<f8"),
        problem.X.dtype.name: problem.X.data if sp.issparse(problem.X) else problem.X,
    }
    if sp.issparse(problem.X):
        arrays |= {name: getattr(problem.X, name).astype("<i4") for name in ("indptr", "indices")}
    for name, array in arrays.items():
        array.tofile(directory / name)


def format_row(name: str, seconds: str, speedups: np.ndarray) -> str:
    return f"| {name} | {seconds} | " + " | ".join(f"{x:.1f}x" for x in speedups) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(problems.BUILDERS))
    parser.add_argument("--program", default="target/release/scaling")
    args = parser.parse_args()
    counts = [n for n in (2, TARGET_THREAD_COUNT) if n <= len(os.sched_getaffinity(0))]
    titles = [f"{n} threads" for n in counts] + [f"{TARGET_THREAD_COUNT} threads, estimated"]
    print("| Problem | One thread | " + " | ".join(titles) + " |")
    print("|---|" + "--:|" * (1 + len(titles)))
    long_fits = []
    for name in args.problems:
        with tempfile.TemporaryDirectory() as directory:
            write_problem(problems.load(name), Path(directory))
            command = [args.program, directory, *map(str, [TARGET_THREAD_COUNT, 1, *counts])]
            estimate, serial, *parallel = map(float, subprocess.check_output(command).split())
        speedups = np.array([*(serial / seconds for seconds in parallel), estimate])
        print(format_row(f"`{name}`", f"{serial:.3g} s", speedups), flush=True)
        if serial > MIN_SERIAL_SECONDS:
            long_fits.append(speedups)
    if long_fits:
        print(format_row("**Geometric mean**", "", np.exp(np.log(long_fits).mean(axis=0))))


if __name__ == "__main__":
    main()
