"""Reports are whole, in order, self-contained, and show users' text as text."""

from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

HOSTILE = "<script>$^$\x1b"
SHOWN = HOSTILE.replace("\x1b", r"\x1b")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.pictures = [], "", []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert "href" not in dict(attributes)
        if source := dict(attributes).get("src"):
            drawing = ElementTree.fromstring(
                b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
            )
            self.pictures.append("".join(drawing.itertext()))

    def handle_data(self, data):
        self.text += data if "body" in self.tags else ""


def test_compare(run, r):
    for name, shift in (("a.csv", 0), ("b.csv", 1)):
        kinds = r.choice([HOSTILE, "v"], 150, p=[0.2 + 0.6 * shift, 0.8 - 0.6 * shift])
        values = np.r_[np.nan, r.normal(2 * shift, size=149)]
        pd.DataFrame({HOSTILE: values, "kind": kinds, "noise": r.normal(size=150)}).to_csv(name, index=False)
    result = run("compare", "a.csv", "b.csv", "--report", "out.html", "--json", "--seed", "3")
    page = Page("out.html")
    assert page.text.strip().startswith(f"a.csv and b.csv differ by more than chance (p ≤ 0.001), mostly in ‘{SHOWN}’.")
    parts = (f"{result['value']:.4g}", "Dropped 1 of the 150 rows", "Where they differ", "--seed3")
    assert [page.text.index(part) for part in parts] == sorted(page.text.index(part) for part in parts)
    assert "script" not in page.tags
    assert [SHOWN in picture for picture in page.pictures] == [True, True, True, False, False, False]


def test_tables_too_small_for_pictures(run):
    np.savez("both.npz", x=[[0.0], [1], [5]], y=[[2.0], [3], [4]])
    run("compare", "both.npz", "--report", "out.html")
    assert Page("out.html").text.strip().startswith("No difference beyond chance")


def test_cluster(run, r):
    names = np.repeat([HOSTILE, *"bcdef"], 30)
    labels = np.repeat(["_low", HOSTILE], 90)
    pd.DataFrame({"u": r.normal(3 * (labels == "_low")), "id": names, "<i>": labels}).to_csv("sets.csv", index=False)
    run("cluster", "sets.csv", "--set", "id", "--label", "<i>", "--report", "out.html")
    page = Page("out.html")
    assert page.text.strip().startswith("The 6 sets fall into 2 clusters of 3, which agree with ‘<i>’ for 100.0%")
    assert not {"script", "i"} & set(page.tags)
    *of_regions, _, of_points, _ = page.pictures
    assert 1 <= len(of_regions) <= 3
    assert "_low" in of_regions[0]
    assert "_low" in of_points
