"""One format for the numbers of a column."""

import math
from collections.abc import Callable, Iterable, Sequence
from decimal import Context, Decimal

from secagg_bench.base.column import NOTHING, SMALL_SHARE, Column
from secagg_bench.report.document import Entry, Number, TableCell

_MOST_DIGITS, _MOST_PLACES = 9, 6  # without an exponent


def common_format(rounded: Iterable[Decimal]) -> Callable[[float], str]:
    """Writes numbers as finely as the finest of these, with an exponent on all or on none."""
    shown = list(rounded) or [Decimal()]
    places = max(0, *(-int(one.as_tuple().exponent) for one in shown))
    whole = max(one.adjusted() + 1 for one in shown)
    form = f"z,.{places}f"
    if places > _MOST_PLACES or whole + places > _MOST_DIGITS:
        form = f"z.{min(max(len(one.normalize().as_tuple().digits) for one in shown), 4) - 1}e"
    return lambda value: format(value, form).replace("inf", "∞").replace("-", "−")


def significant(value: float, digits: int) -> Decimal:
    return Context(prec=digits).create_decimal(float(value))


def written(entries: Sequence[Entry]) -> list[TableCell]:
    """A column as text. Its numbers of one unit are written alike, above their intervals."""
    by_unit: dict[str, list[Decimal]] = {}
    for one in entries:
        if isinstance(one, Number):
            finite = [_rounded(one.value, one.column)] if math.isfinite(one.value) else []
            by_unit.setdefault(one.column.unit, []).extend(finite)
    formats = {unit: common_format(rounded) for unit, rounded in by_unit.items()}
    return [
        _cell(one, formats[one.column.unit]) if isinstance(one, Number) else as_cell(one)
        for one in entries
    ]


def as_cell(words: TableCell | str) -> TableCell:
    return TableCell(words) if isinstance(words, str) else words


def _rounded(value: float, column: Column) -> Decimal:
    """As finely as this number would be written alone."""
    scaled = value * column.scale
    if column.places is None:
        return significant(scaled, column.digits).normalize()
    if column.unit == "%" and 0 < value < SMALL_SHARE:
        return significant(scaled, 1)
    return Decimal(round(scaled * 10**column.places)).scaleb(-column.places)


def _cell(number: Number, write: Callable[[float], str]) -> TableCell:
    if math.isnan(number.value):
        return TableCell(NOTHING, note=number.note)
    scale = number.column.scale
    text = write(number.value * scale) + number.column.suffix * math.isfinite(number.value)
    low, high = (write(one * scale) for one in number.interval or (0, 0))
    note = number.note or ("" if low == high else f"{low} to {high}")
    return TableCell(text, number.value, note, is_number=True)
