"""scikit-learn's callbacks and metadata routing around a native fit."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metadata_routing import MetadataRouter, process_routing

from . import _options
from ._compat import is_routing_enabled, with_callbacks
from ._partitions import is_dask

_Result = TypeVar("_Result")
_BEGIN, _END = "on_fit_task_begin", "on_fit_task_end"


def route_metadata(estimator: Any, method: str, metadata: dict[str, Any]) -> Any:
    """Returns the metadata for each of the estimator's consumers, or None if routing is off."""
    if not is_routing_enabled():
        return None
    passed = {name: value for name, value in metadata.items() if value is not None}
    if not isinstance(estimator.get_metadata_routing(), MetadataRouter):
        # Before scikit-learn 1.10, callbacks are not consumers.
        if unexpected := sorted(passed.keys() - {"sample_weight"}):
            raise TypeError(f"{method} got the unexpected keyword arguments {unexpected}")
        return None
    return process_routing(estimator, method, **passed)


def check_extra_parameters(estimator: Any, method: str, parameters: dict[str, Any]) -> None:
    """Raises unless routing can deliver the keyword arguments that `method` does not declare."""
    if parameters and not is_routing_enabled():
        raise ValueError(
            f"{type(estimator).__name__}.{method} got the extra keyword arguments "
            f"{sorted(parameters)}, which require sklearn.set_config(enable_metadata_routing=True)"
        )


class FitTask:
    """The root task of one fit. Each solver iteration is a subtask."""

    def __init__(self, estimator: Any, X: Any, y: Any, metadata: dict[str, Any]) -> None:
        self._estimator = estimator
        self._data = {"estimator": estimator}
        # A callback would compute Dask collections separately, which can misalign their rows.
        if not is_dask(X):
            self._data |= {"X": X, "y": y}
        self._metadata = metadata
        self._context: Any = None

    def begin(self) -> None:
        self._context = self._estimator._init_callback_context(max_subtasks=None)
        self._context.call_on_fit_task_begin(**self._data, metadata=self._metadata[_BEGIN])

    def end(self) -> None:
        self._context.call_on_fit_task_end(
            **self._data, metadata=self._metadata[_END], reconstruction_attributes={}
        )

    def build_options(self, classes: NDArray[Any]) -> dict[str, Any]:
        """Returns the native options with which the solver reports its iterations to this task."""
        strategy = _options.get_strategy(self._estimator)
        has_subproblems = len(classes) > 2 and strategy != "multinomial"
        previous: dict[str, Any] | None = None

        def observe_iteration(iteration: int, parameters: NDArray[Any]) -> bool:
            nonlocal previous
            current = None if has_subproblems else self._unpack_parameters(parameters, classes)
            # Iteration 0 is the starting point.
            must_stop = iteration > 0 and self._report_iteration(previous, current)
            previous = current
            return must_stop

        # Subproblems run in parallel, but hooks must run in order on the calling thread.
        return {"observer": observe_iteration} | ({"threads": 1} if has_subproblems else {})

    def _report_iteration(self, before: Any, after: Any) -> bool:
        # Both hooks run after the iteration, because only then is it known that there is one.
        context = self._context.subcontext(task_name="iteration")
        context.call_on_fit_task_begin(
            **self._data, metadata=self._metadata[_BEGIN], reconstruction_attributes=before
        )
        return bool(
            context.call_on_fit_task_end(
                **self._data, metadata=self._metadata[_END], reconstruction_attributes=after
            )
        )

    def _unpack_parameters(
        self, parameters: NDArray[Any], classes: NDArray[Any]
    ) -> dict[str, Any] | None:
        """Returns the fitted attributes, or None if the solver omits a class of zero weight."""
        feature_count = self._estimator.n_features_in_
        output_count = 1 if len(classes) == 2 else len(classes)
        if len(parameters) != (feature_count + bool(self._estimator.fit_intercept)) * output_count:
            return None
        by_feature = parameters.reshape(-1, output_count)
        has_intercept = len(by_feature) > feature_count
        return {
            "classes_": classes,
            "coef_": by_feature[:feature_count].T,
            "intercept_": by_feature[-1] if has_intercept else np.zeros(output_count),
            "_strategy": "multinomial",
        }


def run_with_callbacks(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    routed: Any,
    fit: Callable[[FitTask | None], _Result],
) -> _Result:
    """Calls `fit` inside the root task, or with None if the estimator has no callbacks.

    `routed` is the result of `route_metadata`.
    """
    # A context takes longer to create than a small fit takes to run.
    if not getattr(estimator, "_skl_callbacks", None):
        return fit(None)
    task = FitTask(estimator, X, y, _select_hook_metadata(estimator, sample_weight, routed))

    def run_task(_: Any) -> _Result:
        task.begin()
        result = fit(task)
        task.end()
        return result

    return with_callbacks(run_task)(estimator)  # type: ignore[no-any-return]


def _select_hook_metadata(estimator: Any, sample_weight: Any, routed: Any) -> dict[str, Any]:
    if not hasattr(estimator, "_add_callback_routing"):
        # scikit-learn 1.9 passes one dict to every hook.
        weights = None if sample_weight is None else {"sample_weight": sample_weight}
        return {_BEGIN: weights, _END: weights}
    if routed is None:
        return dict(estimator._get_manual_callback_params(sample_weight))
    return {hook: routed.callback[hook] for hook in (_BEGIN, _END)}
