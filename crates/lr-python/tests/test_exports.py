"""Exports, run by the real engines, against predict."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import lrkit
import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from export_engines import (
    TABLE_NAME,
    assert_exports_match,
    assert_same_predictions,
    read_predictions,
    run_onnx,
    run_sqlite,
)
from numpy.testing import assert_allclose

SAVED_MODELS = Path(__file__).parents[2] / "lr-pipeline/tests/saved"
QUOTED_LEVEL = "O'Brien\"; --\\"
SAMPLE_FITS = [
    "wisconsin.csv --target class --threshold 0.2",
    "iris.csv --target species --c 1000",
    "iris.csv --target species --strategy ovr --polynomial 3 --centres 2",
    "odd.csv --target sex",
    "odd.csv --target island --bags 3 --min-count 70",
    "odd.csv --target sex --bins body_mass_g:4 --cross species:body_mass_g,island:species",
    "odd.csv --target sex --cross bill_depth_mm:species,bill_depth_mm:year,island:species"
    " --reference species=Gentoo,island=Biscoe",
    "odd.csv --target island --features year --cross bill_depth_mm:species:sex --min-count 40",
    "odd.csv --target sex --bins bill_depth_mm:5 --upper bill_depth_mm=0",
    "odd.csv --target sex --frequency year",
    "odd.csv --target sex --features island,bill_depth_mm --offset bill_length_mm --missing 18.7",
]
NOON = datetime.datetime(2024, 1, 31, 12)
TIMESTAMPS = [NOON, NOON.replace(hour=0), NOON.replace(microsecond=500_000), None]
DURATIONS = [
    *(datetime.timedelta(seconds=value) for value in [0, 0.1, -90.5, 86_400, -86_401, 400_000.25]),
    None,
]
CODES = pa.array([*map(Decimal, ["0", "1", "2.5", "10", "100"]), None], pa.decimal128(5, 2))
FLOAT32_VALUES = pa.array([0.1, 0.2, 0.3, 0.7, 1.1, 99.9, None], pa.float32())
BOOLEANS = pa.array([True, False, None])


@pytest.fixture
def check_exports(command, run_postgres):
    """Checks the exports on `table` against predict on `path`, and returns its output."""

    def check(table, path, model_path="m.json"):
        expected = read_predictions(command("predict", model_path, path))
        assert_exports_match(lrkit.TableClassifier.load(model_path), table, expected, run_postgres)
        return expected

    return check


def build_training_table(values):
    """Repeats each of `values` in the column `x`, with its own rate of positives in `y`."""
    count = len(values)
    indices, repeats = np.divmod(np.arange(count * (count + 1)), count + 1)
    return pa.table({"x": values.take(indices), "y": np.where(repeats <= indices, "yes", "no")})


@pytest.mark.parametrize("arguments", SAMPLE_FITS)
def test_exports_match_predict_with_missing_and_unseen_values(command, check_exports, arguments):
    penguins = pd.read_csv("penguins.csv").replace("Dream", QUOTED_LEVEL)
    penguins.loc[::40, "species"] = None
    if "--offset" in arguments:
        penguins["bill_length_mm"] = penguins.bill_length_mm.fillna(40) / 50
    penguins.to_csv("odd.csv", index=False)
    command(f"fit {arguments} -o m.json")
    rows = pd.read_csv(arguments.split()[0], na_values="?")
    if "island" in rows:
        rows.loc[3::17, "species"], rows.loc[5::19, "island"] = "Emperor", "BISCOE"
        rows.loc[7::23, "island"], rows.loc[8::29, "year"] = None, 2031
    rows.iloc[1::9, 3] = np.nan
    rows.iloc[2, 3] = 4000
    rows.to_csv("new.csv", index=False)
    check_exports(pa.table(rows), "new.csv")


def test_the_command_and_python_write_the_same_exports(command):
    command("fit penguins.csv --target sex -o m.json")
    model = lrkit.TableClassifier.load("m.json")
    query = command("export m.json --format sql --schema s --keep island --table", TABLE_NAME)
    assert query == lrkit.export(model, "sql", table=TABLE_NAME, schema="s", keep=["island"])
    command("export m.json --format onnx -o m.onnx")
    assert Path("m.onnx").read_bytes() == lrkit.export(model, "onnx")


@pytest.mark.parametrize(
    ("cells", "database_values", "options", "level_count"),
    [
        (
            ["New York", "New  York", "new york.", "McDonald", "MCDONALD", "mcDonald", "Yes"]
            + [
                "Yes ",
                "\tyes",
                "Ｙｅｓ",
                "ÉCOLE",
                "éCole",
                "İzmir",
                "Izmir",
                "na",
                "NA",
                " NA",
                " ",
            ],
            None,
            "",
            8,
        ),
        (["AA", "Aa", "aa", ""], None, "", 4),
        (["AA", "Aa", "aa", "B"], None, "--exact-levels x", 4),
        (["0117", "117", "02139"], None, "", 3),
        (["a", "b", "-999", "-999.0", "n/a"], None, "--missing=-999,n/a", 3),
        (["true", "false", ""], BOOLEANS, "", 3),
        (["TRUE", "FALSE", ""], BOOLEANS, "", 3),
        (["t", "f", ""], BOOLEANS, "", 3),
        (["1", "0", ""], BOOLEANS, "--categorical x", 3),
        (["0", "1", "2.5", "10", "100", ""], CODES, "--categorical x", 6),
        (["0", "1.0", "2.50", "10", "100", ""], CODES, "--categorical x --missing 100", 5),
        (["2024-01-31", "2024-02-01"], None, "--categorical x", 2),
        (["1.5", "2.5", "NULL", "n/a", "-"], pa.array([1.5, 2.5, None, None, None]), "", 3),
    ],
)
def test_exports_of_text_columns_match_predict(
    command, check_exports, cells, database_values, options, level_count
):
    rows = build_training_table(pa.array(cells)).to_pylist()
    Path("train.csv").write_text("x,y\n" + "".join(f'"{r["x"]}",{r["y"]}\n' for r in rows), "utf-8")
    Path("new.csv").write_text("x,z\n" + "".join(f'"{cell}",0\n' for cell in cells), "utf-8")
    command(f"fit train.csv --target y --features x {options} -o m.json")
    table = pa.table({"x": cells if database_values is None else database_values})
    assert check_exports(table, "new.csv").p_yes.nunique() == level_count


@pytest.mark.parametrize(
    ("values", "options", "level_count"),
    [
        (pa.array(["AA", "Aa", "aa", "AA ", "NA", "?", "", "1", "1.0", None]), "", 10),
        (pa.array(["a", "b", "n/a", "-999.0", None]), "--missing=n/a,-999", 3),
        (BOOLEANS, "--missing 1", 3),
        (BOOLEANS, "--categorical x", 3),
        (pa.array([0, 10, -3, 2**62, 2**62 + 1, -999, None]), "--categorical x --missing=-999", 6),
        (pa.array([1, 2, 3, None]).dictionary_encode(), "", 4),
        (pa.array([0.1, 1e-7, 1 / 3, 2.0, 1e21, -np.inf, None, np.nan]), "--categorical x", 7),
        (FLOAT32_VALUES, "--categorical x", 7),
        (FLOAT32_VALUES, "--bins x:6", 7),
        (FLOAT32_VALUES, "--missing 99.9", 6),
        (CODES, "", 6),
        (CODES, "--frequency x --missing 10", 2),
        (CODES, "--categorical x", 6),
        (pa.array(DURATIONS, pa.duration("us")), "", 7),
        (pa.array(DURATIONS, pa.duration("ms")), "--bins x:6", 7),
        (pa.array(DURATIONS, pa.duration("ns")), "--categorical x", 7),
        (pa.array([NOON.date(), datetime.date(1969, 12, 20), None]), "--categorical x", 3),
        (pa.array([NOON.time(), datetime.time(0, 0, 10, 250), None]), "--categorical x", 3),
        (pa.array(TIMESTAMPS, pa.timestamp("ns")), "--categorical x", 4),
        (pa.array(TIMESTAMPS, pa.timestamp("us", "UTC")), "--categorical x", 4),
    ],
)
def test_exports_of_typed_columns_match_predict(
    command, check_exports, values, options, level_count
):
    table = pa.table({"x": values})
    pq.write_table(build_training_table(values), "train.parquet")
    pq.write_table(table, "new.parquet")
    command(f"fit train.parquet --target y --features x {options} -o m.json")
    assert check_exports(table, "new.parquet").p_yes.nunique() == level_count


def test_an_empty_string_is_null_in_onnx_unless_it_is_a_level():
    rows = build_training_table(pa.array(["a", "b", None]))
    model = lrkit.TableClassifier().fit(rows.to_pandas(), "y")
    actual = run_onnx(lrkit.export(model, "onnx"), pa.table({"x": ["", None, "unseen"]})).p_yes
    assert actual[0] == actual[1] != actual[2]


@pytest.mark.parametrize("name", ["1-binary", "1-ovr", "2-bag", "2-multinomial", "2-firth"])
def test_exports_of_released_models_give_the_stored_predictions(run_postgres, name):
    model = lrkit.TableClassifier.load(SAVED_MODELS / f"{name}.json")
    expected = read_predictions((SAVED_MODELS / f"{name}.csv").read_text())
    table = pa.table(pd.read_csv(SAVED_MODELS / "rows.csv"))
    assert_exports_match(model, table, expected, run_postgres)


@pytest.mark.parametrize(
    ("class_count", "column_count", "strategy"),
    [(300, 2, "multinomial"), (300, 1, "ovr"), (2, 850, "multinomial")],
)
def test_large_models_run_on_the_defaults_of_postgres(
    command, run_postgres, class_count, column_count, strategy
):
    rng = np.random.default_rng(0)
    columns = {f"g{j}": rng.choice(["a", "b", "c"], 600) for j in range(column_count)}
    table = pa.table(columns | {"y": np.arange(600) % class_count})
    pq.write_table(table, "train.parquet")
    command(f"fit train.parquet --target y --strategy {strategy} -o m.json")
    table = table.slice(0, 20)
    pq.write_table(table, "new.parquet")
    expected = read_predictions(command("predict m.json new.parquet"))
    query = command("export m.json --format sql --table", TABLE_NAME)
    results = {
        "PostgreSQL": read_predictions(run_postgres(query, table)),
        "SQLite": run_sqlite(query, table),
    }
    for engine, actual in results.items():
        # Classes with the same counts are tied, so only the probabilities are compared.
        assert_same_predictions(actual.assign(prediction=expected.prediction), expected, engine)
    # Compiling such a query to machine code takes minutes.
    assert "JIT" not in run_postgres(f"EXPLAIN {query}", table)


def test_a_query_with_too_many_columns_for_postgres_is_refused():
    model = lrkit.LogisticRegression().fit(np.arange(3000).reshape(2, 1500), [0, 1])
    with pytest.raises(ValueError, match="1700 intermediate columns: PostgreSQL allows 1664"):
        lrkit.export(model, "sql", keep=[f"id{j}" for j in range(200)])


def test_a_matrix_model_has_one_onnx_input_per_column_or_one_for_all():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 256)), np.arange(30) % 3
    model = lrkit.LogisticRegression().fit(X, y)
    by_column = {f"x{j}": X[:, [j]] for j in range(256)}
    for matrix_input, inputs in [(False, by_column), (True, {"X": X})]:
        onnx_bytes = lrkit.export(model, "onnx", matrix_input=matrix_input)
        session = onnxruntime.InferenceSession(onnx_bytes)
        shapes = {tensor.name: tensor.shape for tensor in session.get_inputs()}
        assert shapes == {name: ["rows", values.shape[1]] for name, values in inputs.items()}
        actual = session.run(["probabilities"], inputs)[0]
        assert_allclose(actual, model.predict_proba(X), atol=1e-9, rtol=0)


@pytest.mark.parametrize("options", ["", "--polynomial 2 --missing 5.1", "--bins petal_width:3"])
def test_the_command_exports_numeric_columns_as_one_matrix(command, options):
    command(f"fit iris.csv --target species {options} -o m.json")
    command("export m.json --format onnx --matrix-input -o m.onnx")
    rows = pd.read_csv("iris.csv")
    rows.iloc[::7, 1] = np.nan
    rows.to_csv("new.csv", index=False)
    session = onnxruntime.InferenceSession("m.onnx")
    columns = json.loads(session.get_modelmeta().custom_metadata_map["columns"])
    assert columns == list(rows)[:4]
    actual = session.run(["probabilities"], {"X": rows[columns].to_numpy()})[0]
    expected = read_predictions(command("predict m.json new.csv")).filter(regex="^p_")
    assert_allclose(actual, expected, atol=1e-9, rtol=0)


def test_a_matrix_input_is_refused_for_categories_and_for_sql(command):
    command("fit penguins.csv --target sex -o m.json")
    command.fails("export m.json --format onnx --matrix-input", 2, 'categorical column "species"')
    command.fails("export m.json --format sql --matrix-input", 2, "requires --format onnx")
    with pytest.raises(ValueError, match="requires format='onnx'"):
        lrkit.export(lrkit.TableClassifier.load("m.json"), "sql", matrix_input=True)


def test_a_libsvm_model_has_a_matrix_input(command):
    X, y = np.array([[0.0, 1], [1, 0], [2, 1], [3, 5]]), [0, 1, 0, 1]
    lines = (f"{label} 1:{a} 2:{b}\n" for label, (a, b) in zip(y, X, strict=True))
    Path("x.svm").write_text("".join(lines))
    command("fit x.svm -o m.json")
    command("export m.json --format onnx -o m.onnx")
    assert_allclose(
        onnxruntime.InferenceSession("m.onnx").run(["probabilities"], {"X": X})[0],
        lrkit.LogisticRegression().fit(X, y).predict_proba(X),
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--hash island", '"island": hashed'),
        ("--text island", '"island": text'),
        ("--strategy ovo", "one-vs-one"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(command, options, message):
    command(f"fit penguins.csv --target species {options} -o m.json")
    for format_name in ["sql", "onnx"]:
        command.fails(f"export m.json --format {format_name} -o out", 2, message)
    assert not Path("out").exists()
