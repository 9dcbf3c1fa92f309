"""Times each feature through Rust, the command and Python, beside a peer, with peak memory.

    bench.py [TASK...] [--rows COUNT...] [--alone]

Rust and the command start from a CSV file. Python and the peer start from a data frame or, where
marked, from its encoded matrix; their memory includes the interpreter and that input. "Read" is
what pandas would add to the peer's time for the file.
"""

import argparse
import io
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from measure import BUILT, call, format_seconds, loans, process

CS = np.logspace(-3, 1, 10)
LISTED = ",".join(map(str, CS))
COMMANDS = {
    "fit": "fit data.csv --target y -o out.json",
    "predict": "predict model.json data.csv -o out.csv",
    "explain": "predict model.json data.csv --explain -o out.csv",
    "evaluate": "evaluate model.json data.csv",
    "summary": "summary data.csv --target y",
    "tune": f"tune data.csv --target y --c {LISTED}",
    "path": f"path data.csv --target y --l1-ratio 1 --c {LISTED}",
    "update": "update out.json data.csv --target y",
    "cluster": "cluster data.csv --ignore y --k 4",
    "plot": "plot roc model.json data.csv",
    "report": "report model.json data.csv",
    "export": "export model.json --format onnx -o out.onnx",
}
ON_MATRIX = ("tune", "path", "update")


def encoder() -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    return make_column_transformer(
        (numbers, [f"x{j}" for j in range(12)]),
        (OneHotEncoder(sparse_output=False), ["region", "job"]),
    )


def ours(task: str, frame: pd.DataFrame, X: Any) -> Callable[[], object] | None:
    import lrkit

    model, y = lrkit.TableClassifier.load("model.json"), frame.y.to_numpy()
    return {
        "fit": lambda: lrkit.TableClassifier().fit(frame, "y"),
        "predict": lambda: model.predict_proba(frame),
        "explain": lambda: model.explain(frame),
        "evaluate": lambda: lrkit.evaluate(model, frame),
        "summary": lambda: lrkit.summary(frame, "y"),
        "tune": lambda: lrkit.LogisticRegressionCV(Cs=CS).fit(X, y),
        "path": lambda: lrkit.logistic_path(X, y, CS, l1_ratio=1),
        "update": lambda: lrkit.LogisticRegression().partial_fit(X, y),
        "plot": lambda: lrkit.plot("roc", model, frame),
        "report": lambda: lrkit.report(model, frame),
        "export": lambda: lrkit.export(model, "onnx"),
    }.get(task)


def peer(task: str, frame: pd.DataFrame, X: Any) -> Callable[[], object] | None:
    """scikit-learn at its defaults; statsmodels, Matplotlib and skl2onnx for what it lacks."""
    import matplotlib.pyplot as plt
    import statsmodels.formula.api as smf
    from skl2onnx import to_onnx
    from sklearn import cluster, linear_model, metrics
    from sklearn.pipeline import make_pipeline

    y, few = frame.y.to_numpy(), frame[:1000]
    model = make_pipeline(encoder(), linear_model.LogisticRegression()).fit(few, few.y)

    def evaluate() -> object:
        p = model.predict_proba(frame)[:, 1]
        scores = metrics.roc_auc_score, metrics.log_loss, metrics.average_precision_score
        return metrics.classification_report(y, p > 0.5), [score(y, p) for score in scores]

    def plot() -> None:
        metrics.RocCurveDisplay.from_estimator(model, frame, y).figure_.savefig(
            io.StringIO(), format="svg"
        )
        plt.close()

    def clusters() -> object:
        points = encoder().fit_transform(frame)
        labels = cluster.KMeans(4, n_init=10).fit_predict(points)
        return metrics.silhouette_score(points, labels, sample_size=min(len(y), 20_000))

    lasso = {"l1_ratio": 1, "solver": "saga", "warm_start": True}
    along = linear_model.LogisticRegression(**lasso)
    return {
        "fit": lambda: make_pipeline(encoder(), linear_model.LogisticRegression()).fit(frame, y),
        "predict": lambda: model.predict_proba(frame),
        "evaluate": evaluate,
        "summary": lambda: (
            smf.logit("y ~ " + " + ".join(frame.columns[:-1]), frame).fit(disp=False).summary()
        ),
        "tune": lambda: linear_model.LogisticRegressionCV(Cs=CS, scoring="neg_log_loss").fit(X, y),
        "path": lambda: [along.set_params(C=C).fit(X, y) for C in CS],
        "update": lambda: linear_model.SGDClassifier(loss="log_loss").partial_fit(X, y, [0, 1]),
        "cluster": clusters,
        "plot": plot,
        "export": lambda: to_onnx(model[-1], model[0].transform(few)),
    }.get(task)


def in_python(side: str, task: str) -> None:
    warnings.simplefilter("ignore")
    frame = pd.read_pickle("frame.pickle")
    X = np.load("X.npy") if task in ON_MATRIX else None
    work = (ours if side == "ours" else peer)(task, frame, X)
    print(call(work) if work else "")


def table(rows: int, tasks: list[str], sides: list[str]) -> None:
    frame = loans(rows)
    frame.to_csv("data.csv", index=False)
    frame.to_pickle("frame.pickle")
    np.save("X.npy", np.ascontiguousarray(encoder().fit_transform(frame)))
    process(BUILT / "lrkit", "fit", "data.csv", "--target", "y", "-o", "model.json")
    print(f"\n{rows:,} rows; read {format_seconds(call(lambda: pd.read_csv('data.csv')))}\n")
    print("| Task | Rust | Command | Python | Peer |\n|---|--:|--:|--:|--:|")
    for task in tasks:
        rust = process(BUILT / "features", task, "data.csv", "model.json")
        seconds, megabytes, _ = process(
            "sh", "-c", f"rm -f out.json; exec {BUILT}/lrkit {COMMANDS[task]}"
        )
        runs = [rust, (0, megabytes, str(seconds))]
        runs += [process(sys.executable, __file__, "--side", side, task, runs=1) for side in sides]
        cells = [
            f"{format_seconds(float(out))}, {peak:.0f} MB" if out.strip() else ""
            for _, peak, out in runs
        ]
        print(f"| {task}{' (matrix)' * (task in ON_MATRIX)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(COMMANDS))
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 200_000, 2_000_000])
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        in_python(options.side, options.tasks[0])
    else:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            for count in options.rows:
                table(count, options.tasks, ["ours"] if options.alone else ["ours", "peer"])
