"""Taking known images out of sums that hold several, which may leave another image alone."""

import numpy as np

from secagg_bench.base.arrays import Flags, Floats

LEVELS = 255  # of an 8-bit pixel


def on_grid(pixels: Floats) -> Flags:
    """Whether each (..., pixels) image has 8-bit values, as a blend of images almost never has."""
    levels = LEVELS * pixels
    return np.asarray(np.abs(levels - np.rint(levels).clip(0, LEVELS)).max(axis=-1) < 0.25)


def peel(rows: Floats, triggers: Floats) -> tuple[Floats, Floats]:
    """Rows that each hold one distinct image, and what is left of the others.

    A row of (units, pixels + 1) sums weight·(image, 1) over the images that fire its unit, which
    are those whose product with its row of `triggers` is positive.
    """
    rows, floor = rows.copy(), 1e-3 * np.abs(rows).max()
    alone: dict[bytes, Floats] = {}
    changed = np.ones(len(rows), bool)
    while changed.any():
        units = np.flatnonzero(changed & (np.abs(rows[:, -1]) > floor))
        singles = rows[units[on_grid(rows[units, :-1] / rows[units, -1:])]]
        changed[:] = False
        for row in singles:
            levels = np.rint(LEVELS * row / row[-1]).astype(np.uint8)
            if levels.tobytes() not in alone:
                image = levels / LEVELS
                alone[levels.tobytes()] = clean = image * (row @ image) / (image @ image)
                fired = triggers @ image > 0
                rows[fired] -= clean
                changed |= fired
    found = np.reshape(list(alone.values()), (-1, rows.shape[1]))
    return found, rows[np.abs(rows).max(axis=1) > floor]
