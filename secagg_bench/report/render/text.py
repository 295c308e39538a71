"""Plain text made safe for spreadsheets, file names and single lines."""

import re
import unicodedata
from collections.abc import Callable, Iterable

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def csv_text(frame: pd.DataFrame) -> str:
    """The frame as CSV, with an apostrophe before any text that a spreadsheet would run."""
    safe = frame.astype(object).rename(columns=_inert)
    for position, (_, column) in enumerate(frame.items()):
        if pd.api.types.is_numeric_dtype(column):
            safe.isetitem(position, column.array)
        else:
            safe.isetitem(position, pd.array([_inert(cell) for cell in column], dtype=object))
    return safe.to_csv(index=False, lineterminator="\n")


def _inert(cell: object) -> object:
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    # Some versions of the csv module leave a bare carriage return unquoted, which starts a row.
    text = re.sub(r"\r\n?", "\n", cell).encode(errors="replace").decode()
    return f"'{text}" if _FORMULA.match(text) else text


def one_line(text: str) -> str:
    """The text with each run of white space and control characters as one space."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def marked(runs: Iterable[tuple[str, bool]], escape: Callable[[str], str], mark: str) -> str:
    """Escaped runs of text, the marked ones in place of the @ in `mark`. Spaces between stay."""
    parts = []
    for text, wrong in runs:
        inner = mark.replace("@", escape(text)) if wrong else escape(text)
        parts.append(" " * text[0].isspace() + inner + " " * text[-1].isspace())
    return one_line("".join(parts))


def code_point(character: str) -> str:
    """What stands in for a character that a font lacks, so that names stay distinct."""
    return f"[U+{ord(character):04X}]"


def unique_slug(name: str, taken: set[str]) -> str:
    """A form of `name` fit for a file name or an anchor, which is then added to `taken`."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    base = re.sub(r"[^a-z0-9_]+", "-", letters)[:80].strip("-_") or "untitled"
    slug, copies = base, 1
    while slug in taken:
        copies += 1
        slug = f"{base}-{copies}"
    taken.add(slug)
    return slug
