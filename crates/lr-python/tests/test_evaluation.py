"""Scores and searches, against scikit-learn's."""

import io
from pathlib import Path
from types import SimpleNamespace

import lrkit
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks


def holds(result, y, p, predicted, w):
    """`y` and `predicted` are places among the columns of `p`."""
    classes, weighted = np.arange(p.shape[1]), {"sample_weight": w}
    ranked = [1] if len(classes) == 2 else classes
    assert_allclose(result["accuracy"], metrics.accuracy_score(y, predicted, **weighted))
    assert_allclose(result["log_loss"], metrics.log_loss(y, p, **weighted))
    assert_allclose(result["brier"], metrics.brier_score_loss(y, p, **weighted))
    assert_allclose(result["confusion"], metrics.confusion_matrix(y, predicted, **weighted))
    for name, score in [
        ("auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
    ]:
        assert_allclose(result[name], np.mean([score(y == k, p[:, k], **weighted) for k in ranked]))
    curves = [metrics.roc_curve(y == k, p[:, k], **weighted) for k in ranked]
    assert_allclose(
        result["ks"], np.mean([abs(true - false).max() for false, true, _ in curves]), atol=1e-12
    )
    rates = metrics.precision_recall_fscore_support(y, predicted, zero_division=np.nan, **weighted)
    for name, expected in zip(["precision", "recall", "f1", "support"], rates, strict=True):
        assert_allclose(
            np.array([subject[name] for subject in result["by_class"]], float), expected
        )
    assert_allclose(result["macro_average"]["f1"], rates[2].mean())
    assert_allclose(result["weighted_average"]["f1"], np.average(rates[2], weights=rates[3]))


def scored(y, p, w=None):
    model = SimpleNamespace(
        classes_=np.arange(p.shape[1]), predict_proba=lambda _: p, predict=lambda _: p.argmax(1)
    )
    return lrkit.evaluate(model, None, y, sample_weight=w).to_dict()


@pytest.mark.parametrize("seed", range(40))
def test_scores_match_scikit_learn_with_ties_and_weights(seed):
    random = np.random.default_rng(seed)
    classes, rows = random.integers(2, 5), random.integers(8, 200)
    p = random.integers(1, random.choice([3, 1000]), (rows, classes)).astype(float)
    p /= p.sum(axis=1, keepdims=True)
    y, w = np.arange(rows) % classes, random.exponential(size=rows) if seed % 2 else None
    holds(scored(y, p, w), y, p, p.argmax(1), w)


@pytest.mark.parametrize(
    ("file", "target"), [("wisconsin.csv", "class"), ("penguins.csv", "island")]
)
def test_the_commands_scores_match_scikit_learn_on_real_data(command, file, target):
    command(f"fit {file} --target {target} -o m.json")
    result, out = command.json(f"evaluate m.json {file}"), command.json(f"predict m.json {file}")
    y, predicted = (
        np.searchsorted(out["classes"], subject)
        for subject in (pd.read_csv(file)[target].to_numpy().astype(str), out["predictions"])
    )
    holds(result, y, np.array(out["probabilities"]), predicted, None)
    assert result["rows_are"] == "training"


def test_calibration_lift_and_the_aucs_interval_follow_their_definitions():
    random = np.random.default_rng(0)
    p = random.random(500)
    y = (random.random(500) < p).astype(int)
    result = scored(y, np.c_[1 - p, p])
    bands = result["by_class"][1]
    assert_allclose(
        [[band[side] for band in bands["calibration"]] for side in ("observed", "predicted")],
        calibration_curve(y, p, n_bins=10),
    )
    assert_allclose(
        [band["lift"] for band in bands["deciles"]],
        y[np.argsort(-p)].reshape(10, -1).mean(axis=1) / y.mean(),
    )
    wins = p[y == 1, None] > p[y == 0]
    error = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    assert_allclose(result["auc_interval"], wins.mean() + 1.959963985 * error * np.array([-1, 1]))


def test_an_undefined_score_says_so(command):
    command("fit wisconsin.csv --target class -o m.json")
    pd.read_csv("wisconsin.csv").query("`class` == 2")[:1].to_csv("benign.csv", index=False)
    result = command.json("evaluate m.json benign.csv")
    assert (
        result["auc"]
        is result["by_class"][1]["recall"]
        is result["by_class"][1]["precision"]
        is None
    )
    assert "undefined" in command("evaluate m.json benign.csv")
    command.fails("plot roc m.json benign.csv", 1, "undefined")


def test_held_out_rows_are_written_and_never_train_the_saved_model(command):
    line = "fit wisconsin.csv --target class --holdout 0.3 --write-holdout test.csv -o m.json"
    result, rows = (
        command.json(line),
        pd.read_csv("wisconsin.csv").merge(
            pd.read_csv("test.csv").drop_duplicates(), how="left", indicator=True
        ),
    )
    test = pd.read_csv("test.csv")
    assert (result["rows"], len(test), (test["class"] == 4).sum()) == (489, 210, 73)
    again = command.json("evaluate m.json test.csv")
    assert again["rows_are"] == "held-out" and len(rows) == 699
    assert_allclose(again["log_loss"], result["holdout"]["log_loss"], rtol=1e-12)
    assert command.json("evaluate m.json wisconsin.csv")["rows_are"] == "training-and-held-out"
    assert command.json(line) == result != command.json(f"{line} --seed 1")

    command(
        "fit penguins.csv --target sex --holdout 0.3 --time year -o late.json",
        "--write-holdout",
        "late.csv",
    )
    assert set(pd.read_csv("late.csv").year) == {2009}
    pd.read_csv("penguins.csv").query("year < 2009").to_csv("early.csv", index=False)
    command("fit early.csv --target sex --ignore year -o early.json")
    assert command("predict late.json late.csv") == command("predict early.json late.csv")
    command("fit wisconsin.csv --target class --holdout 0.3 --group id --write-holdout grouped.csv")
    grouped = pd.read_csv("grouped.csv")
    assert rows.id.isin(grouped.id).sum() == len(grouped)


def test_a_chosen_threshold_is_saved_and_meets_its_goal_on_new_rows(command):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(24_000, 3)), columns=list("abc"))
    frame["y"] = (frame.a * 2 - 2 + random.logistic(size=len(frame)) > 0).astype(int)
    frame[:12_000].to_csv("train.csv", index=False)
    frame[12_000:].to_csv("test.csv", index=False)
    for rate, minimum in [("recall", 0.95), ("precision", 0.8)]:
        command(f"fit train.csv --target y --threshold {rate}={minimum} -o m.json")
        assert abs(command.json("evaluate m.json test.csv")["by_class"][1][rate] - minimum) < 0.025
    # For true probabilities, the cheapest threshold is the false positive's share of the costs.
    assert (
        abs(command.json("fit train.csv --target y --threshold cost=1:4")["threshold"] - 0.2) < 0.05
    )
    best = lrkit.TableClassifier(threshold="f1").fit(frame[:12_000], "y")
    # And the best for F1 is half of that F1.
    assert abs(best.threshold_ - lrkit.evaluate(best, frame).by_class[1]["f1"] / 2) < 0.08


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", "balanced_accuracy"])
@pytest.mark.parametrize("legacy", [True, False])
def test_the_search_matches_scikit_learns(load, scoring, legacy):
    X, y = load(return_X_y=True)
    X, w = scale(X)[:, :4], np.arange(len(y)) % 3 + 1.0
    options = {
        "Cs": [0.01, 0.1, 1],
        "l1_ratios": [0.0],
        "cv": 3,
        "scoring": scoring,
        "use_legacy_attributes": legacy,
    }
    ours = lrkit.LogisticRegressionCV(**options).fit(X, y, w)
    theirs = linear_model.LogisticRegressionCV(**options, solver="newton-cg", tol=1e-11).fit(
        X, y, w
    )
    for name in ["C_", "l1_ratio_", "Cs_", "scores_", "coefs_paths_", "coef_", "intercept_"]:
        subject, other = getattr(ours, name), getattr(theirs, name)
        if isinstance(other, dict):
            assert list(subject) == list(other)
            subject, other = list(subject.values()), list(other.values())
        assert np.shape(subject) == np.shape(other), name
        assert_allclose(subject, other, atol=1e-6, err_msg=name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape


def test_a_lasso_is_refitted_exactly_and_takes_groups_and_sparse_rows():
    X, y = load_breast_cancer(return_X_y=True)
    X, groups = sp.csr_matrix(scale(X)), np.arange(len(y)) // 7
    options = {"Cs": np.logspace(-2, 1, 8), "l1_ratios": [1], "cv": GroupKFold(4)}
    best = lrkit.LogisticRegressionCV(**options).fit(X, y, groups=groups)
    assert_array_equal(
        best.coef_, lrkit.LogisticRegression(C=best.C_[0], l1_ratio=1).fit(X, y).coef_
    )
    assert lrkit.LogisticRegressionCV(**options, one_se=True).fit(X, y, groups=groups).C_ < best.C_


@parametrize_with_checks([lrkit.LogisticRegressionCV(Cs=[0.1, 1.0], cv=2, tol=1e-15)])
def test_the_search_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_weights_count_in_a_tables_search_as_repeated_rows_do(command):
    rows = pd.read_csv("penguins.csv").dropna().reset_index(drop=True)
    rows = rows.assign(w=rows.index % 3 + 1)
    rows.to_csv("weighted.csv", index=False)
    rows.loc[rows.index.repeat(rows.w)].drop(columns="w").to_csv("repeated.csv", index=False)
    # Three years make the same three folds, whatever their sizes.
    line = "--target sex --positive male --group year --folds 3 --c 0.1,1,10,100 --l1-ratio 0,1"
    weighted, repeated = (
        command.json(f"tune weighted.csv --weights w {line}"),
        command.json(f"tune repeated.csv {line}"),
    )
    assert (weighted["c"], weighted["l1_ratio"]) == (repeated["c"], repeated["l1_ratio"])
    assert_allclose(
        *(
            [subject["score"] for subject in result["candidates"]]
            for result in (weighted, repeated)
        ),
        rtol=1e-6,
    )


def test_a_fold_learns_nothing_from_its_test_rows(command):
    rows = pd.read_csv("penguins.csv").dropna()
    line = "--target sex --positive male --c 0.1"
    rows.loc[rows.index[-1], "body_mass_g"] = 1e7
    assert rows.year.iloc[-1] == 2009
    rows.to_csv("outlier.csv", index=False)
    rows.query("year < 2009").to_csv("early.csv", index=False)
    rows.query("year == 2009").to_csv("late.csv", index=False)
    command(f"fit early.csv {line} --ignore year -o early.json")
    scores = command.json(f"tune outlier.csv {line} --time year --folds 2")["candidates"][0][
        "scores"
    ]
    assert_allclose(scores[1], command.json("evaluate early.json late.csv")["log_loss"], rtol=1e-7)


def test_a_class_too_small_for_the_folds_is_named(command):
    Path("rare.csv").write_text(Path("iris.csv").read_text() + "5,3,2,1,hybrid\n")
    command.fails("tune rare.csv --target species", 1, '"hybrid"')
    Path("rare.csv").write_text(Path("rare.csv").read_text() + "5,3,2,1.1,hybrid\n")
    assert len(command.json("tune rare.csv --target species --c 1")["coefficients"]) == 4


def test_a_path_starts_empty_and_each_step_is_the_plain_fit(command):
    path = command.json("path wisconsin.csv --target class --l1-ratio 1")
    assert not np.any(path["coefficients"][0]) and np.any(path["coefficients"][1])
    plain = command.json(f"fit wisconsin.csv --target class --l1-ratio 1 --c {path['cs'][8]}")
    assert_allclose(path["coefficients"][8], plain["coefficients"], atol=1e-5)
    assert len(pd.read_fwf(io.StringIO(command("path wisconsin.csv --target class --grid 7")))) == 7
