"""Clients that train on the user's own torch `Dataset`. See docs/own-training.md."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import MISSING, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from secagg_bench.base.checks import check_memory
from secagg_bench.base.errors import BenchError, InputError, describe
from secagg_bench.base.memo import digest_arrays, kept_by_name, remembered
from secagg_bench.base.options import option
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.images.task import ImageTask
from secagg_bench.workloads.learning import LearningWorkload
from secagg_bench.workloads.options import MODELS, imported
from secagg_bench.workloads.partition import Dataset, set_aside
from secagg_bench.workloads.records import Records

if TYPE_CHECKING:
    from torch import nn

NO_PIXELS = (
    "Only (channels, height, width) pixels in [0, 1] are reconstructed, so these records get the "
    "membership test alone. If they are images, normalise them inside the model."
)


@dataclass(frozen=True, kw_only=True)
class TorchWorkload(LearningWorkload):
    """Your own torch Dataset of (input, class), which is read once."""

    built_in: ClassVar[tuple[str, ...]] = MODELS

    source: str | Mapping[str, Any] = option(
        MISSING, "The dotted name of a Dataset or of what gives one, or {_target_: my_data.Photos}."
    )
    model: str | Mapping[str, Any] = option(
        "mlp", f"{', '.join(MODELS)}, or {{_target_: my_models.Net}}."
    )

    def load(self) -> Dataset:
        return self._read()[0]

    def _read(self) -> tuple[Dataset, str]:
        return remembered(_loaded, repr(self.source), lambda: _load(self.source), 2)

    def files(self) -> Sequence[Path]:
        return ()

    def fingerprint(self) -> str:
        """Of the records themselves, since any file may lie behind them."""
        return super().fingerprint() + self._read()[1]

    def build(self, data: Dataset, seed: int) -> nn.Module:
        from secagg_bench.workloads.models import build_model

        if isinstance(self.model, str):
            if data.inputs.ndim != 4 and self.model.startswith("conv"):
                raise InputError(f"model={self.model} needs (channels, height, width) inputs.")
            return super().build(data, seed)
        example = data.take(data.auxiliary[[0, -1]]).inputs
        return build_model(self.model, example.shape[1:], data.classes, seed, example)

    def new_task(self, data: Dataset, **common: Any) -> Task:
        return (Task if NO_PIXELS in data.warnings else ImageTask)(**common)


_loaded: dict[Hashable, tuple[Dataset, str]] = kept_by_name()


def _load(source: str | Mapping[str, Any]) -> tuple[Dataset, str]:
    """The records, and their digest."""
    records = read_records(built(source, "source"), "source")
    inputs, labels = records.inputs, records.labels
    classes = np.unique(labels)
    if labels.ndim != 1 or len(classes) < 2 or not np.array_equal(classes, range(len(classes))):
        raise InputError(
            "The targets of source must be classes, numbered from 0 with none missing. For other "
            "targets, use workload=table or evaluate-run."
        )
    pixels = (
        inputs.ndim == 4 and inputs.dtype.kind == "f" and 0 <= inputs.min() <= inputs.max() <= 1
    )
    data = set_aside(inputs, labels)
    return replace(data, warnings=() if pixels else (NO_PIXELS,)), repr(
        digest_arrays(inputs, labels)
    )


def built(given: object, role: str) -> Any:
    """The object that a dotted name or a `_target_` names. A class or function is called."""
    from secagg_bench.workloads.models import seeded

    options = dict(given) if isinstance(given, Mapping) else {"_target_": given}
    if not isinstance(name := options.pop("_target_", None), str):
        raise InputError(f"Give {role} as module.name, or as {{_target_: module.name, ...}}.")
    found = imported(name, role)
    if not (inspect.isclass(found) or inspect.isroutine(found) or options):
        return found
    try:
        with seeded(0):
            return found(**options)
    except Exception as error:
        raise InputError(f"Cannot build {role} {name}: {describe(error)}") from error


def read_records(dataset: Any, name: str) -> Records:
    """Every (input, target) of a Dataset. Random transforms are seeded, and drawn once."""
    import torch

    from secagg_bench.workloads.models import seeded

    pairs: list[list[Any]] = []
    try:
        indexed = not isinstance(dataset, torch.utils.data.IterableDataset)
        items = map(dataset.__getitem__, range(len(dataset))) if indexed else dataset
        with seeded(0):
            for given, target in items:
                pairs.append([torch.as_tensor(one).numpy(force=True) for one in (given, target)])
                if indexed and len(pairs) == 1:
                    needed = 3 * len(dataset) * pairs[0][0].nbytes
                    check_memory(f"Reading {name}", needed, "Give a Subset of it.")
        inputs, targets = map(np.stack, zip(*pairs, strict=True))
    except BenchError:
        raise
    except Exception as error:
        raise InputError(
            f"{name} must be a Dataset of (input, target), as tensors or numbers of one shape, and "
            f"not empty. {describe(error)}"
        ) from error
    if not (np.isfinite(inputs).all() and np.isfinite(targets).all()):
        raise InputError(f"{name} holds NaN or infinity. Leave those records out.")
    return Records(inputs, targets)
