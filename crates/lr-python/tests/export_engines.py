"""Runs an export on an Arrow table in the real engines, with each engine's own column types."""

import contextlib
import datetime
import decimal
import io
import json
import os
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import lrkit
import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
from numpy.testing import assert_allclose

TABLE_NAME = 'new "rows"; --'
NULL_LEVEL = "␀"
POSTGRES_TYPES = [
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_integer, "bigint"),
    (pa.types.is_float32, "real"),
    (pa.types.is_floating, "double precision"),
    (pa.types.is_duration, "interval"),
    (pa.types.is_date, "date"),
    (pa.types.is_time, "time"),
]


def quote(text):
    return '"' + text.replace('"', '""') + '"'


def read_predictions(csv_text):
    return pd.read_csv(io.StringIO(csv_text), dtype={"prediction": str}, keep_default_na=False)


def list_rows(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def run_sqlite(query, table):
    def convert(value):
        if isinstance(value, datetime.timedelta):
            return value / datetime.timedelta(seconds=1)
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        return float(value) if isinstance(value, decimal.Decimal) else value

    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        name, columns = quote(TABLE_NAME), ", ".join(map(quote, table.column_names))
        database.execute(f"CREATE TABLE {name} ({columns})")
        database.executemany(
            f"INSERT INTO {name} VALUES ({', '.join('?' * table.num_columns)})",
            [[convert(value) for value in row] for row in list_rows(table)],
        )
        return pd.read_sql(query, database)


def run_duckdb(query, table):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute("SET TimeZone = 'UTC'")
        database.register(TABLE_NAME, table)
        return database.sql(query).df()


def get_postgres_type(arrow_type):
    if pa.types.is_dictionary(arrow_type):
        return get_postgres_type(arrow_type.value_type)
    if pa.types.is_decimal(arrow_type):
        return f"numeric({arrow_type.precision},{arrow_type.scale})"
    if pa.types.is_timestamp(arrow_type):
        return "timestamptz" if arrow_type.tz else "timestamp"
    return next((name for is_type, name in POSTGRES_TYPES if is_type(arrow_type)), "text")


def format_postgres_cell(value):
    if isinstance(value, datetime.timedelta):
        return f"{value.days} days {value.seconds} seconds {value.microseconds} microseconds"
    return "" if value is None else quote(str(value))


@contextlib.contextmanager
def start_postgres(pg_ctl):
    """Yields a function like `run_sqlite`. The server listens only on a socket in its directory."""
    with tempfile.TemporaryDirectory() as directory:
        # The server refuses to run as root.
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}
        os.chmod(directory, 0o777 if owner else 0o700)

        def control_server(*arguments):
            line = [pg_ctl, "-D", f"{directory}/data", "-s", *arguments]
            subprocess.run(line, check=True, cwd=directory, **owner)

        def run_postgres(query, table):
            columns = (f"{quote(f.name)} {get_postgres_type(f.type)}" for f in table.schema)
            rows = (",".join(map(format_postgres_cell, row)) + "\n" for row in list_rows(table))
            script = (
                "SET TimeZone = 'UTC';\n"
                f"CREATE TEMP TABLE {quote(TABLE_NAME)} ({', '.join(columns)});\n"
                f"COPY {quote(TABLE_NAME)} FROM STDIN CSV;\n{''.join(rows)}\\.\n{query}"
            )
            client = [Path(pg_ctl).with_name("psql"), "-h", directory, "-U", "test", "postgres"]
            client += ["-Xq", "--csv", "-v", "ON_ERROR_STOP=1"]
            return subprocess.check_output(client, input=script, encoding="utf-8")

        control_server("init", "-o", "-A trust -U test -E UTF8 --no-locale --no-sync")
        options = f"-c listen_addresses= -k {directory}"
        control_server("start", "-w", "-l", f"{directory}/log", "-o", options)
        try:
            yield run_postgres
        finally:
            control_server("stop", "-m", "immediate")


def run_onnx(model_bytes, table):
    def convert_number(value):
        if isinstance(value, datetime.timedelta):
            return value / datetime.timedelta(seconds=1)
        return np.nan if value is None else float(value)

    session, inputs = onnxruntime.InferenceSession(model_bytes), {}
    for tensor in session.get_inputs():
        values = table[tensor.name].to_pylist()
        if "double" in tensor.type:
            inputs[tensor.name] = np.array([[convert_number(value)] for value in values])
        else:
            levels = [[NULL_LEVEL if value is None else str(value)] for value in values]
            inputs[tensor.name] = np.array(levels, object)
    labels, probabilities = session.run(["prediction", "probabilities"], inputs)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    columns = [f"p_{name}" for name in classes]
    return pd.DataFrame(probabilities, columns=columns).assign(prediction=labels.ravel())


def assert_same_predictions(actual, expected, engine):
    names = [name for name in expected if name.startswith("p_")]
    assert_allclose(actual[names].astype(float), expected[names], atol=1e-9, rtol=0, err_msg=engine)
    assert actual.prediction.tolist() == expected.prediction.tolist(), engine


def assert_exports_match(model, table, expected, run_postgres):
    """`expected` is the output of `lrkit predict` for `table`."""
    query = lrkit.export(model, "sql", table=TABLE_NAME)
    results = {
        "SQLite": run_sqlite(query, table),
        "DuckDB": run_duckdb(query, table),
        "PostgreSQL": read_predictions(run_postgres(query, table)),
    }
    for engine, actual in results.items():
        assert list(actual) == list(expected), engine
        for name in list(expected)[: list(expected).index("prediction")]:
            assert actual[name].astype(str).tolist() == expected[name].astype(str).tolist(), engine
        assert_same_predictions(actual, expected, engine)
    assert_same_predictions(run_onnx(lrkit.export(model, "onnx"), table), expected, "ONNX")
