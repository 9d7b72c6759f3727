"""A fragment of HTML for a notebook, which takes on the notebook's own style."""

from collections.abc import Iterable, Sequence
from html import escape

from fdiv._core.text import printable
from fdiv.report.pages.parts import Listing, Paragraph


def fragment(lead: Paragraph, listings: Sequence[Listing], warnings: Sequence[str]) -> str:
    headlines = "<br>".join(_tagged("strong", [sentence]) for sentence in lead.headlines)
    tables = "".join(map(_table, listings))
    doubts = _tagged("p", [f"Warning: {sentence}" for sentence in warnings])
    return f"<div><p>{headlines}</p>{_tagged('p', lead.details)}{tables}{doubts}</div>"


def _table(listing: Listing) -> str:
    rows = [_tagged("th", listing.header), *(_tagged("td", row) for row in listing.rows)]
    table = "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
    return table + _tagged("p", [listing.note]) if listing.note else table


def _tagged(tag: str, texts: Iterable[str]) -> str:
    html = "".join(f"<{tag}>{escape(printable(text))}</{tag}>" for text in texts)
    # Notebooks would take the text between two dollar signs for mathematics.
    return html.replace("$", "<span>$</span>")
