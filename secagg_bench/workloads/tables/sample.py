"""A table that needs no file."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from secagg_bench.base.errors import InputError
from secagg_bench.base.options import option
from secagg_bench.base.seeds import derive_rng
from secagg_bench.workloads.tables import CLIENTS, SAMPLES, TableWorkload
from secagg_bench.workloads.tables.options import TableOptions

if TYPE_CHECKING:
    from secagg_bench.workloads.tables.reader import Rows

ROWS = 4000


@dataclass(frozen=True, kw_only=True)
class SampleTable(TableWorkload):
    """Synthetic loans, with numbers, categories and gaps."""

    clients: int = option(CLIENTS, "Clients in a round.", at_least=1)
    samples: int = option(SAMPLES, "Rows that each client holds.", at_least=1)

    @property
    def public_data(self) -> bool:
        return True

    def reading(self) -> list[str]:
        return ["The sample table is synthetic: loans drawn at random.", *super().reading()]

    def files(self) -> Sequence[Path]:
        return []

    def _check_path(self) -> None:
        if self.path is not None:
            raise InputError("The sample table takes no path. For your own, use workload=table.")

    def _rows(self) -> Rows:
        return _loans(self.only(TableOptions))


@functools.lru_cache(maxsize=2)
def _loans(options: TableOptions) -> Rows:
    import pandas as pd

    from secagg_bench.workloads.tables.reader import encode_rows

    rng = derive_rng(0, "loans")
    age = rng.integers(19, 76, ROWS)
    income = np.rint(rng.lognormal(9.8 + age / 80, 0.4))
    amount = 100 * np.ceil(income * rng.uniform(0.05, 0.8, ROWS) / 100)
    frame = pd.DataFrame(
        {
            "age": age,
            "income": np.where(rng.random(ROWS) < 0.1, np.nan, income),
            "amount": amount,
            "months": rng.choice([12, 24, 36, 48, 60], ROWS),
            "purpose": rng.choice(["car", "debt", "health", "house", "study", "travel"], ROWS),
            "housing": rng.choice(["rented", "mortgaged", "owned"], ROWS, p=[0.5, 0.3, 0.2]),
            "region": rng.choice(["centre", "east", "north", "south", "west"], ROWS),
            "label": np.where(amount / income > rng.normal(0.55, 0.2, ROWS), "late", "repaid"),
        }
    )
    return encode_rows(Path("sample_table"), frame, options)
