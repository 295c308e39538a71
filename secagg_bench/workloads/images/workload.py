"""Clients that train an image classifier, each on its own images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from secagg_bench.checks import check_choice
from secagg_bench.errors import InputError
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.files.readers import check_path
from secagg_bench.workloads.images.datasets import DATASETS, FROM_PATH, dataset_files, load_dataset
from secagg_bench.workloads.learning import LearningWorkload
from secagg_bench.workloads.options import MODELS
from secagg_bench.workloads.partition import Dataset

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True)
class ImageWorkload(LearningWorkload):
    """Real gradients on real images. docs/workloads.md describes the options."""

    noun: ClassVar[str] = "images"
    built_in: ClassVar[tuple[str, ...]] = MODELS

    dataset: str = "mnist"
    path: str | Path | None = None
    model: str | Mapping[str, Any] = "linear"

    def __post_init__(self) -> None:
        check_choice("dataset", self.dataset, DATASETS)
        if self.dataset in FROM_PATH:
            check_path(self.path)
        elif self.path is not None:
            raise InputError(
                f"The data set {self.dataset} takes no path. For your own files, use "
                "workload=idx or workload=npz."
            )
        super().__post_init__()

    @property
    def any_scale(self) -> bool:
        return bool(self.hub_name or self.lora_rank)

    def load(self) -> Dataset:
        return load_dataset(self.dataset, self.path)

    def files(self) -> Sequence[Path]:
        return dataset_files(self.dataset, self.path)

    def task(self, data: Dataset, **common: Any) -> Task:
        return Task(**common)

    def pretrained(self, name: str, data: Dataset, seed: int) -> nn.Module:
        from secagg_bench.workloads.images.pretrained import classifier

        return classifier(name, data.inputs.shape[1:], data.classes, seed)
