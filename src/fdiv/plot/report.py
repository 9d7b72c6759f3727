"""One self-contained page: the finding, the warnings, the pictures and the settings."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import NamedTuple

import jinja2
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fdiv._text import printable
from fdiv.plot import style

# Text stays text, for the browser's fonts to draw, and the same result gives the same bytes.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "fdiv"}


class Picture(NamedTuple):
    title: str
    caption: str
    draw: Callable[[Axes], object]


class Listing(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()
    folded: bool = False


class Page(NamedTuple):
    title: str
    finding: str
    details: Sequence[str]
    warnings: Sequence[str]
    pictures: Sequence[Picture]
    listings: Sequence[Listing]
    inputs: Sequence[str]
    settings: dict[str, str]

    def html(self, version: str) -> str:
        environment = jinja2.Environment(
            autoescape=True,
            trim_blocks=True,
            finalize=lambda value: printable(str(value)),
            undefined=jinja2.StrictUndefined,
        )
        template = environment.from_string((files("fdiv.plot") / "report.html").read_text(encoding="utf-8"))
        return template.render(page=self, image=_image, version=version)


def _image(picture: Picture) -> str:
    """Inside an img element, nothing in a picture can run or load."""
    with matplotlib.style.context(["default", _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, drawn = Figure(style.SIZE, layout="constrained"), io.BytesIO()
        picture.draw(figure.subplots())
        figure.savefig(drawn, format="svg", dpi=150, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return f"data:image/svg+xml;base64,{b64encode(drawn.getvalue()).decode()}"
