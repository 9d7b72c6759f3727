import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

START = pd.Timestamp("2024-01-01")


class Shop:
    """Its days have 200 orders. A calm one has normal quantiles, and so raises no alarm by chance."""

    def __init__(self, r):
        self.r = r

    def day(self, number, shift=0.0, rows=200):
        return self._orders(number, shift + self.r.normal(size=rows), self.r.integers(3, size=rows))

    def calm(self, number, shift=0.0, rows=200):
        quantiles = norm.ppf((np.arange(rows) + 0.5) / rows)
        return self._orders(number, shift + quantiles, np.arange(rows) % 3)

    def _orders(self, number, amounts, cities):
        hours = 24 * (number + (np.arange(len(amounts)) + 0.5) / len(amounts))
        order = self.r.permutation(len(amounts))
        return pd.DataFrame({
            "when": (START + pd.to_timedelta(hours, "h")).floor("s"),
            "amount": 100 + 10 * amounts[order],
            "city": np.array(["Oslo", "Rome", "Bonn"])[cities[order]],
        })  # fmt: skip


@pytest.fixture
def shop(r):
    return Shop(r)
