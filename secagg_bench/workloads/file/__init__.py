"""The workloads that replay recorded updates."""

from __future__ import annotations

import functools
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from secagg_bench.base.arrays import Extremes, Floats, rows_of
from secagg_bench.base.checks import check_memory
from secagg_bench.base.errors import InputError, NotApplicable
from secagg_bench.base.updates import Stacked, check_weights, stack_updates
from secagg_bench.workloads.base import Cohort, Size, Workload
from secagg_bench.workloads.extremes import extremes_of
from secagg_bench.workloads.file import tensors
from secagg_bench.workloads.file.layout import EQUAL, Layout
from secagg_bench.workloads.file.readers import Stored, check_path, digest_files, verify_checksums
from secagg_bench.workloads.file.tensors import Client, abridged, listed
from secagg_bench.workloads.options import as_list

if TYPE_CHECKING:
    from torch import nn

LIMITS = {"rounds": 100_000, "clients": 1_000_000, "entries per update": 2**31 - 1}


@dataclass(frozen=True, kw_only=True)
class RecordedCohort(Cohort):
    recorded: Floats  # (rounds, clients, d); a single round stands for every round
    base_extremes: Extremes = ()  # of the global model, if the files hold weights
    bases: Floats | None = None  # (rounds, d) or (1, d): that model

    def base(self, round_index: int = 0) -> Floats | None:
        return None if self.bases is None else self.bases[round_index % len(self.bases)]

    def extremes(self, models: Sequence[nn.Module] | None = None) -> Extremes:
        return self.base_extremes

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
        return rows_of(self.recorded[round_index if self.rounds else 0], clients)


@dataclass(frozen=True, eq=False)
class ArrayWorkload(Workload):
    """Anything that `stack_updates` takes, or a (rounds, clients, d) array or tensor."""

    updates: Any
    weights: Any = None

    def size(self) -> Size:
        cohort = self._cohort
        return Size(cohort.clients, cohort.dimension, cohort.rounds, cohort.weights)

    def draw(self, seed: int, device: str = "cpu") -> RecordedCohort:
        return self._cohort

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for array in (self._cohort.recorded, self._cohort.weights, self._cohort.integers):
            digest.update(b"none" if array is None else f"{array.dtype}{array.shape}".encode())
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def reading(self) -> list[str]:
        return _remarks(self._first)

    @functools.cached_property
    def _stacked(self) -> Stacked:
        return _stack_rounds(self.updates)

    @property
    def _first(self) -> Client:
        """The first client's tensors, if it has several."""
        client, row = {}, self._stacked.matrix[0, 0]
        for entry in self._stacked.entries:
            if entry.key is not None:
                values, row = row[: entry.size], row[entry.size :]
                dtype = str(entry.dtype).removeprefix("torch.")
                client[str(entry.key)] = Stored(
                    entry.shape, dtype, entry.dtype.itemsize, values.copy
                )
        return client

    @functools.cached_property
    def _cohort(self) -> RecordedCohort:
        first = self._first
        tensors.check_not_quantised(first, "client 0")
        for name, array in first.items():
            if tensors.is_record(name, array) or _is_count(name, array):
                raise InputError(
                    f"{name!r} of client 0 is no part of an update. Leave it out, and pass sample "
                    "counts as weights."
                )
        if self._stacked.layered and tensors.could_be_a_round([a.shape for a in first.values()]):
            raise InputError(
                "The updates are lists of equal vectors: clients' layers, or rounds' clients. Give "
                "layers in a dict for each client, or rounds as a (rounds, clients, d) array."
            )
        return _record(self._stacked, self.weights)


@dataclass(frozen=True)
class FileWorkload(Workload):
    """Updates in a file, or in a folder with one file per client. See docs/updates.md."""

    path: str | Path  # or a pattern of the clients' files
    key: str | None = None  # which entry holds the updates
    counts: Sequence[float] | str | Path | None = None  # or the name of their array or file
    base: str | Path | None = None  # the file or entry of the global model, which is subtracted
    tensors: Sequence[str] | str | None = None  # patterns of names; a leading - leaves out

    def __post_init__(self) -> None:
        check_path(self.path)
        if not isinstance(self.key, str | None):
            raise InputError(f"key must be the name of an array, not {self.key!r}. Quote it.")
        if not isinstance(self.counts, Sequence | np.ndarray | Path | None):
            raise InputError(
                "counts must be a list of sample counts, or the name of an array or file of "
                f"them, not {self.counts!r}."
            )
        if not isinstance(self.base, str | Path | None):
            raise InputError(f"base must name the global model's file, not {self.base!r}.")
        if not all(isinstance(pattern, str) for pattern in as_list(self.tensors)):
            raise InputError(
                f"tensors must be patterns of names, not {self.tensors!r}. Quote them."
            )

    def size(self) -> Size:
        layout, weights = self._inspect(verify=True)
        rounds, clients, dimension = (1, *layout.shape)[-3:]
        return Size(clients, dimension, rounds if rounds > 1 else None, weights)

    def draw(self, seed: int, device: str = "cpu") -> RecordedCohort:
        layout, weights = self._inspect(verify=True)
        if layout.stack:
            stacked = _stack_rounds(layout.stack.load(), f" of {self.path}")
        else:
            stacked = stack_updates(list(map(_load, layout.clients.values())), list(layout.clients))
            stacked = replace(stacked, matrix=stacked.matrix[None])
        extremes: Extremes = ()
        rows = None
        if layout.base is not None:
            base = _load(layout.base)
            by_round = list(base) if getattr(base, "ndim", 1) == 2 else [base]
            rows = stack_updates(by_round, [f"base={self.base}"] * len(by_round)).matrix
            np.subtract(stacked.matrix, rows[:, None], out=stacked.matrix)
            sizes = [size for _, size in stacked.tensors] or [rows.shape[1]]
            extremes = extremes_of(rows, sizes)
        return replace(_record(stacked, weights), base_extremes=extremes, bases=rows)

    @property
    def has_extremes(self) -> bool:
        return self.base is not None

    def reading(self) -> list[str]:
        layout, weights = self._inspect()
        rounds, clients, dimension = (1, *layout.shape)[-3:]
        source = "the rows" if layout.stack else listed(layout.labels)
        if not layout.stack and not layout.labels:
            source = "the items"
        if layout.key is not None and not layout.labels:
            source += f" of {layout.key!r}"
        entries = f"Entries: {dimension:,} per update"
        if "" not in layout.first and layout.first:
            entries += f", from {listed(layout.first)}"
        elif layout.key is not None and layout.labels:
            entries += f", from {layout.key!r}"
        said = [f"Clients: {clients:,}, from {source} in {self.path}.", f"{entries}."]
        if weights is None:
            said.append("Sample counts: none, so the clients weigh the same.")
        else:
            named = self.counts if isinstance(self.counts, str | Path) else layout.counts_name
            origin = "as given" if named == EQUAL else f"from {str(named)!r}"
            said.append(f"Sample counts: {abridged([f'{n:.12g}' for n in weights])}, {origin}.")
        said.append(f"Rounds: {rounds:,}." if rounds > 1 else "Rounds: 1, which stands for each.")
        if self.base is None:
            said.append("The values are taken as changes. If they are weights, set workload.base.")
        else:
            said.append(f"The values are taken as weights, and {str(self.base)!r} is subtracted.")
        if layout.left_out:
            said.append(f"Left out: {listed(layout.left_out)}.")
        return said + _remarks(layout.first)

    def fingerprint(self) -> str:
        layout, weights = self._inspect()
        # Counts that are matched by name follow the files' names, which the contents do not show.
        return digest_files(layout.files, b"" if weights is None else weights.tobytes())

    def _inspect(self, verify: bool = False) -> tuple[Layout, Floats | None]:
        """Everything that can be checked without loading the updates, and the sample counts."""
        path = Path(self.path).expanduser()
        given = None if isinstance(self.counts, str | Path) else self.counts
        named = None if self.counts is None else str(self.counts) if given is None else EQUAL
        base = None if self.base is None else str(self.base)
        layout = Layout(path, self.key, as_list(self.tensors), named, base).find()
        _check_size(path, layout)
        for file in layout.files if verify else ():
            verify_checksums(file)
        counts = layout.counts if given is None else given
        try:
            return layout, None if counts is None else check_weights(counts, layout.shape[-2])
        except InputError as error:
            raise InputError(f"The sample counts for {path} cannot be used. {error}") from error


def _is_count(name: str, array: Stored) -> bool:
    return array.size == 1 and bool(tensors.COUNTS.fullmatch(tensors.plain(name)))


def _load(client: Client) -> Any:
    loaded = {name: array.load() for name, array in client.items()}
    return loaded.get("", loaded)


def _remarks(client: Client) -> list[str]:
    """On the tensors that are not scored, or are scored twice."""
    said, seen = [], dict[object, str]()
    counters = [name for name, array in client.items() if not array.floating]
    if 0 < len(counters) < len(client):
        said.append(f"Integer buffers are sent as zeros and not scored: {listed(counters)}.")
    shapes = [array.shape for array in client.values()]
    for name, array in client.items():
        if array.floating and len(array.shape) > 1 and shapes.count(array.shape) > 1:
            values = stack_updates([{name: array.load()}]).matrix
            twin = seen.setdefault(hashlib.sha256(values.data).digest(), name)
            if twin != name and np.ptp(values):
                said.append(
                    f"{name!r} repeats {twin!r} in the first client, as tied weights do, and both "
                    f"are counted. For files, workload.tensors=-{name} counts it once."
                )
    return said


def _check_size(path: Path, layout: Layout) -> None:
    for what, count in zip(LIMITS, (1, *layout.shape)[-3:], strict=True):
        if not 0 < count <= LIMITS[what]:
            raise InputError(
                f"{path} has updates of shape {layout.shape}, so {count:,} {what}. "
                f"There must be from 1 to {LIMITS[what]:,}."
            )
    parts = [{"": layout.stack}] if layout.stack else list(layout.clients.values())
    arrays = [array for part in (*parts, layout.base or {}) for array in part.values()]
    floats = [array.itemsize for array in arrays if array.floating]
    width = 4 if 0 < max(floats, default=0) <= 4 else 8
    # What is read, and beside it one more copy: the stacked matrix, or a round taken from it.
    needed = sum(array.size * array.itemsize for array in arrays) + width * math.prod(layout.shape)
    check_memory(f"Loading {path}", needed, "Save fewer clients, rounds or layers.")


def _stack_rounds(updates: Any, source: str = "") -> Stacked:
    """The updates with a (rounds, clients, d) matrix."""
    shape = tuple(getattr(updates, "shape", ()))
    names = [f"client {client}{source}" for client in range(shape[0])] if shape else None
    if len(shape) == 3:
        rounds, clients, dimension = shape
        names = [f"client {c} in round {r}{source}" for r in range(rounds) for c in range(clients)]
        updates = updates.reshape(rounds * clients, dimension)
    stacked = stack_updates(updates, names)
    matrix = stacked.matrix.reshape(shape) if len(shape) == 3 else stacked.matrix[None]
    return replace(stacked, matrix=matrix)


def _record(stacked: Stacked, weights: Any) -> RecordedCohort:
    rounds, clients, dimension = stacked.matrix.shape
    # Integers with no floats beside them are the update itself, not its counters.
    values = stacked.integers is None or stacked.integers.all()
    return RecordedCohort(
        clients=clients,
        dimension=dimension,
        weights=None if weights is None else check_weights(weights, clients),
        integers=None if values else stacked.integers,
        tensors=stacked.tensors,
        rounds=rounds if rounds > 1 else None,
        recorded=stacked.matrix,
    )
