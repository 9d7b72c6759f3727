"""The gates beside the total."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fdiv
from fdiv.report import Gate
from fdiv.report.comparison.findings import tallies
from fdiv.report.comparison.gates.kinds import KINDS, Judged


def verdict(gate, x, y, **options):
    """With no model fitted, since gates read none."""
    comparison = fdiv.compare(pd.DataFrame(x), pd.DataFrame(y), **options)
    fields = tallies(comparison) | {"warnings": comparison._answers.pair.notices}
    return str(KINDS[gate.kind].judge(gate, Judged(fields, 1)))


def holed(r, rows, gaps):
    return {"v": np.where(r.permutation(rows) < gaps, np.nan, r.normal(size=rows)), "w": r.normal(size=rows)}


@pytest.mark.parametrize(
    ("limit", "rows", "outcome"),
    [(None, 90, "Passed"), (None, 89, "Failed"), (None, 111, "Failed"), (0.29, 71, "Passed"), (0, 101, "Failed")],
)
def test_rows(limit, rows, outcome, r):
    assert verdict(Gate("rows", limit), holed(r, 100, 0), holed(r, rows, 0)).startswith(outcome)


@pytest.mark.parametrize(("before", "after"), [(0, 5), (0, 6), (20, 33), (20, 35), (40, 0)])
def test_missing_follows_fishers_test_though_the_rows_are_dropped(before, after, r):
    pvalue = stats.fisher_exact([[before, 200 - before], [after, 200 - after]], alternative="less").pvalue
    said = verdict(Gate("missing"), holed(r, 200, before), holed(r, 200, after), nan_policy="omit")
    assert said.startswith("Failed" if pvalue <= 0.025 else "Passed")


def test_a_limit_on_missing_is_in_shares_of_the_rows_and_covers_ids(r):
    assert verdict(Gate("missing", 0.01), holed(r, 100, 3), holed(r, 100, 4)).startswith("Passed")
    x, y = (holed(r, 100, 0) | {"order_id": start + np.arange(100.0)} for start in (0, 100))
    y["order_id"][[5, 50]] = np.nan
    assert "rose by over 1% of the rows in ‘order_id’ (0% → 2%)" in verdict(Gate("missing", 0.01), x, y)


def test_gaps_that_come_by_the_group_are_judged_by_the_group(r):
    def users(start, silent):
        user = np.repeat(np.arange(40), 30)
        return {"user": start + user, "v": np.where(user < silent, np.nan, r.normal(size=len(user)))}

    assert verdict(Gate("missing"), users(0, 10), users(40, 13), groups="user").startswith("Passed")
    assert verdict(Gate("missing"), users(0, 0), users(40, 1), groups="user").startswith("Failed")


def test_a_lost_column_passes_no_gate_on_it(r):
    x, y = holed(r, 50, 0), {"w": r.normal(size=50)}
    for gate in (Gate("missing"), Gate("column", 0.5, "V"), Gate("schema")):
        with pytest.warns(fdiv.FdivWarning):
            assert verdict(gate, x, y).startswith("Failed")
    with pytest.warns(fdiv.FdivWarning):
        assert verdict(Gate("missing"), y, x).startswith("Passed")


def test_a_columns_limit_is_held_against_its_true_js(r):
    truth = fdiv.exact(stats.norm(), stats.norm(1), "js")
    x, y = ({"v": r.normal(mean, size=2000)} for mean in (0, 1))
    assert verdict(Gate("column", 0.7 * truth, "v"), x, y).startswith("Failed")
    assert verdict(Gate("column", 1.3 * truth, "v"), x, y).startswith("Passed")


def test_too_little_data_does_not_pass(r):
    gate = Gate("column", 0.05, "v")
    assert verdict(gate, holed(r, 15, 0), holed(r, 15, 0)).startswith("Unsettled")
    x, y = ({"v": r.normal(size=600), "site": np.repeat([1, 2, 3], 200) + start} for start in (0, 3))
    assert "too few independent groups" in verdict(gate, x, y, groups="site")
    # No word is in both samples, but none comes twice to show it.
    words = [f"w{number}" for number in r.permutation(600)]
    x, y = ({"v": ["usual"] * 700 + own} for own in (words[:300], words[300:]))
    assert not verdict(gate, x, y, keep="v").startswith("Passed")


def test_an_unsettled_gate_raises_unless_another_fails(r):
    x, y = (pd.DataFrame(holed(r, n, 0) | {"order_id": n * 9 + np.arange(n)}) for n in (40, 60))
    on_id = Gate("column", 0.5, "order_id")
    with pytest.raises(fdiv.InputError, match="pass keep='order_id'"):
        fdiv.report.compare_samples([x, y], fail_on=["schema", on_id])
    report = fdiv.report.compare_samples([x, y], fail_on=["schema", on_id, "rows"])
    assert [gate["outcome"] for gate in report.fields["gates"]] == ["passed", "unsettled", "failed"]


@pytest.mark.parametrize(
    "arguments",
    [("rows=10%",), ("schema", 1), ("rows", -1), ("rows", math.nan), ("rows", "10%"), ("missing", 1), ("column", 0.1)],
)
def test_a_gate_that_cannot_work_is_refused(arguments):
    with pytest.raises(fdiv.InputError):
        Gate(*arguments)
