"""Many words are read in Arrow just as a few are in Python."""

import pickle
import re
import string

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from fdiv.tables.meaning.column.aspects import Length, Pattern
from fdiv.tables.meaning.column.field import Field
from fdiv.tables.values.words import Words, surely_differ
from fdiv.tables.values.written import categories
from fdiv.tables.values.written.markers import MISSING

WORDS = st.text("aeNAZ07-/ \t\u00a0\u0301é東", max_size=20) | st.sampled_from(["NA", "n/a", " null", "e\u0301", "é"])
quickly = settings(max_examples=60, deadline=None, derandomize=True)


@quickly
@given(st.lists(WORDS, min_size=1, unique=True))
def test_both_ways_to_tidy_agree(words):
    codes, kept, markers = categories._tidy_in_arrow(pa.array(["cut off", *words])[1:], MISSING)
    plain_codes, plain_kept, plain_markers = categories._tidy_in_python(words, MISSING)
    np.testing.assert_array_equal(codes, plain_codes)
    assert (list(kept), set(markers)) == (plain_kept, set(plain_markers))


@quickly
@given(st.lists(WORDS, min_size=1, unique=True), st.data())
def test_a_repeated_word_is_never_overlooked(words, data):
    repeated = data.draw(st.permutations([*words, words[0]]))
    assert not surely_differ(pa.array(repeated, pa.large_string()))


def test_ids_stay_in_arrow():
    cells = [None if i % 50 == 7 else f"order-{i:05}" for i in range(3000)]
    column = categories.as_categories("id", pa.chunked_array([cells[:9], cells[9:]]), MISSING)
    typed = Field("id", "text", ["order-00001", "other"]).typed(column, "x")
    np.testing.assert_array_equal(
        typed, [np.nan if cell is None else 0 if i == 1 else 2 for i, cell in enumerate(cells)]
    )
    assert isinstance(column.words, Words)
    assert "_strings" not in vars(column.words)
    assert pickle.loads(pickle.dumps(column.words)) == list(filter(None, cells))


@quickly
@given(st.lists(WORDS, min_size=1))
def test_patterns_and_lengths_are_those_of_each_word_alone(words):
    def layout(word):
        return re.sub("[0-9]+", "9", re.sub("[A-Z]+", "A", re.sub("[a-zé東]+", "a", word)))

    def kinds(word):
        letters = {"capitals": "[A-Z]", "lower case": "[a-z]", "digits": "[0-9]", "spaces": " "}
        letters |= {"signs": f"[{re.escape(string.punctuation)}]", "other characters": "[^ -~]"}
        return ", ".join(name for name, pattern in letters.items() if re.search(pattern, word))

    codes = np.arange(len(words), dtype=float)
    for is_layout, label in ((True, layout), (False, kinds)):
        labels = [*dict.fromkeys(map(label, words[:3])), "any other"]
        found = [labels[int(code)] for code in Pattern(is_layout, labels).of(codes, words)]
        assert found == [label(word) if label(word) in labels else "any other" for word in words]
    shortened = [len(re.sub(r"[0-9]+([^0-9]*)$", r"9\1", word)) for word in words]
    assert Length(is_counter=True).of(codes, words).tolist() == shortened
