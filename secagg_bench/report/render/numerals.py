"""The numbers in a table's text: their order, and one format for those of a column."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal

from secagg_bench.report.document import TableCell

_NUMERAL = r"[−+-]?(?:∞|(?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][−+-]?\d{1,3})?)"
_OPENING = re.compile(
    rf"(?P<relation>\w* ?[≈<>≤≥] ?)?(?P<number>{_NUMERAL})(?![.,]?\w)"
    rf"(?: of (?P<whole>{_NUMERAL})|(?P<unit>%| \w+))?"
)
_MOST_DIGITS, _MOST_PLACES = 9, 6  # without an exponent


def _decimal(numeral: str) -> Decimal:
    return Decimal(numeral.replace("−", "-").replace(",", "").replace("∞", "inf"))


def _scale(found: re.Match[str]) -> int:
    return 100 if found["unit"] == "%" else 1


def read_number(text: str) -> float | None:
    """The number that opens the text. "50%" and "1 of 2" are both a half."""
    if not (found := _OPENING.match(text)):
        return None
    whole = float(_decimal(found["whole"] or "1")) or 1
    return float(_decimal(found["number"])) / whole / _scale(found)


def sort_key(cell: TableCell) -> float | None:
    if cell.value is None:
        return read_number(cell.text)
    return None if math.isnan(cell.value) else float(cell.value)


def common_format(numerals: Sequence[str]) -> Callable[[float], str]:
    """Writes numbers as finely as the finest of these, with an exponent on all or on none."""
    shown = [one for one in map(_decimal, numerals) if one.is_finite()] or [Decimal()]
    places = max(0, *(-int(one.as_tuple().exponent) for one in shown))
    whole = max(one.adjusted() + 1 for one in shown)
    form = f"z,.{places}f"
    if places > _MOST_PLACES or whole + places > _MOST_DIGITS:
        form = f"z.{min(max(len(one.normalize().as_tuple().digits) for one in shown), 4) - 1}e"
    return lambda value: format(value, form).replace("inf", "∞").replace("-", "−")


def in_one_format(cells: Sequence[TableCell]) -> list[TableCell]:
    """A column whose numbers of one unit are written alike, with their intervals as notes.

    Only a number that is its cell's `value` is written again, since further digits are known.
    """
    by_unit: dict[str | None, dict[int, re.Match[str]]] = {}
    for row, cell in enumerate(cells):
        found = _OPENING.match(cell.text)
        if found and cell.value is not None and not (found["whole"] or cell.marks):
            shown = _decimal(found["number"])
            rounding = 10.0 ** int(shown.as_tuple().exponent) if shown.is_finite() else 0
            if math.isclose(cell.value * _scale(found), shown, rel_tol=0.05, abs_tol=rounding):
                by_unit.setdefault(found["unit"], {})[row] = found
    written = list(cells)
    for rows in by_unit.values():
        write = common_format([found["number"] for found in rows.values()])
        for row, found in rows.items():
            written[row] = _rewritten(cells[row], found, write)
    return written


def _rewritten(cell: TableCell, found: re.Match[str], write: Callable[[float], str]) -> TableCell:
    assert cell.value is not None
    start, end = found.span("number")
    sign = "+" if found["number"].startswith("+") else ""
    text = cell.text[:start] + sign + write(cell.value * _scale(found)) + cell.text[end:]
    low, high = (write(one * _scale(found)) for one in cell.interval or (0, 0))
    return replace(cell, text=text, note=cell.note or ("" if low == high else f"{low} to {high}"))
