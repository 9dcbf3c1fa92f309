"""Frames, file formats, features and clusters, against scikit-learn and against each other."""

import gzip
import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lrkit import TableClassifier
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import silhouette_score
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import PolynomialFeatures, scale

DATA = Path(__file__).parents[3] / "docs/data"
PENGUINS = pd.read_csv(DATA / "penguins.csv")
WHOLE = PENGUINS.dropna().reset_index(drop=True)
SIZES = ["bill_length_mm", "bill_depth_mm", "body_mass_g"]


def run(*arguments, stdin=b""):
    command = [sys.executable, "-m", "lrkit", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def output(*arguments, stdin=b""):
    status, out, errors = run(*arguments, stdin=stdin)
    assert status == 0, errors
    return out


def assert_equals_a_fit_to(columns, frame=WHOLE, target="sex", **options):
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(columns, frame[target])
    ours = TableClassifier(**options).fit(frame, target)
    np.testing.assert_allclose(ours.predict_proba(frame), theirs.predict_proba(columns), atol=1e-6)
    return ours


def test_polynomials_are_standardised_products_and_multiply_out():
    products = scale(PolynomialFeatures(3, include_bias=False).fit_transform(scale(WHOLE[SIZES])))
    ours = assert_equals_a_fit_to(products, features=SIZES, polynomial=3)
    raw = np.column_stack([WHOLE.eval(term.replace("^", "**")) for term in ours.terms_])
    positive = 1 / (1 + np.exp(-(raw @ ours.coef_[0] + ours.intercept_)))
    assert ours.positive_ == "female"
    np.testing.assert_allclose(positive, ours.predict_proba(WHOLE)[:, 0], atol=1e-6)


def test_text_is_scikit_learns_tf_idf():
    messages = pd.read_csv(DATA / "messages.csv")
    for minimum in [1, 2]:
        words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+", min_df=minimum)
        columns = words.fit_transform(messages.message)
        assert_equals_a_fit_to(
            columns, messages, "kind", text="message", ngrams=2, min_count=minimum
        )


def test_crosses_frequencies_pools_and_hashes():
    island, pair = pd.get_dummies(WHOLE.island), WHOLE.species + WHOLE.year.astype(str)
    both = np.hstack([island, pd.get_dummies(pair)])
    crossed = assert_equals_a_fit_to(
        both, features="island", categorical="year", cross="species:year"
    )
    assert "species=Adelie & year=2007" in crossed.terms_
    fractions = scale(
        WHOLE.island.map(WHOLE.island.value_counts(normalize=True)).to_numpy()[:, None]
    )
    assert_equals_a_fit_to(fractions, features="island", frequency="island")
    pooled = pd.get_dummies(WHOLE.island == "Biscoe")
    terms = assert_equals_a_fit_to(pooled, features="island", min_count=150).terms_
    assert terms == ["island=Biscoe", "island rare"]
    exact = WHOLE.assign(island=WHOLE.island.replace("Dream", "BISCOE"))
    assert_equals_a_fit_to(island, exact, features="island", hash="island:1000")


def test_bins_are_quantiles_and_can_be_crossed():
    frame = WHOLE[:300].assign(rank=np.random.default_rng(0).permutation(300))
    columns = pd.get_dummies(pd.qcut(frame["rank"], 3))
    terms = assert_equals_a_fit_to(columns, frame, features="rank", bins="rank:3").terms_
    assert terms == ["rank in [-inf, 100)", "rank in [100, 200)", "rank in [200, inf)"]
    crossed = TableClassifier(features="rank", bins="rank:3", cross="rank:island").fit(frame, "sex")
    assert "rank in [100, 200) & island=Dream" in crossed.terms_


def test_centres_add_the_distances_to_them():
    lengths = scale(WHOLE[["flipper_length_mm"]])
    distances = KMeans(2, n_init=20, tol=0, random_state=0).fit_transform(lengths)
    columns = np.hstack([lengths, scale(distances)])
    assert_equals_a_fit_to(columns, features="flipper_length_mm", centres=2)


def test_a_mostly_zero_number_gives_the_centred_model():
    frame = WHOLE.assign(excess=(WHOLE.body_mass_g - 5000).clip(0))
    assert_equals_a_fit_to(scale(frame[["excess"]]), frame, features="excess")


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_frames_and_the_command_have_the_same_transformers_and_model_file(convert, tmp_path):
    options = "--target species --bins body_mass_g:4 --cross sex:year --polynomial 2 --bags 3"
    output("fit", DATA / "penguins.csv", *options.split(), "-o", tmp_path / "theirs.json")
    frame = convert(PENGUINS)
    ours = TableClassifier(bins="body_mass_g:4", cross="sex:year", polynomial=2, bags=3)
    expected = ours.fit(frame, "species").predict_proba(frame)
    ours.save(tmp_path / "ours.json")
    printed = output("predict", tmp_path / "ours.json", DATA / "penguins.csv", "--json")
    np.testing.assert_array_equal(json.loads(printed)["probabilities"], expected)
    for model in [TableClassifier.load(tmp_path / "theirs.json"), pickle.loads(pickle.dumps(ours))]:
        np.testing.assert_array_equal(model.predict_proba(frame), expected)


@pytest.mark.parametrize("labels", [(2, 4), (4, 2), (True, False), (1.0, 0.0), ("b", "a")])
def test_labels_keep_their_type_inside_scikit_learns_tools(labels):
    X, y = WHOLE.drop(columns="species"), np.where(WHOLE.species == "Gentoo", *labels)
    model = TableClassifier(class_weight={labels[0]: 2}).fit(X, y)
    assert model.classes_.tolist() == sorted(labels) and (model.predict(X) == y).all()
    assert cross_val_score(TableClassifier(features=SIZES), X, y, scoring="roc_auc").min() > 0.99


def test_bad_frames_raise_value_errors():
    stray = WHOLE.astype({"body_mass_g": object})
    stray.loc[5, "body_mass_g"] = "heavy"
    for frame, options, cause in [
        (stray, {}, 'numeric="body_mass_g"'),
        (stray, {"numeric": "body_mass_g"}, 'row 6, column "body_mass_g": .*"heavy"'),
        (WHOLE.assign(year=np.inf), {}, "inf is not a finite number"),
        (WHOLE, {"bins": "mass"}, 'no column "mass"'),
        (WHOLE, {"resample": "sideways"}, "sideways"),
        (WHOLE.to_numpy(), {}, "DataFrame"),
    ]:
        with pytest.raises(ValueError, match=cause):
            TableClassifier(**options).fit(frame, "sex")


def test_every_container_gives_the_csvs_model(tmp_path):
    frame = PENGUINS.assign(seen=pd.Timestamp("2009-11-20"), ratio=(PENGUINS.year / 1000).round(3))
    text = frame.to_csv(index=False).encode()
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text))
    (tmp_path / "b.zst").write_bytes(pa.compress(text, "zstd", asbytes=True))
    frame.to_parquet(tmp_path / "c.parquet")
    pl.from_pandas(frame).write_parquet(tmp_path / "d.parquet")
    frame.to_excel(tmp_path / "e.xlsx", index=False, startrow=2, startcol=1)
    expected = json.loads(output("fit", "-", "--target", "sex", "--json", stdin=text))
    assert expected["left_out"] == [{"column": "seen", "reason": "dates"}]
    for path in tmp_path.iterdir():
        assert json.loads(output("fit", path, "--target", "sex", "--json")) == expected, path
        status, _, errors = run("fit", "-", "--target", "sex", stdin=path.read_bytes()[:999])
        assert status == 1 and "cannot be" in errors, path


def test_clusters_agree_with_scikit_learns(tmp_path):
    X, model = scale(WHOLE[SIZES]), tmp_path / "clusters.json"
    text = WHOLE.to_csv(index=False).encode()
    for k in [2, 5]:
        options = ["--features", ",".join(SIZES), "--k", k, "-o", model, "--json"]
        ours = json.loads(output("cluster", "-", *options, stdin=text))
        labels = pd.read_csv(io.StringIO(output("predict", model, "-", stdin=text))).prediction
        assert np.bincount(labels).tolist() == ours["sizes"]
        np.testing.assert_allclose(ours["centres"], WHOLE[SIZES].groupby(labels).mean())
        assert ours["silhouette"] == pytest.approx(silhouette_score(X, labels), abs=1e-9)
        assert ours["inertia"] <= KMeans(k, n_init=10, random_state=0).fit(X).inertia_ * (1 + 1e-12)
