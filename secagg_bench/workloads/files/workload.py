"""The workloads that replay recorded updates."""

from __future__ import annotations

import functools
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from secagg_bench.arrays import Flags, Floats
from secagg_bench.checks import check_memory
from secagg_bench.errors import InputError, NotApplicable
from secagg_bench.updates import check_weights, stack_updates
from secagg_bench.workloads.base import Cohort, Size, Workload
from secagg_bench.workloads.files.layout import Layout, find_layout
from secagg_bench.workloads.files.readers import Stored, check_path, digest_files

if TYPE_CHECKING:
    from torch import nn

LIMITS = {"rounds": 100_000, "clients": 1_000_000, "entries per update": 2**31 - 1}


@dataclass(frozen=True, kw_only=True)
class RecordedCohort(Cohort):
    recorded: Floats  # (rounds, clients, d); a single round stands for every round

    def updates(
        self,
        clients: Sequence[int],
        round_index: int = 0,
        models: Sequence[nn.Module] | None = None,
    ) -> Floats:
        if models is not None:
            raise NotApplicable("Recorded updates cannot be computed again on another model.")
        if self.rounds is not None and not 0 <= round_index < self.rounds:
            raise NotApplicable(
                f"The updates cover {self.rounds} rounds, so there is no round {round_index + 1}."
            )
        chosen: Floats = self.recorded[round_index if self.rounds else 0, list(clients)]
        return chosen


@dataclass(frozen=True, eq=False)
class ArrayWorkload(Workload):
    """Anything that `stack_updates` takes, or a (rounds, clients, d) array or tensor."""

    updates: Any
    weights: Any = None

    def size(self) -> Size:
        return Size(self._cohort.clients, self._cohort.dimension)

    def draw(self, seed: int, device: str = "cpu") -> RecordedCohort:
        return self._cohort

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for array in (self._cohort.recorded, self._cohort.weights, self._cohort.integers):
            digest.update(b"none" if array is None else f"{array.dtype}{array.shape}".encode())
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @functools.cached_property
    def _cohort(self) -> RecordedCohort:
        return _record(*_stack_rounds(self.updates), self.weights)


@dataclass(frozen=True)
class FileWorkload(Workload):
    """Updates in a file, or in a folder with one file per client. See docs/workloads.md."""

    path: str | Path
    key: str | None = None  # which entry holds the updates
    counts: Sequence[float] | str | Path | None = None  # or the name of their array or file

    def __post_init__(self) -> None:
        check_path(self.path)
        if not isinstance(self.key, str | None):
            raise InputError(f"key must be the name of an array, not {self.key!r}. Quote it.")
        if not isinstance(self.counts, Sequence | np.ndarray | Path | None):
            raise InputError(
                "counts must be a list of sample counts, or the name of an array or file of "
                f"them, not {self.counts!r}."
            )

    def size(self) -> Size:
        layout, _ = self._inspect()
        return Size(*layout.shape[-2:])

    def draw(self, seed: int, device: str = "cpu") -> RecordedCohort:
        layout, weights = self._inspect()
        if isinstance(layout.updates, Stored):
            return _record(*_stack_rounds(layout.updates.load(), f" of {self.path}"), weights)
        clients = [{key: a.load() for key, a in client.items()} for client in layout.updates]
        stacked = stack_updates([client.get(None, client) for client in clients], layout.names)
        return _record(stacked.matrix[None], stacked.integers, weights)

    def fingerprint(self) -> str:
        return digest_files(self._inspect()[0].files)

    def _inspect(self) -> tuple[Layout, Floats | None]:
        """Everything that can be checked without loading the updates, and the sample counts."""
        path = Path(self.path).expanduser()
        named = str(self.counts) if isinstance(self.counts, str | Path) else None
        layout = find_layout(path, self.key, named, guess_counts=self.counts is None)
        _check_size(path, layout)
        counts = layout.counts if named or self.counts is None else self.counts
        try:
            return layout, None if counts is None else check_weights(counts, layout.shape[-2])
        except InputError as error:
            raise InputError(f"The sample counts for {path} cannot be used. {error}") from error


def _check_size(path: Path, layout: Layout) -> None:
    for what, count in zip(LIMITS, (1, *layout.shape)[-3:], strict=True):
        if not 0 < count <= LIMITS[what]:
            raise InputError(
                f"{path} has updates of shape {layout.shape}, so {count:,} {what}. "
                f"There must be from 1 to {LIMITS[what]:,}."
            )
    if isinstance(layout.updates, Stored):
        arrays = [layout.updates]
    else:
        arrays = [array for client in layout.updates for array in client.values()]
    floats = [array.itemsize for array in arrays if "float" in array.dtype]
    width = 4 if 0 < max(floats, default=0) <= 4 else 8
    # What is read, and beside it one more copy: the stacked matrix, or a round taken from it.
    needed = sum(array.size * array.itemsize for array in arrays) + width * math.prod(layout.shape)
    check_memory(f"Loading {path}", needed, "Save fewer clients, rounds or layers.")


def _stack_rounds(updates: Any, source: str = "") -> tuple[Floats, Flags | None]:
    """The updates as (rounds, clients, d), and which entries come from integer buffers."""
    shape = tuple(getattr(updates, "shape", ()))
    if len(shape) == 3:
        rounds, clients, dimension = shape
        rows = [f"client {c} in round {r}{source}" for r in range(rounds) for c in range(clients)]
        flat = updates.reshape(rounds * clients, dimension)
        return stack_updates(flat, rows).matrix.reshape(shape), None
    names = [f"client {client}{source}" for client in range(shape[0])] if shape else None
    stacked = stack_updates(updates, names)
    return stacked.matrix[None], stacked.integers


def _record(recorded: Floats, integers: Flags | None, weights: Any) -> RecordedCohort:
    rounds, clients, dimension = recorded.shape
    return RecordedCohort(
        clients=clients,
        dimension=dimension,
        weights=None if weights is None else check_weights(weights, clients),
        integers=integers,
        rounds=rounds if rounds > 1 else None,
        recorded=recorded,
    )
