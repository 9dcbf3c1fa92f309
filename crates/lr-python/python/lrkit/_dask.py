"""Dask collections as shards. The workers run the kernels, and the solver runs here."""

import copy
import uuid
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from . import _native, _options, _validation
from ._callbacks import FitTask
from ._partitions import compute_tasks, partition_inputs, persist_tasks

# The results that one task merges. With more shards, the client gets only such sums.
_FAN_IN = 32


def _convert_block(block: Any) -> Any:
    """A block as the kernels read it, converted once and not at every pass."""
    if hasattr(block, "tocsr"):
        block = block.tocsr()
        block = block if block.dtype in (np.float32, np.float64) else block.astype(np.float64)
        return block if block.has_canonical_format else block.tocoo().tocsr()
    if hasattr(block, "iloc"):
        is_single_precision = all(dtype == np.float32 for dtype in block.dtypes)
        block = block.to_numpy(np.float32 if is_single_precision else np.float64, na_value=np.nan)
    return np.ascontiguousarray(block, np.float32 if block.dtype == np.float32 else np.float64)


def _list_classes(y: Any) -> NDArray[Any] | None:
    if len(y) == 0:
        return None
    codes, decode = _validation.encode_labels(y)
    return decode(_validation.list_distinct(codes))


def _create_shard(classes: NDArray[Any], X: Any, y: Any, weights: Any, offsets: Any) -> Any:
    rows = X.shape[0]
    lists = (
        _validation.to_floats(weights, "sample_weight", rows),
        _validation.to_floats(offsets, "offset", rows, 2),
    )
    return SimpleNamespace(
        X=_convert_block(X),
        class_indices=_validation.find_class_indices(y, classes),
        lists=lists,
        classes=len(classes),
    )


def _reduce_shard(shard: Any, request: bytes) -> bytes:
    return _native.reduce_shard(
        _validation.borrow_matrix(shard.X), shard.class_indices, shard.lists, shard.classes, request
    )


def _merge_results(*results: bytes) -> bytes:
    return _native.merge_results(list(results))


def fit(
    estimator: Any,
    X: Any,
    y: Any,
    weights: Any,
    offsets: Any,
    grid: Any,
    start: Any,
    task: FitTask | None,
) -> tuple[dict[str, Any], NDArray[Any]]:
    """The native module's result, and the classes."""
    import dask
    from dask.distributed import futures_of

    names = getattr(X, "columns", None)
    if X.ndim != 2 or y is None or np.isscalar(y):
        raise ValueError("X must have two dimensions, and y one label per row")
    feature_count = estimator.n_features_in_ = X.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    if names is not None and all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.asarray(names, dtype=object)

    _, blocks = partition_inputs(X, {"y": y, "sample_weight": weights, "offset": offsets})
    block_classes = compute_tasks(dask.delayed(_list_classes)(labels) for _, labels, _, _ in blocks)
    classes = np.unique(
        np.concatenate([part for part in block_classes if part is not None] or [[]])
    )
    # A persisted shard is made again if its worker is lost; a scattered one would be gone.
    shards = persist_tasks(dask.delayed(_create_shard)(classes, *block) for block in blocks)
    # Releasing the blocks frees their memory, and makes a recomputation redo X and y together.
    del blocks
    futures = [shard_futures[0] for shard in shards if (shard_futures := futures_of(shard))]

    def reduce(request: bytes) -> bytes:
        if not futures:
            results = compute_tasks(dask.delayed(_reduce_shard)(shard, request) for shard in shards)
        else:
            client, key = futures[0].client, f"lrkit-{uuid.uuid4().hex}"
            results = client.map(_reduce_shard, futures, request=request, key=key, pure=False)
            while len(results) > _FAN_IN:
                runs = [results[at : at + _FAN_IN] for at in range(0, len(results), _FAN_IN)]
                results = [client.submit(_merge_results, *run, pure=False) for run in runs]
            results = client.gather(results)
        return _merge_results(*results)

    if len(classes) == 0:
        raise ValueError("there are no rows to fit")
    class_indices = np.arange(len(classes), dtype=np.int64)
    class_weights = _validation.encode_class_weights(
        estimator.class_weight, class_indices, lambda values: classes[values]
    )
    weighting = (estimator.class_weight == "balanced", class_weights)
    options = _options.resolve(estimator, feature_count) | {"start": start}
    options |= task.build_options(classes) if task else {}
    return _native.fit_shards(
        reduce, (feature_count, len(classes)), weighting, options, grid
    ), classes


def _predict(X: Any, offset: Any, model: Any, kind: str, empty: NDArray[Any]) -> Any:
    values = model._predict(_convert_block(X), offset, kind) if X.shape[0] else empty
    return values.astype(empty.dtype, copy=False)


def _copy_for_blocks(estimator: Any, X: Any) -> Any:
    """Checks the column names of X, and returns a model for its unnamed blocks."""
    names = getattr(estimator, "feature_names_in_", None)
    if names is not None and hasattr(X, "columns") and list(X.columns) != list(names):
        raise ValueError(f"the columns must be those of the fit, in order: {list(names)}")
    # A copy, so that a later fit does not change what is yet to be computed.
    model = object.__new__(type(estimator))
    for name in ("classes_", "coef_", "intercept_"):
        setattr(model, name, copy.deepcopy(getattr(estimator, name)))
    model._strategy, model.n_features_in_ = (
        estimator._get_linear_params()[0],
        estimator.coef_.shape[1],
    )
    return model


def predict(estimator: Any, X: Any, offset: Any, output: str) -> Any:
    """A lazy array, with a block for each of X's."""
    import dask
    import dask.array as da

    model = _copy_for_blocks(estimator, X)
    empty = model._predict(sp.csr_matrix((1, model.n_features_in_)), None, output)[:0]
    if offset is not None:
        row_counts, blocks = partition_inputs(X, {"offset": offset})
        predict_block = dask.delayed(partial(_predict, model=model, kind=output, empty=empty))
        return da.concatenate(
            [
                da.from_delayed(predict_block(*block), (row_count, *empty.shape[1:]), meta=empty)
                for row_count, block in zip(row_counts, blocks, strict=True)
            ]
        )
    # Optimizing may merge small Parquet partitions, so it must precede the block count.
    X = X.optimize().to_dask_array() if hasattr(X, "columns") else X
    return da.blockwise(
        partial(_predict, offset=None, model=model, kind=output, empty=empty),
        "ik"[: empty.ndim],
        X if X.numblocks[1] == 1 else X.rechunk({1: -1}),
        "ij",
        meta=empty,
        concatenate=True,
        new_axes={"k": empty.shape[1]} if empty.ndim == 2 else None,
    )


def _sum_correct_weights(model: Any, X: Any, y: Any, weights: Any) -> tuple[float, float]:
    """Returns the weight of the correctly classified rows of a block, and that of all its rows."""
    if X.shape[0] == 0:
        return 0.0, 0.0
    weights = np.asarray(
        _validation.to_floats(1 if weights is None else weights, "sample_weight", len(y))
    )
    is_correct = model._predict(_convert_block(X), None, "class") == y.ravel()
    return float(weights[is_correct].sum()), float(weights.sum())


def compute_accuracy(estimator: Any, X: Any, y: Any, weights: Any) -> float:
    import dask

    sum_block = dask.delayed(partial(_sum_correct_weights, _copy_for_blocks(estimator, X)))
    _, blocks = partition_inputs(X, {"y": y, "sample_weight": weights})
    correct_weight, total_weight = np.sum(compute_tasks(sum_block(*b) for b in blocks), axis=0)
    if not total_weight > 0:
        raise ValueError("there are no rows with a positive sample_weight to score")
    return float(correct_weight / total_weight)
