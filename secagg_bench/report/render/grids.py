"""Figures made of cells: heat maps and galleries."""

from decimal import Decimal

import numpy as np
from matplotlib.figure import Figure

from secagg_bench.base.arrays import Floats
from secagg_bench.report.document import Gallery, HeatMap
from secagg_bench.report.render.canvas import (
    WIDTH,
    label_categories,
    new_figure,
    wrap,
)
from secagg_bench.report.render.numerals import common_format
from secagg_bench.report.render.outline import image_strip

_LUMINANCE = (0.299, 0.587, 0.114, 0)
# A gallery's measures, in inches.
_LABEL_WIDTH = 1.1
_LABEL_LINE = 0.09
_LARGEST_IMAGE = 0.45
_GAP = 0.012


def draw_heat_map(heat_map: HeatMap) -> Figure:
    values = np.array(heat_map.values, float)
    rows, columns = values.shape
    height = 0.9 + min(max(0.18 * rows, 1.2), 6)
    figure = new_figure(height)
    figure.set_layout_engine("constrained")
    axes = figure.add_subplot(xlabel=wrap(heat_map.x_label, 40), ylabel=wrap(heat_map.y_label, 28))
    mesh = axes.pcolormesh(
        np.arange(columns + 1) - 0.5,
        np.arange(rows + 1) - 0.5,
        np.ma.masked_invalid(values),
        cmap="cividis",  # its lightness rises steadily, so it reads the same in grey
        edgecolors="white",
        linewidth=0.4,
    )
    if np.isfinite(values).any():
        label = wrap(heat_map.value_label, 40)
        bar = figure.colorbar(mesh, label=label, location="top", aspect=35, pad=0.02)
        bar.ax.spines[:].set_visible(False)
        bar.ax.locator_params(nbins=4)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    names = [wrap(name, 20, lines=2) for name in heat_map.y]
    axes.set_yticks(range(rows), names)
    room = 58 - min(max(map(len, names)), 20)
    figure.set_figheight(height + label_categories(axes, heat_map.x, room))

    texts = _cell_texts(values, digits=4 if room / columns >= 7 else 3)
    size = min(6.3, 5.6 * room / columns / max(map(len, texts.values())))
    for (row, column), text in texts.items():
        value = values[row, column]
        dark = np.isfinite(value) and np.dot(mesh.to_rgba(value), _LUMINANCE) < 0.5
        colour = "white" if dark else "black"
        axes.text(
            column, row, text, color=colour, size=size, ha="center", va="center", in_layout=False
        )
    return figure


def _cell_texts(values: Floats, digits: int) -> dict[tuple[int, ...], str]:
    """All in one format, which gives the largest its `digits` and a count all of its own."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    write = common_format([Decimal(f"{largest:#.{digits}g}")])
    return {
        at: "–" if np.isnan(value) else write(float(value)) for at, value in np.ndenumerate(values)
    }


def draw_gallery(gallery: Gallery) -> Figure:
    most = max([1, *(len(row.pixels) for row in gallery.rows)])
    step = min((WIDTH - _LABEL_WIDTH) / most, _LARGEST_IMAGE)
    figure = new_figure(1)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    top = 2 * _GAP
    for row in gallery.rows:
        count, _, height, width = row.pixels.shape
        label = wrap(row.label, 23, lines=5)
        tall = step * height / (width + 1)
        pitch = max(tall, _LABEL_LINE * len(label.splitlines())) + 2 * _GAP
        middle = top + pitch / 2
        axes.text(_LABEL_WIDTH - 0.04, middle, label, size=5.5, ha="right", va="center")
        if count:
            right = _LABEL_WIDTH + count * step
            extent = (_LABEL_WIDTH, right, middle + tall / 2, middle - tall / 2)
            axes.imshow(
                image_strip(row),
                cmap="gray",
                vmin=0,
                vmax=255,
                extent=extent,
                aspect="auto",
                interpolation="none",
            )
        top += pitch
    top += 2 * _GAP
    axes.set(xlim=(0, WIDTH), ylim=(top, 0))
    figure.set_figheight(top)
    return figure
