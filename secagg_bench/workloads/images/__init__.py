"""Clients that train an image classifier, each on its own images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from secagg_bench.base.checks import check_choice, check_count
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file.readers import check_path
from secagg_bench.workloads.images.datasets import DATASETS, FROM_PATH, dataset_files, load_dataset
from secagg_bench.workloads.images.folder import list_photos
from secagg_bench.workloads.images.sample import ABOUT
from secagg_bench.workloads.images.task import ImageTask
from secagg_bench.workloads.learning import LearningWorkload
from secagg_bench.workloads.options import MODELS, check_flag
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
    side: int | None = field(default=None, metadata={"option": "size"})  # `size` is a method
    client_folders: bool = False
    model: str | Mapping[str, Any] = "linear"

    def __post_init__(self) -> None:
        check_choice("dataset", self.dataset, DATASETS)
        if self.dataset in FROM_PATH or (self.dataset == "cifar10" and self.path is not None):
            check_path(self.path)
        elif self.path is not None:
            raise InputError(
                f"The data set {self.dataset} takes no path. For your own files, use "
                "workload=folder, workload=idx or workload=npz."
            )
        if self.side is not None:
            check_count("size", self.side, at_most=4096)
        check_flag("client_folders", self.client_folders)
        if self.client_folders and self.dataset != "folder":
            raise InputError("client_folders is for workload=folder only. Leave it out.")
        super().__post_init__()

    @property
    def public_data(self) -> bool:
        return self.path is None

    @property
    def any_scale(self) -> bool:
        photos = self.dataset in ("folder", "cifar10", "sample_photos")
        return photos or bool(self.hub_name or self.lora_rank)

    def load(self) -> Dataset:
        return load_dataset(self.dataset, self.path, self.side, self.client_folders)

    def files(self) -> Sequence[Path]:
        return dataset_files(self.dataset, self.path, self.client_folders)

    def reading(self) -> list[str]:
        if self.dataset != "folder":
            return [ABOUT] if self.dataset == "sample_photos" else []
        data, listing = (
            self.load(),
            list_photos(Path(str(self.path)).expanduser(), self.client_folders),
        )
        side = data.inputs.shape[-1]
        said = [
            f"Photos: {len(data.labels):,} in {data.classes} classes, at {side} × {side} pixels."
        ]
        if others := [f"{count:,} {suffix or 'unnamed'}" for suffix, count in listing.skipped]:
            said.append(f"Files left out, as in no known format of photo: {', '.join(others)}.")
        return [*said, data.describe("photos")]

    def task(self, data: Dataset, **common: Any) -> ImageTask:
        return ImageTask(**common)

    def pretrained(self, name: str, data: Dataset, seed: int) -> nn.Module:
        from secagg_bench.workloads.images.pretrained import classifier

        return classifier(name, data.inputs.shape[1:], data.classes, seed)
