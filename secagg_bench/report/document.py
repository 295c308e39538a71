"""What a report says, apart from how it looks. Every string is plain text, never markup."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from secagg_bench.base.arrays import Floats
from secagg_bench.base.column import Column
from secagg_bench.base.errors import InputError

# From the worst to the best, and then one for what does not count.
Tone: TypeAlias = Literal[
    "severe", "grave", "warning", "notable", "mild", "neutral", "guarded", "calm", "muted"
]
Values: TypeAlias = Sequence[float] | Floats
PLAIN = Column("", "", unit="signed")


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""  # words in bold before it


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


def bullets(items: Iterable[str]) -> list[Bullets]:
    """A list, if there is anything to list."""
    return [Bullets(listed)] if (listed := list(items)) else []


@dataclass(frozen=True)
class Code:
    """Text shown in a fixed-width font with its line breaks kept."""

    text: str


@dataclass(frozen=True)
class TableCell:
    """A table entry in words, with a smaller second line. It sorts by `value`, if it has one.

    `tone` colours the background, so `text` must carry the same meaning without it.
    """

    text: str
    value: float | None = None
    note: str = ""
    tone: Tone | None = None
    marks: Sequence[tuple[int, int]] = ()  # the starts and ends in `text` of what is wrong
    rank: int = 0  # on a `Scale`, shown as a badge
    more: Sequence[str] = ()  # lines that show when it is opened, on screen
    is_number: bool = False  # it was written from a `Number`

    @property
    def runs(self) -> list[tuple[str, bool]]:
        """The text in order, cut where marks start and end, with whether each part is marked."""
        cuts = [0, *itertools.chain(*self.marks), len(self.text)]
        parts = enumerate(itertools.pairwise(cuts))
        return [(self.text[start:end], at % 2 == 1) for at, (start, end) in parts if start < end]


@dataclass(frozen=True)
class Number:
    """A table entry that stays a value until it is written, above its `note` or its `interval`."""

    value: float
    column: Column = PLAIN
    interval: tuple[float, float] | None = None
    note: str = ""


Entry: TypeAlias = Number | TableCell | str


@dataclass(frozen=True)
class Table:
    """Rows named by their first `keys` cells. A `folded` table starts closed on screen."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    folded: bool = False
    keys: int = 1

    def __post_init__(self) -> None:
        if len(self.header) == 0 or any(len(row) != len(self.header) for row in self.rows):
            raise InputError(f"Table {self.name!r} needs a header and one cell per heading a row.")


@dataclass(frozen=True)
class Series:
    """Points with optional intervals from `low` to `high`. Strings in `x` are categories.

    A "reference" is a thin dashed line, for a bound or a control. The `group`, or else the
    `label`, sets the colour and marker.
    Points that an axis cannot show (NaN, infinite, or not
    positive on a log scale) are left out of the picture and kept in its CSV.
    """

    label: str
    x: Values | Sequence[str]
    y: Values
    low: Values | None = None
    high: Values | None = None
    style: Literal["line", "points", "reference"] = "line"
    group: str | None = None
    theory: Values | None = None  # what a formula gives at each x, drawn as a line

    def __post_init__(self) -> None:
        columns = (self.y, self.low, self.high, self.theory)
        if any(column is not None and len(column) != len(self.x) for column in columns):
            raise InputError(f"Series {self.label!r} needs one entry per x in each of its columns.")
        if (self.low is None) != (self.high is None):
            raise InputError(f"Series {self.label!r} needs both low and high, or neither.")


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    x_log: bool = False
    y_log: bool = False


@dataclass(frozen=True)
class HeatMap:
    """`values` is (len(y), len(x)), with NaN where missing. The first row is drawn on top."""

    name: str
    caption: str
    x_label: str
    y_label: str
    value_label: str
    x: Sequence[str]
    y: Sequence[str]
    values: Sequence[Sequence[float]] | Floats

    def __post_init__(self) -> None:
        if np.size(self.values) == 0 or np.shape(self.values) != (len(self.y), len(self.x)):
            raise InputError(f"Heat map {self.name!r} needs one row per y and one column per x.")


@dataclass(frozen=True)
class GalleryRow:
    """`pixels` is (images, channels, height, width), with 1 or 3 channels."""

    label: str
    pixels: NDArray[np.uint8]

    def __post_init__(self) -> None:
        pixels = self.pixels
        if pixels.dtype != np.uint8 or pixels.ndim != 4 or pixels.shape[1] not in (1, 3):
            raise InputError(
                f"Gallery row {self.label!r} needs uint8 pixels of shape (images, 1 or 3, height, "
                f"width), not {pixels.dtype} of shape {pixels.shape}."
            )


@dataclass(frozen=True)
class Gallery:
    name: str
    caption: str
    rows: Sequence[GalleryRow]


@dataclass(frozen=True)
class Key:
    """Terms with a line each. A term given as a cell is shown on its tone, as in a table."""

    entries: Sequence[tuple[TableCell | str, str]]


@dataclass(frozen=True)
class Scale:
    """The key to the ranks and tones of the table before it."""

    steps: Sequence[TableCell]


Prose: TypeAlias = Paragraph | Bullets | Code | Key | Scale  # has no number, and no files
Block: TypeAlias = Prose | Table | Plot | HeatMap | Gallery


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    own_page: bool = False  # in print; its paragraphs are then headings
    folded: bool = False  # on screen


@dataclass(frozen=True)
class Document:
    """Its first section is its first screen."""

    title: str
    summary: str
    sections: Sequence[Section]
    links: Sequence[str] = ()  # to files that lie beside the report
    subjects: Sequence[str] = ()  # of series, whose looks are the same in every report
