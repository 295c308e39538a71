"""What one trial leaves behind."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from secagg_bench.cache import Arrays

Row: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Measured:
    """`row` goes into results.csv; `series` and the `gallery` of records are for figures."""

    row: Row
    series: dict[str, list[Row]] = field(default_factory=dict)
    gallery: Arrays = field(default_factory=dict)
