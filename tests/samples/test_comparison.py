"""One fit, and the answers that come from it."""

import json
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.profiles.binning.binning import Binning
from fdiv.ratio.fitting import _Job
from fdiv.tables.meaning.schema import Schema


def shops(r, n, late):
    wait = np.where(r.random(n) < 0.1, np.nan, r.normal(late, 1, n))
    return pd.DataFrame(
        {"wait": wait, "town": r.choice(["<b>Ås", "Bø", "$Lom$"], n, p=[0.2, 0.3, 0.5][:: 1 - 2 * late])}
    )


@pytest.fixture(scope="module")
def frames():
    r = np.random.default_rng(0)
    return shops(r, 300, 0), shops(r, 300, 1)


@pytest.fixture(scope="module")
def found(frames):
    return fdiv.compare(*frames)


@pytest.fixture(scope="module")
def moved():
    x, y = np.random.default_rng(0).normal(size=(2, 2000, 5))
    return x, fdiv.compare(x, y + np.eye(5)[2])


@pytest.mark.usefixtures("few_learners")
def test_tables_are_typed_and_fitted_once(frames, monkeypatch, tmp_path):
    calls = Counter()

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: calls.update([owner]) or original(*arguments))

    count(Schema, "of"), count(Binning, "fit"), count(_Job, "__init__")
    found = fdiv.compare(*frames)
    found.estimate("kl"), found.risk_curve(), found.log_ratio(frames[0]), found.report(tmp_path / "page.html")
    assert calls == {Schema: 1, Binning: 1, _Job: 1}


def test_answers_do_not_depend_on_what_was_asked_before(frames, found):
    other = fdiv.compare(*frames)
    other.segments(), other.changes(), other.test(), other.estimate("kl", method="nn-risk")
    assert json.dumps(other.to_dict()) == json.dumps(found.to_dict())


def test_the_functions_give_the_comparisons_answers(frames, found):
    assert fdiv.estimate(*frames, nan_policy="keep") == found.estimate("kl")
    assert fdiv.two_sample_test(*frames, nan_policy="keep") == found.test()
    assert fdiv.explain(*frames, nan_policy="keep").shares == found.explain().shares


def test_later_changes_to_the_arrays_do_not_reach_it(r):
    x, y = r.normal(size=(2, 60))
    found = fdiv.compare(x, y)
    y += 9
    assert found.test().pvalue > 0.05


def test_the_log_ratio_of_new_rows_is_near_the_truth(moved, r):
    rows = r.normal(size=(2000, 5)) + np.outer(np.arange(2000) % 2, np.eye(5)[2])
    assert np.sqrt(np.mean((moved[1].log_ratio(rows) - (0.5 - rows[:, 2])) ** 2)) < 0.15


def test_importance_weights_move_x_onto_y(moved):
    x, found = moved
    np.testing.assert_allclose(np.average(x, 0, found.importance_weights()), [0, 0, 1, 0, 0], atol=0.15)


def test_importance_weights_say_what_they_cannot_reach(r):
    with pytest.warns(fdiv.FdivWarning, match="no weights can stand for"):
        fdiv.compare(r.uniform(0, 1, 300), r.uniform(0, 2, 300)).importance_weights()


def test_odd_new_rows_get_finite_scores(found):
    rows = pd.DataFrame({"town": ["Hell", None, "Bø", "Bø"], "wait": [0, 0, None, 1e300], "more": 1})
    assert np.isfinite(found.log_ratio(rows)).all()
    with pytest.raises(fdiv.InputError, match="no column 'wait'"):
        found.log_ratio(rows[["town"]])


def test_the_notebook_and_the_report_show_changes_as_text(found, tmp_path):
    found.report(tmp_path / "page.html", names=("May", "June"))
    for page in (found._repr_html_(), (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert found.changes()["wait"].summary in page
        assert "&lt;b&gt;Ås" in page or "Lom" in page
        assert "<b>" not in page


@pytest.mark.usefixtures("few_learners")
def test_a_curve_takes_any_priors_and_checks_its_scale(r):
    x, y = r.normal(size=(2, 80))
    for method in ("nn-risk", "classifier"):
        assert fdiv.risk_curve(x, y, method=method, priors=np.array([0.2, 0.5, 0.7])).priors.tolist() == [0.2, 0.5, 0.7]
        with pytest.raises(fdiv.InputError, match="scale"):
            fdiv.risk_curve(x, y, method=method, scale="robust")


def test_a_notice_is_a_string_that_keeps_its_code():
    (notice,) = fdiv.two_sample_test([1.5, 2.5, 4], [1.5, 2.5, 4]).warnings
    assert json.loads(json.dumps(notice)) == notice
    assert pickle.loads(pickle.dumps(notice)).code == "same-rows"
