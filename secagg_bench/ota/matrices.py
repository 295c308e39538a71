"""Choosing and building the compression matrix."""

import functools

from secagg_bench.base.checks import check_choice, check_count
from secagg_bench.base.errors import InputError
from secagg_bench.linear.compression import Compression, Identity
from secagg_bench.linear.dense import gaussian_matrix, optimised_matrix
from secagg_bench.ota.harmonic import HarmonicFrame

KINDS = ("gaussian", "harmonic", "dense", "identity")
POWERS = ("equal", "paper")
# At d/s = 2 this gives the singular value 141.42 that the paper reports for W*.
PAPER_COLUMN_NORM = 100.0


def build_matrix(
    kind: str, rows: int, columns: int, *, power: str = "equal", seed: int = 0
) -> Compression:
    """The Gaussian A, W* as a harmonic frame or from the dense optimiser, or no matrix.

    `power` scales W* only: "equal" gives it the power of A, and "paper" columns of norm 100.
    """
    check_choice("matrix", kind, KINDS)
    check_choice("power", power, POWERS)
    check_count("rows", rows)
    check_count("columns", columns)
    check_count("seed", seed, at_least=0)
    if rows > columns:
        raise InputError(
            f"A matrix of {rows:,} rows would expand {columns:,} entries, not compress them. "
            "Use a compression of at least 1."
        )
    entry_power = PAPER_COLUMN_NORM**2 / rows if power == "paper" and kind != "gaussian" else 1.0
    return _build(kind, int(rows), int(columns), float(entry_power), int(seed))


@functools.lru_cache(maxsize=6)
def _build(kind: str, rows: int, columns: int, entry_power: float, seed: int) -> Compression:
    if kind == "identity":
        return Identity(columns)
    if kind == "gaussian":
        return gaussian_matrix(rows, columns, seed)
    build = HarmonicFrame if kind == "harmonic" else optimised_matrix
    return build(rows, columns, entry_power, seed)
