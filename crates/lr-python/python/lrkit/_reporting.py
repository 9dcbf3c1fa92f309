"""Metrics, the report and exports, for a model of a matrix or of a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from . import _native, _validation
from ._dataframe import Frame, Table, open_table
from ._evaluation import Evaluation
from ._partitions import load_inputs
from ._table import TableClassifier

ClassNames = Mapping[Any, str] | None


def get_table_model(model: Any) -> _native.TableModel:
    check_is_fitted(model)
    if isinstance(model, TableClassifier):
        return model._model
    classes = [str(label) for label in model.classes_]
    return _native.TableModel.from_linear_params(
        "y", _validation.get_column_names(model), classes, model._get_linear_params()
    )


def open_labeled_table(model: Any, X: Any, y: Any) -> tuple[Table, str | None]:
    """Returns the rows that the table model reads, and the name of `y`'s column if it is given."""
    target, table = get_table_model(model).target or "target", _open_features(model, X)
    return table, None if y is None else table.replace_column(y, "y", target)


def _open_features(model: Any, X: Any) -> Table:
    if isinstance(model, TableClassifier):
        return open_table(X, model)
    X = _validation.check_matrix(model, X, reset=False)
    columns = np.ascontiguousarray((X.toarray() if sp.issparse(X) else X).T, np.float64)
    return Frame.from_columns(_validation.get_column_names(model), list(columns))


def pairs(names: ClassNames) -> list[tuple[str, str]]:
    return [(str(label), name) for label, name in (names or {}).items()]


def _evaluate_table(model: Any, X: Any, y: Any, weights: Any, names: ClassNames, page: bool) -> Any:
    table, target = open_labeled_table(model, X, y)
    weights = table.resolve_column(weights, "sample_weight")
    return get_table_model(model).evaluate(table, target, weights, pairs(names), page)


def evaluate(
    model: Any, X: Any, y: Any = None, *, sample_weight: Any = None, names: ClassNames = None
) -> Evaluation:
    """Evaluates a fitted classifier on some rows.

    A `TableClassifier` finds its target in `X` if `y` is not given. Any other model needs only
    `classes_`, `predict` and `predict_proba`. `names` maps classes to the names to show.
    """
    X, y, sample_weight = load_inputs(X, {"y": y, "sample_weight": sample_weight})
    if isinstance(model, TableClassifier):
        return Evaluation(_evaluate_table(model, X, y, sample_weight, names, False)[0])
    probabilities, classes = (
        np.asarray(model.predict_proba(X), np.float64),
        np.asarray(model.classes_),
    )
    weights = _validation.to_floats(sample_weight, "sample_weight", len(probabilities))
    y, predictions = np.asarray(y).ravel(), np.asarray(model.predict(X))
    # Invalid weights and lengths are left for the native module to report.
    if weights is not None and (weights >= 0).all() and len(y) == len(weights):
        y, predictions, probabilities, weights = (
            values[weights > 0] for values in (y, predictions, probabilities, weights)
        )
    class_indices = (
        _validation.find_class_indices(y, classes),
        _validation.find_class_indices(predictions, classes),
    )
    shown = [str((names or {}).get(label, label)) for label in classes.tolist()]
    return Evaluation(_native.Evaluation(shown, class_indices, probabilities.ravel(), weights))


def report(
    model: Any, X: Any, y: Any = None, *, sample_weight: Any = None, names: ClassNames = None
) -> str:
    """The HTML page of `lrkit report`, for one of this package's models."""
    X, y, sample_weight = load_inputs(X, {"y": y, "sample_weight": sample_weight})
    return str(_evaluate_table(model, X, y, sample_weight, names, True)[1])


def export(
    model: Any,
    format: str,
    *,
    table: str = "data",
    schema: str | None = None,
    keep: Sequence[str] = (),
    matrix_input: bool = False,
) -> bytes | str:
    """What `lrkit export` writes: "onnx" as bytes, or "sql" as text.

    With `matrix_input`, an ONNX model of numeric columns has one input `X` of shape
    `[rows, columns]`, and not one input per column.
    """
    if format == "onnx":
        return get_table_model(model).to_onnx(matrix_input)
    if format == "sql" and matrix_input:
        raise ValueError("matrix_input requires format='onnx'")
    if format == "sql":
        return get_table_model(model).to_sql(
            [table] if schema is None else [schema, table], list(keep)
        )
    raise ValueError(f"format must be 'onnx' or 'sql', not {format!r}")
