import pickle

import numpy as np
import pandas as pd
import pytest

import fdiv


def copied(value):
    return pickle.loads(pickle.dumps(value))


def orders(r, rows, rise):
    net = r.lognormal(rise, 0.5, rows)
    paid = (r.random(rows) < net / (1 + net)) * 1
    return pd.DataFrame(
        {"net": net, "tax": net * r.normal(0.2, 0.01, rows), "shop": r.choice([*"abc"], rows), "paid": paid}
    )


@pytest.mark.parametrize("rows", [300, 1600])
def test_a_comparison_that_has_answered_gives_the_same_answers(rows, r):
    x, y = orders(r, rows, 0), orders(r, rows, 0.5)
    found = fdiv.compare(x, y, target="paid")
    questions = ("estimate", "test", "changes", "segments", "explain", "target_shift", "frontier", "risk_curve")
    for answer in [found.design, *(getattr(found, question)() for question in questions)]:
        assert repr(copied(answer)) == repr(answer)
    other = copied(found)
    assert other.to_dict("kl") == found.to_dict("kl")
    assert other.estimate().confidence_interval(0.5) == found.estimate().confidence_interval(0.5)
    np.testing.assert_array_equal(other.log_ratio(y[:50]), found.log_ratio(y[:50]))


def test_a_series_and_its_answers(r):
    x, y = (
        np.column_stack([np.convolve(r.normal(size=1020), np.ones(21), "valid"), r.normal(shift, 1, 1000)])
        for shift in (0, 1)
    )
    found = fdiv.compare(x, y, time=True)
    answers = found.to_dict()
    assert copied(found).to_dict() == answers
    assert copied(found.estimate()) == found.estimate()


@pytest.mark.parametrize("method", ["nn-risk", "knn", "nn-bound"])
def test_other_methods(method, r):
    found = fdiv.compare(r.normal(size=(100, 2)), r.normal(1, 1, (100, 2)), method=method)
    estimate = found.estimate("kl")
    assert copied(estimate).confidence_interval() == estimate.confidence_interval()
    assert copied(found).estimate("kl") == estimate


def test_mutual_information(r):
    x = r.normal(size=300)
    found = fdiv.mutual_information(x, x + r.normal(size=300))
    assert copied(found).confidence_interval() == found.confidence_interval()


def test_a_monitor_and_its_checks(r):
    monitor = fdiv.Monitor([orders(r, 100, 0) for _ in range(20)])
    batch = orders(r, 100, 1)
    check = monitor.check(batch)
    assert copied(monitor).check(batch) == check == copied(check)
    assert copied(check).comparison.changes() == check.comparison.changes()
    with pytest.raises(fdiv.InputError, match="no rows"):
        _ = copied(monitor.check(batch[:0])).comparison
