import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def files(run, r):
    """Larger stones, which are less often graded, at the same prices and at lower ones."""
    for name, size, factor in (("a.csv", -0.4, 1), ("same.csv", -0.1, 1), ("cut.csv", -0.1, 0.9), ("far.csv", 5, 0.5)):
        carat = r.lognormal(size, 0.3, 500)
        price = factor * 4000 * carat**1.7 * r.lognormal(0, 0.08, 500)
        grade = np.where(r.random(500) < 0.6 * (carat > 0.9), np.nan, r.normal(size=500))
        pd.DataFrame({"carat": carat, "price": price, "grade": grade}).to_csv(name, index=False)


pytestmark = pytest.mark.usefixtures("files")


@pytest.mark.usefixtures("few_learners")
def test_the_summary_and_the_page_are_for_the_same_mix(run, tmp_path):
    text = run(
        "compare", "a.csv", "cut.csv", "--given", "Carat", "--report", "page.html", "--fail-above", "0.05", code=1
    )
    assert "For the same mix of ‘carat’: a.csv and cut.csv differ" in text
    assert "mostly in ‘price’" in text
    assert "Column price, for the same mix" in (tmp_path / "page.html").read_text()


def test_gates_pass_on_what_the_mix_explains(run):
    gates = ("--fail-above", "0.02", "--fail-on", "missing", "--json")
    found = run("compare", "a.csv", "same.csv", "--given", "carat", *gates)
    assert found["design"]["given"] == ["carat"]
    assert set(found["changes"]) == {"price", "grade"}
    assert found["value"] < 0.005 < 0.05 < found["mix"]["value"]
    assert all(gate["failed"] for gate in run("compare", "a.csv", "same.csv", *gates, code=1)["gates"])


@pytest.mark.usefixtures("few_learners")
def test_no_gate_passes_where_the_mixes_never_meet(run):
    assert "barely overlap" in run("compare", "a.csv", "far.csv", "--given", "carat", "--fail-above", "0.05", code=1)
    assert "price" in run("compare", "a.csv", "far.csv", "--given", "carat", "--fail-on", "price=0.05", code=2)


@pytest.mark.usefixtures("few_learners")
def test_a_given_column_takes_no_gate(run):
    assert "--given" in run("compare", "a.csv", "same.csv", "--given", "carat", "--fail-on", "carat=0.05", code=2)
