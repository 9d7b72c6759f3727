from functools import partial

import pytest
from sklearn.linear_model import LogisticRegression

import fdiv


@pytest.fixture(scope="session")
def compare():
    """With one quick learner. It models few mixes rightly, which no answer may depend on."""
    return partial(fdiv.compare, method=fdiv.Classifier(LogisticRegression()), rng=0)
