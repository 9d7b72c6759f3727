"""Tables that are counted in full, while the models see a sample."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import signal, stats

import fdiv

pytestmark = pytest.mark.usefixtures("small_is_large")
ROWS = 30_000


def stream(table):
    return pa.Table.from_pandas(table, preserve_index=False).to_reader(1000)


def compare(x, y, **arguments):
    return fdiv.compare(stream(x), stream(y), **arguments)


@pytest.fixture(scope="module")
def tables(orders):
    return orders(ROWS, 0), orders(ROWS, 1, start=ROWS)


@pytest.fixture(scope="module")
def faulty():
    return np.sort(np.random.default_rng(0).choice(ROWS, 40, replace=False))


@pytest.mark.parametrize(
    ("column", "value"), [("size", 900.0), ("size", np.nan), ("rating", 0.0), ("items", 2.5), ("town", "??")]
)
def test_a_fault_too_rare_for_the_sample_is_found(tables, faulty, column, value):
    x, y = tables
    comparison = compare(x, y.assign(**{column: y[column].mask(y.index.isin(faulty), value)}))
    name, change = next(iter(comparison.changes().items()))
    assert (name, change.pvalue < 1e-6) == (column, True)
    # Its bin may hold a few of x's rows too, which only lowers the value.
    assert 0.6 < change.value / fdiv.exact([1, 0], [1 - 40 / ROWS, 40 / ROWS], "js") < 1.1


@pytest.mark.usefixtures("default_threads")
def test_every_answer_shows_a_rare_fault(tables, faulty, tmp_path):
    x, y = tables
    comparison = compare(x, y.assign(rating=y.rating.mask(y.index.isin(faulty), 50)), show="order_no")
    fields = comparison.to_dict()
    assert fields["pvalue"] == 0.001
    assert fields["value"] >= fields["changes"]["rating"]["value"] > 0
    assert next(iter(fields["columns"])) == "rating"
    assert (fields["segments"][0]["columns"], fields["segments"][0]["share_x"]) == (["rating"], 0)
    assert fields["typical_rows"][1] == (faulty[:10] + 1).tolist()
    assert fields["typical_text"][1] == [str(ROWS + row) for row in faulty[:10]]
    assert [each["rows"] for each in fields["inputs"]] == [ROWS, ROWS]
    assert "little-overlap" in [each.code for each in comparison.estimate("reverse-kl").warnings]

    fdiv.report.write_scores(tmp_path / "scores.parquet", comparison)
    scores = pd.read_parquet(tmp_path / "scores.parquet")
    assert scores.row.tolist() == [*range(1, ROWS + 1)] * 2
    assert sorted(scores.nsmallest(40, "log_ratio").row - 1) == faulty.tolist()
    assert pickle.loads(pickle.dumps(comparison)).changes() == comparison.changes()


def test_the_same_kind_of_rows_do_not_differ(tables):
    comparison = compare(*tables)
    assert comparison.test().pvalue > 0.05
    assert str(comparison.design) == str(fdiv.compare(*tables).design)


def test_a_shift_is_measured_and_every_row_is_scored(r, tmp_path):
    x, y = (pd.DataFrame({"a": r.normal(shift, 1, ROWS), "b": r.normal(size=ROWS)}) for shift in (0, 1))
    comparison = compare(x, y)
    low, high = comparison.estimate("kl").confidence_interval()
    assert low < 0.5 < high
    assert comparison.changes()["a"].value == pytest.approx(fdiv.exact(stats.norm(), stats.norm(1), "js"), rel=0.05)
    assert comparison.changes()["a"].effect.value == pytest.approx(y.a.mean() - x.a.mean())

    explanation = comparison.explain()
    fdiv.report.write_scores(tmp_path / "scores.csv", comparison)
    of_y = pd.read_csv(tmp_path / "scores.csv").log_ratio.to_numpy()[ROWS:]
    # A sampled row is scored by the models of its own fold, which never saw it.
    fit = comparison._answers.rows.ratio
    sampled = fit.pair.rows[1]
    by_own_fold = fit.ratio.by_folds(fit.pair.typed, sampled, fit.ratio.folds[sampled], threads=1)
    assert of_y[explanation.rows_y] == pytest.approx(by_own_fold, abs=1e-4)
    assert np.corrcoef(by_own_fold, explanation.log_ratio_y)[0, 1] > 0.99
    assert np.average(x.a, weights=comparison.importance_weights()) == pytest.approx(1, abs=0.2)


def test_the_sample_comes_from_all_of_a_sorted_table(r):
    x, y = (pd.DataFrame({"a": np.sort(r.normal(size=ROWS))}) for _ in "xy")
    comparison = compare(x, y[::-1])
    assert comparison.estimate().value < 0.01
    assert np.histogram(comparison.explain().rows_x, 5)[0].min() > 90


@pytest.mark.parametrize("arguments", [{}, {"groups": "user_id"}])
def test_small_groups_are_drawn_whole(visits, arguments):
    comparison = compare(visits(5000, 0), visits(5000, 1, first=5000), **arguments)
    assert comparison.design.groups == "user_id"
    for sample in comparison._answers.rows.tables:
        assert set(np.unique(sample.column("user_id").values, return_counts=True)[1]) == {6}
    # A user's level has a variance of 1, and 5,000 of them a side leave an error of 0.02.
    assert comparison.changes()["spent"].effect.standard_error == pytest.approx(0.02, rel=0.25)


def test_memory_too_short_for_the_sample_to_show(r):
    x, y = (pd.DataFrame({"a": signal.lfilter([1], [1, -0.8], r.normal(size=ROWS))}) for _ in "xy")
    comparison = compare(x, y)
    assert comparison.design.time is True
    # The variance of an AR(1) mean is 1 / (1 − 0.8)² over the rows.
    assert comparison.changes()["a"].effect.standard_error == pytest.approx(5 * (2 / ROWS) ** 0.5, rel=0.3)
    assert compare(x, y, time=False).design.time is None


@pytest.mark.parametrize("has_memory", [False, True])
def test_a_rare_fault_in_one_stretch_or_amid_drift(r, has_memory, faulty):
    levels = r.normal(size=(2, 30)).repeat(ROWS // 30, axis=1) if has_memory else 0
    x, y = r.normal(size=(2, ROWS)) + levels
    y[faulty if has_memory else slice(9000, 9040)] = 99
    assert compare(pd.DataFrame({"a": x}), pd.DataFrame({"a": y})).changes()["a"].pvalue < 1e-4


def test_weights(r):
    x, y = (pd.DataFrame({"kind": r.choice(["a", "b"], ROWS, p=shares)}) for shares in ([0.5, 0.5], [0.8, 0.2]))
    x, y = x.assign(w=1.0), y.assign(w=np.where(y.kind == "a", 1, 4))
    assert compare(x, y, weights="w").test().pvalue > 0.05
    with pytest.raises(fdiv.InputError, match="name a column"):
        compare(x, y, weights=(x.w, y.w))


def test_nan_policy_holds_for_rows_outside_the_sample(r):
    x, y = (pd.DataFrame({"a": r.normal(size=ROWS)}) for _ in "xy")
    y.loc[20_001, "a"] = np.nan
    with pytest.raises(fdiv.InputError, match=r"missing value .* at row index 20001"):
        fdiv.estimate(stream(x), stream(y))
    comparison = compare(x, y, nan_policy="omit")
    assert comparison.design.sizes == (ROWS, ROWS - 1)
    assert [str(each)[:30] for each in comparison.test().warnings] == ["Dropped 1 of the 30,000 rows o"]


def test_a_neighbour_method_says_that_it_used_a_sample(r):
    x, y = (pd.DataFrame({"a": r.normal(size=2000)}) for _ in "xy")
    assert "subsample" in [each.code for each in fdiv.estimate(stream(x), stream(y), method="knn").warnings]


def test_a_frame_beside_a_stream_with_other_columns(tables):
    x, y = tables
    with pytest.warns(fdiv.FdivWarning, match="'items' is only in x"):
        comparison = fdiv.compare(x[:400], stream(y.drop(columns="items").rename(columns={"town": "Town"})))
    assert set(comparison.changes()) == {"size", "price", "rating", "town"}


def test_for_the_same_mix_the_sample_answers_and_says_so(r):
    x, y = (pd.DataFrame({"z": r.normal(shift, 1, 3000)}) for shift in (0, 0.5))
    x, y = x.assign(w=r.normal(x.z)), y.assign(w=r.normal(y.z + 1))
    comparison = compare(x, y, given="z")
    assert comparison.changes()["w"].effect.value == pytest.approx(1, abs=0.2)
    assert "subsample" in [notice.code for notice in comparison.estimate().warnings]
    explanation = comparison.explain()
    assert (y.w - y.z)[explanation.typical_y].mean() > 2
    assert comparison.expected(x.z).value == pytest.approx(0.5, abs=0.15)
    with pytest.raises(fdiv.InputError, match="needs both tables in memory"):
        comparison.importance_weights()
