import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import fdiv


def patients(r, shift, flipped=0.0, rows=1200):
    age = r.normal(shift, 1, rows)
    ill = (r.random(rows) < expit(4 * age)) ^ (r.random(rows) < flipped)
    return pd.DataFrame({"age": age, "dose": r.normal(size=rows), "ill": ill})


def test_a_shift_of_the_inputs_alone_is_no_change_in_the_relation(r):
    found = fdiv.compare(patients(r, 0), patients(r, 1), target="ill").target_shift()
    low, high = found.inputs.confidence_interval()
    assert low < fdiv.exact(stats.norm(), stats.norm(1), "js") < high
    assert found.relation.value < 0.003
    assert found.pvalue > 0.05


def test_flipped_labels_show_behind_that_shift(r):
    comparison = fdiv.compare(patients(r, 0), patients(r, 1, 0.12), target="ill")
    assert comparison.target_shift().pvalue <= 0.002
    assert comparison.target_shift().relation.confidence_interval()[0] > 0


def test_the_relation_of_a_numeric_target_has_its_known_size(r):
    x, y = r.normal(size=(2, 1500))
    comparison = fdiv.compare(x, y, target=(x + r.normal(size=1500), y + r.normal(0.7, size=1500)))
    found = comparison.target_shift()
    assert comparison.design.key is None
    assert found.relation.value == pytest.approx(fdiv.exact(stats.norm(), stats.norm(0.7), "js"), abs=0.015)
    assert found.inputs.value < 0.003


def test_a_change_between_two_rare_classes_of_many_is_found(r, compare):
    def rows(shift, swapped):
        kind = np.where(r.random(1500) < 0.92, r.integers(10, size=1500), 10)
        dose = r.normal(shift, 1, 1500)
        return pd.DataFrame({"dose": dose, "kind": [f"k{k}" for k in kind + (kind == 10) * ((dose > 0) ^ swapped)]})

    assert compare(rows(0, False), rows(0, True), target="kind").target_shift().pvalue <= 0.002


@pytest.mark.parametrize(
    ("columns", "target", "message"), [(["age", "ill"], None, "target="), (["ill"], "ill", "other")]
)
def test_it_needs_a_target_and_inputs(columns, target, message, r):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.compare(patients(r, 0)[columns], patients(r, 0)[columns], target=target).target_shift()
