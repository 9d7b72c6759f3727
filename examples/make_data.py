"""Writes the made-up files in examples/data, which the manual's examples read.

python examples/make_data.py      needs pandas
"""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent / "data"
rng = np.random.default_rng(0)


def orders(count: int, start: str, days: int, first_id: int) -> pd.DataFrame:
    """A shop's orders, in the order of their times."""
    minutes = np.sort(rng.integers(days * 24 * 60, size=count))
    return pd.DataFrame(
        {
            "order_id": first_id + np.arange(count),
            "created_at": pd.Timestamp(start) + pd.to_timedelta(minutes, "min"),
            "city": rng.choice(["Oslo", "Rome", "Bonn"], count),
            "price": rng.lognormal(3, 0.25, count).round(2),
            "age": pd.array(rng.integers(18, 70, count), "Int64"),
        }
    )


def write(table: pd.DataFrame, name: str) -> None:
    table.to_csv(FOLDER / name, index=False, lineterminator="\n")


def two_months() -> None:
    """In the second month, prices are 30% higher and a tenth of the ages are missing."""
    write(orders(500, "2024-03-01", 30, 1001), "before.csv")
    after = orders(500, "2024-04-01", 30, 1501)
    after["price"] = (1.3 * after.price).round(2)
    after.loc[rng.random(len(after)) < 0.1, "age"] = pd.NA
    write(after, "after.csv")


def weeks() -> None:
    """Twenty ordinary weeks, and three more. In the last two, Rome's prices have doubled."""
    write(orders(2000, "2024-01-01", 140, 1001), "history.csv")
    recent = orders(300, "2024-05-20", 21, 3001)
    recent.loc[(recent.city == "Rome") & (recent.created_at >= "2024-05-27"), "price"] *= 2
    write(recent, "recent.csv")


def frames() -> None:
    """Twelve utterances of twenty frames, by three speakers."""
    utterance = np.arange(240) // 20
    speaker = utterance % 3
    table = pd.DataFrame({"utterance": utterance, "speaker": np.array(["a", "b", "c"])[speaker]})
    write(table.assign(u=rng.normal(2 * speaker).round(3)), "frames.csv")


def tokens() -> None:
    """Tokens drawn from a base model, with their log-probabilities under it and under a tuned copy."""
    logits = rng.normal(0, 2, (1000, 50))
    logits = np.array([logits, logits + rng.normal(0, 0.3, logits.shape)])
    base, tuned = logits - np.log(np.exp(logits).sum(-1, keepdims=True))
    drawn = np.arange(1000), (base + rng.gumbel(size=base.shape)).argmax(1)
    table = pd.DataFrame({"prompt": np.arange(1000) // 20, "base": base[drawn], "tuned": tuned[drawn]})
    write(table.round(4), "tokens.csv")


def cells() -> None:
    """Sixteen patients of 150 cells. Treatment triples a rare population, and the second batch reads higher in cd4."""
    patient = np.arange(2400) // 150
    batch = patient // 8
    is_treated = np.where(patient % 8 < 6, batch, 1 - batch)
    kind = np.where(rng.random(2400) < 0.04 + 0.08 * is_treated, 2, rng.integers(2, size=2400))
    cd4, cd8 = rng.normal(np.array([[7, 1], [1, 7], [7, 7]])[kind] + np.outer(batch, [0.6, 0])).T
    table = pd.DataFrame({"patient": patient, "batch": np.array(["may", "june"])[batch]})
    table["arm"] = np.array(["control", "treated"])[is_treated]
    write(table.assign(cd4=cd4.round(1), cd8=cd8.round(1)), "cells.csv")


if __name__ == "__main__":
    two_months()
    weeks()
    frames()
    tokens()
    cells()
