"""fdiv compare --key, and the gates that a key brings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("few_learners")


@pytest.fixture
def compare(run, r):
    x = pd.DataFrame({"id": np.arange(60), "<b>": r.normal(size=60)})
    x.to_csv("a.csv", index=False)
    x.assign(**{"<b>": x["<b>"] + 0.01 * (x.id == 7)})[3:].to_csv("b.csv", index=False)
    x.assign(**{"<b>": r.normal(size=60)}).to_csv("other.csv", index=False)

    def compare(*arguments, b="b.csv", code=0):
        return run("compare", "a.csv", b, "--jobs", "1", *arguments, code=code)

    return compare


@pytest.mark.parametrize(
    ("arguments", "failed"),
    [
        ("--fail-on schema", ["lost", "changed"]),
        ("--fail-on lost=5% --key id --ignore id", ["changed"]),
        ("--fail-on lost=5%,changed=100%,added --key ID", []),
        ("--fail-on schema --no-key", []),
    ],
)
def test_any_gate_brings_those_of_the_key(compare, arguments, failed):
    fields = compare("--json", *arguments.split(), code=int(bool(failed)))
    assert [gate["kind"] for gate in fields["gates"] if gate["failed"]] == failed
    assert (fields["pairs_by_key"] is None) == ("--no-key" in arguments)


def test_a_gate_on_js_alone_passes_and_says_what_it_let_through(compare):
    text = compare("--fail-above", "0.3", "--report", "r.html")
    assert "3 keys were lost; ‘<b>’ changed in 1 of 57 rows" in text
    assert "But rows were lost and changed, as their key shows. To fail on that, pass --fail-on changed." in text
    assert "&lt;b&gt; changed" in Path("r.html").read_text(encoding="utf-8")


def test_a_copy_gets_one_sentence_and_no_listing(compare):
    text = compare(b="a.csv")
    assert "the tables hold the same 60 rows" in text
    assert "Largest effects" not in text


def test_without_a_key_its_gates_neither_come_nor_pass(compare):
    assert "Passed" in compare("--fail-on", "schema", b="other.csv")
    assert "No key was found" in compare("--fail-on", "changed", b="other.csv", code=2)
    assert "Paired by their order" in compare("--fail-on", "changed", "--key", "row", b="other.csv", code=1)
    assert "it is empty" in compare("--key", "", code=2)
