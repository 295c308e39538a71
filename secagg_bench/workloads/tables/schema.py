"""How a table's columns become a model's inputs, and come back out of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Floats, Integers

GAP = "(empty)"


@dataclass(frozen=True)
class Numbers:
    """A standardised value and, if the column has gaps, a flag for a gap, whose value is 0."""

    name: str
    mean: float
    deviation: float
    low: float  # standardised, like `high`
    high: float
    gaps: bool

    @property
    def width(self) -> int:
        return 1 + self.gaps

    def encode(self, values: Floats) -> Floats:
        gaps = np.isnan(values)
        standard = np.where(gaps, 0, (values - self.mean) / self.deviation)
        return np.column_stack([standard, gaps]) if self.gaps else standard[:, None]

    def read(self, inputs: Floats) -> Floats:
        """Standardised values, or NaN, from this column's (rows, width) rough inputs."""
        gap = (inputs[:, 1:] > 0.5).any(axis=1)
        return np.where(gap, np.nan, inputs[:, 0].clip(self.low, self.high))

    def snap(self, inputs: Floats) -> Floats:
        return self.encode(self.mean + self.deviation * self.read(inputs).astype(float))

    def text(self, value: float) -> str:
        """To a thousandth of the deviation."""
        places = max(0, int(np.ceil(-np.log10(self.deviation / 1000))))
        shown = round(self.mean + self.deviation * value, places) + 0
        return GAP if np.isnan(value) else f"{shown:.15g}"


@dataclass(frozen=True)
class Categories:
    """One input for each category, of which one is 1."""

    name: str
    names: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.names)

    def encode(self, codes: Integers) -> Floats:
        return np.eye(self.width, dtype=np.float32).take(codes, axis=0)

    def read(self, inputs: Floats) -> Floats:
        return np.asarray(inputs.argmax(axis=1), float)

    def snap(self, inputs: Floats) -> Floats:
        return self.encode(inputs.argmax(axis=1))

    def text(self, value: float) -> str:
        return self.names[int(value)]


@dataclass(frozen=True)
class Schema:
    """It is public, as the preprocessing that all clients share must be."""

    columns: tuple[Numbers | Categories, ...]
    label: Numbers | Categories
    hidden: int | None = None  # the place of the column that the attacker infers

    def spans(self) -> Iterator[tuple[Numbers | Categories, slice]]:
        """Each column, and where its inputs lie."""
        end = 0
        for column in self.columns:
            yield column, slice(end, end := end + column.width)

    def snap(self, inputs: Floats) -> Floats:
        """The valid (rows, inputs) that are nearest to rough ones."""
        parts = [column.snap(inputs[:, span]) for column, span in self.spans()]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def fields(self, inputs: Floats, labels: Integers) -> Floats:
        """(rows, columns + 1): standardised numbers, the codes of categories, and the label."""
        return np.column_stack([*(one.read(inputs[:, span]) for one, span in self.spans()), labels])

    def texts(self, fields: Floats) -> list[list[str]]:
        """Infinity stands for no guess."""
        columns = (*self.columns, self.label)
        return [
            [
                "" if np.isinf(value) else one.text(value)
                for one, value in zip(columns, row, strict=True)
            ]
            for row in fields
        ]
