"""An explicit `tol` bounds scikit-learn's measure as well as the gap, and `stop` selects a rule."""

import dask.array as da
import lrkit
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import expit, softmax
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.preprocessing import scale

TOLERANCE = 1e-5
SOLVERS = ["auto", "lbfgs", "liblinear", "newton-cd", "newton-cd-gram", "newton-cg"]
SOLVERS += ["newton-cholesky", "sag", "saga"]
CANCER, WINE = load_breast_cancer(return_X_y=True), load_wine(return_X_y=True)
DATASETS = {
    "binary": (scale(CANCER[0]), CANCER[1]),
    "multiclass": (scale(WINE[0]), WINE[1]),
    "unscaled": (CANCER[0][:, :4], CANCER[1]),
    "sparse": (sp.csr_matrix(scale(CANCER[0]).clip(0)), CANCER[1]),
}
X, Y = DATASETS["binary"]


def compute_gradient_norm(coef, intercept, X, y, C=1.0, penalizes_intercept=False):
    """Returns the largest entry of the mean L2 objective's gradient, which scikit-learn tests."""
    log_odds = X @ coef.T + intercept
    if len(coef) == 1:
        residuals = expit(log_odds) - y[:, None]
    else:
        residuals = softmax(log_odds, axis=1) - np.eye(len(coef))[y]
    intercept_gradient = residuals.sum(axis=0) + penalizes_intercept * intercept / C
    return np.abs(np.vstack([X.T @ residuals + coef.T / C, intercept_gradient])).max() / len(y)


@pytest.mark.parametrize(
    ("solver", "dataset"),
    [(s, d) for s in SOLVERS for d in DATASETS if (s, d) != ("liblinear", "multiclass")],
)
def test_tol_bounds_the_gap_and_the_mean_gradient(solver, dataset):
    features, y = DATASETS[dataset]
    model = lrkit.LogisticRegression(solver=solver, tol=TOLERANCE).fit(features, y)
    gradient_norm = compute_gradient_norm(
        model.coef_, model.intercept_, features, y, penalizes_intercept=solver == "liblinear"
    )
    assert model.status_ == "converged" and max(model.gap_, gradient_norm) <= TOLERANCE


@pytest.mark.parametrize("dataset", DATASETS)
def test_lbfgs_is_at_least_as_accurate_as_scikit_learns(dataset):
    features, y = DATASETS[dataset]
    optimum = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-13).fit(features, y)
    options = {"solver": "lbfgs", "tol": TOLERANCE, "max_iter": 10_000}
    actual, reference = (
        np.abs(module.LogisticRegression(**options).fit(features, y).coef_ - optimum.coef_).max()
        for module in (lrkit, linear_model)
    )
    assert actual <= reference


def fit_estimator(options):
    model = lrkit.LogisticRegression(**options).fit(X, Y)
    return model.coef_, model.intercept_


def fit_dask(options):
    model = lrkit.LogisticRegression(**options).fit(da.from_array(X, chunks=(200, -1)), Y)
    return model.coef_, model.intercept_


def fit_search(options):
    model = lrkit.LogisticRegressionCV(Cs=[1.0], **options).fit(X, Y)
    return model.coef_, model.intercept_


def fit_path(options):
    path = lrkit.logistic_path(X, Y, Cs=[0.99, 1.0, 1.01], **options)
    return path.coefs[1], path.intercepts[1]


def fit_table(options):
    frame = pd.DataFrame(X).add_prefix("x")
    model = lrkit.TableClassifier(standardize=False, positive=1, **options).fit(frame, Y)
    return model.coef_, model.intercept_


@pytest.mark.parametrize("fit", [fit_estimator, fit_dask, fit_search, fit_path, fit_table])
def test_every_interface_takes_stop(fit):
    # Plain gradient steps approach the optimum slowly enough for the two rules to differ.
    options = {"solver": "gd", "tol": TOLERANCE}
    assert compute_gradient_norm(*fit(options), X, Y) <= TOLERANCE
    assert compute_gradient_norm(*fit(options | {"stop": "gap"}), X, Y) > TOLERANCE
    with pytest.raises(ValueError, match="stop must be 'auto', 'gap', 'gradient' or 'decrease'"):
        fit({"stop": "slope"})


def test_each_rule_stops_at_its_threshold():
    def fit_history(stop):
        return lrkit.LogisticRegression(solver="gd", tol=1e-3, stop=stop).fit(X, Y).history_

    assert fit_history("gap")["gap"][-1] <= 1e-3
    gradient_norms = fit_history("gradient")["gradient_norm"]
    assert gradient_norms[-1] <= 1e-3 < gradient_norms[:-1].min()
    objectives = fit_history("decrease")["objective"]
    assert objectives[-2] - objectives[-1] <= 1e-3 * objectives[-2] < objectives[0] - objectives[1]
