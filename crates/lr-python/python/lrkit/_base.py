"""The base class of the estimators of a matrix: prediction and fitted attributes."""

from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from . import _dask, _native, _options, _validation
from ._compat import AutoRequestMixin, CallbackSupportMixin
from ._partitions import is_dask, load_inputs
from ._pickling import PicklableEstimator
from ._solve import Solution

_Self = TypeVar("_Self", bound="FittedClassifier")
_FIELDS = "task iteration objective gap gradient_norm step_size passes seconds"
_RECORD = np.dtype([(name, np.float64) for name in _FIELDS.split()])


class FittedClassifier(CallbackSupportMixin, AutoRequestMixin, ClassifierMixin, PicklableEstimator):
    coef_: Any

    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """The linear predictors: one per row for two classes, and otherwise one per class."""
        return self._predict(X, offset, "scores")

    def predict(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """Each row's most probable class."""
        return self._predict(X, offset, "class")

    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """Each row's probability of each of `classes_`."""
        return self._predict(X, offset, "probabilities")

    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """The probabilities' logarithms, finite even where those round to zero."""
        return self._predict(X, offset, "log-probabilities")

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy."""
        if is_dask(X):
            check_is_fitted(self)
            return _dask.compute_accuracy(self, X, y, sample_weight)
        X, y, sample_weight = load_inputs(X, {"y": y, "sample_weight": sample_weight})
        return float(super().score(X, y, sample_weight=sample_weight))

    def sparsify(self: _Self) -> _Self:
        """Stores `coef_` as a sparse matrix."""
        check_is_fitted(self)
        self.coef_ = sp.csr_matrix(self.coef_)
        return self

    def densify(self: _Self) -> _Self:
        """Stores `coef_` as an array."""
        check_is_fitted(self)
        self.coef_ = self._get_dense_coef()
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _set_fitted_attributes(self, result: Solution, strategy: str) -> None:
        report = result.reports[0]
        self.classes_: NDArray[Any] = result.classes
        self.coef_ = np.ascontiguousarray(result.coefs[0])
        self.intercept_: NDArray[Any] = result.intercepts[0]
        self.n_iter_ = np.array(report["iterations"], dtype=np.int32)
        self.gap_: float = report["gap"]
        self.objective_: float = report["objective"]
        self.status_: str = report["status"]
        self.solver_: str = report["solver"]
        self.history_: NDArray[Any] = report["history"].view(_RECORD)
        self._strategy = strategy
        # The state of `partial_fit`: these rows' weight, or later the optimizer's. Pickles name it.
        self._learned: float | bytes = report["weight"]

    def _get_dense_coef(self) -> NDArray[Any]:
        coef: NDArray[Any] = self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_
        return np.atleast_2d(coef)

    def _get_linear_params(self) -> tuple[Any, ...]:
        """The attributes as they are now, since users assign to them."""
        coef = self._get_dense_coef()
        intercepts = np.zeros(len(coef))
        intercepts[:] = getattr(self, "intercept_", 0.0)
        classes = len(self.classes_) if hasattr(self, "classes_") else max(2, len(coef))
        strategy = getattr(self, "_strategy", None) or _options.get_strategy(self)
        return strategy, classes, np.asarray(coef.T, np.float64).ravel(), intercepts

    def _predict(self, X: Any, offset: ArrayLike | None, output: str) -> NDArray[Any]:
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        if is_dask(X):
            return _dask.predict(self, X, offset, output)  # type: ignore[no-any-return]
        X = _validation.check_matrix(self, X, reset=False)
        offsets = _validation.to_floats(offset, "offset", X.shape[0], ndim=2)
        result = _native.predict(
            _validation.borrow_matrix(X), self._get_linear_params(), offsets, output
        )
        if output == "class":
            return np.asarray(np.take(self.classes_, result))
        if X.dtype == getattr(self.coef_, "dtype", None) == np.float32:
            result = result.astype(np.float32)
        return result if len(result) == X.shape[0] else result.reshape(X.shape[0], -1)
