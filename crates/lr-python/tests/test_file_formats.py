"""The command on files that pandas, pyarrow, Polars and DuckDB write."""

import bz2
import datetime
import gzip
import json
import lzma
import subprocess
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
import xlwt
from conftest import DATA
from odf import opendocument, table

PENGUINS = pd.read_csv(DATA / "penguins.csv")
TABLE = pa.Table.from_pandas(PENGUINS)
# Three groups of ten rows, whose rates are 0.2, 0.8 and 0.2.
GROUPS = np.repeat([0, 1, 2], 10)
LABELS = (np.arange(30) % 10 < np.array([2, 8, 2])[GROUPS]).astype(int)


def write_xls(path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("data")
    for row, values in enumerate([list(PENGUINS), *PENGUINS.values.tolist()]):
        for column, value in enumerate(values):
            if pd.notna(value):
                sheet.write(row, column, value)
    workbook.save(path)


def write_ipc_stream(path):
    with pa.ipc.new_stream(path, TABLE.schema) as writer:
        writer.write_table(TABLE, max_chunksize=50)


def write_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("penguins.csv", "data/penguins.csv")
        archive.writestr("__MACOSX/data/._penguins.csv", "metadata")


def create_compressor(compress):
    return lambda path: Path(path).write_bytes(compress(Path("penguins.csv").read_bytes()))


WRITERS = {
    **{
        f"{codec}.parquet": lambda path, codec=codec: pq.write_table(
            TABLE, path, compression=codec, row_group_size=100
        )
        for codec in ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]
    },
    **{
        f"{codec}.feather": lambda path, codec=codec: feather.write_feather(TABLE, path, codec)
        for codec in ["uncompressed", "lz4", "zstd"]
    },
    "plain.parquet": lambda path: pq.write_table(
        TABLE, path, use_dictionary=False, data_page_version="2.0"
    ),
    "polars.parquet": lambda path: pl.from_arrow(TABLE).write_parquet(path),
    "duckdb.parquet": lambda path: duckdb.from_arrow(TABLE).write_parquet(path),
    "polars.arrow": lambda path: pl.from_arrow(TABLE).write_ipc(path),
    "polars.arrows": lambda path: pl.from_arrow(TABLE).write_ipc_stream(path),
    "t.arrows": write_ipc_stream,
    "t.xlsx": lambda path: PENGUINS.to_excel(path, index=False),
    "t.ods": lambda path: PENGUINS.to_excel(path, index=False),
    "t.xls": write_xls,
    "t.csv.gz": create_compressor(gzip.compress),
    "t.csv.bz2": create_compressor(bz2.compress),
    "t.csv.xz": create_compressor(lzma.compress),
    "t.csv.zst": create_compressor(lambda data: pa.compress(data, "zstd", asbytes=True)),
    "t.zip": write_zip,
}


def assert_same_fit(actual, expected):
    for key in ["classes", "rows"]:
        assert actual[key] == expected[key]
    actual, expected = (
        dict(zip(fit["features"], fit["coefficients"][0], strict=True))
        for fit in [actual, expected]
    )
    assert actual == pytest.approx(expected, rel=1e-6, abs=1e-9)


def fit_columns(command, options="", **columns):
    pq.write_table(pa.table({"y": LABELS, **columns}), "t.parquet")
    return command.json(f"fit t.parquet --target y -o m.json {options}")


def predict_frame(command, arguments):
    return pl.read_csv(command(f"predict m.json {arguments}").encode()).to_pandas()


def list_dropped_columns(fit):
    return {entry["column"]: entry["reason"] for entry in fit["left_out"]}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_as_the_csv_does(command, name):
    WRITERS[name](name)
    expected = command.json("fit penguins.csv --target sex -o m.json")
    assert_same_fit(command.json(f"fit {name} --target sex"), expected)
    with open(name, "rb") as file:
        assert_same_fit(json.loads(command("fit - --target sex --json", stdin=file)), expected)
    pd.testing.assert_frame_equal(
        predict_frame(command, name), predict_frame(command, "penguins.csv"), atol=1e-12
    )
    with open(name, "rb") as file:
        for line in [f"update a.json {name}", "update b.json -"]:
            status = json.loads(command(f"{line} --target sex --json", stdin=file))
            assert status["rows"] == expected["rows"]


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(".arrows")])
def test_a_truncated_file_is_refused(command, name):
    WRITERS[name](name)
    contents = Path(name).read_bytes()
    Path(name).write_bytes(contents[: len(contents) // 2])
    command.fails(f"fit {name} --target sex", 1, name)


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(GROUPS + 1),
        pd.Categorical(GROUPS + 0.5),
        pd.Categorical(np.array(["1.5", "2.5", "3.5"])[GROUPS]),
        np.array(["02139", "10001", "94110"])[GROUPS],
        np.array(["NA", None, "ZA"])[GROUPS],
        np.array(["AA", "Aa", "aa"])[GROUPS],
    ],
)
def test_declared_levels_have_separate_rates(command, values, write):
    write(pd.DataFrame({"x": values, "y": LABELS}), "t.data")
    command("fit t.data --target y --c 1e8 -o m.json")
    probabilities = predict_frame(command, "t.data")["p_1"]
    np.testing.assert_allclose(probabilities, np.array([0.2, 0.8, 0.2])[GROUPS], atol=1e-5)


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_a_categorical_of_booleans_has_two_levels(command, write):
    write(pd.DataFrame({"x": pd.Categorical(GROUPS == 1), "y": LABELS}), "t.data")
    assert command.json("fit t.data --target y")["features"] == ["x=false", "x=true"]


def test_an_ods_duration_is_seconds(command):
    sheet = table.Table(name="data")
    rows = [[dict(valuetype="string", stringvalue=name) for name in ["x", "y"]]]
    for group, label in zip(GROUPS, LABELS, strict=True):
        duration = dict(valuetype="time", timevalue=f"PT{30 * group**2}H01M30S")
        rows.append([duration, dict(valuetype="float", value=str(label))])
    for cells in rows:
        sheet.addElement(row := table.TableRow())
        for attributes in cells:
            row.addElement(table.TableCell(**attributes))
    document = opendocument.OpenDocumentSpreadsheet()
    document.spreadsheet.addElement(sheet)
    document.save("t.ods")
    expected = fit_columns(command, x=30 * 3600 * GROUPS**2 + 90)
    assert command.json("fit t.ods --target y")["intercepts"] == expected["intercepts"]
    assert_same_fit(command.json("fit t.ods --target y"), expected)


def test_a_polars_categorical_is_categorical(command):
    values = np.array(["1.5", "2.5", "3.5"])[GROUPS]
    for dtype in [pl.Categorical, pl.Enum(["0", "1.5", "2.5", "3.5"])]:
        frame = pl.DataFrame({"x": pl.Series(values).cast(dtype), "y": LABELS})
        for write in [frame.write_parquet, frame.write_ipc]:
            write("t.data")
            assert command.json("fit t.data --target y")["features"] == ["x=1.5", "x=2.5", "x=3.5"]


def test_strings_of_numbers_need_an_option(command):
    pq.write_table(pa.table({"x": np.array(["1.5", "?", "2.5"])[GROUPS], "y": LABELS}), "t.parquet")
    assert (
        '--categorical "x"' in command.fails("fit t.parquet --target y", 1, '--numeric "x"').stderr
    )
    assert command.json("fit t.parquet --target y --numeric x")["features"] == ["x", "x missing"]
    assert len(command.json("fit t.parquet --target y --categorical x")["features"]) == 3


def test_timestamps_indices_and_uuids_are_left_out(command):
    ids = [uuid.UUID(int=7919 * row) for row in range(30)]
    fit = fit_columns(
        command,
        x=GROUPS,
        time=pa.array(LABELS * 10**18, pa.timestamp("ns")),
        day=pa.array(LABELS.astype("int32"), pa.date32()),
        __null_dask_index__=LABELS * 5,
        token=pa.array([value.bytes for value in ids], pa.uuid()),
    )
    assert fit["features"] == ["x"]
    assert list_dropped_columns(fit) == {
        "time": "dates",
        "day": "dates",
        "__null_dask_index__": "an id",
        "token": "an id",
    }
    assert list(predict_frame(command, "t.parquet")["token"]) == list(map(str, ids))


def test_a_pandas_index_is_left_out(command):
    pd.DataFrame({"x": GROUPS, "y": LABELS, "site": LABELS}).set_index("site").to_parquet("t.pq")
    assert list_dropped_columns(command.json("fit t.pq --target y")) == {"site": "an id"}


def test_a_row_of_nulls_is_predicted(command):
    fit_columns(command, x=GROUPS)
    pq.write_table(pa.table({"x": [1, None, 9]}), "new.parquet")
    assert len(predict_frame(command, "new.parquet")) == 3


def test_decimals_and_durations_are_their_values(command):
    expected = fit_columns(command, x=GROUPS**2 + 1.125, wait=GROUPS * 90.0)
    fit = fit_columns(
        command,
        "--ignore text",
        x=[Decimal(int(group) ** 2) + Decimal("1.125") for group in GROUPS],
        wait=[datetime.timedelta(seconds=90 * int(group)) for group in GROUPS],
        text=["1,2"] * 30,
        y=[Decimal(int(label)) for label in LABELS],
    )
    assert_same_fit(fit, expected)


def test_float32_bins_match_the_widened_values(command):
    narrow = (np.arange(30) % 7 / 10).astype("float32")
    predictions = []
    for values in [narrow, narrow.astype("float64")]:
        fit_columns(command, "--bins x:4", x=values)
        predictions.append(predict_frame(command, "t.parquet"))
    pd.testing.assert_frame_equal(*predictions, check_exact=True)


def test_nested_and_interval_columns_are_an_error_only_if_used(command):
    duckdb.from_arrow(pa.table({"x": GROUPS, "y": LABELS})).select(
        "[x, y] AS list, {'a': x, 'b': 'c'} AS record, to_days(x::INT) AS span, x, y"
    ).write_parquet("t.parquet")
    for options in ["", "--ignore list,record,span"]:
        assert command.json(f"fit t.parquet --target y {options}")["features"] == ["x"]
    command.fails("fit t.parquet --target y --features x,list", 1, 'column "list"')


def test_hive_partitions_are_columns(command):
    pq.write_to_dataset(TABLE, "parts", partition_cols=["island", "year"])
    Path("parts/_SUCCESS").touch()
    expected = command.json("fit penguins.csv --target sex")
    assert_same_fit(command.json("fit parts --target sex"), expected)
    # No column of the files themselves is decoded.
    command("fit parts --target sex --features island -o m.json")
    assert len(predict_frame(command, "parts")) == len(PENGUINS)


def test_files_may_differ_in_format_column_order_and_numeric_width(command):
    Path("parts").mkdir()
    PENGUINS[:0].to_parquet("parts/0.parquet")
    PENGUINS[:100].astype({"year": "int16"}).to_parquet("parts/1.parquet", index=False)
    PENGUINS[100:200].astype({"year": float}).iloc[:, ::-1].to_feather("parts/2.feather")
    PENGUINS[200:].to_csv("parts/3.csv", index=False)
    expected = command.json("fit penguins.csv --target sex")
    assert_same_fit(command.json("fit parts --target sex"), expected)


def test_conflicting_schemas_are_refused(command):
    PENGUINS.to_parquet("a.parquet")
    PENGUINS.astype({"year": str}).to_parquet("b.parquet")
    PENGUINS.drop(columns="year").to_parquet("c.parquet")
    command.fails("fit a.parquet b.parquet --target sex", 1, 'column "year": its type is')
    command("fit a.parquet b.parquet --target sex --ignore year")
    command.fails("fit a.parquet c.parquet --target sex", 1, 'there is no column "year"')


@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather])
def test_a_file_with_no_rows_gives_no_model_and_no_predictions(command, write):
    write(TABLE[:0], "empty.data")
    command.fails("fit empty.data --target sex", 1, "no rows")
    command("fit penguins.csv --target sex -o m.json")
    assert command("predict m.json empty.data") == "prediction,p_male,p_female\n"
    command("predict m.json empty.data --keep year -o p.parquet")
    assert pq.read_table("p.parquet").shape == (0, 4)


@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather])
def test_a_memory_limit_changes_neither_the_fit_nor_the_predictions(command, write):
    write(pa.concat_tables([TABLE] * 500).combine_chunks(), "t.data")
    expected = command.json("fit t.data --target sex -o m.json")
    fit = command.json("fit t.data --target sex --memory 52MB")
    assert fit["rows"] == expected["rows"]
    assert fit["objective"] == pytest.approx(expected["objective"], rel=1e-8)
    command("predict m.json t.data --keep year -o a.parquet")
    command("predict m.json t.data --keep year -o b.parquet --memory 52MB")
    pd.testing.assert_frame_equal(*map(pd.read_parquet, ["a.parquet", "b.parquet"]), atol=1e-12)


@pytest.mark.parametrize("name", ["t.xlsx", "t.ods"])
def test_a_sheet_is_chosen_by_name_or_number(command, name):
    with pd.ExcelWriter(name) as writer:
        PENGUINS[:50].to_excel(writer, sheet_name="First", index=False)
        PENGUINS.to_excel(writer, sheet_name="All", index=False, startrow=2, startcol=1)
    expected = command.json("fit penguins.csv --target sex")
    assert command.json(f"fit {name} --target sex")["rows"] == PENGUINS.sex[:50].count()
    for sheet in ["all", "2"]:
        assert_same_fit(command.json(f"fit {name} --target sex --sheet {sheet}"), expected)
    command.fails(f"fit {name} --target sex --sheet Other", 1, 'The sheets are "First", "All"')


def test_an_excel_error_is_missing(command):
    frame = pd.DataFrame({"x": [1, "#N/A", 3, 4, 5], "y": ["no", "yes", "#N/A", "yes", "no"]})
    frame.to_excel("t.xlsx", index=False)
    fit = command.json("fit t.xlsx --target y")
    assert (fit["classes"], fit["rows_without_target"]) == (["no", "yes"], 1)
    assert fit["features"] == ["x", "x missing"]


@pytest.mark.parametrize(
    "labels", [LABELS == 1, LABELS + 2, LABELS + 2.0, np.array(["0", "1"])[LABELS]]
)
def test_parquet_predictions_keep_the_label_type(command, labels):
    fit_columns(command, "--c 100", x=GROUPS == 1, y=labels)
    command("predict m.json t.parquet --keep y -o p.parquet")
    predictions = pl.read_parquet("p.parquet")
    assert predictions["prediction"].dtype == predictions["y"].dtype
    assert (predictions["prediction"] == predictions["y"]).sum() == 24


def test_parquet_predictions_match_the_csv_and_keep_column_types(command):
    kept = {
        "id": pa.array(2**62 + np.arange(30)),
        "time": pa.array(GROUPS, pa.timestamp("ns", "Europe/Paris")),
        "price": pa.array([Decimal("1.25"), None] * 15),
        "note": pa.array(["=1+1", None, ""] * 10, pa.large_string()),
        "x": pa.array(GROUPS.astype("float32")),
    }
    fit_columns(command, "--features x", **kept)
    arguments = f"t.parquet --keep {','.join(kept)} --explain=1"
    command(f"predict m.json {arguments} -o p.parquet")
    predictions, expected = pq.read_table("p.parquet"), predict_frame(command, arguments)
    assert predictions.select(list(kept)).equals(pa.table(kept))
    assert predictions.column_names == list(expected)
    for name in ["prediction", "p_0", "p_1", "reason_1", "contribution_1"]:
        assert predictions[name].to_pylist() == list(expected[name])
    line = [command.program, *f"predict m.json {arguments} --parquet".split()]
    assert subprocess.check_output(line) == Path("p.parquet").read_bytes()


def test_a_kept_float32_keeps_its_digits(command):
    fit_columns(command, x=(GROUPS / 10).astype("float32"))
    assert command("predict m.json t.parquet --keep x").splitlines()[-1].startswith("0.2,")
    assert command.json("predict m.json t.parquet --keep x")["kept"]["x"][-1] == "0.2"


def test_parquet_predictions_are_written_in_row_groups_under_a_memory_limit(command):
    fit_columns(command, x=GROUPS**2)
    values = np.random.default_rng(0).normal(size=300_000)
    pq.write_table(pa.table({"x": values}), "new.parquet")
    command("predict m.json new.parquet --keep x -o p.parquet --memory 52MB")
    assert pq.read_metadata("p.parquet").num_row_groups > 1
    np.testing.assert_array_equal(pq.read_table("p.parquet")["x"], values)


def test_a_failed_prediction_leaves_no_parquet_file(command):
    fit_columns(command, x=GROUPS)
    pq.write_table(pa.table({"x": [1, np.inf]}), "new.parquet")
    command.fails("predict m.json new.parquet -o p.parquet", 1, 'row 2, column "x"')
    assert not Path("p.parquet").exists()
