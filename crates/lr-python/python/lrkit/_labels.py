"""A table model's class names, as labels of the training data's type."""

import re
from collections.abc import Callable
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from ._arrow import factorize, is_from_library

_Parser = Callable[[str], Any]


def _require_pattern(pattern: str, parse: _Parser) -> _Parser:
    def parse_match(name: str) -> Any:
        if not re.fullmatch(pattern, name, re.ASCII | re.IGNORECASE):
            raise ValueError(f"{name!r} does not match {pattern!r}")
        return parse(name)

    return parse_match


_parse_boolean = _require_pattern("true|false", lambda name: name.lower() == "true")
_parse_integer = _require_pattern(r"[+-]?\d+", int)
_parse_float = _require_pattern(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", float)

# For each label type of the model file, the parsers to try in turn.
_PARSERS: dict[str | None, list[_Parser]] = {
    "boolean": [_parse_boolean],
    "integer": [_parse_integer],
    "float": [_parse_float],
    "date": [lambda name: np.datetime64(name.replace(" ", "T"))],
    "duration": [lambda name: np.timedelta64(round(float(name) * 1e6), "us")],
    "uuid": [UUID],
    # As `pandas.read_csv` infers them.
    "text": [_parse_boolean, _parse_integer, _parse_float],
    # A model file with no schema.
    None: [_require_pattern(r"0|-?[1-9]\d*", int)],
}


def parse_labels(class_names: list[str], label_type: str | None, y: Any = None) -> NDArray[Any]:
    """Returns the label of each class. Objects that were read by their `str()` are found in `y`."""
    for parse in _PARSERS.get(label_type, []):
        try:
            labels = [parse(name) for name in class_names]
        except ValueError:
            continue
        if len(set(labels)) == len(labels):
            array = np.array(labels)
            # NumPy makes floats of integers that no integer type holds.
            is_rounded = parse is _parse_integer and array.dtype.kind == "f"
            return np.array(labels, object) if is_rounded else array
    if label_type == "string" and _may_hold_objects(y):
        by_name = {format_label(label): label for label in factorize(y)[1]}
        labels = [by_name.get(name, name) for name in class_names]
        types = set(map(type, labels))
        if len(types) == 1 and types != {str} and _is_sortable(labels):
            return np.array(labels, object)
    return np.array(class_names)


def _may_hold_objects(y: Any) -> bool:
    if is_from_library(y, "polars", "Series"):
        return str(y.dtype) in ("Object", "Binary")
    dtype = getattr(y, "dtype", None)
    return getattr(dtype, "kind", "") in ("O", "S") and str(dtype) not in ("str", "string")


def format_label(label: Any) -> str:
    """Returns the name of a class or a level."""
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    # A member of a string enumeration is read by its value.
    return str.__str__(label) if isinstance(label, str) else str(label)


def _is_sortable(labels: list[Any]) -> bool:
    try:
        return not isinstance(sorted(labels)[0], tuple)
    except TypeError:
        return False
