"""A program written against any release keeps working. More may be added, and nothing taken away."""

import json
import re
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.released import surface

NUMBER = re.compile(r"\d+\.\d+(?:e-?\d+)?")
# The defaults that became "auto", each with its step in the changelog.
NOW_AUTO = {("SetClustering", "method"), ("from_log_probs", "estimator")}
FLAGS_NOW_AUTO = {"cluster --method", "logprobs --estimator"}


@pytest.fixture(scope="module", params=sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def release(request):
    return json.loads(request.param.read_text())


@pytest.fixture(scope="module")
def outputs():
    return surface.outputs()


@pytest.fixture(scope="module")
def seeded():
    return surface.values()


def test_names_and_arguments(release):
    def positional(arguments):
        return [each for each in arguments if each[1] != "KEYWORD_ONLY"]

    today = surface.signatures()
    assert set(release["signatures"]) <= set(today)
    for name, arguments in release["signatures"].items():
        if arguments is not None:
            arguments = [[*each[:2], "'auto'"] if (name, each[0]) in NOW_AUTO else each for each in arguments]
            # An argument that was required may have gained a default.
            defaults = {each[0]: each[2] for each in today[name]}
            arguments = [[*each[:2], defaults.get(each[0])] if each[2] is None else each for each in arguments]
            assert positional(today[name])[: len(positional(arguments))] == positional(arguments), name
            assert all(each in today[name] for each in arguments), name
            assert all(each[2] is not None for each in today[name] if each not in arguments), name


def test_flags(release):
    today = surface.flags()
    for flag, then in release["flags"].items():
        then = then | {"default": "auto"} if flag in FLAGS_NOW_AUTO else then
        assert today[flag] | {"choices": then["choices"]} == then, flag
        assert set(then["choices"]) <= set(today[flag]["choices"]), flag
    commands = {flag.split()[0] for flag in release["flags"]}
    assert not [f for f in today if f.split()[0] in commands and today[f]["required"] and f not in release["flags"]]


def test_json_keys(release, outputs):
    # Which command has a notice depends on the random streams, so a notice's keys may come from any.
    of_notices = {key for keys in outputs["keys"].values() for key in keys if key.startswith(".notices[]")}
    for command, keys in release["keys"].items():
        assert set(keys) <= set(outputs["keys"][command]) | of_notices, command


def test_stored_files(release, outputs):
    then, now = release["stored"], outputs["stored"]
    assert now["clusters.csv"] == then["clusters.csv"]
    assert NUMBER.split(now["matrix.csv"]) == NUMBER.split(then["matrix.csv"])
    if "scores.csv" in then:
        before, after = (pd.read_csv(StringIO(each["scores.csv"])) for each in (then, now))
        assert after.drop(columns="log_ratio").equals(before.drop(columns="log_ratio"))
        assert after.log_ratio.corr(before.log_ratio) > 0.8
    np.testing.assert_allclose(now["matrix.npy"], then["matrix.npy"], 1e-9)
    np.testing.assert_allclose(np.array(NUMBER.findall(now["matrix.csv"]), float), np.ravel(then["matrix.npy"]), 1e-9)


def test_seeded_values(release, seeded):
    for name, values in release["values"].items():
        # A release gives values that differ by 2e-7 between processors.
        np.testing.assert_allclose(seeded[name], values, 1e-6, 1e-10, err_msg=name)
