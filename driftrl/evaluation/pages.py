"""Self-contained HTML reports: escaped text, tables and embedded pictures."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from driftrl.files import atomic_path

DPI = 100


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str

    @property
    def uri(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Section:
    """A heading, and whichever of the other parts are given, in this order."""

    heading: str
    paragraphs: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()  # the first row is the header
    pictures: Sequence[Picture] = ()


def picture(draw: Callable[[Figure], None], size: tuple[float, float], caption: str) -> Picture:
    """Let `draw` fill a figure of this size in inches. Labels are plain text, never mathtext."""
    style = matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9})
    with style, warnings.catch_warnings():
        # The caption gives any name that the font cannot draw.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure, buffer = Figure(figsize=size, layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(buffer, format="png", dpi=DPI)
    return Picture(buffer.getvalue(), caption)


def write_page(path: str | os.PathLike[str], title: str, sections: Sequence[Section]) -> None:
    templates = Environment(
        loader=PackageLoader("driftrl", "evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template("page.html").render(title=title, sections=sections)
    with atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8")
