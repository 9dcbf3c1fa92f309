"""Converts one column, from any library, to Arrow."""

import sys
from collections.abc import Callable, Collection
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from operator import attrgetter
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from ._native import ArrowColumn

# The Arrow type that stands for any column with no single number or string per row.
_UNSUPPORTED_TYPE = "List(Null)"
_TIME_UNITS = ("s", "ms", "us", "ns")
_NUMBER_TYPE_PREFIXES = {"i": "Int", "u": "UInt", "f": "Float"}
_NUMBER_AND_STRING_TYPES = ("int", "uint", "float", "double", "decimal", "string", "large_string")
_MAX_DECIMAL_DIGITS = 38


def is_from_library(value: Any, library_name: str, *class_names: str) -> bool:
    """`isinstance`, without importing the library."""
    library = sys.modules.get(library_name)
    return library is not None and isinstance(value, attrgetter(*class_names)(library))


def convert_column(values: Any) -> ArrowColumn:
    """Converts a Series, an array or a list. Numbers are shared, unless pyarrow is absent."""
    if isinstance(values, ArrowColumn):
        return values
    if is_from_library(values, "pandas", "Series", "Index"):
        if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
            return _convert_numpy_array(values.values)
        values = values.array
    if is_from_library(values, "pandas.api.extensions", "ExtensionArray"):
        return _convert_pandas_array(values)
    if is_from_library(values, "polars", "Series"):
        return _convert_polars_series(values)
    if is_from_library(values, "pyarrow", "Array"):
        values = sys.modules["pyarrow"].chunked_array([values])
    if hasattr(values, "__arrow_c_stream__"):
        return ArrowColumn.from_stream(values)
    return _convert_numpy_array(values, np.ma.getmaskarray(values) if np.ma.isMA(values) else None)


def convert_untyped_column(values: Any) -> ArrowColumn:
    """Converts a column for a model file with no schema, which knows non-numbers by `str()`."""
    if is_from_library(values, "polars", "Series"):
        is_typed = values.dtype.is_numeric() or values.dtype == sys.modules["polars"].String
    elif is_from_library(values, "pyarrow", "Array", "ChunkedArray"):
        is_typed = str(values.type).startswith(_NUMBER_AND_STRING_TYPES)
    else:
        is_typed = getattr(getattr(values, "dtype", None), "kind", "O") in "iuf"
    if is_typed or isinstance(values, ArrowColumn):
        return convert_column(values)
    return _convert_objects(values, _convert_to_strings)


def list_values(values: Any) -> list[Any]:
    """Returns a column's values as Python objects."""
    for method_name in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method_name):
            return list(getattr(values, method_name)())
    return list(values)


def factorize(values: Any) -> tuple[NDArray[np.int32], list[Any]]:
    """Returns each row's index among the distinct values, or -1 if it is missing, and those."""
    if hasattr(values, "factorize"):
        codes, uniques = values.factorize()
        return codes.astype(np.int32), uniques.tolist()
    objects = list_values(values)
    indices = dict.fromkeys(objects, -1)
    uniques = [value for value in indices if not _is_missing(value)]
    indices.update(zip(uniques, range(len(uniques)), strict=True))
    return np.fromiter(map(indices.__getitem__, objects), np.int32, len(objects)), uniques


def _is_missing(value: Any) -> bool:
    # NaN and NaT differ from themselves. A comparison with pandas' NA has no truth value.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _convert_pandas_array(array: Any) -> ArrowColumn:
    pd = sys.modules["pandas"]
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return ArrowColumn.from_stream(array.__arrow_array__())
    if isinstance(array, pd.Categorical):
        if len(array.categories) == 0:
            return ArrowColumn.from_nulls("Null", len(array))
        return convert_column(array.categories).take(array.codes.astype(np.int32), True)
    if isinstance(array, pd.arrays.PeriodArray):
        array = array.to_timestamp()
    if isinstance(array.dtype, pd.DatetimeTZDtype):
        array = array.tz_convert(None)
    if isinstance(array, pd.arrays.BooleanArray | pd.arrays.IntegerArray | pd.arrays.FloatingArray):
        dtype = array.dtype.numpy_dtype
        return _convert_numpy_array(array.to_numpy(dtype, na_value=dtype.type(0)), array.isna())
    if isinstance(array, pd.arrays.IntervalArray):
        return _convert_objects(array, _convert_to_strings)
    if (values := np.asarray(array)).dtype.kind != "O":
        return _convert_numpy_array(values)
    return _convert_objects(pd.Series(values, dtype=object, copy=False), _convert_distinct_objects)


def _convert_polars_series(series: Any) -> ArrowColumn:
    pl = sys.modules["polars"]
    if series.dtype.is_nested():
        return ArrowColumn.from_nulls(_UNSUPPORTED_TYPE, len(series))
    if series.dtype == pl.Null:
        return ArrowColumn.from_nulls("Null", len(series))
    if series.dtype == pl.Object:
        return _convert_objects(series, _convert_distinct_objects)
    # Arrow has no 128-bit integer.
    if str(series.dtype) in ("Int128", "UInt128"):
        decimals = series.cast(pl.Decimal(_MAX_DECIMAL_DIGITS, 0), strict=False)
        series = decimals if decimals.null_count() == series.null_count() else series.cast(str)
    return ArrowColumn.from_stream(series)


def _convert_numpy_array(values: NDArray[Any], is_null: Any = None) -> ArrowColumn:
    kind, values = values.dtype.kind, np.asarray(values)
    if kind == "c":
        return ArrowColumn.from_nulls(_UNSUPPORTED_TYPE, len(values))
    if kind not in "biufMm":
        objects = values if is_null is None else np.ma.masked_array(values, is_null)
        return _convert_objects(objects, _convert_distinct_objects)
    dtype = values.dtype.newbyteorder("=")
    if kind in "Mm":
        is_null = np.isnat(values) if is_null is None else is_null | np.isnat(values)
        unit = np.datetime_data(dtype)[0]
        dtype = np.dtype(f"{kind}8[{unit if unit in _TIME_UNITS else 's'}]")
    elif dtype.itemsize > np.dtype(np.float64).itemsize:
        dtype = np.dtype(np.float64)
    values = np.ascontiguousarray(values, dtype)
    if (pyarrow := _get_pyarrow()) is not None:
        return ArrowColumn.from_stream(pyarrow.chunked_array([pyarrow.array(values, mask=is_null)]))
    buffer = np.packbits(values, bitorder="little") if kind == "b" else values.view(np.uint8)
    validity = None if is_null is None else np.packbits(~is_null, bitorder="little")
    return ArrowColumn.from_buffers(_format_arrow_type(dtype), len(values), buffer, validity)


def _get_pyarrow() -> Any:
    # pandas imports pyarrow if it is installed.
    return sys.modules.get("pyarrow")


def _format_arrow_type(dtype: np.dtype[Any]) -> str:
    if dtype.kind in "Mm":
        return f"{'Timestamp' if dtype.kind == 'M' else 'Duration'}({np.datetime_data(dtype)[0]})"
    if dtype.kind == "b":
        return "Boolean"
    return f"{_NUMBER_TYPE_PREFIXES[dtype.kind]}{8 * dtype.itemsize}"


def _convert_objects(values: Any, convert: Callable[[list[Any]], ArrowColumn]) -> ArrowColumn:
    """Applies `convert` to the distinct values alone."""
    try:
        codes, uniques = factorize(values)
    except TypeError:  # Lists and dicts are not hashable.
        return ArrowColumn.from_nulls(_UNSUPPORTED_TYPE, len(values))
    if not uniques:
        return ArrowColumn.from_nulls("Null", len(codes))
    return convert(uniques).take(codes, False)


def _convert_to_strings(objects: Collection[Any]) -> ArrowColumn:
    return ArrowColumn.from_strings(list(map(str, objects)))


def _convert_distinct_objects(objects: list[Any]) -> ArrowColumn:
    """Gives objects the type that they share. Any others are strings."""
    types = set(map(type, objects))

    def are_all(*classes: type) -> bool:
        return all(issubclass(value_type, classes) for value_type in types)

    if are_all(str):
        try:
            return ArrowColumn.from_strings(objects)
        except UnicodeEncodeError:  # Lone surrogates, as `os.fsdecode` gives.
            return ArrowColumn.from_bytes([text.encode(errors="surrogatepass") for text in objects])
    if are_all(bool, np.bool_):
        return _convert_numpy_array(np.array(objects, bool))
    if are_all(timedelta, np.timedelta64):
        return _convert_numpy_array(np.array(objects, "m8[us]"))
    if are_all(int, np.integer, np.bool_) or (are_all(Decimal) and all(map(_is_integer, objects))):
        return _convert_integers(list(map(int, objects)))
    if are_all(int, float, Decimal, np.integer, np.floating, np.bool_):
        return _convert_numpy_array(np.array(objects, np.float64))
    if are_all(date, np.datetime64):
        return _convert_numpy_array(np.array(list(map(_convert_to_utc, objects)), "M8[us]"))
    if are_all(time):
        times = [datetime.combine(date(1970, 1, 1), value, None) for value in objects]
        buffer = np.array(times, "M8[us]").view(np.uint8)
        return ArrowColumn.from_buffers("Time64(us)", len(objects), buffer, None)
    if are_all(UUID):
        buffer = np.frombuffer(b"".join(value.bytes for value in objects), np.uint8)
        return ArrowColumn.from_buffers("FixedSizeBinary(16)", len(objects), buffer, None)
    if are_all(bytes):
        return ArrowColumn.from_bytes(objects)
    return _convert_to_strings(objects)


def _is_integer(value: Decimal) -> bool:
    return value.is_finite() and int(value.as_tuple().exponent) >= 0


def _convert_integers(integers: list[int]) -> ArrowColumn:
    if max(map(abs, integers)) >= 10**_MAX_DECIMAL_DIGITS:
        return _convert_to_strings(integers)
    digits = b"".join(value.to_bytes(16, sys.byteorder, signed=True) for value in integers)
    type_name = f"Decimal128({_MAX_DECIMAL_DIGITS}, 0)"
    return ArrowColumn.from_buffers(type_name, len(integers), np.frombuffer(digits, np.uint8), None)


def _convert_to_utc(value: Any) -> Any:
    if getattr(value, "tzinfo", None) is None:
        return value
    return value.astimezone(timezone.utc).replace(tzinfo=None)
