"""Data frames and files, as the tables that the native module reads."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ._arrow import convert_column, convert_untyped_column, is_from_library
from ._native import ArrowColumn

#: Returns a frame's row count, and its columns at some indices.
ColumnSelector = Callable[[list[int]], tuple[int, list[Any]]]


class _AddedColumn(NamedTuple):
    parameter_name: str
    values: Any


class Frame:
    """Named columns, which are converted only when the native module requests them."""

    def __init__(
        self, names: Sequence[Any], select: ColumnSelector, pandas_metadata: str | None = None
    ) -> None:
        self.names = [format_name(name) for name in names]
        self.original_names = tuple(self.names)
        self.pandas_metadata = pandas_metadata
        self._select = select
        # For each name, an index for `select`, or values that were passed beside the frame.
        self._sources: list[int | _AddedColumn] = list(range(len(self.names)))
        self._converted_values: dict[str, Any] = {}

    @classmethod
    def from_columns(
        cls, names: Sequence[Any], columns: Sequence[Any], pandas_metadata: str | None = None
    ) -> "Frame":
        row_count = len(columns[0]) if len(columns) else 0
        return cls(
            names, lambda indices: (row_count, [columns[i] for i in indices]), pandas_metadata
        )

    def resolve_column(self, given: Any, parameter_name: str, name: str = "") -> str | None:
        """Returns the name of a column that is given by name, or as values.

        Values are added under `name`, which by default is `parameter_name`.
        """
        if given is None:
            return None
        if _is_column_name(given, parameter_name):
            return self.names[self._find_index(given)]
        name = name or parameter_name
        if name in self.names:
            raise ValueError(f"X has a column {name!r} too; drop it, or pass its name")
        self.replace_column(given, parameter_name, name)
        return name

    def replace_column(self, given: Any, parameter_name: str, name: str) -> str:
        """Makes `given`, which is a name or values, the column `name`."""
        source: int | _AddedColumn
        if _is_column_name(given, parameter_name):
            source = self._sources[self._find_index(given)]
        else:
            source = _AddedColumn(parameter_name, _check_values(given, parameter_name))
        if name in self.names:
            self._sources[self.names.index(name)] = source
        else:
            self.names.append(name)
            self._sources.append(source)
        return name

    def get_values(self, name: str) -> Any:
        """Returns the original values of a column that has been converted."""
        return self._converted_values[name]

    def convert_columns(
        self, indices: list[int], is_untyped: bool
    ) -> tuple[int, dict[int, ArrowColumn]]:
        """Returns the row count, and the columns at `indices`. The native module calls this."""
        sources = {index: self._sources[index] for index in indices}
        frame_indices = sorted({source for source in sources.values() if isinstance(source, int)})
        row_count, selected = self._select(frame_indices)
        frame_columns = dict(zip(frame_indices, selected, strict=True))
        convert = convert_untyped_column if is_untyped else convert_column
        columns = {}
        for index, source in sources.items():
            values = frame_columns[source] if isinstance(source, int) else source.values
            values = np.full(row_count, values) if isinstance(values, Real) else values
            self._converted_values[self.names[index]], columns[index] = values, convert(values)
            if isinstance(source, _AddedColumn) and len(columns[index]) != row_count:
                raise ValueError(
                    f"inconsistent numbers of samples: X has {row_count} "
                    f"and {source.parameter_name} has {len(columns[index])}"
                )
        return row_count, columns

    def _find_index(self, name: Any) -> int:
        if format_name(name) not in self.names:
            raise ValueError(f"X has no column {name!r}; its columns are {self.names}")
        return self.names.index(format_name(name))


@dataclass
class Files:
    """Files or directories, which the native module reads as the command does."""

    paths: list[Any]
    memory: int | str | None = None
    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None

    def resolve_column(self, given: Any, parameter_name: str, name: str = "") -> str | None:
        """Returns the name `given`. Values cannot be added to a file."""
        if given is not None and not _is_column_name(given, parameter_name):
            raise ValueError(f"X is a path, so {parameter_name} must be the name of a column")
        return None if given is None else format_name(given)

    replace_column = resolve_column


Table = Frame | Files


def format_name(name: Any) -> str:
    return str(name).strip()


def _is_column_name(given: Any, parameter_name: str) -> bool:
    # For any other parameter, a number is the value of every row.
    return isinstance(given, str) or (parameter_name == "y" and isinstance(given, int | np.integer))


def _check_values(values: Any, parameter_name: str) -> Any:
    """Returns one value per row in a form that `convert_column` takes, or a number for all rows."""
    if parameter_name != "y" and (isinstance(values, Real) or getattr(values, "shape", 1) == ()):
        return float(values)
    if not hasattr(values, "__arrow_c_stream__") and not hasattr(values, "__arrow_c_array__"):
        if isinstance(values, list | tuple) and set(map(type, values)) != {float}:
            # NumPy would turn NaN into "nan" beside strings, and round large integers.
            values = np.array(values, object)
        elif not is_from_library(values, "pandas.api.extensions", "ExtensionArray"):
            values = values if is_from_library(values, "pandas", "Index") else np.asanyarray(values)
    if len(getattr(values, "shape", [None])) != 1:
        raise ValueError(f"{parameter_name} must be one value per row, or the name of a column")
    return values


def _list_paths(X: Any) -> list[Any]:
    paths = X if isinstance(X, list | tuple) else [X]
    return list(paths) if all(isinstance(path, str | os.PathLike) for path in paths) else []


def is_table(X: Any) -> bool:
    """Returns whether `X` is a data frame or paths, and not a matrix."""
    return (
        is_from_library(X, "polars", "LazyFrame")
        or hasattr(X, "__arrow_c_stream__")
        or hasattr(X, "columns")
        or bool(_list_paths(X))
    )


def open_table(X: Any, estimator: Any = None) -> Table:
    """Wraps `X`. Paths are read by the file options of `estimator`."""
    if paths := _list_paths(X):
        if estimator is None:
            return Files(paths)
        if estimator.decimal not in (None, "point", "comma"):
            raise ValueError(f"decimal must be 'point' or 'comma', not {estimator.decimal!r}")
        memory = estimator.memory
        memory = memory if memory is None or isinstance(memory, str) else max(int(memory), 0)
        encoding, sheet = (
            None if value is None else str(value) for value in (estimator.encoding, estimator.sheet)
        )
        return Files(paths, memory, encoding, sheet, estimator.decimal)
    if is_from_library(X, "pandas", "DataFrame"):
        return Frame(X.columns, lambda indices: (len(X), [X.iloc[:, i] for i in indices]))
    if is_from_library(X, "polars", "DataFrame"):
        return Frame.from_columns(X.columns, X.get_columns())
    if is_from_library(X, "polars", "LazyFrame"):
        return _open_lazy_frame(X)
    if is_from_library(X, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        table = X.read_all() if hasattr(X, "read_all") else X
        metadata = (table.schema.metadata or {}).get(b"pandas")
        return Frame.from_columns(table.schema.names, table.columns, metadata and metadata.decode())
    if hasattr(X, "__arrow_c_stream__"):
        stream = ArrowColumn.from_stream(X)
        if (fields := stream.split_fields()) is not None:
            names, columns = [name for name, _ in fields], [column for _, column in fields]
            return Frame.from_columns(names, columns, stream.pandas_metadata)
    raise ValueError(
        "X must be a pandas or Polars DataFrame, an Arrow table or stream, or a path, "
        f"not {type(X).__name__}"
    )


def _open_lazy_frame(lazy_frame: Any) -> Frame:
    names = lazy_frame.collect_schema().names()

    def collect_columns(indices: list[int]) -> tuple[int, list[Any]]:
        import polars as pl

        if not indices:
            return lazy_frame.select(pl.len()).collect().item(), []
        frame = lazy_frame.select(pl.nth(indices)).collect()
        return frame.height, frame.get_columns()

    return Frame(names, collect_columns)
