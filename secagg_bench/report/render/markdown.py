"""The report in GitHub's Markdown."""

import re
from collections.abc import Sequence

from secagg_bench.report.document import (
    Bullets,
    Code,
    Document,
    Key,
    Paragraph,
    Scale,
    Table,
    TableCell,
)
from secagg_bench.report.render.numerals import as_cell
from secagg_bench.report.render.outline import Exhibit, Item, Part
from secagg_bench.report.render.tables import STRONG, columns_of, rows_of
from secagg_bench.report.render.text import marked, one_line

_MARKUP = re.compile(
    r"""[\\`*\[\]<>|~&\#]
    | (?<![^\W_])_ | _(?![^\W_])      # an underscore inside a word is already plain
    | ^[-+]                           # a bullet or a rule
    | :(?=//) | (?<=www)\.            # a bare address would become a link""",
    re.VERBOSE,
)
_RULES = {"left": ":--", "center": ":-:", "right": "--:"}


def markdown_page(document: Document, parts: Sequence[Part]) -> str:
    chunks = [f"# {_escape(document.title)}", _escape(document.summary)]
    if document.links:
        chunks.append("Data: " + ", ".join(f"[{name}]({name})" for name in document.links))
    for part in parts:
        items = [*map(_item, part.items)]
        if part.folded:
            items = ["<details><summary>Show</summary>", *items, "</details>"]
        chunks += [f"## {_escape(part.title)}", *items]
    return "\n\n".join(filter(None, chunks)) + "\n"


def _escape(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(text))
    escaped = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)  # a numbered list
    # GitHub looks for mathematics after it has removed backslashes.
    return escaped.replace("$", "<span>$</span>")


def _item(item: Item) -> str:
    match item:
        case Paragraph(text, lead):
            return f"<b>{_escape(lead)}</b> " * bool(lead) + _escape(text)
        case Bullets(items):
            return "\n".join(f"- {_escape(text)}" for text in items)
        case Code(text):
            fence = "`" + max(["``", *re.findall("`+", text)], key=len)
            return f"{fence}\n{text.rstrip()}\n{fence}"
        case Key(entries):
            return "\n".join(
                f"- <b>{_escape(as_cell(term).text)}</b>: {_escape(line)}" for term, line in entries
            )
        case Scale(steps):
            return f"From the worst to the best: {'; '.join(map(_cell, steps))}."
        case Exhibit():
            return _exhibit(item)


def _exhibit(exhibit: Exhibit) -> str:
    block = exhibit.block
    links = ", ".join(f"[{name}]({path})" for name, path in exhibit.downloads.items())
    caption = f"**{exhibit.label}.** {_escape(block.caption)} ({links})"
    if not isinstance(block, Table):
        return f"![{exhibit.label}]({exhibit.stem}.png)\n\n{caption}"
    grid = _grid(block)
    if block.folded:
        grid = f"<details><summary>All {len(block.rows)} rows</summary>\n\n{grid}\n\n</details>"
    return f"{caption}\n\n{grid}"


def _grid(table: Table) -> str:
    columns = columns_of(table)
    rows = [
        [_escape(heading) for heading in table.header],
        [_RULES[column.alignment] for column in columns],
        *([_cell(cell) for cell in row] for row in rows_of(columns)),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: TableCell) -> str:
    text = marked(cell.runs, _escape, "<ins>@</ins>")
    if text and cell.tone in STRONG:
        text = f"**{text}**"
    if cell.rank:
        text = f"({cell.rank}) {text}"
    return f"{text}<br><sub>{_escape(cell.note)}</sub>" if cell.note else text
