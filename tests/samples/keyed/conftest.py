import warnings

import numpy as np
import pandas as pd
import pytest

import fdiv


@pytest.fixture
def orders():
    def draw(rows=600, seed=0):
        rng = np.random.default_rng(seed)
        seconds = np.sort(rng.integers(0, 10**7, rows))
        words = rng.choice(["late", "parcel", "left", "with", "porter", "signed", "dämp"], (rows, 6))
        return pd.DataFrame(
            {
                "id": np.arange(1, rows + 1),
                "ts": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"),
                "shop": rng.choice(["north", "south", "east", "west"], rows),
                "miles": rng.integers(50, 3000, rows),
                "weight": rng.normal(10, 3, rows),
                "note": list(map(" ".join, words)),
            }
        )

    return draw


@pytest.fixture
def paired():
    def pair(x, y, **keywords):
        with warnings.catch_warnings(action="ignore", category=fdiv.FdivWarning):
            return fdiv.compare(x, y, n_jobs=1, **keywords).pairs

    return pair
