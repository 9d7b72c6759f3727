import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import fdiv

RISE = 0.7


def gaussian(r, shift, rise=0.0, rows=1000):
    """`w` and `echo` follow `z`, so they differ whenever it does."""
    z = r.normal(shift, 1, rows)
    return pd.DataFrame({"z": z, "w": z + r.normal(rise, 1, rows), "echo": z + r.normal(0, 0.3, rows)})


def apart(distance, divergence):
    return fdiv.exact(stats.norm(), stats.norm(distance), divergence)


def codes(result):
    return [notice.code for notice in result.warnings]


@pytest.fixture(scope="module")
def risen():
    r = np.random.default_rng(0)
    return fdiv.compare(gaussian(r, 0, rows=2000), gaussian(r, 1, RISE, rows=2000), given="z")


@pytest.mark.parametrize(
    ("divergence", "truth"),
    [
        ("js", apart(np.hypot(1, RISE), "js") - apart(1, "js")),
        ("kl", RISE**2 / 2),
        (fdiv.divergences.renyi(0.5), RISE**2 / 4),
    ],
)
def test_the_value_is_that_of_all_the_columns_less_that_of_the_given(divergence, truth, risen):
    found = risen.estimate(divergence)
    low, high = found.confidence_interval()
    assert low < truth < high
    assert found.value == pytest.approx(truth, rel=0.25)


def test_every_answer_names_the_column_that_changed_and_not_the_one_that_follows_the_mix(risen):
    changes = risen.changes()
    assert list(changes) == ["w", "echo"]
    assert risen.test().pvalue == 0.001
    assert changes["w"].pvalue < 1e-6 < 0.05 < changes["echo"].pvalue
    assert changes["w"].summary.endswith("for the same mix")
    assert risen.explain().shares["w"] > 0.9
    assert "z" not in risen.explain().shares
    assert "w" in risen.segments()[0].columns


def test_effects_have_their_known_sizes(risen):
    for name, truth in {"w": RISE, "echo": 0}.items():
        low, high = risen.changes()[name].effect.confidence_interval()
        assert low < truth < high < low + 0.25


def test_a_rows_score_is_the_log_ratio_given_its_mix(risen):
    x = gaussian(np.random.default_rng(0), 0, rows=2000)
    truth = RISE**2 / 2 - RISE * (x.w - x.z)
    assert np.std(risen.explain().log_ratio_x - truth) < 0.3 * truth.std()


def test_the_weights_give_x_the_mix_of_y_and_nothing_more(risen):
    x = gaussian(np.random.default_rng(0), 0, rows=2000)
    assert np.average(x[["z", "w"]], axis=0, weights=risen.importance_weights()) == pytest.approx(1, abs=0.15)


def test_it_pickles_after_it_has_answered(risen):
    answers = risen.to_dict()
    assert pickle.loads(pickle.dumps(risen)).to_dict() == answers
    assert answers["design"]["given"] == ["z"]
    assert answers["mix"]["value"] == pytest.approx(apart(1, "js"), abs=0.02)


@pytest.mark.parametrize("question", ["frontier", "risk_curve"])
def test_what_cannot_follow_the_mix_is_refused(question, risen):
    with pytest.raises(fdiv.InputError, match="cannot allow for given"):
        getattr(risen, question)()


def test_a_change_that_the_mix_hides_is_found(r, compare):
    x, y = (gaussian(r, *each)[["z", "w"]] for each in ((0, 0), (0.5, -0.5)))
    assert abs(x.w.mean() - y.w.mean()) < 0.15
    assert compare(x, y, given="z").changes()["w"].effect.value == pytest.approx(-0.5, abs=0.12)


def test_a_mix_that_its_model_cannot_learn_raises_no_alarm(r, compare):
    z = r.uniform(-3, 3, 3000)
    rows = pd.DataFrame({"z": z, "w": np.cos(2 * z) + r.normal(0, 0.2, 3000)})
    to_x = r.random(3000) < expit(2 * np.cos(2 * z))
    found = compare(rows[to_x], rows[~to_x], given="z")
    assert found.test().pvalue > 0.05
    assert found.estimate().value < 0.003


def test_in_strata_an_effect_is_that_of_direct_standardisation(r, compare):
    def rows(shares, rise):
        shop = r.choice(3, 1500, p=shares)
        return pd.DataFrame({"shop": np.array([*"abc"])[shop], "paid": r.normal(10 + 3 * shop + rise * shop)})

    x, y = rows([0.6, 0.3, 0.1], 0), rows([0.2, 0.3, 0.5], 1)
    by_hand = y.paid.mean() - y.shop.map(x.groupby("shop").paid.mean()).mean()
    assert compare(x, y, given="shop").changes()["paid"].effect.value == pytest.approx(by_hand, abs=0.01)


def test_a_price_that_was_cut_is_told_as_a_share(r, compare):
    def stones(size, factor):
        carat = r.lognormal(size, 0.4, 1500)
        return pd.DataFrame({"carat": carat, "price": factor * 4000 * carat**1.7 * r.lognormal(0, 0.05, 1500)})

    change = compare(stones(-0.4, 1), stones(-0.2, 0.95), given="carat").changes()["price"]
    assert change.effect.relative == pytest.approx(-0.05, abs=0.01)
    assert re.fullmatch(r"mean -[45].*% \(-[45].* to -[34].*\) for the same mix", change.summary)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda y: y.z + 1.6 * (y.w - y.z), "wider spread"),
        (lambda y: y.w - 0.7 * y.z, "its relation to ‘z’ changed"),
        (lambda y: y.w.mask(np.arange(len(y)) % 10 == 0), "missing"),
    ],
)
def test_other_kinds_of_change_are_named(change, words, r, compare):
    x, y = (gaussian(r, shift, rows=600)[["z", "w"]] for shift in (0.5, 0))
    assert words in compare(x, y.assign(w=change(y)), given="z").changes()["w"].summary


def test_rows_with_no_like_are_named_and_left_out_of_effects(r, compare):
    def rows(shops):
        shop = r.choice([*shops], 600)
        return pd.DataFrame({"shop": shop, "paid": r.normal(100 * (shop == "f"))})

    found = compare(rows("abcde"), rows("abcdef"), given="shop")
    (notice,) = found.test().warnings
    assert notice.code == "unmatched-rows"
    assert "of y has no like in x, most of all where ‘shop’ is ‘f’" in notice
    assert found.test().pvalue > 0.05
    assert abs(found.changes()["paid"].effect.value) < 0.2


def test_mixes_that_never_meet_say_so(r, compare):
    x, y = (gaussian(r, shift, rows=300)[["z", "w"]] for shift in (0, 20))
    found = compare(x, y, given="z")
    assert "little-overlap" in codes(found.estimate())
    assert found.test().pvalue > 0.05
    assert found.changes()["w"].effect is None


def test_missing_is_a_value_of_a_given_column(r, compare):
    def rows(share):
        is_missing = r.random(600) < share
        z = r.normal(size=600)
        return pd.DataFrame(
            {"z": np.where(is_missing, np.nan, z), "w": np.where(is_missing, 5, z) + r.normal(size=600)}
        )

    found = compare(rows(0.1), rows(0.5), given="z")
    assert found.test().pvalue > 0.05
    assert abs(found.changes()["w"].effect.value) < 0.2


def test_a_given_date_is_data_and_not_the_time(r, compare):
    def rows(skew):
        day = (365 * r.beta(skew, 1, 600)).astype(int)
        return pd.DataFrame({"day": np.datetime64("2024-01-01") + day, "sold": day / 50 + r.normal(size=600)})

    found = compare(rows(1), rows(2), given="day")
    assert (found.design.given, found.design.time) == (("day",), None)
    assert found.test().pvalue > 0.05


def test_groups_are_not_taken_for_a_change(r, compare):
    def rows(shift):
        user = np.arange(600) // 30
        age = r.normal(shift, 1, 600)
        return pd.DataFrame({"user": user + 100 * shift, "age": age, "spent": age + r.normal(0, 3, 20)[user]})

    x, y = rows(0), rows(1)
    assert compare(x, y, given="age", groups="user").test().pvalue > 0.05
    x, y = (each.drop(columns="user") for each in (x, y))
    assert compare(x, y, given="age", time=False).test().pvalue < 0.01


def test_weights_count(r, compare):
    x, y = (gaussian(r, shift, rows=1200)[["z", "w"]] for shift in (0, 0.5))
    chance = 0.1 + 0.8 * expit(2 * (y.w - y.z))
    is_kept = r.random(1200) < chance
    assert compare(x, y[is_kept], given="z").test().pvalue == 0.001
    assert compare(x, y[is_kept], given="z", weights=(None, 1 / chance[is_kept])).test().pvalue > 0.05


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"given": "size"}, "no column 'size'"),
        ({"given": ["z", "w", "echo"]}, "none is left to differ"),
        ({"given": np.zeros(50)}, "given must name a column"),
        ({"given": "z", "method": "knn"}, "cannot allow for given"),
        ({"given": "z", "target": "w"}, "already takes the other columns as given"),
        ({"given": "z", "time": "z"}, "cannot name ‘z’"),
    ],
)
def test_refusals(keywords, message, r):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.compare(gaussian(r, 0, rows=50), gaussian(r, 0, rows=50), **keywords)


def test_a_key_still_pairs_the_rows(r):
    x = gaussian(r, 0, rows=50).assign(id=range(100, 150))
    found = fdiv.compare(x, x[5:], given="z")
    assert (found.design.key, found.design.given, found.pairs.lost) == ("id", ("z",), 5)


def test_a_profile_needs_rows(r):
    x, y = gaussian(r, 0), gaussian(r, 1, RISE)
    with pytest.raises(fdiv.InputError, match="keep_rows="):
        fdiv.compare(fdiv.profile(x), y, given="z")
    found = fdiv.two_sample_test(fdiv.profile(x, keep_rows=200), y[:300], given="z")
    assert found.pvalue == 0.001
    assert "subsample" in codes(found)
