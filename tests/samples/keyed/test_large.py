"""Tables that are too large to hold, against the same ones held."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.report.comparison.gates.keyed import judge
from fdiv.report.comparison.gates.verdict import Outcome
from fdiv.tables.design import sampling
from fdiv.tables.sources import source

ROWS = 4000


@pytest.fixture
def large(monkeypatch, tmp_path):
    monkeypatch.setattr(source, "MOST_HELD_CELLS", 100)
    monkeypatch.setattr(source, "MOST_ROWS_ALWAYS_HELD", 100)
    monkeypatch.setattr(source, "BATCH_ROWS", 1500)
    monkeypatch.setattr(sampling, "SAMPLED_ROWS", 800)

    def compare(x, y, **keywords):
        x.to_parquet(tmp_path / "x.parquet")
        y.to_parquet(tmp_path / "y.parquet")
        comparison = fdiv.compare(tmp_path / "x.parquet", tmp_path / "y.parquet", n_jobs=1, **keywords)
        assert comparison._answers.rows.inputs[0].rows < len(x)
        return pickle.loads(pickle.dumps(comparison)).pairs

    return compare


def outcome(pairs, kind, limit):
    return judge(kind, limit, pairs.to_dict()).outcome


def test_a_few_faults_are_counted_exactly(orders, large):
    x = orders(ROWS).assign(id=lambda x: ("A" + x.id.astype(str)).where(x.id > 5))
    y = x.assign(miles=x.miles + (x.index == 3000), weight=x.weight.astype(np.float32))
    pairs = large(x, pd.concat([y.drop([0, 17, 2500]), y[100:104]]).sample(frac=1, random_state=0))
    assert (pairs.key, pairs.lost, pairs.added, pairs.repeated, pairs.keyless) == ("id", 2, 0, 4, (1, 0))
    assert (pairs.estimated, pairs.paired, pairs.faults[-1].rows) == ((), ROWS - 3, [3000])
    assert pairs.changed == {"miles": pytest.approx(1 / (ROWS - 3))}
    assert large(x, x[::-1]).are_same


def test_many_are_estimated_and_no_gate_passes_on_a_guess(orders, large):
    x = orders(ROWS)
    y = x.assign(miles=x.miles.where(x.shop != "west", 2 * x.miles))[1:]
    pairs = large(x, y)
    truth = np.mean(x.shop == "west")
    assert (pairs.lost, pairs.estimated) == (1, ("changed",))
    assert pairs.changed["miles"] == pytest.approx(truth, abs=0.01)
    assert "about" in pairs.summary
    assert pairs.faults[-1].summary == "miles ×2 where shop is ‘west’"
    limits = (0, 1.05 * truth, 2 * truth)
    assert [outcome(pairs, "changed", each) for each in limits] == [Outcome.FAILED, Outcome.UNSETTLED, Outcome.PASSED]


def test_what_the_sums_cannot_clear_is_not_called_the_same(orders, large):
    x = orders(ROWS)
    pairs = large(x, x.assign(weight=[float(f"{each:.8g}") for each in x.weight]))
    assert (pairs.changed, pairs.are_same) == ({}, False)
    assert (outcome(pairs, "lost", 0), outcome(pairs, "changed", 0)) == (Outcome.PASSED, Outcome.UNSETTLED)


def test_the_key_is_worked_out_as_for_held_tables(orders, large):
    x = orders(ROWS)
    assert large(x, orders(ROWS, seed=1)) is None
    assert [each.kind for each in large(x, x.assign(id=np.roll(x.id, 7))).faults] == ["moved"]


def test_a_key_that_collapsed_fails(orders, large):
    x = orders(ROWS)
    pairs = large(x, x.assign(id=x.id.where(x.id > 1500, 0)), key="id")
    assert pairs.lost == pytest.approx(1500, rel=0.02)
    assert outcome(pairs, "repeated", 0) != Outcome.PASSED


def test_rows_in_one_order(orders, large):
    x = orders(ROWS)
    assert large(x, x.assign(miles=x.miles + (x.index == 3000)), key=True).faults[0].rows == [3000]


def test_the_sums_miss_nothing_that_held_tables_show(orders, large):
    x = orders(ROWS).assign(total=lambda x: 2**24 + 2 * x.miles, zip=lambda x: x.miles.map("{:05}".format))
    x = x.assign(id=x.id.map("ref-{:x}".format))
    y = x.assign(total=x.total + (x.index == 7), zip=x.zip.where(x.index != 9, x.miles.astype(str)))
    assert [each.rows for each in large(x, y).faults] == [[7], [9]]
    pairs = large(x, x.assign(id=x.id.str.upper()))
    assert (pairs.lost, list(pairs.changed)) == (0, ["id"])
