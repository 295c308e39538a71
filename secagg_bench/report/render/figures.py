"""Each figure as a PDF for a paper and a PNG for the pages."""

import io
from collections.abc import Sequence

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox, BboxTransformFrom, BboxTransformTo
from PIL import Image

from secagg_bench.report.document import Gallery, HeatMap, Plot
from secagg_bench.report.render.canvas import STYLE
from secagg_bench.report.render.grids import draw_gallery, draw_heat_map
from secagg_bench.report.render.outline import Exhibit
from secagg_bench.report.render.palette import Palette
from secagg_bench.report.render.plots import draw_plot


def figure_files(exhibits: Sequence[Exhibit], subjects: Sequence[str]) -> dict[str, bytes]:
    plots = [one.block.series for one in exhibits if isinstance(one.block, Plot)]
    files, palette = {}, Palette(plots, subjects)
    # The caller's own matplotlib settings neither reach these figures nor stay changed.
    with matplotlib.style.context(["default", STYLE]):
        for exhibit in exhibits:
            match exhibit.block:
                case Plot() as plot:
                    figure = draw_plot(plot, palette)
                case HeatMap() as heat_map:
                    figure = draw_heat_map(heat_map)
                case Gallery() as gallery:
                    figure = draw_gallery(gallery)
                case _:
                    continue
            _settle(figure)
            files[f"{exhibit.stem}.png"] = _png(figure)
            files[f"{exhibit.stem}.pdf"] = _pdf(figure)
    return files


def _settle(figure: Figure) -> None:
    """Lay it out once for both files, and add a margin wherever a label would cross the edge."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    page, ink = figure.bbox_inches.frozen(), figure.get_tightbbox().padded(-0.001)
    if page.contains(*ink.min) and page.contains(*ink.max):
        return
    needed = Bbox.union([page, ink.padded(0.02)])
    moved = BboxTransformTo(page) + BboxTransformFrom(needed)
    for axes in figure.axes:
        axes.set_position(axes.get_position().transformed(moved))
    for legend in figure.legends:
        legend.set_bbox_to_anchor(Bbox.unit().transformed(moved))
    figure.set_size_inches(*needed.size)


def _png(figure: Figure) -> bytes:
    """With a palette, which makes the file a third of the size."""
    pixels, size = figure.canvas.print_to_buffer()  # type: ignore[attr-defined]
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    # Failed reconstructions are noise, which does not compress, and 16 greys show it well enough.
    colours = 16 if image.getchannel("R") == image.getchannel("B") else 256
    buffer = io.BytesIO()
    image.quantize(colours, Image.Quantize.MAXCOVERAGE).save(buffer, "png")
    return buffer.getvalue()


def _pdf(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="pdf", metadata={"CreationDate": None})
    return buffer.getvalue()
