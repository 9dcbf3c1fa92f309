"""Users' arrays, in the form that the native module borrows."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def check_matrix(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X as floats, dense or CSR or CSC. NaN is left for the first pass over it to find."""
    # scikit-learn's checks take longer than a small fit, and plain input needs none of them.
    is_plain = type(X) is np.ndarray or (sp.issparse(X) and X.format in ("csr", "csc"))
    is_ready = is_plain and X.ndim == 2 and X.dtype in _FLOATS and 0 not in X.shape
    if is_ready and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if getattr(estimator, "n_features_in_", X.shape[1]) == X.shape[1]:
            return X
    return validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse=("csr", "csc"),
        dtype=_FLOATS,
        ensure_all_finite=False,
    )


def _flatten(array: NDArray[Any]) -> NDArray[Any]:
    flat = array.ravel(order="F" if array.flags.fnc else "C")
    return flat if flat.flags.aligned else flat.copy()


def borrow_matrix(X: Any) -> tuple[Any, ...]:
    """A checked matrix's values, shape, order and sparse pattern."""
    if isinstance(X, np.ndarray):
        return _flatten(X), X.shape, not X.flags.fnc, None
    index = np.int32 if X.indptr.dtype == X.indices.dtype == np.int32 else np.int64
    stored = X.indptr[-1]
    pattern = tuple(_flatten(np.asarray(part, index)) for part in (X.indptr, X.indices[:stored]))
    return _flatten(X.data[:stored]), X.shape, X.format == "csr", pattern


def to_floats(values: ArrayLike | None, name: str, rows: int, ndim: int = 1) -> NDArray[Any] | None:
    """One number, or one row of numbers, for each of `rows`; a scalar stands for all."""
    if values is None:
        return None
    array = np.asarray(values, dtype=np.float64)
    if array.ndim == 0:
        return np.full(rows, array)
    if array.ndim > ndim or len(array) != rows:
        raise ValueError(f"{name} has shape {array.shape}, but {rows} entries are needed")
    return _flatten(np.ascontiguousarray(array))


def encode_labels(y: Any) -> tuple[NDArray[np.int64], Callable[[list[int]], NDArray[Any]]]:
    """Integers that sort as the labels do, and the way back from them to the labels."""
    if y is None:
        raise ValueError("LogisticRegression requires y to be passed, but the target y is None")
    if type(y) is not np.ndarray or y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if y.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            whole = _flatten(y.astype(np.int64, copy=False))
        if np.can_cast(y.dtype, np.int64) or np.array_equal(whole, y):
            return whole, lambda indices: np.array(indices, dtype=y.dtype)
    try:
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"y has labels that are missing or of mixed types: {error}") from error
    return codes.astype(np.int64), lambda indices: classes[indices]


def list_distinct(codes: NDArray[np.int64]) -> list[int]:
    """`np.unique`, which on a few classes would take a tenth as long as the fit."""
    minimum = int(codes.min())
    if int(codes.max()) - minimum > len(codes):
        return list(np.unique(codes).tolist())
    return list((np.flatnonzero(np.bincount(codes - minimum)) + minimum).tolist())


def find_class_indices(labels: ArrayLike, classes: NDArray[Any]) -> NDArray[np.uint32]:
    """Returns each label's index in the sorted classes."""
    labels = np.asarray(labels).ravel()
    try:
        indices = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
        unknown = labels[classes[indices] != labels]
    except TypeError:
        unknown = labels
    if len(unknown):
        raise ValueError(f"y has {unknown[:1].tolist()[0]!r}; the classes are {classes.tolist()}")
    return indices.astype(np.uint32)


def get_column_names(estimator: Any) -> list[str]:
    numbered = (f"x{j}" for j in range(estimator.n_features_in_))
    return [str(name) for name in getattr(estimator, "feature_names_in_", numbered)]


def encode_class_weights(
    class_weight: Any, codes: NDArray[np.int64], decode: Callable[[list[int]], NDArray[Any]]
) -> dict[int, float] | None:
    """A map from labels to weights, as one from their integers."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return None
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, not {class_weight!r}")
    indices = list_distinct(codes)
    by_label = dict(zip(decode(indices).tolist(), indices, strict=True))
    unknown = [label for label in class_weight if label not in by_label]
    # A fold may lack a class. Only with a class left unweighted too is a key likely misspelt.
    if unknown and any(label not in class_weight for label in by_label):
        raise ValueError(f"class_weight has {unknown}, but the classes are {list(by_label)}")
    return {code: class_weight[label] for label, code in by_label.items() if label in class_weight}
