"""lrkit and its peers. Each takes a problem and returns `fit(tol)`, or None if it cannot solve it.

`fit` returns one (coef, intercept) for each C. Work outside `fit` is not timed, so every peer gets
its data in the layout that it likes best. `lrkit` gets the data as it stands.
"""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from problems import Problem

THREADS = 2
Fit = Callable[[float | None], list]
IMPLEMENTATIONS: dict[str, Callable[[Problem], Fit | None]] = {}


class SelfTimed(list):
    """A result that carries its own time, for a peer that runs in another process."""

    seconds: float


def register(prepare):
    IMPLEMENTATIONS[prepare.__name__.replace("_", "-")] = prepare
    return prepare


def to_column_major(X):
    return sp.csc_matrix(X) if sp.issparse(X) else np.asfortranarray(X)


def is_single_smooth_fit(p: Problem) -> bool:
    return len(p.Cs) == 1 and p.l1_ratio == 0


@register
def lrkit(p: Problem):
    import lrkit

    def fit(tol):
        options = {"l1_ratio": p.l1_ratio} | ({} if tol is None else {"tol": tol, "stop": "gap"})
        if len(p.Cs) > 1:
            path = lrkit.logistic_path(p.X, p.y, Cs=p.Cs, sample_weight=p.weights, **options)
            return list(zip(path.coefs, path.intercepts, strict=True))
        model = lrkit.LogisticRegression(C=p.Cs[0], **options).fit(p.X, p.y, p.weights)
        return [(model.coef_, model.intercept_)]

    return fit


def wrap_scikit_learn(p: Problem, solver: str, kind=None) -> Fit:
    from sklearn.linear_model import LogisticRegression

    options = {"C": p.Cs[0], "l1_ratio": p.l1_ratio, "solver": solver, "max_iter": 100_000}

    def fit(tol):
        model = (kind or LogisticRegression)(tol=tol, **options).fit(p.X, p.y, p.weights)
        return [(model.coef_, model.intercept_)]

    return fit


@register
def sklearn_lbfgs(p: Problem):
    return wrap_scikit_learn(p, "lbfgs") if is_single_smooth_fit(p) else None


@register
def sklearn_newton_cg(p: Problem):
    return wrap_scikit_learn(p, "newton-cg") if is_single_smooth_fit(p) else None


@register
def sklearn_cholesky(p: Problem):
    small = p.X.shape[1] * (p.classes if p.classes > 2 else 1) <= 4000
    return wrap_scikit_learn(p, "newton-cholesky") if is_single_smooth_fit(p) and small else None


@register
def sklearn_saga(p: Problem):
    return wrap_scikit_learn(p, "saga") if len(p.Cs) == 1 else None


@register
def onedal(p: Problem):
    if not is_single_smooth_fit(p):
        return None
    from sklearnex.linear_model import LogisticRegression

    return wrap_scikit_learn(p, "lbfgs", LogisticRegression)


@register
def liblinear(p: Problem):
    if len(p.Cs) > 1 or p.classes > 2 or p.l1_ratio not in (0, 1) or p.weights is not None:
        return None
    from liblinear import liblinearutil as ll

    data = ll.problem(p.y, sp.csr_matrix(p.X), bias=1)
    flags = f"-s {6 if p.l1_ratio else 0} -c {p.Cs[0]} -B 1 -R -m {THREADS} -q"

    def fit(tol):
        model = ll.train(data, f"{flags} -e {tol}")
        weights = np.ctypeslib.as_array(model.w, (p.X.shape[1] + 1,))
        weights = weights * (1 if model.get_labels()[0] == 1 else -1)
        return [(weights[:-1], weights[-1])]

    return fit


@register
def glum(p: Problem):
    if p.classes > 2 or p.X.shape[1] > 4000:
        return None
    from glum import GeneralizedLinearRegressor

    X, alphas = to_column_major(p.X), list(1 / (len(p.y) * p.Cs))
    options = {"family": "binomial", "l1_ratio": p.l1_ratio, "max_iter": 1000}

    def fit(tol):
        model = GeneralizedLinearRegressor(
            alpha=alphas, alpha_search=True, gradient_tol=tol, **options
        ).fit(X, p.y, sample_weight=p.weights)
        return list(zip(model.coef_path_, model.intercept_path_, strict=True))

    return fit


@register
def skglm(p: Problem):
    if p.classes > 2 or p.l1_ratio == 0 or p.weights is not None:
        return None
    from skglm import SparseLogisticRegression

    X = to_column_major(p.X)

    def fit(tol):
        model = SparseLogisticRegression(
            l1_ratio=p.l1_ratio, tol=tol, max_iter=200, warm_start=True
        )
        fits = []
        for C in p.Cs:
            model.set_params(alpha=1 / (len(p.y) * C)).fit(X, p.y)
            fits.append((model.coef_.copy(), np.array(model.intercept_)))
        return fits

    return fit


@register
def cyanure(p: Problem):
    if len(p.Cs) > 1 or p.l1_ratio not in (0, 1) or p.weights is not None:
        return None
    from cyanure.estimators import Classifier

    options = {
        "loss": "logistic" if p.classes == 2 else "multiclass-logistic",
        "penalty": "l1" if p.l1_ratio else "l2",
        "lambda_1": 1 / (len(p.y) * p.Cs[0]),
        "fit_intercept": True,
        "max_iter": 10_000,
        "duality_gap_interval": 5,
        "n_threads": THREADS,
        "verbose": False,
    }

    def fit(tol):
        model = Classifier(tol=tol, **options).fit(p.X, p.y)
        return [(np.reshape(model.coef_, (p.X.shape[1], -1)).T, model.intercept_)]

    return fit


@register
def adelie(p: Problem):
    if p.classes > 2 or p.l1_ratio == 0:
        return None
    import adelie as ad

    wrap = ad.matrix.sparse if sp.issparse(p.X) else ad.matrix.dense
    X, y = wrap(to_column_major(p.X), n_threads=THREADS), p.y.astype(p.X.dtype)
    options = {"alpha": p.l1_ratio, "early_exit": False, "progress_bar": False}

    def fit(tol):
        state = ad.grpnet(
            X,
            ad.glm.binomial(y, weights=p.weights),
            lmda_path=(1 / (len(y) * p.Cs)).astype(y.dtype),
            tol=tol,
            irls_tol=tol,
            n_threads=THREADS,
            **options,
        )
        return list(zip(state.betas.toarray(), state.intercepts, strict=True))

    return fit


GLMNET = """
suppressMessages(library(glmnet)); a <- commandArgs(TRUE); setwd(a[1])
get <- function(name) readBin(name, "double", file.size(name) / 8)
y <- get("y"); weights <- get("weights"); lambda <- get("lambda"); p <- as.integer(a[2])
X <- if (file.exists("i")) sparseMatrix(i = get("i"), p = get("p"), x = get("x"), index1 = FALSE,
  dims = c(length(y), p)) else matrix(get("x"), ncol = p)
glmnet.control(fdev = 0, devmax = 1)
run <- function() glmnet(X, factor(y), family = "binomial", alpha = as.numeric(a[3]),
  weights = weights, lambda = lambda, standardize = FALSE, thresh = as.numeric(a[4]), maxit = 1e7)
timed <- function() system.time(fit <<- run())[["elapsed"]]
seconds <- timed(); if (seconds < 1) seconds <- min(timed(), timed())
writeBin(c(seconds, as.vector(as.matrix(coef(fit)))), "out")
"""


@register
def glmnet(p: Problem):
    if p.classes > 2 or p.l1_ratio == 0:
        return None
    directory, X = tempfile.TemporaryDirectory(), to_column_major(p.X)
    parts = {"x": X.data, "i": X.indices, "p": X.indptr} if sp.issparse(X) else {"x": X.T}
    parts["weights"] = np.ones(len(p.y)) if p.weights is None else p.weights
    for name, values in (parts | {"y": p.y, "lambda": 1 / (len(p.y) * p.Cs)}).items():
        np.asarray(values, dtype=float).tofile(Path(directory.name, name))
    Path(directory.name, "fit.R").write_text(GLMNET)

    def fit(tol):
        arguments = [directory.name, X.shape[1], p.l1_ratio, tol * 1e-2]
        subprocess.run(["Rscript", f"{directory.name}/fit.R", *map(str, arguments)], check=True)
        out = np.fromfile(Path(directory.name, "out"))
        result = SelfTimed((row[1:], row[0]) for row in out[1:].reshape(len(p.Cs), -1))
        result.seconds = out[0]
        return result

    return fit
