"""Clients that train an image classifier, each on its own images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from secagg_bench.base.checks import user_path
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import option
from secagg_bench.workloads.file.readers import check_path, digest_files
from secagg_bench.workloads.images.datasets import DATASETS, FROM_PATH, dataset_files, load_dataset
from secagg_bench.workloads.images.folder import Listing, list_photos
from secagg_bench.workloads.images.sample import ABOUT
from secagg_bench.workloads.images.task import ImageTask
from secagg_bench.workloads.learning import LearningWorkload
from secagg_bench.workloads.options import MODELS, check_flag
from secagg_bench.workloads.partition import Dataset

if TYPE_CHECKING:
    from torch import nn

# Its field has another name, since `size` is a method.
_SIZE = option(
    None,
    "The side in pixels to which images are cut and scaled; null is their own, or 64 for photos.",
    at_least=1,
    at_most=4096,
)


@dataclass(frozen=True, kw_only=True)
class ImageWorkload(LearningWorkload):
    """Real gradients on real images."""

    noun: ClassVar[str] = "images"
    built_in: ClassVar[tuple[str, ...]] = MODELS

    dataset: str = option("mnist", "The images.", choices=DATASETS)
    path: str | Path | None = option(
        None, "Where the images are: for folder, idx and npz, or a copy of cifar10 in binary."
    )
    side: int | None = field(default=None, metadata={**_SIZE.metadata, "option": "size"})
    bits: int | None = option(
        None,
        "For folder: the bits that photos saved in 16 bits really use, such as 12.",
        at_least=1,
        at_most=16,
    )
    client_folders: bool = option(
        False, "For folder: the photos lie in client/class/, and each client holds its own."
    )
    model: str | Mapping[str, Any] = option(
        "linear", f"{', '.join(MODELS)}, a hub name, a folder, or {{_target_: my_models.Net}}."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset in FROM_PATH or (self.dataset == "cifar10" and self.path is not None):
            check_path(self.path)
        elif self.path is not None:
            raise InputError(
                f"The data set {self.dataset} takes no path. For your own files, use "
                "workload=folder, workload=idx or workload=npz."
            )
        check_flag("client_folders", self.client_folders)
        for name in ("client_folders", "bits"):
            if getattr(self, name) and self.dataset != "folder":
                raise InputError(f"{name} is for workload=folder only. Leave it out.")

    @property
    def public_data(self) -> bool:
        return self.path is None

    @property
    def any_scale(self) -> bool:
        photos = self.dataset in ("folder", "cifar10", "sample_photos")
        return photos or bool(self.hub_name or self.lora_rank) or not self.is_sgd

    def load(self) -> Dataset:
        return load_dataset(self.dataset, self.path, self.side, self.client_folders, self.bits)

    def files(self) -> Sequence[Path]:
        return dataset_files(self.dataset, self.path, self.client_folders)

    def fingerprint(self) -> str:
        if self.dataset != "folder":
            return super().fingerprint()
        listing = self._listing()  # a photo that moves to another folder changes no file
        places = repr((super().fingerprint(), listing.classes, listing.clients))
        return digest_files([], places.encode())

    def reading(self) -> list[str]:
        said = [ABOUT] if self.dataset == "sample_photos" else []
        if self.dataset == "folder":
            data, skipped = self.load(), self._listing().skipped
            size = "{} × {} pixels".format(*data.inputs.shape[-2:])
            said.append(f"Photos: {len(data.labels):,} in {data.classes} classes, at {size}.")
            if others := [f"{count:,} {suffix or 'unnamed'}" for suffix, count in skipped]:
                said.append(f"Files left out, as in no known format of photo: {', '.join(others)}.")
        if name := self.hub_name:
            from secagg_bench.workloads.images.pretrained import remarks

            said += remarks(name)
        return [*said, *super().reading()]

    def _listing(self) -> Listing:
        return list_photos(user_path(str(self.path)), self.client_folders)

    def new_task(self, data: Dataset, **common: Any) -> ImageTask:
        return ImageTask(**common)

    def pretrained(self, name: str, data: Dataset, seed: int) -> nn.Module:
        from secagg_bench.workloads.images.pretrained import classifier

        return classifier(name, data.inputs.shape[1:], data.classes, seed)
