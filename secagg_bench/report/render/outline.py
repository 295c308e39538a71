"""The numbers, file names and arrangements on which all formats agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from secagg_bench.report.document import (
    Block,
    Document,
    Gallery,
    GalleryRow,
    HeatMap,
    Plot,
    Prose,
    Table,
)
from secagg_bench.report.render.text import unique_slug


@dataclass(frozen=True)
class Exhibit:
    """A table or figure with its label ("Table 2") and its files' path without the suffix."""

    block: Table | Plot | HeatMap | Gallery
    label: str
    stem: str

    @property
    def downloads(self) -> dict[str, str]:
        """The paths of its files for a paper, by the name of their format."""
        if isinstance(self.block, Table):
            return {"LaTeX": f"{self.stem}.tex", "CSV": f"{self.stem}.csv"}
        data = {} if isinstance(self.block, Gallery) else {"CSV": f"{self.stem}.csv"}
        return {"PDF": f"{self.stem}.pdf"} | data


Item: TypeAlias = Prose | Exhibit


@dataclass(frozen=True)
class Part:
    """A section with its anchor, and its tables and figures numbered."""

    title: str
    anchor: str
    items: Sequence[Item]
    own_page: bool
    folded: bool


def outline(document: Document) -> list[Part]:
    anchors: set[str] = set()
    names: dict[str, set[str]] = {"table": set(), "figure": set()}

    def place(block: Block) -> Item:
        if isinstance(block, Prose):
            return block
        kind = "table" if isinstance(block, Table) else "figure"
        slug = unique_slug(block.name, names[kind])
        return Exhibit(block, f"{kind.title()} {len(names[kind])}", f"{kind}s/{slug}")

    return [
        Part(
            one.title,
            unique_slug(one.title, anchors),
            [*map(place, one.blocks)],
            one.own_page,
            one.folded,
        )
        for one in document.sections
    ]


def image_strip(row: GalleryRow) -> NDArray[np.uint8]:
    """The images side by side with a white line after each: (height, width), or that by 3."""
    spaced = np.pad(row.pixels, [(0, 0), (0, 0), (0, 0), (0, 1)], constant_values=255)
    strip = np.concatenate(list(spaced.transpose(0, 2, 3, 1)), axis=1)
    return strip[..., 0] if strip.shape[2] == 1 else strip
