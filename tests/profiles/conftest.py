import numpy as np
import pandas as pd
import pytest


def orders(rows, seed, start=0):
    """An export with an id, a time, related numbers, a count, gaps and words."""
    r = np.random.default_rng(seed)
    size = r.lognormal(size=rows)
    return pd.DataFrame(
        {
            "order_no": start + np.arange(rows),
            "created_at": pd.Timestamp("2024-01-01") + pd.to_timedelta(start + np.arange(rows), "h"),
            "size": size,
            "price": (20 * size * r.lognormal(0, 0.1, rows)).round(2),
            "items": r.poisson(2, rows),
            "rating": np.where(r.random(rows) < 0.1, np.nan, r.normal(size=rows)),
            "town": r.choice(["Oslo", "Rome", "Bern", "Graz"], rows, p=[0.5, 0.3, 0.15, 0.05]),
        }
    )


def visits(users, seed, first=0, each=6):
    """Shuffled rows of users, each of whom has a level of their own."""
    r = np.random.default_rng(seed)
    user = r.permutation(np.repeat(np.arange(users), each))
    return pd.DataFrame(
        {"user_id": first + user, "spent": r.normal(size=users)[user] + 0.3 * r.normal(size=len(user))}
    ).assign(wait=r.normal(size=len(user)))


@pytest.fixture(name="orders", scope="session")
def orders_fixture():
    return orders


@pytest.fixture(name="visits", scope="session")
def visits_fixture():
    return visits


@pytest.fixture
def small_is_large(monkeypatch):
    """Any stream is then too large to hold, and the models see 600 of its rows."""
    monkeypatch.setattr("fdiv.tables.sources.source.MOST_HELD_CELLS", 0)
    monkeypatch.setattr("fdiv.tables.sources.source.MOST_ROWS_ALWAYS_HELD", 0)
    monkeypatch.setattr("fdiv.tables.sources.source.BATCH_ROWS", 4000)
    monkeypatch.setattr("fdiv.tables.design.sampling.SAMPLED_ROWS", 600)
