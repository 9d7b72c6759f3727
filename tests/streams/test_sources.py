"""A reference or a batch may be anything that `compare` takes."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fdiv


def as_path(table, path):
    table.to_parquet(path.with_suffix(".parquet"))
    return str(path.with_suffix(".parquet"))


FORMS = {
    "path": as_path,
    "lazy": lambda table, _: pl.from_pandas(table).lazy(),
    "stream": lambda table, _: pa.Table.from_pandas(table, preserve_index=False).to_reader(50),
}


@pytest.mark.parametrize("is_list", [False, True])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.usefixtures("default_threads")
def test_each_form_gives_what_frames_do(form, is_list, shop, tmp_path):
    days, today = [shop.day(n) for n in range(20)], shop.calm(20, 1)
    reference = days if is_list else [pd.concat(days, ignore_index=True)]
    other = [form(each, tmp_path / str(i)) for i, each in enumerate(reference)]
    expected = fdiv.Monitor(reference if is_list else reference[0], rng=0).check(today)
    found = fdiv.Monitor(other if is_list else other[0], rng=0).check(form(today, tmp_path / "today"))
    assert (found.name, found.summary) == ("2024-01-21", expected.summary)
    assert found.value == pytest.approx(expected.value)


def test_saved_profiles_stand_in_for_the_reference_and_the_batches(shop, tmp_path):
    fdiv.profile(pd.concat([shop.day(n) for n in range(40)]), time="when").save(tmp_path / "past.fdiv")
    monitor = fdiv.Monitor(tmp_path / "past.fdiv")
    for shift in (0, 1):
        fdiv.profile(shop.calm(40, shift), like=monitor.profile).save(tmp_path / "today.fdiv")
        for batch in (tmp_path / "today.fdiv", shop.calm(40, shift)):
            assert [each.column for each in monitor.check(batch).findings] == ["amount"] * shift
    assert "like" in monitor.check(fdiv.profile(shop.calm(40))).error
