"""Colours, markers and dashes that tell series apart for every reader, and in grey."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from secagg_bench.report.document import Series

# From Okabe and Ito's and Paul Tol's colour-blind-safe sets, without those too pale for a line.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#332288"),
    *("#56B4E9", "#882255", "#999933", "#000000", "#44AA99", "#AA4499"),
)
_MARKERS = "os^DvPX*<>ph"
_LINE_DASHES = ((), (6, 1.2), (1, 1), (5, 1, 1, 1))
_REFERENCE_DASHES = ((5, 2.5), (1.2, 2), (6, 2, 1.2, 2), (10, 3), (5, 2, 1.2, 2, 1.2, 2), (2.5, 4))
_REFERENCE_COLOUR = "#444444"


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    dashes: tuple[float, ...]
    hollow: bool = False


class Palette:
    """Remembers each label's look, so that it stays the same through a document."""

    def __init__(self) -> None:
        self._slots: dict[str, int] = {}

    def looks(self, plotted: Sequence[Series]) -> list[Look]:
        """One look per series. A group takes the colour of its first measured series."""
        measured = [series for series in plotted if series.style != "reference"]
        leaders: dict[str, str] = {}
        for series in (*measured, *plotted):
            if series.group is not None:
                leaders.setdefault(series.group, series.label)
        slots = self._assign([*(series.label for series in measured), *leaders.values()])

        looks, references = [], 0
        for series in plotted:
            leader = series.label if series.group is None else leaders[series.group]
            colour = _COLOURS[slots[leader]] if leader in slots else _REFERENCE_COLOUR
            if series.style == "reference":
                dashes = _REFERENCE_DASHES[references % len(_REFERENCE_DASHES)]
                looks.append(Look(colour, "", dashes))
                references += 1
            else:
                slot = slots[series.label]
                # Beside a reference, dashes must mean "not measured".
                dash = slot % len(_LINE_DASHES) if len(measured) == len(plotted) else 0
                looks.append(Look(colour, _MARKERS[slot], _LINE_DASHES[dash], slot % 2 == 1))
        return looks

    def _assign(self, labels: Sequence[str]) -> dict[str, int]:
        """Known labels keep their slot unless two collide; the rest get the least used one."""
        slots: dict[str, int] = {}
        for label in labels:
            if label in self._slots and self._slots[label] not in slots.values():
                slots[label] = self._slots[label]
        for label in labels:
            if label not in slots:
                here, before = Counter(slots.values()), Counter(self._slots.values())
                slots[label] = min((here[n], before[n], n) for n in range(len(_COLOURS)))[-1]
                self._slots.setdefault(label, slots[label])
        return slots
