"""Each figure as a PDF for a paper and a PNG for the pages."""

import io
from collections.abc import Sequence

import matplotlib.style
from matplotlib.figure import Figure
from PIL import Image

from secagg_bench.report.document import Gallery, HeatMap, Plot
from secagg_bench.report.render.canvas import STYLE
from secagg_bench.report.render.grids import draw_gallery, draw_heat_map
from secagg_bench.report.render.outline import Exhibit
from secagg_bench.report.render.palette import Palette
from secagg_bench.report.render.plots import draw_plot


def figure_files(exhibits: Sequence[Exhibit]) -> dict[str, bytes]:
    files, palette = {}, Palette()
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
            files[f"{exhibit.stem}.png"] = _png(figure)
            # Drawing the PNG fixed the layout, which is the slowest step.
            figure.set_layout_engine(None)
            files[f"{exhibit.stem}.pdf"] = _pdf(figure)
    return files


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
