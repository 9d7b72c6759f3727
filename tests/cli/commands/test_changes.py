import base64
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def orders(run, r):
    later = np.arange(300) >= 200
    rows = {
        "order_id": np.arange(300),
        "day": pd.date_range("2024-01-01", periods=60).repeat(5),
        "price": (r.normal(20, 2, 300) + 15 * later).round(2),
        "<b>$plan$": np.where(later, r.choice(["free", "<i>"], 300), "free"),
    }
    pd.DataFrame(rows)[::-1].to_csv("orders.csv", index=False)


@pytest.mark.usefixtures("orders")
def test_json_says_when_how_surely_how_much_and_what(run):
    found = run("changes", "orders.csv", "--json")
    (point,) = found["change_points"]
    assert (point["time"], point["row"], point["rows_after"]) == ("2024-02-10T00:00:00", 96, 100)
    assert point["pvalue"] < 0.01
    assert point["js"] > 0.6
    assert point["summary"].startswith("‘price’: ")
    assert (found["design"]["time"], list(found["design"]["set_aside"])) == ("day", ["order_id", "day"])


@pytest.mark.usefixtures("orders")
def test_the_summary_and_the_page_keep_text_as_text(run):
    text = run("changes", "orders.csv", "--time", "day", "--ignore", "price", "--report", "page.html")
    assert "The table changed once, at 2024-02-1" in text
    page = Path("page.html").read_text(encoding="utf-8")
    assert "<i>" not in page
    assert "&lt;i&gt;" in page
    (picture,) = re.findall(r"base64,([^\"]*)", page)
    assert "&lt;b&gt;$plan$" in base64.b64decode(picture).decode()


def test_no_change_and_bad_input(run):
    Path("flat.csv").write_text("v\n" + "1.5\n2.5\n" * 30)
    assert "No change point beyond chance." in run("changes", "flat.csv", "--report", "page.html")
    assert "no column 'day'" in run("changes", "flat.csv", "--time", "day", code=2)
    assert "--false-alarm-rate must be" in run("changes", "flat.csv", "--false-alarm-rate", "1e-9", code=2)
