"""One table saved in two formats shows no difference, or earns a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

SAVERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "npz": lambda frame, path: np.savez(
        path, **{name: np.asarray(frame[name], str if frame[name].dtype.kind == "O" else None) for name in frame}
    ),
}


@pytest.fixture
def compare(run):
    def compare(first, second, form, *more, **settings):
        first.to_csv("a.csv", index=False)
        SAVERS[form](second, f"b.{form}")
        return run("compare", "a.csv", f"b.{form}", "--method", "nn-risk", "--json", *more, **settings)

    return compare


@pytest.mark.parametrize("form", ["parquet", "jsonl", "npz"])
@pytest.mark.usefixtures("few_learners", "rough_error")
def test_few_valued_columns_survive_any_format(form, compare, r):
    def draw():
        return pd.DataFrame(
            {
                "single": r.choice([0.1, 0.7], 200),
                "thirds": r.choice([1 / 3, 2 / 3], 200),
                "wait": pd.to_timedelta(r.choice([-90, 100_000.5], 200), "s"),
                "answer": r.choice(["yes", "no"], 200),
                "code": r.choice(["1", "2"], 200),
            }
        )

    result = compare(draw(), draw().astype({"single": "float32"}), form)
    assert result["value"] < 0.05
    assert [each["kinds"] for each in result["inputs"]] == [["numeric", "numeric", "date", "numeric", "numeric"]] * 2


@pytest.mark.usefixtures("few_learners", "rough_error")
def test_time_zones_are_applied(compare, r):
    times = pd.Series(pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(r.integers(9, size=400), "min"))
    assert compare(times[:200].to_frame("t"), times[200:].to_frame("t"), "parquet")["value"] < 0.02


@pytest.mark.parametrize("form", SAVERS)
@pytest.mark.usefixtures("few_learners", "rough_error")
def test_a_column_that_went_empty_is_a_difference(form, compare, r):
    first, second = (pd.DataFrame(r.normal(size=(100, 2)), columns=["u", "v"]).assign(w=np.nan) for _ in "ab")
    result = compare(first, second.assign(v=np.nan), form)
    assert result["value"] > 0.3
    assert "missing values, in 'v'" in result["warnings"][0]
    assert result["inputs"][1]["notes"] == ["left out the empty column 'w'"]


@pytest.mark.parametrize("form", SAVERS)
@pytest.mark.usefixtures("few_learners", "rough_error")
def test_rows_with_no_values_are_accounted_for(form, compare, r):
    first, second = (pd.DataFrame(r.normal(size=(100, 2)), columns=["u", "v"]) for _ in "ab")
    second.iloc[[3, 50]] = np.nan
    result = compare(first, second, form)
    assert ("skipped 2 empty rows" if form == "csv" else "Dropped 2 of the 100 rows") in str(result)


def test_dates_against_serial_numbers_are_refused(compare):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=30)})
    assert "dates or times in a.csv, but plain numbers in b.csv" in compare(
        days, days.assign(day=np.arange(45_292, 45_322)), "csv", code=2
    )


def test_long_whole_numbers_name_different_sets(run, r):
    keys = 2**60 + np.arange(40) // 10
    np.savez("t.npz", key=keys, u=r.normal(size=40))
    assert run("matrix", "t.npz", "--set", "key", "--json")["names"] == [str(key) for key in keys[::10]]


def test_a_gate_fails_on_samples_too_far_apart_to_measure(run, r):
    for name, mean in (("a", 0), ("b", 50)):
        np.save(name, r.normal(mean, size=(200, 2)))
    for method in ("classifier", "nn-risk", "knn"):
        flags = ("--divergence", "kl", "--method", method, "--fail-above", "100")
        assert "Failed: kl is only a lower bound" in run("compare", "a.npy", "b.npy", *flags, code=1)


@pytest.mark.parametrize("form", SAVERS)
@pytest.mark.usefixtures("few_learners", "rough_error")
def test_categories_stay_as_written(form, compare, r):
    first, second = (
        pd.DataFrame({"version": r.choice([changed, "3.9", "NA"], 200), "level": r.choice([0.5, 2.0], 200)})
        for changed in ("3.1", "3.10")
    )
    result = compare(first, second, form, "--categories", "Version,level")
    assert [each["kinds"] for each in result["inputs"]] == [["text", "text"]] * 2
    assert result["value"] > 0.15
    assert result["columns"]["level"] < 0.02
    assert "no column 'size'" in compare(first, second, form, "--categories", "size", code=2)


@pytest.mark.usefixtures("few_learners", "rough_error")
def test_each_file_may_have_its_own_encoding(run, r):
    for name, encoding in (("a.csv", "cp1252"), ("b.csv", "utf-8")):
        pd.DataFrame({"country": r.choice(["España", "Italia"], 100)}).to_csv(name, index=False, encoding=encoding)
    compare = ("compare", "a.csv", "b.csv", "--method", "nn-risk", "--json", "--encoding")
    assert run(*compare, "cp1252,utf-8")["value"] < 0.03
    assert "spelling or encoding, such as 'España' and 'EspaÃ±a'" in run(*compare, "cp1252")["warnings"][0]


@pytest.mark.parametrize(("change", "warns"), [(lambda x: x.round(4), True), (lambda x: x + 0.1, False)])
@pytest.mark.usefixtures("few_learners", "rough_error")
def test_coarse_rounding_is_pointed_out(change, warns, compare, r):
    first, second = (pd.DataFrame({"share": r.integers(4, size=200) / 3}) for _ in "ab")
    assert ("round both alike" in str(compare(change(first), second, "parquet")["warnings"])) == warns


def test_an_array_among_tables_in_different_orders_is_refused(run, tmp_path, r):
    (tmp_path / "sets").mkdir()
    (tmp_path / "sets/README.txt").write_text("Three batches")
    frame = pd.DataFrame(r.normal(size=(20, 2)), columns=["u", "v"])
    frame.to_csv("sets/a.csv")
    np.save("sets/c.npy", frame)
    assert run("matrix", "sets", "--json")["names"] == ["a", "c"]
    frame[["v", "u"]].to_csv("sets/b.csv")
    assert "columns in different orders" in run("matrix", "sets", code=2)
