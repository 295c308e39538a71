"""Private records beside the reconstructions matched to them, in the data's own form."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from secagg_bench.base.cache import Arrays
from secagg_bench.report.document import Block, Gallery, GalleryRow, Paragraph, Table, TableCell
from secagg_bench.report.frames import groups, listed, mean_of, value_text
from secagg_bench.report.sections.exposure import attacked, worst_cells
from secagg_bench.results.table import StoredRun

BLIND = "guess without the view"


@dataclass(frozen=True)
class Shown:
    """A cell's trials, and the `private` and `recovered` records of its first."""

    label: str
    trials: pd.DataFrame
    arrays: Arrays


def galleries(results: StoredRun, frame: pd.DataFrame, name: str) -> list[Block]:
    """For each adversary, private records beside the reconstructions under each scheme."""
    if (frame := attacked(frame)).empty:
        return []
    cells = worst_cells(results, frame)[0]
    return [
        shown
        for attack in dict.fromkeys(attack for _, attack in cells)
        for shown in _gallery(
            results,
            {scheme: rows for (scheme, own), rows in cells.items() if own == attack},
            f"{name}-{attack}",
            attack,
        )
    ]


def gallery(
    results: StoredRun, frame: pd.DataFrame, name: str, about: str, *keys: str
) -> list[Block]:
    """One gallery, with a row for each setting of `keys`."""

    def label(rows: pd.DataFrame) -> str:
        values = {key.rpartition(".")[2]: rows[key].tolist()[0] for key in keys}
        return ", ".join(
            value if isinstance(value, str) else f"{key}={value_text(value)}"
            for key, value in values.items()
        )

    return _gallery(results, {label(rows): rows for _, rows in groups(frame, *keys)}, name, about)


def _gallery(
    results: StoredRun, cells: dict[str, pd.DataFrame], name: str, about: str
) -> list[Block]:
    forms: dict[object, list[Shown]] = {}
    unsought: dict[str, list[str]] = {}
    for label, rows in cells.items():
        first = results.trials[rows["cell"].iloc[0]][0]
        if arrays := first.gallery:
            form = arrays["private"].dtype.kind, *arrays.get("fields", ())
            forms.setdefault(form, []).append(Shown(label, rows, arrays))
        if first.row["status"] == "ok" and first.row["reason"]:
            unsought.setdefault(first.row["reason"], []).append(label)
    blocks: list[Block] = [_drawn(shown, name, about) for shown in forms.values()]
    return blocks + [Paragraph(f"{about} on {listed(who)}: {why}") for why, who in unsought.items()]


def _drawn(cells: list[Shown], name: str, about: str) -> Block:
    """Each kind of data stores its gallery in one of these forms."""
    if "wrong" not in cells[0].arrays:
        return _images(cells, name, about)
    return (_rows if "fields" in cells[0].arrays else _texts)(cells, name, about)


def _by_private(cells: list[Shown]) -> Iterator[list[Shown]]:
    """Runs of cells that show the same private records."""
    start = 0
    for at, cell in enumerate([*cells[1:], None], 1):
        if not (cell and np.array_equal(cell.arrays["private"], cells[start].arrays["private"])):
            yield cells[start:at]
            start = at


def _images(cells: list[Shown], name: str, about: str) -> Gallery:
    """From uint8 pixels."""
    rows = []
    for run in _by_private(cells):
        rows.append(GalleryRow("private", run[0].arrays["private"]))
        if "guessed" in run[0].arrays:
            rows.append(GalleryRow(BLIND, run[0].arrays["guessed"]))
        for cell in run:
            share = mean_of(cell.trials, "records_exact")
            rows.append(GalleryRow(f"{cell.label} ({share})", cell.arrays["recovered"]))
    caption = (
        f"{about}: the first trial's first images, above the reconstructions matched to them. "
        "The matching uses the truth, so an image that looks like the average of its class shows "
        "no leak. In brackets: the share copied exactly."
    )
    return Gallery(name, caption, rows)


def _rows(cells: list[Shown], name: str, about: str) -> Table:
    """From (records, fields) strings, the names of the `fields`, and which are `wrong`."""
    rows: list[list[TableCell | str]] = []
    for run in _by_private(cells):
        for at, private in enumerate(run[0].arrays["private"].tolist()):
            rows.append([f"Private row {at + 1}", *private])
            if "guessed" in run[0].arrays:
                rows.append([BLIND, *run[0].arrays["guessed"][at].tolist()])
            for cell in run:
                fields = zip(cell.arrays["recovered"][at], cell.arrays["wrong"][at], strict=True)
                marked = [
                    TableCell(f"[{text}]", tone="muted") if wrong else TableCell(str(text))
                    for text, wrong in fields
                ]
                rows.append([f"from {cell.label}", *marked])
    caption = (
        f"{about}: the first trial's first rows, each above the reconstructions matched to it. "
        "Wrong values are in brackets. The matching uses the truth, so some are right by luck, as "
        "they are in the guess, which is the nearest of as many public rows."
    )
    return Table(name, caption, ["Row", *cells[0].arrays["fields"].tolist()], rows)


def _texts(cells: list[Shown], name: str, about: str) -> Table:
    """From (records,) private strings, and (records, pieces) recovered ones that may be `wrong`."""
    rows: list[list[TableCell | str]] = []
    for cell in cells:
        columns = (cell.arrays[key] for key in ("private", "recovered", "wrong"))
        for private, pieces, wrong in zip(*columns, strict=True):
            ends = np.cumsum([len(piece) for piece in pieces]).tolist()
            marks = [(ends[at] - len(pieces[at]), ends[at]) for at in np.flatnonzero(wrong)]
            rows.append([cell.label, str(private), TableCell("".join(pieces), marks=marks)])
    caption = (
        f"{about}: the first trial's first texts, beside the guesses matched to them, or else a "
        "sample of the words found. Wrong words are underlined. The matching uses the truth."
    )
    return Table(name, caption, ["From", "Private", "Recovered"], rows)
