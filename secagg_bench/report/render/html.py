"""The report as one HTML page that needs no other file."""

import base64
import functools
import io
import itertools
from collections.abc import Mapping, Sequence

import jinja2
from PIL import Image

from secagg_bench.report.document import Document, GalleryRow, HeatMap, Plot
from secagg_bench.report.render import tables
from secagg_bench.report.render.numerals import as_cell
from secagg_bench.report.render.outline import Exhibit, Item, Part, image_strip


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("secagg_bench.report.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    for function in (as_cell, data_uri, describe, runs, strip_png):
        environment.filters[function.__name__] = function
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("report.html", globals={"tables": tables})


def html_page(document: Document, parts: Sequence[Part], figures: Mapping[str, bytes]) -> str:
    """The page, with each chart's PNG taken from `figures` by its path."""
    return _template().render(document=document, parts=parts, figures=figures)


def runs(items: Sequence[Item]) -> list[tuple[bool, list[Item]]]:
    """Split the items into runs of charts, which share a row, and runs of anything else."""

    def is_chart(item: Item) -> bool:
        return isinstance(item, Exhibit) and isinstance(item.block, Plot | HeatMap)

    return [(charts, list(run)) for charts, run in itertools.groupby(items, is_chart)]


def describe(chart: Plot | HeatMap) -> str:
    """Alternative text, which adds to the caption rather than repeating it."""
    if isinstance(chart, HeatMap):
        return f"Heat map of {chart.value_label} by {chart.x_label} and {chart.y_label}."
    labels = "; ".join(series.label for series in chart.series)
    return f"Plot of {chart.y_label} against {chart.x_label} for: {labels}."


def strip_png(row: GalleryRow) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image_strip(row)).save(buffer, "png")
    return buffer.getvalue()


def data_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
