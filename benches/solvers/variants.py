"""Variants of the problems, named like `letter+tenth`. They show whether speed generalizes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import problems
import scipy.sparse as sp
from problems import Problem


def rebuild(problem: Problem, X, y) -> Problem:
    """The same kind of problem on other data. A path gets the values of C that suit that data."""
    if len(problem.Cs) > 1:
        return problems.path(X, y, problem.l1_ratio)
    built = problems.single(X, y, problem.Cs[0], problem.l1_ratio)
    return replace(built, X=built.X.astype(problem.X.dtype))


def unscale_columns(problem: Problem) -> Problem:
    scales = 10 ** np.random.default_rng(0).uniform(-1, 1, problem.X.shape[1])
    return rebuild(problem, problem.X @ sp.diags_array(scales), problem.y)


def change_target(problem: Problem) -> Problem:
    """Removes a column that is high in about a fifth of the rows, and predicts which rows."""
    X = problem.X
    thresholds = 0 if sp.issparse(X) else X.mean(axis=0)
    is_above = thresholds < X
    column = np.abs(np.ravel(is_above.mean(axis=0)) - 0.2).argmin()
    is_target = np.arange(X.shape[1]) == column
    return rebuild(problem, X[:, ~is_target], is_above @ is_target.astype(float))


def add_weights(problem: Problem) -> Problem:
    weights = np.random.default_rng(0).lognormal(size=len(problem.y))
    return replace(problem, weights=weights / weights.mean())


TRANSFORMS: dict[str, Callable[[Problem], Problem]] = {
    "weak": lambda problem: replace(problem, Cs=100 * problem.Cs),
    "strong": lambda problem: replace(problem, Cs=problem.Cs / 100),
    "tenth": lambda problem: rebuild(problem, problem.X[::10], problem.y[::10]),
    "float32": lambda problem: replace(problem, X=problem.X.astype(np.float32)),
    "unscaled": unscale_columns,
    "target": change_target,
    "weights": add_weights,
}

# One variant of each problem. Tune on others, so that these stay a test.
HELD_OUT = [
    "iris+weak",
    "spam-raw+target",
    "flights-raw+tenth",
    "flights-onehot+weights",
    "letter+unscaled",
    "fashion-shirt+tenth",
    "fashion-shirt-l1+float32",
    "fashion-ten+tenth",
    "reuters-l2+target",
    "reuters-l1+tenth",
    "brown-noun+tenth",
    "brown-tags+strong",
    "leukemia-l2+unscaled",
    "leukemia-path+target",
    "grants-path+tenth",
    "reuters-counts+target",
    "reuters-weak+tenth",
    "reuters-topics+strong",
    "flights-mixed+float32",
    "brown-probe+tenth",
    "letter-l1+tenth",
    "brown-l1+strong",
]


def load(name: str) -> Problem:
    """A problem, or a variant of one."""
    base, *transforms = name.split("+")
    problem = problems.load(base)
    for transform in transforms:
        problem = TRANSFORMS[transform](problem)
    return problem
