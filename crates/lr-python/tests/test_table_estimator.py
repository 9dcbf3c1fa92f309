"""`TableClassifier` follows scikit-learn's conventions, and can do what the command can."""

import json
import math
import pickle
import runpy
from pathlib import Path

import lrkit
import numpy as np
import pandas as pd
import pytest
from lrkit import PreprocessingWarning, TableClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit, softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import get_scorer, log_loss, roc_auc_score

pytestmark = pytest.mark.filterwarnings("error")

PENGUINS_PATH = Path(__file__).parents[3] / "docs/data/penguins.csv"
PENGUINS = pd.read_csv(PENGUINS_PATH).dropna().reset_index(drop=True)
ROWS = PENGUINS.assign(
    shift=PENGUINS.bill_depth_mm / 10 - 2,
    nest=np.arange(len(PENGUINS)) // 4,
    successes=np.arange(len(PENGUINS)) % 3,
    attempts=4,
)
FEATURES = ["island", "bill_length_mm", "body_mass_g"]


@pytest.mark.parametrize("options", [{"positive": "female"}, {"positive": "male"}, {"bags": 3}])
def test_binary_decision_function_is_the_log_odds_of_the_later_class(options):
    model = TableClassifier(features=FEATURES, **options).fit(ROWS, "sex")
    probabilities = model.predict_proba(ROWS)
    assert_allclose(model.decision_function(ROWS), logit(probabilities[:, 1]), atol=1e-9)
    assert_allclose(model.predict_log_proba(ROWS), np.log(probabilities), atol=1e-12)
    expected = roc_auc_score(ROWS.sex, probabilities[:, 1])
    assert get_scorer("roc_auc")(model, ROWS, ROWS.sex) == pytest.approx(expected)
    assert np.isfinite(model.predict_log_proba(ROWS.assign(body_mass_g=1e9))).all()


@pytest.mark.parametrize("options", [{}, {"multi_class": "ovo"}, {"bags": 3}])
def test_multiclass_decision_function_has_a_column_per_class(options):
    # The model orders these by value, and `classes_` as strings.
    y = ROWS.species.map({"Adelie": "10", "Chinstrap": "9", "Gentoo": "100"}).rename("code")
    model = TableClassifier(features=FEATURES, **options).fit(ROWS, y)
    scores = model.decision_function(ROWS)
    assert_allclose(softmax(scores, axis=1), model.predict_proba(ROWS), atol=1e-12)
    assert_array_equal(model.classes_[scores.argmax(axis=1)], model.predict(ROWS))


def test_calibration_wrapper_takes_the_estimator():
    X, y = PENGUINS.drop(columns="sex"), PENGUINS.sex
    calibrated = CalibratedClassifierCV(TableClassifier()).fit(X, y)
    assert calibrated.feature_names_in_.tolist() == list(X) and calibrated.score(X, y) > 0.85


def test_feature_names_exclude_the_target_and_weights(tmp_path):
    frame = ROWS[["sex", *FEATURES, "attempts"]]
    model = TableClassifier().fit(frame, "sex", "attempts")
    model.save(tmp_path / "model.json")
    for estimator in [model, TableClassifier.load(tmp_path / "model.json")]:
        assert estimator.feature_names_in_.tolist() == FEATURES
        assert estimator.feature_names_in_.dtype == object and estimator.n_features_in_ == 3


@pytest.mark.parametrize(
    ("options", "arguments", "command_line"),
    [
        (
            {"bounds": {"body_mass_g": (0, None), "bill_length_mm": (-0.01, math.inf)}},
            {},
            "fit --lower body_mass_g=0,bill_length_mm=-0.01",
        ),
        ({"bounds": (None, 0)}, {}, "fit --upper 0"),
        ({"penalty_factor": {"island": 50}}, {}, "fit --penalty-factor island=50"),
        (
            {"reference": {"island": "Dream", "sex": "female"}},
            {},
            "fit --reference island=Dream,sex=female",
        ),
        ({"fit_intercept": False, "C": math.inf}, {}, "fit --no-intercept --penalty none"),
        ({}, {"offset": "shift"}, "fit --offset shift"),
        ({}, {"y": "successes", "trials": "attempts"}, "fit --trials attempts"),
        ({"holdout": 0.3}, {"groups": "nest"}, "fit --holdout 0.3 --group nest"),
        ({"holdout": 0.3}, {"time": "year"}, "fit --holdout 0.3 --time year"),
        ({"threshold": "f1", "cv": 3}, {}, "fit --threshold f1 --folds 3"),
        ({"Cs": 5, "one_se": True}, {}, "tune --grid 5 --one-se"),
        (
            {"Cs": [0.01, 1], "l1_ratios": [0, 1], "scoring": "roc_auc"},
            {"groups": "nest"},
            "tune --c 0.01,1 --l1-ratio 0,1 --metric auc --group nest",
        ),
    ],
)
def test_options_match_the_commands(options, arguments, command_line, command):
    ROWS.to_csv("rows.csv", index=False)
    arguments = {"y": "sex", **arguments}
    expected = command.json(
        command_line, "rows.csv", "--target", arguments["y"], "--features", ",".join(FEATURES)
    )
    values = {parameter: ROWS[name] for parameter, name in arguments.items()}
    for X, given in [(ROWS, arguments), (ROWS[FEATURES], values), ("rows.csv", arguments)]:
        model = TableClassifier(features=FEATURES, **options).fit(X, **given)
        assert model.terms_ == expected["features"]
        assert_allclose(model.coef_, expected["coefficients"], rtol=1e-6, atol=1e-12)
        assert model.threshold_ == pytest.approx(expected["threshold"])
        if "holdout" in options:
            assert model.holdout_.log_loss == pytest.approx(expected["holdout"]["log_loss"])
        if "Cs" in options:
            assert (model.C_, model.l1_ratio_) == pytest.approx(
                (expected["c"], expected["l1_ratio"])
            )
            scores = [candidate["score"] for candidate in expected["candidates"]]
            assert_allclose(model.cv_results_["score"], scores, rtol=1e-6)


def test_search_and_holdout_survive_pickling_but_not_another_fit():
    model = TableClassifier(features=FEATURES, Cs=[0.01, 0.1, 1, 10], holdout=0.25).fit(ROWS, "sex")
    model = pickle.loads(pickle.dumps(model))
    assert "log-loss" in lrkit.plot("cross-validation", model).svg
    assert model.cv_results_["scores"].shape == (4, 5)
    held_out = ROWS.iloc[model.holdout_rows_]
    expected = log_loss(held_out.sex, model.predict_proba(held_out))
    assert model.holdout_.log_loss == pytest.approx(expected)
    unpenalized = TableClassifier(features="body_mass_g", Cs=[math.inf]).fit(ROWS, "sex")
    assert math.isinf(unpenalized.C_)
    model.set_params(Cs=None, holdout=None).fit(ROWS, "sex")
    assert not hasattr(model, "C_") and not hasattr(model, "holdout_")


def test_offset_is_a_column_or_values():
    model = TableClassifier(positive="male").fit(ROWS[FEATURES], ROWS.sex, offset=ROWS["shift"])
    without_offset = model.decision_function(ROWS, offset=0)
    assert_allclose(model.decision_function(ROWS, "shift"), without_offset + ROWS["shift"])
    assert_allclose(model.decision_function(ROWS.assign(offset=2)), without_offset + 2)
    with pytest.raises(ValueError, match='no column "offset"'):
        model.predict(ROWS)


def test_warm_start_begins_at_the_previous_fit():
    model = TableClassifier(features=FEATURES, warm_start=True).fit(ROWS, "sex")
    expected = model.coef_
    assert_allclose(model.set_params(max_iter=1).fit(ROWS, "sex").coef_, expected, rtol=1e-6)


def test_file_options_apply_to_fit_and_predict(tmp_path):
    frame = pd.DataFrame({"region": ["NA", "EU", "Азия"] * 10, "y": [True, False, False] * 10})
    path = tmp_path / "rows.csv"
    frame.to_csv(path, index=False, encoding="koi8-r")
    model = TableClassifier(encoding="koi8-r", not_missing="NA", memory="1GB").fit(path, "y")
    assert sorted(model.terms_) == ["region=EU", "region=NA", "region=Азия"]
    assert model.predict([path, path]).tolist() == 2 * frame.y.tolist()
    assert_array_equal(model.predict_proba(path), model.predict_proba(frame))
    assert model.score(path, "y") == 1


@pytest.mark.parametrize(
    "names", [("False", "True"), ("0", "1"), ("0.0", "1.0"), ("-1", "+1"), ("no", "yes")]
)
def test_labels_from_a_text_file_are_what_pandas_reads(names, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("x,y\n" + f"-2.5,{names[0]}\n2.5,{names[1]}\n" * 10)
    TableClassifier().fit(path, "y").save(tmp_path / "model.json")
    frame = pd.read_csv(path)
    predictions = TableClassifier.load(tmp_path / "model.json").predict(frame).tolist()
    assert repr(predictions) == repr(frame.y.tolist())


def test_preprocessing_report_is_the_commands_and_changes_warn(command):
    frame = pd.read_csv(PENGUINS_PATH).rename_axis("id").reset_index()
    frame.loc[0, "island"] = "BISCOE"
    frame.to_csv("rows.csv", index=False)
    expected = command.json("fit rows.csv --target sex")
    pattern = "Dropped columns: 'id'.*no target: 11.*Merged spellings.*BISCOE"
    with pytest.warns(PreprocessingWarning, match=pattern) as caught:
        report = TableClassifier().fit("rows.csv", "sex").preprocessing_report_
    assert [warning.filename for warning in caught] == [__file__]
    assert report == {key: expected[key] for key in report} and report["merged"]
    with pytest.warns(PreprocessingWarning, match="no target: 11.$"):
        model = TableClassifier(ignore="id", exact_levels="island").fit("rows.csv", "sex")
    assert "island=BISCOE" in model.terms_


def test_contributions_are_the_explanations_as_arrays():
    model = TableClassifier(features=FEATURES).fit(ROWS, "sex")
    names, values = model.compute_contributions(ROWS, count=10)
    assert names.shape == values.shape == (len(ROWS), len(FEATURES))
    assert np.ptp(values.sum(axis=1) + model.decision_function(ROWS)) < 1e-9
    assert model.explain(ROWS, 2)[7] == list(zip(names[7, :2], values[7, :2], strict=True))
    json.dumps(model.explain(ROWS))


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"reference": {"year": 2007}}, {}, "see categorical=$"),
        ({"ignore": list(PENGUINS)}, {}, "with features=, or text= for"),
        ({"features": "a --text"}, {}, 'no column "a --text"'),
        ({"bounds": {"year": 0}}, {}, "bounds must be"),
        ({"bounds": {"mass": (0, 1)}}, {}, 'no column or term "mass"'),
        ({"penalty_factor": [1, 2]}, {}, "penalty_factor must hold numbers by column name"),
        ({"Cs": 5, "C": 2}, {}, "Cs cannot be combined"),
        ({"Cs": 0}, {}, "Cs must be"),
        ({"Cs": 5, "scoring": "r2"}, {}, "r2"),
        ({"cv": [[0], [1]]}, {}, "cv must be a number"),
        ({}, {"y": None}, "to predict with y=$"),
        ({}, {"y": np.zeros((len(PENGUINS), 2))}, "y must be one value per row"),
        ({}, {"groups": "island", "time": "year"}, "either groups or time"),
        ({}, {"X": PENGUINS_PATH, "y": [0, 1]}, "y must be the name of a column"),
    ],
)
def test_errors_name_keyword_arguments(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        TableClassifier(**options).fit(**{"X": PENGUINS, "y": "sex", **arguments})


def test_released_pickle_gains_the_new_attributes():
    directory = Path(__file__).with_name("pickles")
    *_, frame = runpy.run_path(str(directory / "generate.py"))["make_data"]()
    records = pickle.loads((directory / "124794f.pickle").read_bytes())
    model = pickle.loads(records["table"]["pickle"])
    assert sorted(model.feature_names_in_) == sorted(frame) and model.preprocessing_report_ is None
    assert_allclose(model.decision_function(frame), logit(model.predict_proba(frame)[:, 1]))
    assert not hasattr(pickle.loads(pickle.dumps(clone(model))), "feature_names_in_")
