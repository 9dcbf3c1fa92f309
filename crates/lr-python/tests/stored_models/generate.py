"""Stores table models with the installed lrkit, for `test_stored_models.py`.

A stored model must keep reading rows by the rules of the release that fitted it. Each case is an
input whose reading can change between releases. Run this in an environment that has the release's
wheel:

    python crates/lr-python/tests/stored_models/generate.py NAME

It writes NAME.pickle.gz beside this file. `124794f.pickle.gz` is from the wheel of that commit.
"""

import contextlib
import gzip
import json
import pickle
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import lrkit
import numpy as np
import pandas as pd
import polars as pl

# The newest protocol that every supported Python reads.
PICKLE_PROTOCOL = 5
SEED = 0
TRAINING_ROW_COUNT = 40
DEFAULT_LABELS = ("no", "yes")
FRAME_SOURCES = ("pandas", "polars")
TYPED_SOURCES = (*FRAME_SOURCES, "parquet")


@dataclass
class Case:
    """A table with the feature under test, a second feature `x` and the target `y`."""

    # The training rows cycle through these values of the feature under test.
    values: list
    # A model is fitted from each of these.
    sources: tuple = TYPED_SOURCES
    # Values that only the rows to predict have.
    new_values: list = field(default_factory=list)
    dtype: str | None = None
    column: str = "v"
    x_values: tuple = (-1.5, 0.25, 2.0)
    labels: tuple = DEFAULT_LABELS
    # Parameters of `TableClassifier`, which are also options of the command.
    options: dict = field(default_factory=dict)
    # Parameters of `DataFrame.to_csv`.
    csv_options: dict = field(default_factory=dict)


CSV, XLSX = ("csv",), ("xlsx",)
AS_CATEGORY = {"categorical": "v"}
# No float32 equals any of these, and the bin edges are among them.
INEXACT_FLOATS = [0.1, 0.2, 0.3, 0.7, 0.9, 1.1, 1.3, 1.7]
DATES = [date(2024, 1, 31), date(2024, 2, 29), date(2025, 12, 1)]
TIMESTAMPS = [datetime(2024, 1, 31), datetime(2024, 2, 29, 8, 5), datetime(2025, 12, 1, 1, 2, 3)]
FRACTIONAL_TIMESTAMPS = [*TIMESTAMPS, datetime(2025, 12, 1, 1, 2, 3, 250_000)]
DURATIONS = [timedelta(seconds=1.5), timedelta(minutes=90), timedelta(days=2), None]
DECIMALS = [Decimal("1.250"), Decimal("-0.375"), Decimal("12.000"), None]
NUMBERS = [1, 2, 5]

CASES = {
    "integer_categorical": Case([1, 2, 3], ("pandas", "parquet"), [7], "category"),
    "string_categorical": Case(["10", "20", "35"], new_values=["40"], dtype="category"),
    "numeric_strings": Case(["1.5", "2", "1e1", "$1,200", "?"], new_values=["3.25", "NA"]),
    "zero_padded": Case(["0117", "117", "02139"], (*TYPED_SOURCES, *CSV), ["00501"]),
    "codes_as_category": Case(
        ["0117", "117", "2.0", "2", "+3"], (*TYPED_SOURCES, *CSV), ["3"], options=AS_CATEGORY
    ),
    "floats_as_category": Case([1.0, 2.5, 0.125, 1e-7, None], options=AS_CATEGORY),
    "missing_tokens": Case(["ZA", "NA", "?", "", None, "None", "N/A"], new_values=[" NA "]),
    "padding": Case(["red", " red ", "dark  blue", "dark blue"], new_values=["red.", "red\t"]),
    "merged_case": Case(["AA", "Aa", "aa", "bb", "BB"], (*TYPED_SOURCES, *CSV), ["aA", "cc"]),
    "hashed_strings": Case(["a", "A", " a ", "NA", "07", None], options={"hash": "v:16"}),
    "boolean": Case([True, False]),
    "nullable_boolean": Case([True, False, None], dtype="boolean"),
    "hashed_boolean": Case([True, False], options={"hash": "v:31"}),
    "boolean_target": Case(NUMBERS, labels=(False, True)),
    "float_target": Case(NUMBERS, labels=(0.0, 1.0)),
    "decimal_target": Case(NUMBERS, ("parquet",), labels=(Decimal(0), Decimal(1))),
    "float32": Case(INEXACT_FLOATS, dtype="float32"),
    "float32_bins": Case(INEXACT_FLOATS, dtype="float32", options={"bins": "v:8"}),
    "timestamp_ms": Case(FRACTIONAL_TIMESTAMPS, dtype="datetime64[ms]", options=AS_CATEGORY),
    "timestamp_us_utc": Case(TIMESTAMPS, dtype="datetime64[us, UTC]", options=AS_CATEGORY),
    "timestamp_ns": Case(FRACTIONAL_TIMESTAMPS, ("parquet",), dtype="datetime64[ns]"),
    "timestamp_ns_as_category": Case(
        FRACTIONAL_TIMESTAMPS, dtype="datetime64[ns]", options=AS_CATEGORY
    ),
    "date": Case(DATES, new_values=[date(2026, 1, 1)], options=AS_CATEGORY),
    "time": Case([time(0), time(8, 5), time(23, 59, 1, 250_000)], options=AS_CATEGORY),
    "duration_ms": Case(DURATIONS, new_values=[timedelta(hours=5)], dtype="timedelta64[ms]"),
    "duration_ns": Case(DURATIONS, new_values=[timedelta(hours=5)], dtype="timedelta64[ns]"),
    "decimal": Case(DECIMALS, new_values=[Decimal("3.125")]),
    "decimal_beside_commas": Case(
        [Decimal("1.250"), Decimal("12.000")], ("parquet",), x_values=("1,2", "3,4", "2,5")
    ),
    "dask_index": Case([3, 1, 4, 15, 9], ("parquet",), [26], column="__null_dask_index__"),
    "repeated_id": Case([101, 205, 317, 422], (*TYPED_SOURCES, *CSV), [999], column="id"),
    "repeated_email": Case(["a@example.com", "b@example.com", "c@example.org"], CSV),
    "missing_number": Case([1.5, 4.0, -999.0], options={"missing": "-999"}),
    "missing_number_text": Case(["1.5", "4", "-999", "-999.0"], CSV, options={"missing": "-999"}),
    "mostly_na": Case([*["N/A"] * 7, "1.5", "2.5", "4"], CSV, ["3.5", "NULL"]),
    "na_among_codes": Case(["EU", "AS", "NA"], CSV, [""]),
    "decimal_comma": Case(
        ["1,5", "1.234,5", "-0,25"], CSV, ["1.250"], csv_options={"sep": ";", "decimal": ","}
    ),
    "cp1251_labels": Case(NUMBERS, CSV, labels=("нет", "да"), csv_options={"encoding": "cp1251"}),
    "cp1251_levels": Case(
        ["Москва", "Новосибирск", "Екатеринбург"], CSV, csv_options={"encoding": "cp1251"}
    ),
    "no_header": Case(["a", "b", "c"], CSV, csv_options={"header": False}),
    "error_level": Case(["red", "blue", "#N/A", None], XLSX, ["#DIV/0!"]),
    "error_class": Case(NUMBERS, XLSX, labels=("no", "yes", "#N/A")),
    "numbers_as_text": Case([1.5, "2.5", "007", 4, "?"], XLSX, ["3.125"]),
    "dates_and_booleans": Case([*TIMESTAMPS, True, False], XLSX, options=AS_CATEGORY),
}


def make_frames(case):
    """Returns the training rows, and the rows to predict: those, then one per new value."""
    # Unlike Generator, RandomState gives the same stream in every NumPy version.
    random = np.random.RandomState(SEED)
    value_indices = np.arange(TRAINING_ROW_COUNT) % len(case.values)
    values = [case.values[index] for index in value_indices] + case.new_values
    x_indices = random.randint(len(case.x_values), size=len(values))
    label_indices = random.randint(len(case.labels), size=len(values))
    frame = pd.DataFrame(
        {
            case.column: pd.Series(values, dtype=case.dtype),
            "x": [case.x_values[index] for index in x_indices],
            "y": [case.labels[index] for index in label_indices],
        }
    )
    return frame[:TRAINING_ROW_COUNT], frame


def convert_frame(frame, case, source, directory):
    """Returns `frame` as a pandas or Polars frame, or as the path of a file in `directory`."""
    if source in FRAME_SOURCES:
        return frame if source == "pandas" else pl.from_pandas(frame)
    path = directory / f"rows.{source}"
    write = {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}[source]
    write(path, index=False, **case.csv_options)
    return path


def run_command(*arguments):
    command = [sys.executable, "-m", "lrkit", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def predict_with_estimator(estimator, rows):
    """Returns the predicted labels as strings, and each class's probabilities."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*unseen")
        labels, probabilities = estimator.predict(rows), estimator.predict_proba(rows)
    by_class = zip(map(str, estimator.classes_), probabilities.T.tolist(), strict=True)
    return {"labels": list(map(str, labels)), "probabilities": dict(by_class)}


def predict_with_file(model_path, rows):
    """Predicts from a model file: with the command if `rows` is a path, otherwise in Python."""
    if not isinstance(rows, Path):
        return predict_with_estimator(lrkit.TableClassifier.load(model_path), rows)
    output = run_command("predict", model_path, rows)
    by_class = zip(output["classes"], np.transpose(output["probabilities"]).tolist(), strict=True)
    return {"labels": output["predictions"], "probabilities": dict(by_class)}


def compute_log_loss(model_path, rows):
    """Evaluates a model file on `rows`, which reads their target column too."""
    if isinstance(rows, Path):
        return run_command("evaluate", model_path, rows)["log_loss"]
    return lrkit.evaluate(lrkit.TableClassifier.load(model_path), rows, "y").log_loss


def record_model(case, source, directory):
    """Fits a model from `source`, and returns it with the predictions that it must reproduce."""
    training_frame, frame = make_frames(case)
    training_rows = convert_frame(training_frame, case, source, directory)
    model_path, record = directory / "model.json", {}
    if source in FRAME_SOURCES:
        estimator = lrkit.TableClassifier(**case.options).fit(training_rows, "y")
        estimator.save(model_path)
        record["pickle"] = pickle.dumps(estimator, PICKLE_PROTOCOL)
        record["pickle_classes"] = repr(estimator.classes_.tolist())
        rows = convert_frame(frame, case, source, directory)
        record["pickle_predictions"] = predict_with_estimator(estimator, rows)
    else:
        has_header = case.csv_options.get("header", True)
        options = ["--target=y"] if has_header else ["--no-header", "--target=3"]
        options += [f"--{name}={value}" for name, value in case.options.items()]
        run_command("fit", training_rows, "-o", model_path, *options)
    record["json"] = model_path.read_bytes()
    record["json_classes"] = repr(lrkit.TableClassifier.load(model_path).classes_.tolist())

    rows = convert_frame(frame, case, source, directory)
    record["json_predictions"] = expected = predict_with_file(model_path, rows)
    if case.labels != DEFAULT_LABELS:
        record["log_loss"] = compute_log_loss(model_path, rows)
    # A source is recorded only if the release accepted it and gave the same predictions from it.
    record["sources"] = []
    for other_source in case.sources:
        rows = convert_frame(frame, case, other_source, directory)
        with contextlib.suppress(ValueError):
            if predict_with_file(model_path, rows) == expected:
                record["sources"].append(other_source)
    return record


def main(name):
    with tempfile.TemporaryDirectory() as directory:
        records = {
            (case_name, source): record_model(case, source, Path(directory))
            for case_name, case in CASES.items()
            for source in case.sources
        }
    contents = gzip.compress(pickle.dumps(records, PICKLE_PROTOCOL), mtime=0)
    Path(__file__).with_name(f"{name}.pickle.gz").write_bytes(contents)


if __name__ == "__main__":
    main(sys.argv[1])
