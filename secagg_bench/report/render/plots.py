"""Line and point plots."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from secagg_bench.base.arrays import Floats
from secagg_bench.report.document import Plot, Series
from secagg_bench.report.render.canvas import (
    label_categories,
    needs_power,
    new_figure,
    plain_number,
    wrap,
)
from secagg_bench.report.render.palette import Look, Palette

_HEIGHT = 2.15  # inches, without the legend
_DENSE = 25  # a line with more points gets a band for its intervals, and fewer markers
_LEGEND_ROOM = 66  # characters across the figure, of which each key takes _KEY_ROOM
_KEY_ROOM = 8
_NEAR = 0.012  # of an axis: closer points hide each other
_APART = "Series that coincide are drawn slightly apart."


def draw_plot(plot: Plot, palette: Palette) -> Figure:
    figure = new_figure(_HEIGHT)
    figure.set_layout_engine("constrained")
    axes = figure.add_subplot(xlabel=wrap(plot.x_label, 46), ylabel=wrap(plot.y_label, 30))
    every_x = [x for series in plot.series for x in series.x]
    categories = []
    if any(isinstance(x, str) for x in every_x):
        categories = list(dict.fromkeys(map(str, every_x)))
    x_log = plot.x_log and not categories

    keys, drawn = [], []
    shown: list[Floats] = []
    positions = _positions(plot.series, categories)
    for series, x, look in zip(plot.series, positions, palette.looks(plot.series), strict=True):
        points = np.array([_showable(x, x_log), _showable(series.y, plot.y_log)])
        hidden = np.isnan(points).any(axis=0)
        points[1, hidden] = np.nan
        before = set(axes.get_children())
        keys.append(_draw_series(axes, series, points, look, bool(categories), plot.y_log))
        drawn.append(set(axes.get_children()) - before)
        shown.append(points[:, ~hidden])
    x_shown, y_shown = np.concatenate([np.empty((2, 0)), *shown], axis=1)

    height, note = _HEIGHT, ""
    if x_shown.size == 0:
        axes.set(xticks=[], yticks=[])
        axes.text(0.5, 0.5, "No values to show", ha="center", transform=axes.transAxes)
    else:
        axes.set(xscale="log" if x_log else "linear", yscale="log" if plot.y_log else "linear")
        axes.grid(axis="y" if categories else "both")
        _number_ticks(axes.yaxis, y_shown, plot.y_log)
        if categories:
            axes.set_xlim(-0.5, len(categories) - 0.5)
            for stripe in range(1, len(categories), 2):
                axes.axvspan(stripe - 0.5, stripe + 0.5, color="0.965", linewidth=0, zorder=0)
            height += label_categories(axes, categories, room=54)
        else:
            _number_ticks(axes.xaxis, x_shown, x_log)
            _tick_swept_values(axes.xaxis, x_shown, x_log)
        for artists, shift in zip(drawn, _shifts(axes, plot.series, shown), strict=True):
            if any(shift):
                note = _APART
                moved = offset_copy(axes.transData, figure, *shift, units="points")
                for artist in artists:
                    artist.set_transform(moved)
    labels = [series.label for series in plot.series]
    figure.set_figheight(height + _add_legend(figure, keys, labels, note))
    return figure


def _positions(plotted: Sequence[Series], categories: list[str]) -> list[Floats]:
    """Each series' x coordinates. Measured series that share a category stand side by side."""
    if not categories:
        return [np.array(series.x, float) for series in plotted]
    places = [np.array([categories.index(str(x)) for x in s.x], float) for s in plotted]
    measured = [x for x, s in zip(places, plotted, strict=True) if s.style != "reference"]
    if len(set().union(*measured)) < sum(len(set(x)) for x in measured):
        step = min(0.8 / len(measured), 0.22)
        for rank, x in enumerate(measured):
            x += step * (rank - (len(measured) - 1) / 2)
    return places


def _shifts(
    axes: Axes, plotted: Sequence[Series], shown: Sequence[Floats]
) -> list[tuple[float, float]]:
    """How far to move each series, in points, so that none hides another.

    Measured ones move sideways, which keeps their values. References have no markers, and move up.
    """
    axes.autoscale_view()
    places = [(axes.transScale + axes.transLimits).transform(points.T) for points in shown]

    def hides(first: int, second: int) -> bool:
        near = np.abs(places[first][:, None] - places[second]).max(axis=2) < _NEAR
        return bool(near.size) and max(near.any(axis=0).mean(), near.any(axis=1).mean()) >= 0.5

    references = [series.style == "reference" for series in plotted]
    ranks: dict[int, int] = {}
    for at in sorted(range(len(plotted)), key=references.__getitem__):
        under = [other for other in ranks if hides(at, other)]
        taken = {ranks[one] if references[one] == references[at] else 0 for one in under}
        ranks[at] = next(rank for rank in itertools.count() if rank not in taken)
    # Ranks 0, 1, 2, ... take the steps 0, 1, -1, ...
    steps = [(ranks[at] + 1) // 2 * (1 if ranks[at] % 2 else -1) for at in range(len(plotted))]
    across = min(3.6, 9 / max(1, *map(abs, steps)))  # within the axes' margin
    return [
        (0, 1.3 * step) if reference else (across * step, 0)
        for step, reference in zip(steps, references, strict=True)
    ]


def _showable(values: object, log: bool) -> Floats:
    """The values, with NaN for those that have no place on the axis."""
    array = np.array(values, float)
    return np.where(np.isfinite(array) & ((array > 0) | (not log)), array, np.nan)


def _draw_series(
    axes: Axes, series: Series, points: Floats, look: Look, categorical: bool, log: bool
) -> Line2D:
    """Draw one series from its (2, n) points, and return its key for the legend."""
    order = np.argsort(points[0], kind="stable")
    x, y = points[:, order]
    reference = series.style == "reference"
    dense = series.style != "points" and len(x) > _DENSE

    if series.low is not None:
        # An end at or below zero on a log axis runs off the bottom, which is what it means.
        low, high = (_showable(end, log=False)[order] for end in (series.low, series.high))
        low[np.isnan(y)] = np.nan
        if dense:
            axes.fill_between(x, low, high, color=look.colour, alpha=0.18, linewidth=0)
        else:
            bars = np.isfinite(low + high)
            axes.vlines(x[bars], low[bars], high[bars], color=look.colour, linewidth=0.7)
    if series.theory is not None:
        theory = _showable(series.theory, log)[order]
        axes.plot(x, theory, color=look.colour, linewidth=0.7, zorder=2)

    # A point between two gaps has no line to show it, so it always needs a mark.
    gaps = np.pad(np.isnan(y), 1, constant_values=True)
    marked = gaps[:-2] & gaps[2:]
    if reference and categorical:
        x, y = (x[:, None] + [-0.45, 0.45, np.nan]).ravel(), y.repeat(3)
    elif reference:
        axes.plot(x[marked], y[marked], "_", color=look.colour, ms=8, mew=0.7)
    else:
        marked[:: len(x) // 8 if dense else 1] = True
    (line,) = axes.plot(
        x,
        y,
        color=look.colour,
        linestyle="none" if series.style == "points" else (0, look.dashes),
        linewidth=0.7 if reference else 1.0,
        marker=look.marker,
        markevery=None if reference else np.flatnonzero(marked).tolist(),
        markersize={"*": 6.2, "s": 3.6, "D": 3.4}.get(look.marker, 4.2),
        fillstyle="full" if look.fill == "none" else look.fill,
        markerfacecolor="white" if look.fill == "none" else look.colour,
        markerfacecoloralt="white",
        markeredgewidth=0.3 if look.fill == "full" else 0.6,
        zorder=2 if reference else 3,
    )
    return line


def _number_ticks(axis: Axis, values: Floats, log: bool) -> None:
    whole = bool(np.all(values == np.round(values)))
    if not log:
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
        if np.abs(values).max() >= 1e4:
            axis.set_major_formatter(lambda value, _: plain_number(value, digits=10))
        return
    low, high = axis.get_view_interval()
    decades = math.log10(high) - math.log10(low)
    if decades < 1:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole))
    else:
        subs = (1, 2, 5) if decades < 2.5 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=subs, numticks=7))
    axis.set_minor_locator(ticker.NullLocator())
    power = any(needs_power(tick) for tick in axis.get_majorticklocs() if low <= tick <= high)
    axis.set_major_formatter(lambda value, _: plain_number(value, power=power))


def _tick_swept_values(axis: Axis, values: Floats, log: bool) -> None:
    """Put the ticks on the values themselves when they are round and their labels have room."""
    swept = np.unique(values)
    power = log and any(map(needs_power, swept))
    labels = [plain_number(value, power=power) for value in swept]
    places = np.log(swept) if log else swept
    room = 48 * np.diff(places).min() / np.ptp(places) if len(swept) > 1 else math.inf
    rounded = labels == [plain_number(value, 4, power) for value in swept]
    if rounded and max(map(len, labels)) + 1 <= room:
        axis.set_ticks(swept, labels)


def _add_legend(figure: Figure, keys: list[Line2D], labels: list[str], note: str) -> float:
    """Put a legend under the axes, in as many columns as fit, and return its height in inches."""
    if not any(labels):
        return 0
    texts = [wrap(label, _LEGEND_ROOM - _KEY_ROOM - 4) for label in labels]

    def fits(columns: int) -> bool:
        lengths = np.array_split([len(text) for text in texts], columns)
        return bool(sum(column.max() + _KEY_ROOM for column in lengths) <= _LEGEND_ROOM)

    legend = figure.legend(
        keys,
        texts,
        loc="outside lower center",
        ncols=max(filter(fits, range(1, min(len(keys), 4) + 1)), default=1),
        handlelength=2.6,
        handletextpad=0.5,
        columnspacing=1.2,
        labelspacing=0.35,
        borderpad=0,
        title=note,
        title_fontsize=5.8,
    )
    return legend.get_window_extent().height / figure.dpi + 0.08
