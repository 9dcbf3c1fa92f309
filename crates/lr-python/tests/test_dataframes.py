"""Declared types are final, and every kind of data frame gives the same model."""

import enum
import math
import subprocess
import sys
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import lrkit
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lrkit import PreprocessingWarning, TableClassifier
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("error")

# Three groups of ten rows. An unpenalized fit with one level per group reproduces their rates.
RATES = np.repeat([0.2, 0.8, 0.3], 10)
Y = (np.tile(np.arange(10), 3) < 10 * RATES).astype(int)
X = np.random.default_rng(0).normal(size=len(Y))


class ArrowStream:
    """A table that offers nothing but the Arrow C stream interface."""

    def __init__(self, table):
        self._table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self._table.__arrow_c_stream__()


def convert_to_polars(frame):
    # Polars has only categories of strings.
    categories = frame.select_dtypes("category")
    return pl.from_pandas(
        frame.assign(**{name: categories[name].cat.rename_categories(str) for name in categories})
    )


def convert_to_batches(frame):
    table = pa.Table.from_pandas(frame)
    return pa.RecordBatchReader.from_batches(table.schema, table.to_batches(7))


CONVERTERS = {
    "pandas": lambda frame: frame,
    "pandas-without-pyarrow": lambda frame: frame.astype(
        {name: object for name, dtype in frame.dtypes.items() if dtype == "str"}
    ),
    "polars": convert_to_polars,
    "polars-lazy": lambda frame: convert_to_polars(frame).lazy(),
    "pyarrow-table": pa.Table.from_pandas,
    "pyarrow-batch": pa.RecordBatch.from_pandas,
    "pyarrow-reader": convert_to_batches,
    "arrow-stream": lambda frame: ArrowStream(convert_to_batches(frame)),
}


@pytest.fixture(params=CONVERTERS)
def convert(request, monkeypatch):
    """Converts a pandas frame to each kind of frame in turn."""
    if request.param == "pandas-without-pyarrow":
        monkeypatch.setattr("lrkit._arrow._get_pyarrow", lambda: None)
    return CONVERTERS[request.param]


def repeat_by_group(values, dtype=None):
    return pd.Series([value for value in values for _ in range(10)], dtype=dtype)


def assert_has_three_levels(frame, convert, **options):
    model = TableClassifier(C=math.inf, **options).fit(convert(frame), Y)
    assert_allclose(model.predict_proba(convert(frame))[:, 1], RATES, atol=1e-6)
    return model


def assert_reads_as_numbers(make_frame, numbers):
    frame = pd.DataFrame({"v": np.repeat(np.array(numbers, float), 10)})
    expected, actual = TableClassifier().fit(frame, Y), TableClassifier().fit(make_frame(), Y)
    assert actual.terms_ == expected.terms_
    assert_allclose(actual.coef_, expected.coef_, rtol=1e-9)
    assert_allclose(actual.predict_proba(make_frame()), expected.predict_proba(frame), rtol=1e-9)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([1, 2, 3], "category"),
        ([1.5, 2.5, None], "category"),
        (["02139", "2139", "10001"], None),
        (["NA", None, "ZA"], None),
        (["NA", None, "ZA"], object),
        (["AA", "Aa", "aa"], None),
        (["a", "a ", ""], None),
        ([b"a", b"\xff", None], object),
    ],
)
def test_declared_levels_are_exact(values, dtype, convert):
    assert_has_three_levels(pd.DataFrame({"v": repeat_by_group(values, dtype)}), convert)


@pytest.mark.parametrize(
    ("values", "dtype", "numbers"),
    [
        ([1, -2, 5], "int8", [1, -2, 5]),
        ([1, 2, 2**63], "uint64", [1, 2, 2**63]),
        ([1, None, 5], "Int32", [1, None, 5]),
        ([1, None, 5], object, [1, None, 5]),
        ([0.5, None, 5], "Float64", [0.5, None, 5]),
        ([0.5, None, 5], "float64[pyarrow]", [0.5, None, 5]),
        ([0.1, 0.7, None], "float32", [np.float32(0.1), np.float32(0.7), None]),
        ([True, False, True], bool, [1, 0, 1]),
        ([True, False, None], "boolean", [1, 0, None]),
        ([True, False, None], object, [1, 0, None]),
        ([Decimal("1.250"), Decimal("-0.375"), None], object, [1.25, -0.375, None]),
        (["1.5s", "2D", None], "timedelta64[ns]", [1.5, 172_800, None]),
        (["1.5s", "2D", None], "timedelta64[ms]", [1.5, 172_800, None]),
        ([timedelta(seconds=1.5), timedelta(2), None], object, [1.5, 172_800, None]),
    ],
)
def test_numeric_types_keep_their_values(values, dtype, numbers, convert):
    frame = pd.DataFrame({"v": repeat_by_group(values, dtype)})
    assert_reads_as_numbers(lambda: convert(frame), numbers)


@pytest.mark.parametrize(
    ("make_column", "numbers"),
    [
        (lambda: pd.arrays.SparseArray([0.0, 2.5, np.nan], fill_value=0), [0, 2.5, None]),
        (lambda: pd.array([1, Decimal("2.5"), pd.NA], object), [1, 2.5, None]),
        (lambda: pd.array([1, 2**70, 3], object), [1, 2**70, 3]),
        (lambda: np.array([1, 0.5, 3], np.float16), [1, 0.5, 3]),
        (lambda: pl.Series([1, 2**70, None], dtype=pl.Int128), [1, 2**70, None]),
        (lambda: pl.Series([1, 2.5, None], dtype=pl.Object), [1, 2.5, None]),
    ],
)
def test_numeric_types_of_one_library_keep_their_values(make_column, numbers):
    column = make_column()[np.repeat([0, 1, 2], 10)]
    make_frame = pl.DataFrame if isinstance(column, pl.Series) else pd.DataFrame
    assert_reads_as_numbers(lambda: make_frame({"v": column}), numbers)


def test_levels_of_one_library_are_exact():
    intervals = pd.cut(repeat_by_group([1, 5, 9]), [0, 3, 6, 10])
    model = assert_has_three_levels(pd.DataFrame({"v": intervals}), lambda frame: frame)
    assert "v=(3, 6]" in model.terms_
    for objects in [[1, "3+", None], ["\udc80", "\udc81", "a"]]:
        frame = pd.DataFrame({"v": repeat_by_group(objects, object)})
        assert_has_three_levels(frame, lambda frame: frame)
    levels = pl.Series(repeat_by_group(["1", "2", "3"]), dtype=pl.Enum(["3", "2", "1", "unused"]))
    assert_has_three_levels(pl.DataFrame({"v": levels}), lambda frame: frame)


DATE_COLUMNS = [
    (["2024-01-31", "2024-02-29 08:05", None], "datetime64[ns]"),
    (["2024-01-31", "2024-02-29 08:05", None], "datetime64[s, Europe/Paris]"),
    ([date(2024, 1, 31), date(2024, 2, 29), None], object),
    ([datetime(2024, 1, day, tzinfo=timezone.utc) for day in (1, 2, 3)], object),
    ([time(0), time(8, 5), None], object),
]


@pytest.mark.parametrize(("values", "dtype"), DATE_COLUMNS)
def test_dates_are_dropped_unless_they_are_categorical(values, dtype, convert):
    frame = pd.DataFrame({"x": X, "v": repeat_by_group(values, dtype)})
    with pytest.warns(PreprocessingWarning, match="'v' .dates"):
        assert TableClassifier().fit(convert(frame), Y).terms_ == ["x"]
    model = assert_has_three_levels(frame[["v"]], convert, categorical="v")
    assert_allclose(model.predict_proba(pa.Table.from_pandas(frame))[:, 1], RATES, atol=1e-6)


def test_periods_are_dates():
    frame = pd.DataFrame({"x": X, "v": repeat_by_group(["2024-01", "2024-02", None], "period[M]")})
    with pytest.warns(PreprocessingWarning, match="'v' .dates"):
        TableClassifier().fit(frame, Y)
    assert_has_three_levels(frame[["v"]], lambda frame: frame, categorical="v")


def test_index_is_never_a_feature(convert):
    frame = pd.DataFrame({"x": X}, index=pd.Index(Y + X / 10, name="leak"))
    frame["__null_dask_index__"] = Y + X / 9
    with pytest.warns(PreprocessingWarning, match="__null_dask_index__"):
        assert TableClassifier().fit(convert(frame), Y).terms_ == ["x"]


def test_uuids_are_identifiers():
    identifiers = [uuid.UUID(int=index % 7) for index in range(len(Y))]
    arrow_identifiers = pa.array([value.bytes for value in identifiers], pa.uuid())
    for frame in [
        pd.DataFrame({"x": X, "v": identifiers}),
        pa.table({"x": X, "v": arrow_identifiers}),
    ]:
        with pytest.warns(PreprocessingWarning, match="'v'"):
            assert TableClassifier().fit(frame, Y).terms_ == ["x"]
        assert f"v={identifiers[1]}" in TableClassifier(categorical="v").fit(frame, Y).terms_


@pytest.mark.parametrize(
    ("labels", "label_type"),
    [
        ((False, True), bool),
        ((0.0, 1.0), float),
        ((7, -3), int),
        (("1", "2"), str),
        (("True", "False"), str),
        ((Decimal(0), Decimal(1)), int),
        ((date(2024, 1, 31), date(2024, 2, 1)), date),
        ((timedelta(1), timedelta(2)), timedelta),
    ],
)
def test_label_type_survives_saving(labels, label_type, convert, tmp_path):
    frame = pd.DataFrame({"x": Y + X / 10, "y": [labels[index] for index in Y]})
    model = TableClassifier().fit(convert(frame), "y")
    model.save(tmp_path / "model.json")
    for estimator in [model, TableClassifier.load(tmp_path / "model.json")]:
        predictions = estimator.predict(convert(frame)).tolist()
        if label_type is date:
            predictions = np.array(predictions, "M8[D]").tolist()
        assert predictions == frame.y.tolist() and type(predictions[0]) is label_type
        assert lrkit.evaluate(estimator, convert(frame)).accuracy == 1


def test_object_labels_are_returned_as_given():
    Grade = enum.Enum("Grade", {"LOW": "low", "HIGH": "high"}, type=str)
    frame = pd.DataFrame({"x": Y + X / 10})
    for y in [pd.cut(pd.Series(Y), 2), pd.Series([[b"a", b"b"][index] for index in Y])]:
        assert TableClassifier().fit(frame, y).predict(frame).tolist() == y.tolist()
    for labels in [list(Grade), [-1, 2**63 + 1]]:
        y = [labels[index] for index in Y]
        assert TableClassifier().fit(frame, y).predict(frame).tolist() == y


def test_null_rows_are_predicted(convert):
    model = TableClassifier().fit(pd.DataFrame({"v": np.repeat([1, 9, 4], 10)}), Y)
    expected = model.predict_proba(pd.DataFrame({"v": [1, 4, 9]}))
    rows = pd.DataFrame({"v": pd.array([1, None, 9], "Int64")})
    assert_array_equal(model.predict_proba(convert(rows)), expected)
    assert_array_equal(model.predict_proba(convert(pd.DataFrame({"v": [None]}))), expected[1:2])
    assert model.predict_proba(convert(rows[:0])).shape == (0, 2)
    assert model.explain(convert(rows[:0])) == []


def test_float32_has_the_bins_of_its_widened_values(convert):
    frame = pd.DataFrame({"v": np.tile(np.float32([0.1, 0.2, 0.3, 0.7, 0.9]), 6)})
    expected = TableClassifier(bins="v:5").fit(frame.astype(float), Y)
    actual = TableClassifier(bins="v:5").fit(convert(frame), Y)
    assert actual.terms_ == expected.terms_
    assert_allclose(actual.predict_proba(convert(frame)), expected.predict_proba(frame), rtol=1e-9)


def test_decimals_are_unaffected_by_strings_with_commas(convert):
    decimals = repeat_by_group([Decimal("1.250"), Decimal("12.000"), Decimal("3.125")])
    frame = pd.DataFrame({"v": decimals, "pair": ["1,2", "3,4"] * 15})
    expected = TableClassifier().fit(frame.astype({"v": float}), Y)
    assert_allclose(TableClassifier().fit(convert(frame), Y).coef_, expected.coef_, atol=1e-9)


def test_strings_of_decimal_numbers_need_an_option(convert):
    frame = pd.DataFrame({"v": repeat_by_group(["1.5", "2.5", "?"])})
    with pytest.raises(ValueError, match='(?s)pass numeric="v".*pass categorical="v"'):
        TableClassifier().fit(convert(frame), Y)
    assert_has_three_levels(frame, convert, categorical="v")
    assert TableClassifier(numeric="v").fit(convert(frame), Y).terms_ == ["v", "v missing"]


def test_nested_columns_are_never_an_error(convert):
    frame = pd.DataFrame({"list": [[1, 2]] * 30, "struct": [{"a": 1}] * 30, "x": X})
    expected = TableClassifier().fit(frame[["x"]], Y).predict_proba(frame[["x"]])
    for options in [{"features": "x"}, {"ignore": ["list", "struct"]}]:
        model = TableClassifier(**options).fit(convert(frame), Y)
        assert_allclose(model.predict_proba(convert(frame)), expected, rtol=1e-9)
    with pytest.warns(PreprocessingWarning, match="'list'.*'struct'"):
        assert TableClassifier().fit(convert(frame), Y).terms_ == ["x"]
    with pytest.raises(ValueError, match='column "list"'):
        TableClassifier(features="list").fit(convert(frame), Y)


def test_unused_columns_are_not_converted():
    class Unconvertible:
        def __hash__(self):
            raise AssertionError("an unused column was converted")

    frame = pd.DataFrame({"x": X, "z": X**2, "unused": Unconvertible(), "complex": 1j})
    frame = pd.concat([frame, frame[["unused"]]], axis=1)
    model = TableClassifier(features=["x", "z"]).fit(frame, Y)
    assert lrkit.evaluate(model, frame, Y).accuracy == model.score(frame, Y)
    failing = pl.col("x").map_batches(lambda _: 1 / 0, pl.Float64).alias("unused")
    lazy_frame = pl.LazyFrame({"x": X, "z": X**2}).with_columns(failing)
    assert_array_equal(model.predict_proba(lazy_frame), model.predict_proba(frame))
    intervals = pa.array([pa.MonthDayNano([1, 2, 3])] * 30)
    stream = ArrowStream(pa.table({"interval": intervals, "x": X, "z": X**2}))
    assert_array_equal(model.predict_proba(stream), model.predict_proba(frame))


def test_column_names_may_be_of_any_type():
    frame = pd.DataFrame({0: X, ("a", 1): X**2, 2.5: X**3, 7: Y})
    model = TableClassifier(ignore=2.5, bounds={0: (None, 5)}).fit(frame, 7)
    assert model.terms_ == ["0", "('a', 1)"]
    assert len(model.predict(frame)) == len(frame)


def test_duplicate_names_of_used_columns_are_an_error():
    with pytest.raises(ValueError, match='two columns are named "x"'):
        TableClassifier().fit(pd.DataFrame(np.c_[X, X], columns=["x", "x"]), Y)


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        tuple,
        np.array,
        np.ma.masked_array,
        lambda values: values.astype(">f8"),
        lambda values: pd.Series(values, index=np.arange(30)[::-1]),
        pd.Index,
        pd.array,
        pl.Series,
        pa.array,
        lambda values: pa.chunked_array([values[:4], values[4:4], values[4:]]),
    ],
)
def test_labels_and_weights_may_be_any_sequence(wrap, convert):
    weights = np.arange(30) % 3 + 1
    frame = pd.DataFrame({"x": X, "y": Y, "w": weights})
    expected = TableClassifier().fit(frame, "y", "w")
    actual = TableClassifier().fit(convert(frame[["x"]]), wrap(Y), wrap(weights))
    assert_allclose(actual.coef_, expected.coef_, rtol=1e-9)
    evaluation = lrkit.evaluate(actual, convert(frame[["x"]]), wrap(Y), sample_weight=wrap(weights))
    assert evaluation.log_loss == pytest.approx(lrkit.evaluate(expected, frame).log_loss, rel=1e-9)


def test_lengths_must_match(convert):
    with pytest.raises(ValueError, match="X has 30 and y has 29"):
        TableClassifier().fit(convert(pd.DataFrame({"x": X})), Y[1:])


def test_every_function_takes_every_frame(convert):
    frame = pd.DataFrame({"g": repeat_by_group([1, 2, 3], "category"), "x": X, "y": Y})
    summary, expected = lrkit.summary(convert(frame), "y"), lrkit.summary(frame, "y")
    assert_allclose(summary.to_frame(), expected.to_frame(), rtol=1e-6)
    assert [term["name"] for term in summary.terms][1:] == ["g=2", "g=3", "x"]
    model = summary.model
    assert model.score(convert(frame), "y") == np.mean(model.predict(frame) == Y)
    assert "<svg" in lrkit.report(model, convert(frame))
    assert "<svg" in lrkit.plot("sigmoid", model, convert(frame), held_out=convert(frame)).svg
    assert model.explain(convert(frame)) == model.explain(frame)


def test_error_in_a_stream_is_raised():
    batch = pa.record_batch({"x": X})

    def generate_batches():
        yield batch
        raise OSError("the connection was closed")

    stream = ArrowStream(pa.RecordBatchReader.from_batches(batch.schema, generate_batches()))
    with pytest.raises(ValueError, match="the connection was closed"):
        TableClassifier().fit(stream, Y)


FIT_SCRIPT = """
import sys
class PyarrowBlocker:
    def find_spec(self, name, *_):
        if name == "pyarrow" and sys.argv[1] == "absent":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, PyarrowBlocker())
import lrkit, numpy as np, pandas as pd
values = np.random.default_rng(0).integers(4, size=(7, 200))
frame = pd.DataFrame({
    "float": np.where(values[0] == 0, np.nan, values[0] / 3),
    "nullable": pd.Series(values[1], dtype="Int16").mask(values[1] == 0),
    "string": pd.Series(np.array(["NA", "a", "A", None])[values[2]], dtype="string"),
    "category": pd.Categorical(values[3]),
    "boolean": values[4] > 1,
    "duration": pd.to_timedelta(values[5], "D"),
})
model = lrkit.TableClassifier().fit(frame, values[6] > 1)
print(model.terms_, model.predict_proba(frame).tolist())
"""


def test_pandas_gives_the_same_model_when_pyarrow_is_not_installed():
    outputs = [
        subprocess.run([sys.executable, "-c", FIT_SCRIPT, mode], stdout=subprocess.PIPE, check=True)
        for mode in ("absent", "present")
    ]
    assert outputs[0].stdout == outputs[1].stdout and b"string=NA" in outputs[0].stdout
