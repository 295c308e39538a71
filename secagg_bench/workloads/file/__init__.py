"""The workloads that replay recorded updates."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import user_path
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import Options, option
from secagg_bench.base.progress import counted
from secagg_bench.base.updates import check_weights
from secagg_bench.workloads.base import Size, Workload
from secagg_bench.workloads.file.folders import round_folder
from secagg_bench.workloads.file.layout import EQUAL, Layout
from secagg_bench.workloads.file.readers import check_path, digest_files, verify_checksums
from secagg_bench.workloads.file.recorded import RecordedCohort, from_files, from_memory, remarks
from secagg_bench.workloads.file.tensors import abridged, listed
from secagg_bench.workloads.options import as_list


@dataclass(frozen=True, eq=False)
class ArrayWorkload(Workload):
    """Anything that `stack_updates` takes, or a (rounds, clients, d) array or tensor."""

    updates: Any
    weights: Any = None

    def size(self) -> Size:
        cohort = self.draw(0)
        return Size(cohort.clients, cohort.dimension, cohort.rounds, cohort.weights)

    def draw(self, seed: int, device: str = "cpu") -> RecordedCohort:
        return self._read[0]

    def fingerprint(self) -> str:
        cohort, digest = self.draw(0), hashlib.sha256()
        for array in (cohort.recorded, cohort.weights, cohort.integers):
            digest.update(b"none" if array is None else f"{array.dtype}{array.shape}".encode())
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def reading(self) -> list[str]:
        return self._read[1]

    @functools.cached_property
    def _read(self) -> tuple[RecordedCohort, list[str]]:
        return from_memory(self.updates, self.weights)


@dataclass(frozen=True)
class FileWorkload(Workload, Options):
    """Your own updates, in a file or in a folder with one per client. See docs/data.md."""

    path: str | Path = option(MISSING, "A file, a folder or a pattern.")
    key: str | None = option(None, "The entry that holds the updates, if a file has several.")
    counts: Sequence[float] | str | Path | None = option(
        None, "Sample counts: a list, the name of an array or file, or equal; null finds them."
    )
    base: str | Path | None = option(
        None, "The global model to subtract, if the files hold weights."
    )
    tensors: Sequence[str] | str | None = option(
        None, "Patterns of the tensors' names, as in [fc.*,-*.bias]; a leading - leaves out."
    )
    changes: bool = option(False, "Says that the values are changes, however alike the clients.")
    round: int | None = option(None, "Which of a folder's rounds; null is the first.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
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
        if self.changes and self.base is not None:
            raise InputError("base is subtracted from weights, not from changes. Leave one out.")

    def size(self) -> Size:
        layout, weights = self._inspect(verify=True)
        rounds, clients, dimension = (1, *layout.shape)[-3:]
        return Size(clients, dimension, rounds if rounds > 1 else None, weights)

    def draw(self, seed: int, device: str = "cpu") -> RecordedCohort:
        return from_files(*self._inspect(verify=True))

    @property
    def has_extremes(self) -> bool:
        return self._inspect()[0].base is not None

    def reading(self) -> list[str]:
        layout, weights = self._inspect()
        from_files(layout, weights)  # Only the values can tell weights from changes.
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
        # Results are shared, so they name files without their folders.
        said = [f"Clients: {clients:,}, from {source} in {layout.path.name}.", f"{entries}."]
        if weights is None:
            said.append("Sample counts: none, so the clients weigh the same.")
        else:
            named = self.counts if isinstance(self.counts, str | Path) else layout.counts_name
            origin = "as given" if named == EQUAL else f"from {Path(str(named)).name!r}"
            said.append(f"Sample counts: {abridged([f'{n:.12g}' for n in weights])}, {origin}.")
        said.append(f"Rounds: {rounds:,}." if rounds > 1 else "Rounds: 1, which stands for each.")
        if layout.base_name is None:
            said.append("The values are taken as changes.")
        else:
            base = Path(str(layout.base_name)).name
            said.append(f"The values are taken as weights, and {base!r} is subtracted.")
        if layout.left_out:
            said.append(f"Left out: {listed(layout.left_out)}.")
        return said + remarks(layout.first, layout.shared)

    def fingerprint(self) -> str:
        layout, weights = self._inspect()
        # Counts that are matched by name follow the files' names, which the contents do not show.
        return digest_files(layout.files, b"" if weights is None else weights.tobytes())

    def _inspect(self, verify: bool = False) -> tuple[Layout, Floats | None]:
        """Everything that can be checked without loading the updates, and the sample counts."""
        path = round_folder(user_path(self.path), self.round)
        given = None if isinstance(self.counts, str | Path) else self.counts
        named = None if self.counts is None else str(self.counts) if given is None else EQUAL
        base = None if self.base is None else str(self.base)
        layout = Layout(path, self.key, as_list(self.tensors), named, base, self.changes).find()
        for file in counted(layout.files, "checking file") if verify else ():
            verify_checksums(file)
        counts = layout.counts if given is None else given
        try:
            return layout, None if counts is None else check_weights(counts, layout.shape[-2])
        except InputError as error:
            raise InputError(f"The sample counts for {path} cannot be used. {error}") from error
