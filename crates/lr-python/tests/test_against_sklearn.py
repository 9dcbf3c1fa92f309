"""scikit-learn, driven to its optimum, is the reference."""

import pickle
import warnings

import lrkit
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from sklearn import linear_model
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

IRIS = load_iris(return_X_y=True)
CANCER = scale(load_breast_cancer().data[:, :8]), load_breast_cancer().target
TIGHT = {"tol": 1e-12, "max_iter": 100_000}


def assert_same_probabilities(ours, theirs, X):
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_check_estimator_passes():
    results = check_estimator(lrkit.LogisticRegression(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("data", [CANCER, (scale(IRIS[0]), IRIS[1])], ids=["two", "three"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0}])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_probabilities_agree(data, l1_ratio, class_weight, fit_intercept):
    weights = np.random.default_rng(0).integers(0, 3, len(data[1]))
    options = dict(C=0.2, l1_ratio=l1_ratio, class_weight=class_weight, fit_intercept=fit_intercept)
    solver = "saga" if l1_ratio else "newton-cg"
    theirs = linear_model.LogisticRegression(solver=solver, random_state=0, **TIGHT, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs.fit(*data, weights)
    ours = lrkit.LogisticRegression(**options).fit(*data, weights)
    assert_same_probabilities(ours, theirs, data[0])
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize("spelling", [{"penalty": None}, {"penalty": "none"}, {"C": np.inf}])
def test_no_penalty_agrees(spelling):
    theirs = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", **TIGHT)
    ours = lrkit.LogisticRegression(**spelling)
    assert_same_probabilities(ours.fit(*CANCER), theirs.fit(*CANCER), CANCER[0])


@pytest.mark.parametrize(
    "options", [{}, {"intercept_scaling": 0.1}, {"dual": True}, {"l1_ratio": 1}]
)
@pytest.mark.parametrize("data", [CANCER, IRIS], ids=["two", "three"])
def test_liblinear_gives_liblinears_solution(data, options):
    options = {"solver": "liblinear", "C": 0.1, "random_state": 0} | options
    theirs = linear_model.LogisticRegression(**options, tol=1e-9, max_iter=100_000)
    ours = lrkit.LogisticRegression(**options, tol=1e-13).fit(*data)
    assert_same_probabilities(ours, OneVsRestClassifier(theirs).fit(*data), data[0])
    assert (ours.solver_ == "dual-cd") == ("dual" in options)


def test_one_vs_one_has_the_pairwise_coefficients():
    binary = linear_model.LogisticRegression(solver="newton-cholesky", **TIGHT)
    theirs = OneVsOneClassifier(binary).fit(*IRIS)
    ours = lrkit.LogisticRegression(multi_class="ovo").fit(*IRIS)
    np.testing.assert_allclose(ours.coef_, [e.coef_[0] for e in theirs.estimators_], atol=1e-6)
    np.testing.assert_array_equal(ours.decision_function(IRIS[0]).argmax(1), ours.predict(IRIS[0]))


def test_it_works_inside_scikit_learns_tools():
    X, y = IRIS
    pipeline = make_pipeline(StandardScaler(), lrkit.LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [1e-3, 10]}, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"logisticregression__C": 10}
    assert CalibratedClassifierCV(lrkit.LogisticRegression()).fit(X, y).score(X, y) > 0.9
    lasso = lrkit.LogisticRegression(penalty="l1", C=0.02)
    assert SelectFromModel(lasso).fit(X, y).get_support().tolist() == [False, False, True, False]
    model = clone(lasso).fit(X, y)
    assert (pickle.loads(pickle.dumps(model)).predict_proba(X) == model.predict_proba(X)).all()


def test_weights_and_offsets_are_routed():
    X, y = CANCER
    extra = {"sample_weight": 1.0 + y, "offset": X[:, 0]}
    train, test = np.arange(400), np.arange(400, 569)
    with sklearn.config_context(enable_metadata_routing=True):
        model = lrkit.LogisticRegression().set_fit_request(sample_weight=True, offset=True)
        model.set_score_request(sample_weight=False)
        result = cross_validate(
            model, X, y, cv=[(train, test)], params=extra, return_estimator=True
        )
    direct = lrkit.LogisticRegression().fit(X[:400], y[:400], *(v[:400] for v in extra.values()))
    np.testing.assert_array_equal(result["estimator"][0].coef_, direct.coef_)


def test_assigned_coefficients_predict_and_warm_start():
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", **TIGHT).fit(*IRIS)
    ours = lrkit.LogisticRegression(warm_start=True, tol=1e-8)
    ours.coef_, ours.intercept_, ours.classes_ = theirs.coef_, theirs.intercept_, theirs.classes_
    assert_same_probabilities(ours, theirs, IRIS[0])
    np.testing.assert_allclose(ours.predict_log_proba(IRIS[0]), theirs.predict_log_proba(IRIS[0]))
    assert sp.issparse(ours.sparsify().coef_)
    assert_same_probabilities(ours, theirs, IRIS[0])
    assert ours.densify().fit(*IRIS).n_iter_.tolist() == [0]
