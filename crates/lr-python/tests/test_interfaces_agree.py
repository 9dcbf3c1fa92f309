"""On generated typed tables, every source gives one model, and every interface one prediction.

The row scorer is only in Rust: lr-pipeline's `tests/row_scorer.rs` holds it equal to `predict`.
"""

import datetime
import uuid
from decimal import Decimal

import lrkit
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from export_engines import assert_exports_match, read_predictions
from numpy.testing import assert_allclose
from pyarrow import feather

TRAINING_ROW_COUNT, NEW_ROW_COUNT = 160, 40
STRINGS = ["AA", "Aa", "aa", "aa ", " aa", "NA", "?", "None", "null", "true", "02139"]
STRINGS += ["O'Brien\"; --", "back\\slash", "a,b", "two\nlines", "École", "İ", "日本", "=1+1", "%_"]
START = datetime.datetime(2024, 2, 28)
MISSING_NUMBER = -999

# Each column's type, and the value for an integer from 0.
NUMBERS = {
    "float64": (pa.float64(), lambda k: MISSING_NUMBER if k == 3 else k / 7 - 2),
    "float32": (pa.float32(), lambda k: np.nan if k == 3 else 0.1 * k),
    "int8": (pa.int8(), lambda k: k - 5),
    "uint32": (pa.uint32(), lambda k: 1000 * k),
    "int64": (pa.int64(), lambda k: MISSING_NUMBER if k == 1 else 10 * k),
    "decimal": (pa.decimal128(9, 3), lambda k: Decimal(1250 * k - 2500) / 1000),
    "whole decimal": (pa.decimal128(12, 0), Decimal),
    "duration": (pa.duration("ms"), lambda k: datetime.timedelta(seconds=30_000.1 * (k - 2))),
    "duration ns": (pa.duration("ns"), lambda k: datetime.timedelta(microseconds=1001 * k)),
}
DATES = {
    "date": (pa.date32(), lambda k: START.date() + datetime.timedelta(k)),
    "time": (pa.time64("us"), lambda k: datetime.time(k, 10 * (k % 6), 0, 250 * k)),
    "timestamp": (pa.timestamp("ns"), lambda k: START + datetime.timedelta(seconds=4321.5 * k)),
    "utc": (pa.timestamp("ms", "UTC"), lambda k: START + datetime.timedelta(hours=12 * k)),
}
STRING_TYPES = {
    "string": pa.string(),
    'large "string"\'': pa.large_string(),
    "dictionary": pa.dictionary(pa.int32(), pa.string()),
}
IGNORED = {
    "list": (pa.list_(pa.int64()), lambda k: [k] * k),
    "struct": (pa.struct({"a": pa.int64()}), lambda k: {"a": k}),
    "uuid": (pa.binary(16), lambda k: uuid.UUID(int=k).bytes),
}
# With the generated options, these cover every transformer that exports support.
VARIANTS = [
    {},
    {"polynomial": 2},
    {"centres": 2, "missing": [str(MISSING_NUMBER), "?"]},
    {"min_count": 30, "missing": [str(MISSING_NUMBER)]},
    {"bags": 2},
    {"multi_class": "ovr"},
]
FLAGS = {"multi_class": "strategy", "min_count": "min-count"}


def generate_problem(seed):
    """Returns training rows, new rows that also have unseen values, and options."""
    rng, row_count = np.random.default_rng(seed), TRAINING_ROW_COUNT + NEW_ROW_COUNT
    numbers, dates = rng.permutation(list(NUMBERS)).tolist(), rng.permutation(list(DATES)).tolist()
    binned, categorical, frequency = numbers[:3], numbers[3:5] + dates[:2], [numbers[5], dates[2]]
    generators = NUMBERS | DATES | IGNORED | {"boolean": (pa.bool_(), lambda k: k % 2 == 1)}
    generators["code"] = pa.dictionary(pa.int8(), pa.int64()), lambda k: 10 * k
    for name, arrow_type in STRING_TYPES.items():
        # An empty string that training did not see is null to ONNX, so none is generated.
        strings = [""] * rng.integers(2) + rng.permutation(STRINGS).tolist()
        generators[name] = arrow_type, strings.__getitem__
    columns, signal = {}, rng.normal(size=row_count)
    for name, (arrow_type, to_value) in generators.items():
        value_count = rng.integers(4, 8) if name not in binned + numbers[6:] else 20
        codes = rng.integers(value_count, size=row_count)
        codes[TRAINING_ROW_COUNT:] = rng.integers(value_count + 1, size=NEW_ROW_COUNT)
        is_null = rng.random(row_count) < rng.choice([0, 0.1])
        is_null[TRAINING_ROW_COUNT:] = rng.random(NEW_ROW_COUNT) < 0.1
        values = [
            None if null else to_value(int(k)) for k, null in zip(codes, is_null, strict=True)
        ]
        columns[name] = pa.array(values, arrow_type)
        signal += rng.normal(size=value_count + 1)[codes]
    class_count = 2 + (seed + seed // len(VARIANTS)) % 2
    labels = np.array(["no", "it's", "Yes "])[signal.argsort().argsort() * class_count // row_count]
    table = pa.table(columns | {"y": labels})
    options = {
        "ignore": list(IGNORED),
        "bins": [f"{name}:{rng.integers(2, 7)}" for name in binned],
        # Polars has no dictionaries of integers.
        "categorical": [*categorical, "code"] + ["boolean"] * (seed % 3 == 0),
        "frequency": frequency + ["dictionary"] * (seed % 3 == 1),
        "cross": [f"string:{binned[0]}", f"{categorical[0]}:{numbers[6]}", f"boolean:{numbers[7]}"],
    }
    return (
        table[:TRAINING_ROW_COUNT],
        table[TRAINING_ROW_COUNT:],
        options | VARIANTS[seed % len(VARIANTS)],
    )


def convert_to_frames(table):
    return {
        "pandas": table.to_pandas(),
        "pandas with an index": table.to_pandas().set_axis(np.arange(len(table)) ** 2),
        "pandas with Arrow types": table.to_pandas(types_mapper=pd.ArrowDtype),
        "Polars": pl.from_arrow(table),
        "lazy Polars": pl.from_arrow(table).lazy(),
    }


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(2 * len(VARIANTS)))
def test_sources_give_one_model_and_interfaces_give_one_prediction(command, run_postgres, seed):
    training, new, options = generate_problem(seed)
    model = lrkit.TableClassifier(**options, random_state=1).fit(training, "y")
    models = {
        source: lrkit.TableClassifier(**options, random_state=1).fit(frame, "y")
        for source, frame in convert_to_frames(training).items()
    }
    pq.write_table(training, "train.parquet", row_group_size=70)
    feather.write_feather(training, "train.arrow", chunksize=50)
    flags = [
        f"--{FLAGS.get(name, name)}={','.join(value) if isinstance(value, list) else value}"
        for name, value in options.items()
    ]
    for path in ["train.parquet", "train.arrow"]:
        command(f"fit {path} --target y --seed 1 -o m.json", *flags)
        models[path] = lrkit.TableClassifier.load("m.json")
    for source, other in models.items():
        assert other.terms_ == model.terms_, source
        assert_allclose(other.coef_, model.coef_, atol=1e-12, rtol=1e-12, err_msg=source)

    probabilities = model.predict_proba(new)
    for source, frame in convert_to_frames(new).items():
        assert_allclose(
            model.predict_proba(frame), probabilities, atol=1e-9, rtol=0, err_msg=source
        )
    model.save("m.json")
    pq.write_table(new, "new.parquet")
    expected = read_predictions(command("predict m.json new.parquet"))
    names = [f"p_{label}" for label in model.classes_]
    assert_allclose(expected[names], probabilities, atol=1e-9, rtol=0)
    assert_exports_match(model, new.drop_columns(list(IGNORED)), expected, run_postgres)
