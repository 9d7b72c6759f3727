"""One self-contained page: the finding, the warnings, the pictures and the settings."""

import io
import warnings
from base64 import b64encode
from pathlib import Path

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

from fdiv._core.text import printable
from fdiv._core.version import __version__
from fdiv._runtime.output import write_text
from fdiv.plot import style
from fdiv.report.pages.parts import Page, Picture

# Text stays text, for the browser's fonts to draw, and the same result gives the same bytes.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "fdiv"}


def write_page(path: Path, page: Page) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fdiv.report.pages", ""),
        autoescape=True,
        trim_blocks=True,
        finalize=lambda value: printable(str(value)),
        undefined=jinja2.StrictUndefined,
    )
    template = environment.get_template("report.html")
    write_text(path, template.render(page=page, image=_image, version=__version__))


def _image(picture: Picture) -> str:
    """Inside an img element, nothing in a picture can run or load."""
    with matplotlib.style.context(["default", _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(style.SIZE, layout="constrained")
        picture.draw(figure.subplots())
        drawn = io.BytesIO()
        figure.savefig(drawn, format="svg", dpi=150, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return f"data:image/svg+xml;base64,{b64encode(drawn.getvalue()).decode()}"
