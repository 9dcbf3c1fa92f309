"""Inputs, warnings, paths, and life inside a Python process."""

import doctest
import multiprocessing
import re
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import lrkit
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from lrkit import LogisticRegression, logistic_path
from sklearn.exceptions import ConvergenceWarning

ROOT = Path(__file__).parents[3]


def draw(rows=300, columns=6):
    random = np.random.default_rng(0)
    X = random.integers(-3, 4, (rows, columns)) * (random.random((rows, columns)) < 0.6) / 2
    return X, (X[:, 0] - X[:, 1] + random.logistic(size=rows) > 0).astype(int)


X, Y = draw()


def with_long_indices(matrix):
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def untidy(dense):
    """Each row's entries backwards, and each split into two halves."""
    tidy = sp.csr_matrix(dense[:, ::-1])
    parts = np.repeat(tidy.data / 2, 2), np.repeat(dense.shape[1] - 1 - tidy.indices, 2)
    return sp.csr_matrix((*parts, 2 * tidy.indptr), dense.shape)


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.float32,
        np.ndarray.tolist,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X.astype(">f8"),
        sp.csr_matrix,
        sp.csc_array,
        sp.coo_matrix,
        lambda X: with_long_indices(sp.csr_matrix(np.float32(X))),
        untidy,
        lambda X: pd.DataFrame(X, columns=list("abcdef")),
        lambda X: pl.DataFrame(X, schema=list("abcdef")),
    ],
)
def test_every_container_gives_the_same_model_and_is_unchanged(convert):
    given, expected = convert(X), LogisticRegression().fit(X, Y).predict_proba(X)
    result = LogisticRegression().fit(given, Y).predict_proba(given)
    np.testing.assert_allclose(result, expected, atol=1e-6)
    assert (result.dtype == np.float32) == (getattr(given, "dtype", None) == np.float32)
    if sp.issparse(given):
        np.testing.assert_array_equal(given.data, convert(X).data)


def test_python_copies_no_array(tmp_path):
    dense, y = draw(20_000, 100)
    np.save(tmp_path / "X.npy", dense)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    sparse = [sp.csr_matrix(dense), with_long_indices(sp.csc_matrix(dense))]
    for given in [dense, np.asfortranarray(dense, np.float32), mapped, *sparse]:
        tracemalloc.start()
        LogisticRegression().fit(given, y).predict(given)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < dense.nbytes / 10


def test_feature_names_are_kept_and_checked():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = LogisticRegression().fit(frame, np.where(Y, "yes", "no"))
    assert model.feature_names_in_.tolist() == list("abcdef")
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("bacdef")])
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


def test_bounds_factors_and_offsets():
    assert LogisticRegression(bounds=(0, None)).fit(X, Y).coef_[0, 1] == 0
    only = LogisticRegression(C=1e-6, l1_ratio=1, penalty_factor=[0, 1, 1, 1, 1, 1]).fit(X, Y)
    alone = LogisticRegression(penalty=None).fit(X[:, :1], Y)
    np.testing.assert_allclose(only.coef_[0], [alone.coef_[0, 0], 0, 0, 0, 0, 0], atol=1e-7)
    shifted = LogisticRegression(penalty=None).fit(X[:, :1], Y, offset=2 * X[:, 0])
    np.testing.assert_allclose(shifted.coef_, alone.coef_ - 2, atol=1e-7)
    np.testing.assert_allclose(
        shifted.predict_proba(X[:, :1], offset=2 * X[:, 0]), alone.predict_proba(X[:, :1])
    )


def test_a_path_equals_separate_fits():
    labels = Y + (X[:, 2] > 0)
    path = logistic_path(X, labels, Cs=[1.0, 0.01, 0.1], l1_ratio=0.5)
    assert path.coefs.shape == (3, 3, 6) and (path.gaps <= 1e-8).all()
    for C, coef in zip(path.Cs, path.coefs, strict=True):
        alone = LogisticRegression(C=C, l1_ratio=0.5).fit(X, labels)
        np.testing.assert_allclose(coef, alone.coef_, atol=1e-5)


def test_a_fit_that_falls_short_warns_unless_it_is_close(capsys):
    history = LogisticRegression(solver="gd", verbose=1).fit(X, Y).history_
    assert len(capsys.readouterr().out.splitlines()) == len(history)
    close = int(np.argmax(history["gap"] < 1e-5))
    assert LogisticRegression(solver="gd", max_iter=close).fit(X, Y).status_ == "out-of-iterations"
    for options in [{"max_iter": 1}, {"max_iter": close, "tol": 1e-10}]:
        with pytest.warns(ConvergenceWarning, match="ran out of iterations"):
            LogisticRegression(solver="gd", **options).fit(X, Y)
    with pytest.warns(ConvergenceWarning, match="separated"):
        assert LogisticRegression(penalty=None).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"C": 0}, "above zero"),
        ({"C": "1"}, "C must be a number"),
        ({"penalty": "l2", "l1_ratio": 0.5}, "contradicts"),
        ({"penalty": "elasticnet", "l1_ratio": None}, "needs an l1_ratio"),
        ({"solver": "adam"}, "no solver"),
        ({"solver": "sag", "l1_ratio": 1}, "These can"),
        ({"solver": "lbfgs", "dual": True}, "dual-cd"),
        ({"max_iter": -1}, "max_iter"),
        ({"multi_class": "all"}, "strategies"),
        ({"class_weight": {7: 2}}, "classes are"),
        ({"bounds": ([0, 0], None)}, "6 entries"),
    ],
)
def test_bad_options_raise_value_errors(options, cause):
    with pytest.raises(ValueError, match=cause):
        LogisticRegression(**options).fit(X, Y)


def test_an_index_out_of_range_is_a_value_error():
    broken = sp.csr_matrix(X)
    broken.indices[5] = 99
    with pytest.raises(ValueError, match="malformed"):
        LogisticRegression().fit(broken, Y)


def fit_on_two_threads(_=None):
    return LogisticRegression(n_jobs=2).fit(*draw(20_000, 30)).coef_


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_forked_child_can_fit():
    expected = fit_on_two_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fit_on_two_threads).get(60), expected)


ENDLESS = """
import threading, numpy as np, lrkit
X = np.random.default_rng(0).normal(size=(100_000, 50))
model = lrkit.LogisticRegression(solver="sgd", tol=0, multi_class="ovr")
# This thread can print only if the fit has released the GIL.
threading.Timer(0.5, print, ["fitting"], {"flush": True}).start()
model.fit(X, X[:, :3].argmax(1))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT")
def test_ctrl_c_stops_a_fit():
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            assert child.stdout.readline() == b"fitting\n"
            time.sleep(0.1)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()


def test_the_docstrings_examples_run():
    for module in [lrkit, sys.modules[logistic_path.__module__]]:
        failed, attempted = doctest.testmod(module)
        assert attempted and not failed


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=str)
def test_the_manuals_examples_run(page, tmp_path, monkeypatch):
    """Runs each Python block, and each line of a shell block that calls the installed command."""
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/data").symlink_to(ROOT / "docs/data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^lrkit .*", code if language == "sh" else "", re.MULTILINE):
            assert subprocess.run(line, shell=True).returncode == 0, line
    for picture in re.findall(r"]\(pictures/(.*?)\)", page.read_text()):
        assert words_in(Path(picture)) == words_in(ROOT / "docs/pictures" / picture), picture


def words_in(picture):
    return re.findall(r">([^<>]+)</text>", picture.read_text())
