"""Fits along a grid of C."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _options
from ._estimator import LogisticRegression
from ._solve import solve, warn_if_not_converged

_DEFAULT_GRID_SIZE = 100


@dataclass(frozen=True)
class LogisticPath:
    """The fits of a path. All but `classes` have one entry for each C along the first axis."""

    Cs: NDArray[Any]
    #: Each entry has the shape of `LogisticRegression.coef_`.
    coefs: NDArray[Any]
    intercepts: NDArray[Any]
    classes: NDArray[Any]
    #: Proven bounds on `(F - F*) / F*`.
    gaps: NDArray[Any]
    n_iter: NDArray[Any]

    @property
    def alphas(self) -> NDArray[Any]:
        """`1 / Cs`."""
        return np.asarray(_options.invert_strengths(self.Cs))


def logistic_path(
    X: Any,
    y: ArrayLike,
    Cs: ArrayLike = _DEFAULT_GRID_SIZE,
    *,
    alphas: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    **options: Any,
) -> LogisticPath:
    """Fits each C from the solution of the one below, which is much faster than separate fits.

    `Cs` is the values, in any order, or how many to space out from the largest C at which an L1
    penalty leaves the model empty. `alphas` is the same for `1 / C`. `options` are those of
    `LogisticRegression`, such as `l1_ratio` and `tol`.

    >>> path = logistic_path([[0.0], [1.0], [2.0], [3.0]], [0, 1, 0, 1], Cs=5, l1_ratio=1)
    >>> path.coefs.shape, float(path.coefs[0, 0, 0])
    ((5, 1, 1), 0.0)
    """
    if {"C", "alpha"} & set(options) or options.get("penalty", "auto") in (None, "none"):
        raise ValueError("a path takes its penalties from Cs or alphas")
    if alphas is not None:
        if not _options.is_count(Cs, _DEFAULT_GRID_SIZE):
            raise ValueError("Cs and alphas both set the penalties; pass only one")
        Cs = alphas if isinstance(alphas, Integral) else _options.convert_alphas("alphas", alphas)
    grid = int(Cs) if isinstance(Cs, Integral) else np.asarray(Cs, float).ravel().tolist()
    if (grid if isinstance(grid, int) else len(grid)) < 1:
        raise ValueError("Cs must give at least one value")
    solution = solve(LogisticRegression(**options), X, y, sample_weight, offset, grid)
    warn_if_not_converged(solution.reports, is_tol_set=options.get("tol") is not None, stacklevel=3)
    return LogisticPath(
        Cs=np.array(solution.Cs),
        coefs=solution.coefs,
        intercepts=solution.intercepts,
        classes=solution.classes,
        gaps=np.array([report["gap"] for report in solution.reports]),
        n_iter=np.array([max(report["iterations"]) for report in solution.reports]),
    )
