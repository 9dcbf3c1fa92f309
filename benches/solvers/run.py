"""Time to accuracy: how long each solver needs to get within 1e-3 and 1e-6 of the optimum.

    run.py [PROBLEM... | --held-out] [--only NAME,... | --all] [--limit SECONDS] [--report]

Every solver's tolerance is tightened a decade at a time, and the quickest fit that is accurate
enough counts. Accuracy is (F - F*) / F*, computed here from the returned coefficients; on a path
it is the worst over the path. F* is the value in optima.json, or a lower one that a solver finds.
A variant (variants.py) has no value there, and starts from that of lrkit's certified default fit.
All run on the same two cores. Where no peer reaches a target, there is no ratio (nan).
Without --only or --all, lrkit is compared with the fastest peers (closest_peers.json).
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import problems
import variants
from implementations import IMPLEMENTATIONS, THREADS, Fit
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

TARGETS = (1e-3, 1e-6)
TOLERANCES = [10.0**-digits for digits in range(1, 13)]
OPTIMA = Path(__file__).with_name("optima.json")
CLOSEST_PEERS = json.loads(Path(__file__).with_name("closest_peers.json").read_text())


def load_optimum(name: str) -> list[float] | None:
    return json.loads(OPTIMA.read_text()).get(name)


def time_fit(fit: Fit, tol: float | None) -> tuple[float, list]:
    """The best of as many fits as start within half a second; at least two if they are quick."""
    times, started = [], time.perf_counter()
    while not times or time.perf_counter() - started < 0.5 or (len(times) < 2 and times[0] < 3):
        before = time.perf_counter()
        result = fit(tol)
        times.append(getattr(result, "seconds", time.perf_counter() - before))
        if hasattr(result, "seconds"):
            break
    return min(times), result


def sweep_tolerances(name: str, solver: str, limit: int) -> None:
    """Runs in a process of its own, reads the optimum, and prints one line a tolerance."""
    warnings.simplefilter("ignore")
    if solver == "lrkit":
        warnings.simplefilter("error", ConvergenceWarning)
    problem, optimum = variants.load(name), json.load(sys.stdin)
    fit = IMPLEMENTATIONS[solver](problem)
    if fit is None:
        return
    if solver != "lrkit":
        signal.alarm(3 * limit)
        fit(1e-1)  # skglm compiles its kernels here
        # Competing BLAS and OpenMP pools make some peers quicker on one thread.
        with threadpool_limits(1):
            alone = time_fit(fit, 1e-2)[0]
        if alone < time_fit(fit, 1e-2)[0]:
            threadpool_limits(1)
    for tol in ([None] if solver == "lrkit" else []) + TOLERANCES:
        signal.alarm(limit)
        seconds, result = time_fit(fit, tol)
        values = [problem.objective(*fit_, C) for fit_, C in zip(result, problem.Cs, strict=True)]
        print("RUN", json.dumps({"tol": tol, "seconds": seconds, "values": values}), flush=True)
        if tol is None:
            optimum = optimum or values
        elif optimum and np.max(np.divide(values, optimum) - 1) <= min(TARGETS):
            return


def collect_runs(name: str, solver: str, limit: int, optimum: list | None) -> list[dict] | None:
    """None where the solver does not take this problem."""
    command = [sys.executable, sys.argv[0], name, "--sweep", solver, "--limit", str(limit)]
    child = subprocess.run(command, input=json.dumps(optimum), capture_output=True, text=True)
    if child.returncode == -signal.SIGALRM:
        print(f"  {solver} stopped: one fit took over {limit} s")
    elif child.returncode:
        print(f"  {solver} failed: {(child.stderr.strip().splitlines() or ['crash'])[-1][:150]}")
    runs = [json.loads(line[4:]) for line in child.stdout.splitlines() if line.startswith("RUN ")]
    return runs if runs or child.returncode else None


def benchmark_problem(name: str, solvers: list[str], limit: int) -> dict[str, dict]:
    """Prints one problem's table, and returns each solver's seconds for each target."""
    problem = variants.load(name)
    print(f"{name}: {problem.X.shape[0]} x {problem.X.shape[1]}, {problem.classes} classes")
    known, solver_runs = load_optimum(name), {}
    for solver in solvers:
        if (runs := collect_runs(name, solver, limit, known)) is not None:
            solver_runs[solver] = runs
            known = known or next((run["values"] for run in runs if run["tol"] is None), None)
    values = [run["values"] for runs in solver_runs.values() for run in runs]
    optimum = np.nanmin(values + ([] if known is None else [known]), axis=0)

    results = {}
    for solver, runs in solver_runs.items():
        for run in runs:
            run["error"] = float(np.max(run["values"] / optimum - 1))
        results[solver] = {
            target: min((r["seconds"] for r in runs if r["error"] <= target), default=np.inf)
            for target in TARGETS
        }
        results[solver]["default"] = next((r for r in runs if r["tol"] is None), None)
        cells = "".join(f"{results[solver][target]:11.4g} s" for target in TARGETS)
        closest = min((run["error"] for run in runs), default=np.inf)
        print(f"  {solver:18}{cells}   closest {closest:.0e}", flush=True)
    return results


def compute_speedup(results: dict[str, dict], target: float) -> float:
    fastest_peer = min(times[target] for name, times in results.items() if name != "lrkit")
    return fastest_peer / results["lrkit"][target] if fastest_peer < np.inf else np.nan


def compute_default_speedup(results: dict[str, dict]) -> float:
    """lrkit's defaults, which must reach 1e-8, against the fastest tuned peer's time to 1e-6."""
    run = results["lrkit"]["default"]
    seconds = run["seconds"] if run and run["error"] <= 1e-8 else np.inf
    return compute_speedup(results | {"lrkit": {1e-6: seconds}}, 1e-6)


def compute_ratios(results: dict[str, dict]) -> list[float]:
    return [
        *(compute_speedup(results, target) for target in TARGETS),
        compute_default_speedup(results),
    ]


def format_ratios(three) -> str:
    return "{:.2f}x at 1e-3, {:.2f}x at 1e-6, {:.2f}x with defaults".format(*three)


def main() -> dict[str, list[float]]:
    """Returns lrkit's three ratios on each problem."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(problems.BUILDERS))
    parser.add_argument("--held-out", action="store_true", help="the held-out variants instead")
    parser.add_argument("--only", type=lambda names: names.split(","))
    parser.add_argument("--all", dest="only", action="store_const", const=list(IMPLEMENTATIONS))
    parser.add_argument("--limit", type=int, default=90, help="seconds for one fit")
    parser.add_argument("--report", action="store_true", help="rewrite docs/performance.md's table")
    parser.add_argument("--sweep", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.sweep:
        sweep_tolerances(args.problems[0], args.sweep, args.limit)
        sys.exit()

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    scored, fields = {}, {}
    for name in variants.HELD_OUT if args.held_out else args.problems:
        solvers = args.only or ["lrkit", *CLOSEST_PEERS[name.split("+")[0]]]
        results = benchmark_problem(name, solvers, args.limit)
        if default := results.get("lrkit", {}).get("default"):
            print(f"  lrkit's defaults: {default['seconds']:.4g} s, error {default['error']:.0e}")
        if "lrkit" in results and len(results) > 1:
            scored[name], fields[name] = compute_ratios(results), results
            print(f"  lrkit against the fastest peer: {format_ratios(scored[name])}")
    if scored:
        table = np.array(list(scored.values()))
        print("worst:", format_ratios(np.nanmin(table, axis=0)))
        print("geometric mean:", format_ratios(np.exp(np.nanmean(np.log(table), axis=0))))
    if args.report:
        import report  # Matplotlib is slow to import, and every sweep would.

        report.write(fields, scored, TARGETS, args.held_out)
    return scored


if __name__ == "__main__":
    main()
