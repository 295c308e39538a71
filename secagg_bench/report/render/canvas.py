"""What all figures share: their size, their type and the wording of their labels."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from secagg_bench.report.render.text import code_point, one_line

WIDTH = 3.4  # inches: one column of a two-column paper
DPI = 260
FONT = "DejaVu Sans"  # it ships with matplotlib, so figures look the same on every machine
STYLE: dict[str, Any] = {
    "font.family": FONT,
    "font.size": 7,
    "text.parse_math": False,
    "text.hinting": "no_hinting",  # so that one layout suits both the PNG and the PDF
    "pdf.fonttype": 42,  # TrueType; publishers refuse the default, Type 3
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-7, 10),
    "grid.color": "0.9",
    "grid.linewidth": 0.4,
    "legend.fontsize": 6.3,
    "legend.frameon": False,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {
            "labelsize": 6.3,
            "major.size": 2.5,
            "major.width": 0.5,
            "major.pad": 2,
        }.items()
    },
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def new_figure(height: float) -> Figure:
    figure = Figure(figsize=(WIDTH, height), dpi=DPI)
    FigureCanvasAgg(figure)
    return figure


def wrap(text: str, width: int, lines: int = 3) -> str:
    """The text on at most `lines` lines of `width` characters that the font can draw."""
    font = font_manager.get_font(font_manager.findfont(FONT))
    drawable = "".join(c if font.get_char_index(ord(c)) else code_point(c) for c in one_line(text))
    return textwrap.fill(drawable, width, max_lines=lines, placeholder="…")


def needs_power(value: float) -> bool:
    return value != 0 and not 1e-4 <= abs(value) < 1e7


def plain_number(value: float, digits: int = 6, power: bool = False) -> str:
    """A number as people write it, with a power of ten if asked, or if very large or small."""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if power or needs_power(value):
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        raised = str(int(exponent)).translate(_SUPERSCRIPTS)
        text = f"{float(mantissa):g}×10{raised}".removeprefix("1×")
    else:
        text = f"{float(f'{value:.{digits}g}') + 0.0:,.12g}"
    return text.replace("-", "−")


def label_categories(axes: Axes, names: Sequence[str], room: int) -> float:
    """Name the positions 0, 1, ... of the x axis, slanted unless they fit in `room` characters.

    Returns the further height that the names need, in inches.
    """
    each = room // len(names) - 1
    if all(len(name) <= 2 * each and len(word) <= each for name in names for word in name.split()):
        axes.set_xticks(range(len(names)), [wrap(name, max(each, 1)) for name in names])
        return 0
    labels = [wrap(name, 28, lines=2 if len(names) <= 8 else 1) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
    return 0.033 * max(len(line) for label in labels for line in label.split("\n"))
