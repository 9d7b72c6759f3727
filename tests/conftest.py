import os

import numpy as np
import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def r():
    return np.random.default_rng(0)
