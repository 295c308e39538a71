"""Turn a Document into the files of a report, knowing nothing of schemes or attacks."""

from secagg_bench.report.document import Document, Gallery, Table
from secagg_bench.report.render.data import data_frame
from secagg_bench.report.render.html import html_page
from secagg_bench.report.render.latex import latex_table
from secagg_bench.report.render.markdown import markdown_page
from secagg_bench.report.render.outline import Exhibit, outline
from secagg_bench.report.render.text import csv_text


def render(document: Document) -> dict[str, bytes]:
    """Every file of the report by relative path. Equal documents give equal bytes."""
    # Matplotlib is slow to import, and those who only want `csv_text` should not wait for it.
    from secagg_bench.report.render.figures import figure_files

    parts = outline(document)
    exhibits = [item for part in parts for item in part.items if isinstance(item, Exhibit)]
    figures = figure_files(exhibits, document.subjects)
    texts = {
        "report.html": html_page(document, parts, figures),
        "report.md": markdown_page(document, parts),
    }
    for exhibit in exhibits:
        if isinstance(exhibit.block, Table):
            texts[f"{exhibit.stem}.tex"] = latex_table(exhibit.block)
        if not isinstance(exhibit.block, Gallery):
            texts[f"{exhibit.stem}.csv"] = csv_text(data_frame(exhibit.block))
    return {path: text.encode(errors="replace") for path, text in texts.items()} | figures
