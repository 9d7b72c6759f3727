import os

import numpy as np
import pytest
from hypothesis import settings

from fdiv.methods.neighbor.noise import Noise

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def r():
    return np.random.default_rng(0)


@pytest.fixture
def values_only(monkeypatch):
    """Skips the standard error, on which a small neighbour estimate spends most of its time."""
    monkeypatch.setattr("fdiv.methods.neighbor.neighbor_method.split_noise", lambda *_: Noise(np.inf, 1))
