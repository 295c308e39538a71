"""Recorded updates as a cohort: loading them, and refusing weights that pass for changes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.linalg import norm

from secagg_bench.base.arrays import Extremes, Floats, rows_of
from secagg_bench.base.errors import InputError, NotApplicable
from secagg_bench.base.progress import counted
from secagg_bench.base.updates import Stacked, check_weights, stack_updates
from secagg_bench.workloads.base import Cohort
from secagg_bench.workloads.extremes import extremes_of
from secagg_bench.workloads.file import tensors
from secagg_bench.workloads.file.layout import Layout
from secagg_bench.workloads.file.readers import Stored
from secagg_bench.workloads.file.tensors import Client

if TYPE_CHECKING:
    from torch import nn

LEAST_SPREAD = 0.05  # of the values' energy: changes differ more among clients, and weights less
COMPARED = 32  # clients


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


def from_files(layout: Layout, weights: Floats | None) -> RecordedCohort:
    if layout.stack:
        stacked = _stack_rounds(layout.stack.load(), f" of {layout.path}")
    else:
        loaded = [_load(client) for client in counted(layout.clients.values(), "loading client")]
        stacked = stack_updates(loaded, list(layout.clients))
        stacked = replace(stacked, matrix=stacked.matrix[None])
    cohort = _cohort(stacked, weights)
    scored = slice(None) if cohort.integers is None else ~cohort.integers
    if layout.base is None:
        if not layout.changes:
            _check_are_changes(stacked.matrix[0, :COMPARED], scored, layout)
        return cohort
    base = _load(layout.base)
    by_round = list(base) if getattr(base, "ndim", 1) == 2 else [base]
    rows = stack_updates(by_round, [f"base={layout.base_name}"] * len(by_round)).matrix
    _check_are_weights(stacked.matrix[0, :COMPARED], rows[0], scored, layout)
    np.subtract(stacked.matrix, rows[:, None], out=stacked.matrix)
    sizes = [size for _, size in stacked.tensors] or [rows.shape[1]]
    return replace(cohort, base_extremes=extremes_of(rows, sizes), bases=rows)


def from_memory(updates: Any, weights: Any) -> tuple[RecordedCohort, list[str]]:
    """The cohort, and sentences on the tensors that are not scored as they were given."""
    stacked = _stack_rounds(updates)
    first = _tensors(stacked, 0)
    tensors.check_not_quantised(first, "client 0")
    for name, array in first.items():
        is_count = array.size == 1 and tensors.COUNTS.fullmatch(tensors.plain(name))
        if is_count or tensors.is_record(name, array):
            raise InputError(
                f"{name!r} of client 0 is no part of an update. Leave it out, and pass sample "
                "counts as weights."
            )
    for name in tensors.unlike_parameters(first):
        raise InputError(
            f"{name!r} of client 0 is not named like a parameter, as the others are. Leave it out, "
            "or give each client's tensors as a list."
        )
    if stacked.layered and tensors.could_be_a_round([array.shape for array in first.values()]):
        raise InputError(
            "The updates are lists of equal vectors: clients' layers, or rounds' clients. Give "
            "layers in a dict for each client, or rounds as a (rounds, clients, d) array."
        )
    clients = [_tensors(stacked, client) for client in range(len(updates))] if first else [first]
    if shared := tensors.shared_weights(clients):
        stacked = _without(stacked, shared)
    return _cohort(stacked, weights), remarks(first, shared)


def remarks(client: Client, shared: Collection[str]) -> list[str]:
    said = []
    counters = [name for name, array in client.items() if not array.floating]
    if 0 < len(counters) < len(client):
        said.append(
            f"Integer buffers are sent as zeros and not scored: {tensors.listed(counters)}."
        )
    if shared:
        said.append(f"Shared weights count once, so these are left out: {tensors.listed(shared)}.")
    return said


def _check_are_changes(rows: Floats, scored: Any, layout: Layout) -> None:
    size = np.sqrt(np.mean([norm(row[scored].astype(float)) ** 2 for row in rows]))
    common = norm(rows.mean(axis=0, dtype=float)[scored])
    if len(rows) > 1 and size and (spread := 1 - (common / size) ** 2) < LEAST_SPREAD:
        raise InputError(
            f"The clients in {layout.path} differ by only {max(spread, 0) ** 0.5:.1%} of their "
            "size, as weights do, and then the mean alone seems to give each away. Set "
            "workload.base to the model that they started from or, if these are changes, set "
            "workload.changes=true."
        )


def _check_are_weights(rows: Floats, base: Floats, scored: Any, layout: Layout) -> None:
    if max(np.abs(row[scored]).sum() for row in rows) < np.abs(base[scored]).sum() / 4:
        raise InputError(
            f"The values in {layout.path} are far smaller than those of {layout.base_name}, as "
            "changes are. If so, set workload.changes=true, without workload.base. If they are "
            "weights, set workload.base to the model that they started from."
        )


def _load(client: Client) -> Any:
    loaded = {name: array.load() for name, array in client.items()}
    return loaded.get("", loaded)


def _tensors(stacked: Stacked, client: int) -> Client:
    """Nothing, if an update is one array."""
    found, row = {}, stacked.matrix[0, client]
    for entry in stacked.entries:
        if entry.key is not None:
            values, row = row[: entry.size], row[entry.size :]
            dtype = str(entry.dtype).removeprefix("torch.")
            found[str(entry.key)] = Stored(entry.shape, dtype, entry.dtype.itemsize, values.view)
    return found


def _without(stacked: Stacked, names: Collection[str]) -> Stacked:
    entries = tuple(entry for entry in stacked.entries if str(entry.key) not in names)
    kept = np.concatenate([np.full(size, name not in names) for name, size in stacked.tensors])
    integers = None if stacked.integers is None else stacked.integers[kept]
    matrix = stacked.matrix.compress(kept, axis=2)
    return replace(stacked, matrix=matrix, integers=integers, entries=entries)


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


def _cohort(stacked: Stacked, weights: Any) -> RecordedCohort:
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
