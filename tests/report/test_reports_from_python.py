"""The functions that the commands call, called with frames and arrays."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import fdiv
from tests.cli.test_reports import Page


@pytest.fixture
def frames(r):
    return [pd.DataFrame({"u": r.normal(shift, size=120), "v": r.normal(size=120)}) for shift in (0, 1.5)]


@pytest.fixture
def sets(r):
    return [r.normal(mean, 1, (40, 2)) for mean in (0, 0, 0, 3, 3, 3)]


@pytest.fixture
def make(frames, sets, r, tmp_path):
    weeks = r.normal(size=(21, 50, 2))
    pd.DataFrame(-r.exponential(size=(50, 2)), columns=["p", "q"]).to_csv(tmp_path / "tokens.csv", index=False)
    return {
        "batches": lambda: fdiv.report.check_batches(fdiv.Monitor(list(weeks[:20])), [("new", weeks[20] + 5)]),
        "clusters": lambda: fdiv.report.cluster_sets(fdiv.SetClustering(2), sets, labels=list("aaabbb")),
        "matrix": lambda: fdiv.report.measure_sets(sets),
        "log probs": lambda: fdiv.report.estimate_log_probs(tmp_path / "tokens.csv", "p", "q"),
        "samples": lambda: fdiv.report.compare_samples(frames),
    }


@pytest.mark.parametrize("kind", ["batches", "clusters", "matrix", "log probs", "samples"])
def test_a_report_pickles_with_its_page(kind, make, tmp_path):
    report = make[kind]()
    again = pickle.loads(pickle.dumps(report))
    assert (again.to_json(), again.sections) == (report.to_json(), report.sections)
    if kind in ("matrix", "log probs"):
        with pytest.raises(fdiv.InputError, match="have a page"):
            again.write(tmp_path / "page.html")
    else:
        again.write(tmp_path / "page.html")
        assert "<img" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.usefixtures("few_learners")
def test_two_samples_give_the_value_of_compare_in_either_unit(frames):
    nats = fdiv.compare(*frames).estimate().value
    report = fdiv.report.compare_samples(frames, bits=True, names=["old", "new"])
    assert json.loads(report.to_json())["value"] == pytest.approx(nats / math.log(2))
    assert report.finding.startswith("old and new differ")


def test_the_matrix_is_that_of_pairwise(sets):
    np.testing.assert_allclose(fdiv.report.measure_sets(sets).result, fdiv.pairwise(sets))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fail_above": 0.7}, "fail_above 0.7 could never fail"),
        ({"divergence": "tv", "bits": True}, "^bits is for logarithmic"),
        ({"names": ["only"]}, "one entry for each of the 2 samples"),
    ],
)
def test_refusals_name_keywords(arguments, message, frames):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.report.compare_samples(frames, **arguments)


def test_a_frames_column_named_notes_is_only_data(r):
    weeks = [pd.DataFrame({"notes": r.normal(size=50)}) for _ in range(21)]
    report = fdiv.report.check_batches(fdiv.Monitor(weeks[:20]), [("new", weeks[20])], reference=weeks[:20])
    assert report.inputs == ["The reference: 1,000 rows in 20 periods"]
    assert report.fields["batches"][0]["notes"] == []


@pytest.mark.usefixtures("few_learners")
def test_a_page_gives_no_bar_to_columns_that_hold_nothing(r, tmp_path):
    x, y = r.normal(size=(2, 400, 8))
    y[:, 0] += 3
    fdiv.report.compare_samples([x, y]).write(tmp_path / "page.html")
    assert "(7 others)" in Page(tmp_path / "page.html").pictures[0]
