"""Clients that train an image classifier, each on its own images."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from secagg_bench.checks import check_choice, check_count, check_number
from secagg_bench.errors import InputError
from secagg_bench.seeds import derive_seed
from secagg_bench.workloads.base import Size, Task, Truth, Workload, count_parameters
from secagg_bench.workloads.cohort import TrainingCohort
from secagg_bench.workloads.files.readers import check_path, digest_files
from secagg_bench.workloads.images.datasets import DATASETS, FROM_PATH, dataset_files, load_dataset
from secagg_bench.workloads.images.partition import (
    Dataset,
    Shares,
    disjoint_shares,
    overlapping_share,
)
from secagg_bench.workloads.options import MODELS, check_device, locate_model

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True)
class ImageWorkload(Workload):
    """Real gradients on real images. docs/workloads.md describes the options."""

    uses_torch: ClassVar[bool] = True

    dataset: str = "mnist"
    path: str | Path | None = None
    clients: int = 20
    samples: int = 4
    model: str | Mapping[str, Any] = "linear"
    local_steps: int = 1
    learning_rate: float = 0.1
    dirichlet: float | None = None
    overlap: bool = False
    epochs: int = 0

    def __post_init__(self) -> None:
        check_choice("dataset", self.dataset, DATASETS)
        if self.dataset in FROM_PATH:
            check_path(self.path)
        elif self.path is not None:
            raise InputError(
                f"The data set {self.dataset} takes no path. For your own files, use "
                "workload=idx or workload=npz."
            )
        for name in ("clients", "samples", "local_steps"):
            check_count(name, getattr(self, name))
        check_count("epochs", self.epochs, at_least=0)
        check_number("learning_rate", self.learning_rate, above=0)
        if self.dirichlet is not None:
            check_number("dirichlet", self.dirichlet, above=0)
        if not isinstance(self.overlap, bool):
            raise InputError(f"overlap must be true or false, not {self.overlap!r}.")
        if not isinstance(self.model, Mapping):
            check_choice("model", self.model, MODELS)
        elif not isinstance(self.model.get("_target_"), str):
            raise InputError("A model of your own needs a _target_, such as my_models.Net.")

    def size(self) -> Size:
        return Size(self.clients, count_parameters(self._new_model(self._data(), seed=0)))

    def draw(self, seed: int, device: str = "cpu") -> TrainingCohort:
        check_device(device)
        data = self._data()
        model = self._checkpoint(data, seed, device)
        auxiliary = data.take(data.auxiliary)
        steps, rate = self.local_steps, self.learning_rate
        return TrainingCohort(
            clients=self.clients,
            dimension=count_parameters(model),
            tensors=tuple((name, one.numel()) for name, one in model.named_parameters()),
            task=Task(model, auxiliary, data.classes, self.samples, steps, rate, device),
            truth=Truth(self._shares(data, seed), data.take(data.decoys), data.take(data.test)),
            seed=derive_seed(seed, "dropout"),
        )

    def fingerprint(self) -> str:
        return digest_files([*dataset_files(self.dataset, self.path), *self._model_source()])

    def _model_source(self) -> list[Path]:
        """The file that defines a user's model. One from a notebook has none."""
        if isinstance(self.model, str):
            return []
        file = getattr(inspect.getmodule(locate_model(self.model)), "__file__", None)
        return [Path(file)] if file and Path(file).is_file() else []

    def _data(self) -> Dataset:
        data = load_dataset(self.dataset, self.path)
        pool = len(data.pool)
        left = f"{pool:,} are left once decoys, auxiliary data and test data are set aside"
        if self.samples > pool:
            raise InputError(
                f"A client needs {self.samples:,} images and only {left}. Even with overlap=true, "
                "use fewer samples or a larger data set."
            )
        if not self.overlap and self.clients * self.samples > pool:
            raise InputError(
                f"{self.clients:,} clients of {self.samples:,} need "
                f"{self.clients * self.samples:,} images and only {left}. Use fewer, a larger "
                "data set, or overlap=true to let clients share images."
            )
        return data

    def _shares(self, data: Dataset, seed: int) -> Shares:
        if self.overlap:
            share = functools.partial(overlapping_share, data, self.samples, self.dirichlet, seed)
            return Shares(data, self.clients, share)
        dealt = disjoint_shares(data, self.clients, self.samples, self.dirichlet, seed)
        return Shares(data, self.clients, dealt.__getitem__)

    def _new_model(self, data: Dataset, seed: int) -> nn.Module:
        from secagg_bench.workloads.models import build_model

        return build_model(self.model, data.pixels.shape[1:], data.classes, seed)

    def _checkpoint(self, data: Dataset, seed: int, device: str) -> nn.Module:
        from secagg_bench.workloads.images.checkpoint import TRAINING_IMAGES, train, trained

        if not self.epochs:
            return self._new_model(data, derive_seed(seed, "model"))
        images = data.take(data.auxiliary[:TRAINING_IMAGES])
        # A user's model can change through any file that it reads, so its checkpoint is not kept.
        fit = trained if isinstance(self.model, str) else train
        return fit(self._new_model(data, seed=0), images, self.epochs, device)
