"""A table model stored by a released version reads rows, and predicts, as it did then."""

import gzip
import pickle
import runpy
from pathlib import Path
from types import SimpleNamespace

import lrkit
import pytest
from numpy.testing import assert_allclose

FIXTURE_DIRECTORY = Path(__file__).with_name("stored_models")
SUFFIX = ".pickle.gz"
generator = SimpleNamespace(**runpy.run_path(str(FIXTURE_DIRECTORY / "generate.py")))
RECORDS = {
    f"{path.name.removesuffix(SUFFIX)}-{case_name}-{source}": (
        generator.CASES[case_name],
        source,
        record,
    )
    for path in sorted(FIXTURE_DIRECTORY.glob(f"*{SUFFIX}"))
    for (case_name, source), record in pickle.loads(gzip.decompress(path.read_bytes())).items()
}
JSON_NAMES_AND_SOURCES = [
    (name, source) for name, (_, _, record) in RECORDS.items() for source in record["sources"]
]


def list_names_with(key):
    return [name for name, (_, _, record) in RECORDS.items() if key in record]


def write_model_file(record, directory):
    path = directory / "model.json"
    path.write_bytes(record["json"])
    return path


def make_rows(case, source, directory):
    _, frame = generator.make_frames(case)
    return generator.convert_frame(frame, case, source, directory)


def assert_same_predictions(actual, expected):
    assert actual["probabilities"].keys() == expected["probabilities"].keys()
    for label, probabilities in expected["probabilities"].items():
        assert_allclose(actual["probabilities"][label], probabilities, rtol=1e-12)
    assert actual["labels"] == expected["labels"]


@pytest.mark.parametrize("name", list_names_with("pickle"))
def test_released_pickle_predicts_the_same(name, tmp_path):
    case, source, record = RECORDS[name]
    estimator = pickle.loads(record["pickle"])
    assert repr(estimator.classes_.tolist()) == record["pickle_classes"]
    actual = generator.predict_with_estimator(estimator, make_rows(case, source, tmp_path))
    assert_same_predictions(actual, record["pickle_predictions"])


@pytest.mark.parametrize(("name", "source"), JSON_NAMES_AND_SOURCES)
def test_released_model_file_predicts_the_same(name, source, tmp_path):
    case, _, record = RECORDS[name]
    model_path = write_model_file(record, tmp_path)
    actual = generator.predict_with_file(model_path, make_rows(case, source, tmp_path))
    assert_same_predictions(actual, record["json_predictions"])


@pytest.mark.parametrize("name", RECORDS)
def test_released_model_file_predicts_the_same_after_saving_again(name, tmp_path):
    case, source, record = RECORDS[name]
    model_path = write_model_file(record, tmp_path)
    estimator = lrkit.TableClassifier.load(model_path)
    assert repr(estimator.classes_.tolist()) == record["json_classes"]
    estimator.save(model_path)
    actual = generator.predict_with_file(model_path, make_rows(case, source, tmp_path))
    assert_same_predictions(actual, record["json_predictions"])


@pytest.mark.parametrize("name", list_names_with("log_loss"))
def test_released_model_file_reads_the_target_the_same(name, tmp_path):
    case, source, record = RECORDS[name]
    model_path = write_model_file(record, tmp_path)
    actual = generator.compute_log_loss(model_path, make_rows(case, source, tmp_path))
    assert_allclose(actual, record["log_loss"], rtol=1e-12)
