"""What is read is decoded once, and is plain data."""

import pickle
from unittest import mock

import numpy as np
import pytest

from fdiv.io import files
from fdiv.io.inputs.tokens import read_tokens
from fdiv.io.options import ReadOptions
from tests.io.typed import typed


@pytest.mark.parametrize("text", ["p,q\n-1.5,-2\n-0.5,-1\n", '{"p": -1.5, "q": -2}\n{"p": -0.5, "q": -1}\n'])
def test_log_probabilities_are_decoded_once(text, tmp_path):
    (tmp_path / "tokens").write_text(text, encoding="utf-16")
    with mock.patch.object(files, "as_utf8", wraps=files.as_utf8) as decode:
        tokens = read_tokens(tmp_path / "tokens", ["p", "q"], None, None, ReadOptions(encoding="utf-16"))
    assert typed(tokens.table) == {"p": [-1.5, -0.5], "q": [-2, -1]}
    assert decode.call_count == 1


def test_a_table_pickles(tmp_path):
    (tmp_path / "t.csv").write_text("Title\nn,day,word\n1.5,2024-01-31,a\nNA,2024-02-01,b\n2,2024-02-02,a\n")
    table = files.read_table(tmp_path / "t.csv", ReadOptions())
    copy = pickle.loads(pickle.dumps(table))
    np.testing.assert_equal(typed(copy), typed(table))
    assert copy.notes == ("skipped 1 title line",)
