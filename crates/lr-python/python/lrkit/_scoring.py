"""scikit-learn's scorers, applied as its `LogisticRegressionCV` applies them."""

import copy
import inspect
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer

from ._compat import is_routing_enabled
from ._estimator import LogisticRegression
from ._solve import Solution

# Replaces an infinite intercept, since scorers reject infinite decision values.
_MAX_INTERCEPT = 1e30


def build_scorer(scoring: Any) -> Any:
    """Returns the scorer for `scoring`. One that is given by name requests `sample_weight`."""
    scorer = get_scorer(scoring)
    if isinstance(scoring, str) and is_routing_enabled() and _has_option(scorer, "sample_weight"):
        scorer.set_score_request(sample_weight=True)
    return scorer


def _has_option(scorer: Any, name: str) -> bool:
    metric = getattr(scorer, "_score_func", None)
    return metric is not None and name in inspect.signature(metric).parameters


def _override_options(scorer: Any, options: Mapping[str, Any]) -> Any:
    if not options:
        return scorer
    scorer = copy.copy(scorer)
    scorer._kwargs = {**scorer._kwargs, **options}
    return scorer


def default_to_last_class(scorer: Any, classes: NDArray[Any]) -> Any:
    """Makes the later of two classes positive, if the metric's default label 1 is not a class."""
    needs_label = _has_option(scorer, "pos_label") and "pos_label" not in scorer._kwargs
    if needs_label and len(classes) == 2 and 1 not in classes.tolist():
        return _override_options(scorer, {"pos_label": classes.tolist()[1]})
    return scorer


class PathScorer:
    """Scores the models of a fold on class indices, so that the later of two classes is positive.

    Classes of zero weight are omitted, as if their rows were not in the data.
    """

    def __init__(
        self,
        scorer: Any,
        model: LogisticRegression,
        strategy: str,
        classes: NDArray[Any],
        has_weight: NDArray[Any],
    ) -> None:
        self._model, self._strategy, self._has_weight = model, strategy, has_weight
        self._scorer = _encode_label_options(scorer, classes[has_weight].tolist())
        model.classes_, model._strategy = np.arange(has_weight.sum()), strategy

    def score_path(
        self, path: Solution, X: Any, class_indices: NDArray[Any], metadata: Mapping[str, Any]
    ) -> list[float]:
        if len(class_indices) == 0:
            return [np.nan] * len(path.coefs)
        y, scores = (np.cumsum(self._has_weight) - 1)[class_indices], []
        self._model.n_features_in_ = X.shape[1]
        for coef, intercept in zip(path.coefs, path.intercepts, strict=True):
            # Pairwise coupling needs the infinities to identify absent classes.
            if self._strategy != "ovo" or len(self._model.classes_) == 2:
                intercept = intercept.clip(-_MAX_INTERCEPT, _MAX_INTERCEPT)
            self._model.coef_, self._model.intercept_ = map(self._select_outputs, (coef, intercept))
            scores.append(self._scorer(self._model, X, y, **metadata))
        return scores

    def _select_outputs(self, values: NDArray[Any]) -> Any:
        if self._has_weight.all():
            return values
        if self._strategy == "ovo":
            return values[[a and b for a, b in combinations(self._has_weight, 2)]]
        values = values[self._has_weight]
        if len(values) > 2:
            return values
        return values[1:] - values[:1] if self._strategy == "multinomial" else values[1:]


def _encode_label_options(scorer: Any, classes: list[Any]) -> Any:
    """Returns a scorer whose `labels` and `pos_label` are indices into `classes`."""
    indices = {label: index for index, label in enumerate(classes)}
    given, options = getattr(scorer, "_kwargs", {}), dict[str, Any]()
    if _has_option(scorer, "labels"):
        # A fold's test rows may lack a class, so the metric cannot infer the labels.
        labels = classes if given.get("labels") is None else given["labels"]
        options["labels"] = np.array([indices.get(label, label) for label in labels])
    if _has_option(scorer, "pos_label") and given.get("pos_label") is not None:
        options["pos_label"] = indices.get(given["pos_label"], given["pos_label"])
    elif _has_option(scorer, "pos_label") and len(classes) == 2 and "pos_label" not in given:
        options["pos_label"] = 1
    return _override_options(scorer, options)
