"""A profile as a file: what it keeps, what it never holds, and what is refused."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fdiv


def entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def numbers_in(path):
    """Every number of the header and of the arrays."""
    found = entries(path)
    header = found.pop("fdiv-profile.json").decode()
    written = [float(each) for each in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", header)]
    return np.concatenate([written, *(np.load(io.BytesIO(data)).ravel() for data in found.values())])


@pytest.fixture(scope="module")
def saved(orders, tmp_path_factory):
    path = tmp_path_factory.mktemp("profiles") / "orders.fdiv"
    fdiv.profile(orders(1500, 0)).save(path)
    return path


@pytest.mark.parametrize("keep_rows", [0, 200])
def test_it_answers_alike_before_and_after(orders, tmp_path, keep_rows):
    profile, y = fdiv.profile(orders(600, 0), keep_rows=keep_rows), orders(300, 1, 600).eval("price = 1.3 * price")
    profile.save(tmp_path / "x.fdiv")
    before, after = (fdiv.compare(each, y) for each in (profile, tmp_path / "x.fdiv"))
    assert after.changes() == before.changes()
    assert after.estimate().value == before.estimate().value > 0.1


def test_equal_profiles_make_equal_files(saved, tmp_path):
    fdiv.Profile.load(saved).save(tmp_path / "again.fdiv")
    assert (tmp_path / "again.fdiv").read_bytes() == saved.read_bytes()


def test_it_holds_no_identifier_and_no_rare_text(r, tmp_path):
    person = r.integers(0, 150, 3000)
    table = pd.DataFrame(
        {
            "customer_id": [f"CUSTOMER-{each:05}" for each in person],
            "contact": [f"person{each}@example.org" for each in person],
            "ref": [f"REFERENCE{each}" for each in r.permutation(10**6)[:3000]],
            "card": [f"CARD{7000 + each}" for each in r.integers(0, 60, 3000)],
            "street": [f"Street of {chr(65 + each % 26)}{chr(97 + each // 26)}" for each in person],
            "note": [" ".join(r.choice(["late", "parcel", "broken", "thanks", "box"], 9)) for _ in person],
            "illness": ["scurvy"] * 4 + r.choice(["none", "cold"], 2996).tolist(),
        }
    )
    fdiv.profile(table).save(tmp_path / "x.fdiv")
    text = b"".join(entries(tmp_path / "x.fdiv").values())
    assert b"cold" in text
    # Each street comes twenty times, but all of them are one person's.
    for secret in (b"CUSTOMER", b"example.org", b"REFERENCE", b"CARD", b"Street", b"parcel", b"scurvy"):
        assert secret not in text


def test_it_holds_no_rows_own_number(r, tmp_path):
    person = r.integers(0, 200, 2000)
    table = pd.DataFrame(
        {
            "account": (r.integers(10**8, 10**9, 200))[person],
            "salary": r.integers(20_000_00, 90_000_00, 200)[person] / 100,
            "spent": np.append(r.lognormal(5, 1, 1999), 987_654_321.5),
            "bonus": np.append(np.full(1999, np.nan), 4321.77),
            "trace": r.integers(2**60, 2**60 + 10**12, 2000),
        }
    )
    fdiv.profile(table).save(tmp_path / "x.fdiv")
    held = numbers_in(tmp_path / "x.fdiv")
    for name in table:
        assert not np.isin(table[name].dropna().astype(float), held).any(), name


def test_no_part_is_one_row_or_two(orders, tmp_path):
    fdiv.profile(orders(90, 0)).save(tmp_path / "x.fdiv")
    assert fdiv.Profile.load(tmp_path / "x.fdiv")._census.rows.min() >= 10


def test_kept_rows_leave_out_their_ids_and_the_other_rows_words(r, tmp_path):
    table = pd.DataFrame({"order_no": np.arange(500), "kind": [f"kind {i // 3}" for i in r.permutation(500)]})
    kept = fdiv.profile(table.assign(amount=r.normal(size=500)), keep_rows=20, groups=False)._kept
    assert kept.column_names == ["kind", "amount"]
    assert len(kept["kind"].chunk(0).dictionary) <= 20


def test_a_column_takes_at_most_50_kb(r, tmp_path):
    """As if for billions of rows that differ wildly from part to part, with long words."""
    words = [r.bytes(30).hex() + " street" for _ in range(3000)]
    table = pd.DataFrame({"word": r.choice(words, 40_000), "amount": r.integers(0, 3000, 40_000) / 7})
    profile = fdiv.profile(table)
    for counts in (profile._census.by_part, profile._census.in_all):
        counts *= r.uniform(10**5, 10**6, counts.shape)
    profile.save(tmp_path / "x.fdiv")
    assert (tmp_path / "x.fdiv").stat().st_size <= 2 * 50_000


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_cut_file_is_refused(saved, tmp_path, share):
    data = saved.read_bytes()
    (tmp_path / "cut.fdiv").write_bytes(data[: int(share * len(data))])
    with pytest.raises(fdiv.InputError, match="cut short"):
        fdiv.Profile.load(tmp_path / "cut.fdiv")


def test_a_foreign_file_is_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", a=np.ones(3))
    (tmp_path / "empty").touch()
    pd.DataFrame({"a": [1]}).to_pickle(tmp_path / "frame.pkl")
    for path in tmp_path.iterdir():
        with pytest.raises(fdiv.InputError, match="is not a profile"):
            fdiv.Profile.load(path)


def rewritten(saved, path, name, change):
    with zipfile.ZipFile(path, "w") as archive:
        for own, data in entries(saved).items():
            archive.writestr(own, change(data) if own == name else data)
    return path


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("fdiv-profile.json", lambda data: json.dumps(json.loads(data) | {"version": 2}), "version 2.*Upgrade"),
        ("fdiv-profile.json", lambda data: json.dumps(json.loads(data) | {"layout": []}), "damaged"),
        ("by_part.npy", lambda _: as_npy(np.ones((3, 3))), "do not fit its bins"),
        ("rows.npy", lambda _: as_npy(np.array([Path()])), "damaged"),
    ],
)
def test_other_contents_are_refused(saved, tmp_path, name, change, cause):
    with pytest.raises(fdiv.InputError, match=cause):
        fdiv.Profile.load(rewritten(saved, tmp_path / "other.fdiv", name, change))


def test_a_failed_save_leaves_the_old_file(saved, tmp_path, monkeypatch):
    def disk_fills(path, data):
        with path.open("wb") as file:
            file.write(data[:100])
        raise OSError(28, "No space left on device")

    profile, old = fdiv.Profile.load(saved), tmp_path / "old.fdiv"
    old.write_text("before")
    monkeypatch.setattr(Path, "write_bytes", disk_fills)
    with pytest.raises(OSError, match="No space"):
        profile.save(old)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("old.fdiv", "before")]


def test_a_file_of_version_1(orders):
    """It was made of `orders(1500, 0)`, with shops and 100 kept rows. Its hashes and its relations must still hold."""
    old = fdiv.Profile.load(Path(__file__).with_name("version-1.fdiv"))
    same = with_shops(orders(1500, 0))
    again = fdiv.profile(same, like=old)
    assert (old.rows, len(old._kept), old._layout.parting.by) == (1500, 100, "groups")
    assert {type(each.of).__name__ for each in old._layout.relations} == {
        "LinearResidual",
        "MedianResidual",
        "Departure",
    }
    np.testing.assert_array_equal(again._census.by_part.sum(axis=0), old._census.by_part.sum(axis=0))
    np.testing.assert_array_equal(again._census.if_no_groups.by_part, old._census.if_no_groups.by_part)
    np.testing.assert_array_equal(again._census.pairs, old._census.pairs)
    changes = fdiv.compare(old, same.assign(rating=same.rating + 1)).changes()
    assert changes["rating"].effect.value == pytest.approx(1)
    assert [name for name, change in changes.items() if change.pvalue < 0.05] == ["rating"]


def with_shops(table):
    """Shops that may be groups, a country that follows the town, and a fee that follows the shop."""
    shop = np.random.default_rng(1).integers(0, 30, len(table))
    country = table.town.map({"Oslo": "north", "Rome": "south", "Bern": "south", "Graz": "south"})
    return table.assign(shop=[f"shop {each}" for each in shop], country=country, fee=np.sin(shop) + table["items"] / 50)


def test_names_and_long_numbers_are_not_listed_whatever_their_columns_are_called(r, tmp_path):
    names = [f"{first} {last}" for first in ("Anna", "Pete", "Omar") for last in ("Smith", "Kim", "O'Neil", "Diaz")]
    cards = r.integers(4 * 10**15, 5 * 10**15, 30)
    table = {"doctor": r.choice(names, 1000), "card": r.choice(cards, 1000), "ward": r.choice(["east", "west"], 1000)}
    profile = fdiv.profile(table)
    profile.save(tmp_path / "x.fdiv")
    text = zipfile.ZipFile(tmp_path / "x.fdiv").read("fdiv-profile.json").decode()
    assert "east" in text
    assert not any(name in text for name in names)
    assert not any(str(card)[-7:] in text for card in cards)
    assert "lists the common words of ‘ward’." in str(fdiv.report.describe_profile(profile).sections)


def test_a_profile_of_a_few_rows_adds_up_but_is_not_saved(r, tmp_path):
    fdiv.profile(r.normal(size=100)).save(tmp_path / "x.fdiv")
    few = fdiv.profile([0.1234, 2.0], like=tmp_path / "x.fdiv")
    with pytest.raises(fdiv.InputError, match="under 5 rows"):
        few.save(tmp_path / "few.fdiv")
    assert (few + fdiv.Profile.load(tmp_path / "x.fdiv")).rows == 102
