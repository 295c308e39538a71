"""One colour and marker for each subject, that tell series apart for every reader, and in grey."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from secagg_bench.report.document import Series

# From Okabe and Ito's and Paul Tol's colour-blind-safe sets, without those too pale for a line.
_COLOURS = (
    *("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#CC3311", "#56B4E9"),
    *("#882255", "#999933", "#EE3377", "#117733", "#8C510A", "#44AA99", "#AA4499", "#332288"),
    *("#EE8866", "#666633", "#6699CC", "#777777"),
)
_MARKERS = "os^DvPX*<>phd"  # coprime in number with the colours, so that pairs do not repeat
_SLOTS = len(_COLOURS) * len(_MARKERS)
Fill = Literal["full", "none", "left", "right", "top", "bottom"]
_FILLS: tuple[Fill, ...] = ("full", "none", "left", "right", "top", "bottom")
_LINE_DASHES = ((), (6, 1.2), (1, 1), (5, 1, 1, 1))
_REFERENCE_DASHES = ((5, 2.5), (1.2, 2), (6, 2, 1.2, 2), (10, 3), (5, 2, 1.2, 2, 1.2, 2), (2.5, 4))
_REFERENCE_COLOUR = "#444444"


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    dashes: tuple[float, ...]
    fill: Fill = "full"


class Palette:
    """The looks of all series in a document's plots.

    A subject has one colour and marker, and those in `fixed` have the same in every document. The
    series of one subject differ in their markers' fill and their dashes.
    """

    def __init__(self, plots: Iterable[Sequence[Series]], fixed: Sequence[str] = ()) -> None:
        coloured = [[one for one in plot if _is_coloured(one)] for plot in plots]
        subjects = [[*map(_subject, plot)] for plot in coloured]
        self._slots = {
            name: at for at, name in enumerate(fixed) if any(name in s for s in subjects)
        }
        for name in itertools.chain(*subjects):
            if name not in self._slots:
                self._slots[name] = self._free_slot(_beside(name, subjects))
        namesakes = [
            [one.label for one in plot if _subject(one) == name and one.style != "reference"]
            for plot, names in zip(coloured, subjects, strict=True)
            for name in dict.fromkeys(names)
        ]
        self._variants: dict[str, int] = {}
        for label in dict.fromkeys(itertools.chain(*namesakes)):
            taken = {self._variants.get(other) for other in _beside(label, namesakes)}
            self._variants[label] = next(n for n in itertools.count() if n not in taken)

    def _free_slot(self, neighbours: set[str]) -> int:
        """An unused one, whose colour is the rarest beside it and then in the document."""
        near = [slot for name, slot in self._slots.items() if name in neighbours]
        used = list(self._slots.values())
        here, anywhere = (Counter(slot % len(_COLOURS) for slot in one) for one in (near, used))
        markers = {slot % len(_MARKERS) for slot in near}

        def crowding(slot: int) -> tuple[int, ...]:
            colour = slot % len(_COLOURS)
            return slot in used, here[colour], slot % len(_MARKERS) in markers, anywhere[colour]

        return min(range(1, _SLOTS), key=crowding)

    def looks(self, plotted: Sequence[Series]) -> list[Look]:
        dashes = itertools.cycle(_REFERENCE_DASHES)
        # Beside a reference, dashes must mean "not measured".
        solid = any(series.style == "reference" for series in plotted)
        looks = []
        for series in plotted:
            slot = self._slots[_subject(series)] if _is_coloured(series) else None
            colour = _REFERENCE_COLOUR if slot is None else _COLOURS[slot % len(_COLOURS)]
            if slot is None or series.style == "reference":
                looks.append(Look(colour, "", next(dashes)))
                continue
            variant = self._variants[series.label]
            line = _LINE_DASHES[0 if solid else variant % len(_LINE_DASHES)]
            marker = _MARKERS[slot % len(_MARKERS)]
            looks.append(Look(colour, marker, line, _FILLS[variant % len(_FILLS)]))
        return looks


def _subject(series: Series) -> str:
    return series.group or series.label


def _is_coloured(series: Series) -> bool:
    return series.style != "reference" or series.group is not None


def _beside(name: str, plots: Iterable[Sequence[str]]) -> set[str]:
    return {other for plot in plots if name in plot for other in plot}
