"""What one trial leaves behind."""

from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

from secagg_bench.base.cache import Arrays

Row: TypeAlias = dict[str, Any]
WITHHELD = "withheld gallery"  # an empty series, which says that there was one


@dataclass(frozen=True)
class Measured:
    """`row` goes into results.csv; `series` and the `gallery` of records are for figures."""

    row: Row
    series: dict[str, list[Row]] = field(default_factory=dict)
    gallery: Arrays = field(default_factory=dict)

    def without_records(self) -> Self:
        """Only the gallery may hold any."""
        marked: dict[str, list[Row]] = self.series | {WITHHELD: []}
        return replace(self, series=marked, gallery={}) if self.gallery else self
