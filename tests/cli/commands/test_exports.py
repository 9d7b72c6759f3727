"""Exports on the command line: the line on how rows were read, the gate, and what is never shown."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal

GATE = ("compare", "a.csv", "b.csv", "--fail-above", "0.05")


def save(r, rows=300, **columns):
    table = pd.DataFrame({"price": r.normal(100, 10, 2 * rows).round(2)} | columns)
    table[:rows].to_csv("a.csv", index=False)
    table[rows:].to_csv("b.csv", index=False)
    return table


@pytest.mark.usefixtures("few_learners")
def test_an_export_passes_a_gate_and_says_how_it_was_read(run, r):
    save(r, created=pd.date_range("2024", periods=600, freq="37min"), customer_id=np.arange(600) // 3)
    summary = run(*GATE)
    assert "in 100 and 100 groups by ‘customer_id’; set aside ‘created’, ‘customer_id’." in summary
    assert "Overrule with --independent or --keep COLUMNS." in summary
    assert "Warning" not in summary
    design = run(*GATE, "--json")["design"]
    assert (design["groups"], design["time"], design["units"]) == ("customer_id", "created", [100, 100])
    assert run(*GATE, "--independent", "--json", code=1)["design"]["set_aside"] == {}
    assert "created" in run(*GATE, "--keep", "created", "--json", code=1)["changes"]
    assert "excludes" in run(*GATE, "--independent", "--time", "created", code=2)


@pytest.mark.usefixtures("few_learners")
def test_the_largest_effects_are_shown_whether_or_not_they_are_chance(run, r):
    table = save(r, weight=r.normal(np.repeat([50, 54], 300), 5))
    price, weight = (table[name][300:].mean() - table[name][:300].mean() for name in ("price", "weight"))
    listed = run("compare", "a.csv", "b.csv").partition("Beyond chance")[2].split()
    assert (listed[:2], listed[6]) == (["weight", f"{weight:+.3g}"], "yes")
    assert (listed[7:9], listed[13]) == (["price", f"{price:+.3g}"], "no")


def test_a_gate_stops_where_its_verdict_hangs_on_a_doubtful_column(run, r):
    save(
        r,
        price=r.normal(size=600) + r.normal(size=40).repeat(15),
        herd=np.char.add("h", (np.arange(600) // 15).astype(str)),
    )
    assert "Pass --subject herd if it does, or --keep herd" in run(*GATE, code=2)
    assert "Passed" in run(*GATE[:-1], "0.3", "--subject", "herd")
    assert "Failed" in run(*GATE, "--keep", "herd", code=1)


def test_a_gate_does_not_pass_a_fault_in_one_stretch_of_a_series(run, r):
    level = signal.lfilter([1], [1, -0.8], r.normal(size=2000))
    save(r, 1000, level=level)
    assert "Passed" in run(*GATE)
    level[1420:1680] += 100
    save(r, 1000, level=level)
    assert "Failed" in run(*GATE, code=1)


def test_a_gate_stops_where_a_series_may_only_have_wandered(run, r):
    save(r, 1000, level=signal.lfilter([1], [1, -0.98], r.normal(size=2000)))
    limit = run(*GATE[:3], "--json")["value"] + 0.001
    assert "‘level’ alone differs" in run(*GATE[:-1], str(limit), code=2)


def test_a_gate_does_not_pass_on_too_few_groups(run, r):
    save(r, user=np.arange(600) // 100, price=r.normal(np.repeat([0, 2, 4, 1, 3, 5], 100)))
    assert "too few independent groups" in run(*GATE, code=2)


@pytest.mark.usefixtures("few_learners")
def test_a_small_group_does_not_hide_a_sure_difference(run, r):
    amount = np.r_[r.normal(0, 1, 1500), r.normal(0.25, 1, 1500), 0.1 + 1.9 * r.permutation(np.linspace(-1, 1, 14))]
    pd.DataFrame({"shop": np.repeat(["a", "b", "c"], [1500, 1500, 14]), "amount": amount}).to_csv(
        "all.csv", index=False
    )
    result = run("compare", "all.csv", "--by", "shop", "--json")
    assert (result["compared"], result["pvalue"] <= 0.01) == (["shop = a", "shop = b"], True)


@pytest.mark.parametrize("flags", [(), ("--ignore", "contact"), ("--keep", "contact"), ("--independent",)])
@pytest.mark.usefixtures("few_learners")
def test_no_address_is_shown_unless_it_is_asked_for(flags, run, r):
    people = np.r_[r.integers(0, 40, 200), r.integers(0, 40, 150), np.full(50, 7)]
    save(r, 200, price=r.normal(np.repeat([0, 1], 200)), contact=[f"person{i}@example.org" for i in people])
    arguments = ("compare", "a.csv", "b.csv", "--json", "--report", "page.html", *flags)
    assert "example" not in json.dumps(run(*arguments)) + Path("page.html").read_text()
    assert "@example.org" in run(*arguments[:4], *flags, "--show", "contact")["typical_text"][0][0]
