"""Plots and the report, and that users' text stays text in them."""

import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import lrkit
import numpy as np
import pandas as pd
import pytest

SCRIPT = "<script>document.title='run'</script>"


def texts(svg):
    root = ElementTree.fromstring(svg)
    assert not [node for node in root.iter() if node.tag.endswith("script")]
    assert "NaN" not in svg and "inf" not in re.findall(r"[a-z]+", svg)
    return " | ".join("".join(node.itertext()) for node in root.iter() if node.tag.endswith("text"))


@pytest.fixture
def hostile(command):
    rows = pd.read_csv("penguins.csv").dropna()[["bill_length_mm", "bill_depth_mm", "sex"]]
    rows.columns = [SCRIPT, "$a$ & b", "y"]
    rows.assign(y=rows.y.map({"female": "=1+1", "male": "-1"})).to_csv("h.csv", index=False)
    command("fit h.csv --target y --positive =1+1 --holdout 0.3 --write-holdout test.csv -o m.json")
    command("cluster h.csv --ignore y --k 3 -o k.json")


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("roc m.json h.csv", ["=1+1", "False positive rate", "training rows"]),
        ("precision-recall m.json test.csv", ["=1+1", "Recall", "held out"]),
        ("calibration m.json h.csv", ["=1+1", "Observed rate"]),
        ("confusion m.json h.csv", ["=1+1", "Predicted class"]),
        ("sigmoid m.json h.csv", [SCRIPT, "Probability"]),
        ("regions m.json h.csv --held-out test.csv", [SCRIPT, "$a$ & b", "held out"]),
        ("clusters k.json h.csv", [SCRIPT, "Silhouette"]),
        ("coefficients h.csv --target y", [SCRIPT, "95% intervals"]),
        ("path h.csv --target y", [SCRIPT, "Coefficient"]),
        ("cross-validation h.csv --target y", ["log-loss"]),
    ],
)
def test_each_plot_is_labelled_with_the_users_text(command, hostile, line, shown):
    result = texts(command(f"plot {line}"))
    assert all(text in result for text in shown), result


def test_formulas_stay_text_in_csv_and_read_back_as_they_were(command, hostile):
    for written in [command("predict m.json h.csv --explain"), Path("test.csv").read_text()]:
        cells = set(re.split("[,\n]", written))
        assert {"'=1+1", "-1"} <= cells and not [cell for cell in cells if cell.startswith("=")]
    assert command.json("evaluate m.json test.csv")["classes"] == ["-1", "=1+1"]


def test_the_report_stands_alone_in_a_browser(command, hostile, program, tmp_path):
    command("fit h.csv --target y -o all.json")
    command("report all.json h.csv -o report.html")
    page = Path("report.html").read_text()
    assert not re.search(r"\b(src|href)=|@import|url\((?!#)", page)
    # A script of our own reports what the browser made of the page.
    probe = """<script>document.body.dataset.result = [document.title, document.scripts.length,
        [...document.querySelectorAll('figure > svg')].filter(s => s.clientHeight > 80).length]
        </script>"""
    Path("probed.html").write_text(page.replace("</body>", probe + "</body>"))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --dump-dom --disable-sync"
    flags += " --disable-background-networking --disable-component-update"
    root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    browser = [
        program("chromium"),
        *flags.split(),
        *root,
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    shown = subprocess.run(
        [*browser, (tmp_path / "probed.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    assert 'data-result="Model of y,1,5"' in shown
    assert "&lt;script&gt;document.title" in shown and "the training rows" in shown


def test_python_draws_every_kind_and_a_million_rows_stay_small(command):
    random = np.random.default_rng(0)
    X = random.normal(size=(1_000_000, 2))
    y = (X[:, 0] + random.logistic(size=len(X)) > 0).astype(int)
    model = lrkit.LogisticRegression().fit(X, y)
    scores, few = lrkit.evaluate(model, X, y, names={1: "late"}), (X[:500], y[:500])
    figures = [
        lrkit.plot(kind, scores) for kind in ["roc", "precision-recall", "calibration", "confusion"]
    ]
    figures += [lrkit.plot(kind, model, X, y, names={1: "late"}) for kind in ["sigmoid", "regions"]]
    assert all(
        "late" in texts(figure._repr_svg_()) and len(figure.svg) < 400_000 for figure in figures
    )
    assert "x1" in texts(lrkit.plot("coefficients", lrkit.summary(*few)).svg)
    assert "width" in texts(
        lrkit.plot("path", lrkit.logistic_path(*few, 5), columns=["width", "age"]).svg
    )
    assert "neg_log_loss" in texts(
        lrkit.plot("cross-validation", lrkit.LogisticRegressionCV().fit(*few)).svg
    )
    command("cluster iris.csv --ignore species --k 2 -o k.json")
    assert "cluster 1" in texts(lrkit.plot("clusters", "k.json", pd.read_csv("iris.csv")).svg)
    assert "Feature importance and coefficients" in lrkit.report(model, *few)
