"""What a scheme that protects single records needs of a client: their gradients, one by one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.errors import InputError, NotApplicable

NO_RECORDS = (
    "record_dp clips each record's gradient, and these updates come without their records. Use a "
    "workload with data, or local_dp, which protects a whole update."
)


class RecordsUnfit(InputError, NotApplicable):
    """There are no gradients of single records. A sweep skips the cell."""


@dataclass(frozen=True)
class Holding:
    count: int  # of its records, which is public
    # From their places, the (d,) sum of the earlier steps and a seed, to (records, d) blocks.
    gradients: Callable[[Integers, Floats, int], Iterable[Floats]]

    @classmethod
    def of_canary(cls, count: int, gradient: Floats) -> "Holding":
        """Its first record has this (d,) gradient, and the others have none."""
        return cls(count, lambda rows, *_: [gradient[None]] if 0 in rows else [])


def clipped_sum(blocks: Iterable[Floats], norm: float) -> Floats:
    """Of the rows, each cut to `norm`. One that is not finite counts as zero: it would show."""
    total: Floats = np.zeros(1)
    for block in blocks:
        rows = np.where(np.isfinite(block), block, 0).astype(float)
        total = total + norm / np.maximum(np.linalg.norm(rows, axis=1), norm) @ rows
    return total
