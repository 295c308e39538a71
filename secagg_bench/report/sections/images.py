"""Private images above the reconstructions matched to them."""

import numpy as np
import pandas as pd

from secagg_bench.report.document import Gallery, GalleryRow
from secagg_bench.report.frames import groups, mean_of, value_text
from secagg_bench.report.sections.exposure import attacked, worst_cells
from secagg_bench.results.table import StoredRun


def galleries(results: StoredRun, frame: pd.DataFrame, name: str) -> list[Gallery]:
    """For each adversary, private images above her reconstructions under each scheme."""
    if (frame := attacked(frame)).empty:
        return []
    cells = worst_cells(results, frame)[0]
    return [
        shown
        for attack in dict.fromkeys(attack for _, attack in cells)
        for shown in _gallery(
            results,
            {scheme: rows for (scheme, hers), rows in cells.items() if hers == attack},
            f"{name}-{attack}",
            attack,
        )
    ]


def gallery(
    results: StoredRun, frame: pd.DataFrame, name: str, about: str, *keys: str
) -> list[Gallery]:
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
) -> list[Gallery]:
    shown, private = [], None
    for label, rows in cells.items():
        if not (images := results.trials[rows["cell"].iloc[0]][0].gallery):
            continue
        if private is None or not np.array_equal(private, images["private"]):
            private = images["private"]
            shown.append(GalleryRow("private", private))
        share = mean_of(rows, "images_identified")
        shown.append(GalleryRow(f"{label} ({share})", images["recovered"]))
    caption = (
        f"{about}: the first trial's first images, above the reconstructions matched to them. "
        "The matching uses the truth, so a blurred image of the right class shows nothing. In "
        "brackets: identified."
    )
    return [Gallery(name, caption, shown)] if shown else []
