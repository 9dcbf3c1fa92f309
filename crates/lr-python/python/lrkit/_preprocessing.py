"""The warning that a fit did not use the data as it was given."""

import warnings
from typing import Any

# The most columns, or groups of spellings, that a warning lists.
_MAX_LISTED = 10


class PreprocessingWarning(UserWarning):
    """A fit dropped rows or columns, or merged levels. `preprocessing_report_` has the details."""


def _join_items(items: list[str]) -> str:
    remainder = [f"and {len(items) - _MAX_LISTED} more"] if len(items) > _MAX_LISTED else []
    return ", ".join(items[:_MAX_LISTED] + remainder)


def warn_if_data_changed(report: dict[str, Any], stacklevel: int) -> None:
    changes = []
    if dropped := [f"{entry['column']!r} ({entry['reason']})" for entry in report["left_out"]]:
        changes.append(f"Dropped columns: {_join_items(dropped)}; see features= and ignore=.")
    if report["rows_without_target"]:
        changes.append(f"Dropped rows with no target: {report['rows_without_target']}.")
    if report["rows_incomplete"]:
        changes.append(f"Dropped rows with missing values: {report['rows_incomplete']}.")
    if report["totals_line"] is not None:
        changes.append("Dropped the last row, which holds totals.")
    if merged := [f"{entry['spellings']} in {entry['column']!r}" for entry in report["merged"]]:
        changes.append(f"Merged spellings: {_join_items(merged)}; see exact_levels=.")
    if changes:
        warnings.warn(" ".join(changes), PreprocessingWarning, stacklevel=stacklevel + 1)
