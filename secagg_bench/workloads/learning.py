"""What all workloads with a model share, whatever their kind of data."""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.checks import check_choice
from secagg_bench.base.errors import InputError
from secagg_bench.base.holding import RecordsUnfit
from secagg_bench.base.options import option
from secagg_bench.base.seeds import derive_seed
from secagg_bench.workloads import hub, partition
from secagg_bench.workloads.base import Size, Task, Truth, Workload, count_parameters
from secagg_bench.workloads.cohort import TrainingCohort
from secagg_bench.workloads.file.readers import digest_files, stamp
from secagg_bench.workloads.options import (
    as_list,
    check_device,
    check_flag,
    locate_model,
    source_files,
)
from secagg_bench.workloads.partition import Dataset, Shares
from secagg_bench.workloads.training import LocalTraining

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True, kw_only=True)
class LearningWorkload(LocalTraining, Workload):
    """Clients that train one model, each on its own records. See docs/data.md.

    A kind of data gives `load`, `files` and `new_task`, and `pretrained` if it takes hub models.
    """

    uses_torch: ClassVar[bool] = True
    lean: ClassVar[bool] = True
    noun: ClassVar[str] = "records"
    built_in: ClassVar[tuple[str, ...]] = ()  # the names that `models.build_model` knows

    clients: int = option(20, "Clients in a round.", at_least=1)
    samples: int = option(4, "Records that each client holds.", at_least=1)
    model: str | Mapping[str, Any]
    train: str | Sequence[str] | None = option(
        None, "Patterns of the parameters to train and send, as in [fc.*,-*.bias]; null is all."
    )
    lora_rank: int | None = option(
        None, "Train and send LoRA adapters of this rank, and the head.", at_least=1
    )
    dirichlet: float | None = option(
        None, "Concentration of each client's label mix (small is skewed); null is IID.", above=0
    )
    imbalance: float = option(
        0.0, "The standard deviation of the logarithm of the clients' sizes.", at_least=0, at_most=3
    )
    overlap: bool = option(False, "Let clients share records, so that any number of clients fits.")
    fewer_clients: bool = option(False, "Lower clients to as many as the data fills.")
    epochs: int = option(0, "Of training on public records before the round.", at_least=0)

    @abstractmethod
    def load(self) -> Dataset:
        """The records, split by `partition.set_aside`. It is called often, so cache it."""

    @abstractmethod
    def files(self) -> Sequence[Path]:
        """The files that the records come from."""

    @abstractmethod
    def new_task(self, data: Dataset, **common: Any) -> Task:
        """This kind's `Task`, given the fields that all have."""

    def pretrained(self, name: str, data: Dataset, seed: int) -> nn.Module:
        """The model with this hub name or folder, through `hub.pretrained`."""
        raise InputError(
            f"There are no pretrained models for {self.noun}. Choose from: "
            f"{', '.join(self.built_in)}, or name your own by _target_."
        )

    def split(self, data: Dataset, clients: int, seed: int) -> Dataset:
        """The parts for one trial. What clients draw from must be the same in all."""
        return data.for_clients(clients)

    def build(self, data: Dataset, seed: int) -> nn.Module:
        """A fresh model, before `train` and `lora_rank` apply."""
        from secagg_bench.workloads.models import build_model

        if name := self.hub_name:
            return self.pretrained(name, data, seed)
        return build_model(self.model, data.inputs.shape[1:], data.classes, seed)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag("overlap", self.overlap)
        check_flag("fewer_clients", self.fewer_clients)
        if not all(isinstance(pattern, str) and pattern for pattern in as_list(self.train)):
            raise InputError(f"train takes patterns of names, as in [fc.*], not {self.train!r}.")
        if isinstance(self.model, Mapping):
            if not isinstance(self.model.get("_target_"), str):
                raise InputError("A model of your own needs a _target_, such as my_models.Net.")
        elif not self.hub_name:
            check_choice("model", self.model, self.built_in)

    @property
    def hub_name(self) -> str | None:
        """The model's hub name or folder, if it is neither built in nor a `_target_`."""
        if not isinstance(self.model, str | Path) or self.model in self.built_in:
            return None
        name = str(self.model)
        return name if not self.built_in or "/" in name or Path(name).is_dir() else None

    @property
    def any_scale(self) -> bool:
        return True

    @property
    def has_extremes(self) -> bool:
        return True

    def size(self) -> Size:
        data, clients = self._fitted()
        if clients < self.clients:
            return replace(self, clients=clients, fewer_clients=False).size()
        weights = self._deal(data, seed=0)[1]
        return Size(self.clients, count_parameters(self._new_model(data, 0)), weights=weights)

    def draw(self, seed: int, device: str = "cpu") -> TrainingCohort:
        from secagg_bench.workloads.parameters import sent_parameters

        check_device(device)
        data, clients = self._fitted(seed)
        if clients < self.clients:
            return replace(self, clients=clients, fewer_clients=False).draw(seed, device)
        shares, weights = self._deal(data, seed)
        task = self.new_task(
            data,
            model=self._new_model(data, 0 if self.epochs else derive_seed(seed, "model")),
            auxiliary=data.take(data.auxiliary),
            classes=data.classes,
            samples=len(shares[0]) if weights is None else int(weights.max()),
            training=self.training,
            device=device,
            warnings=data.warnings,
        )
        if self.epochs:
            from secagg_bench.workloads import checkpoint

            # A user's model can change through any file that it reads, so it is not kept.
            fit = checkpoint.train if isinstance(self.model, Mapping) else checkpoint.trained
            task = replace(task, model=fit(task, self.epochs))
        return TrainingCohort(
            clients=self.clients,
            dimension=task.dimension,
            weights=weights,
            tensors=tuple((name, one.numel()) for name, one in sent_parameters(task.model).items()),
            task=task,
            truth=_truth(data, shares),
            seed=derive_seed(seed, "dropout"),
        )

    def sampled_steps(self) -> tuple[int, float]:
        from secagg_bench.workloads.models import BatchNorm

        if not self.is_sgd or self.momentum:
            raise RecordsUnfit(
                "record_dp trains with its own SGD, since it must clip each record's gradient. "
                "Leave out workload.client_train, workload.optimiser and workload.momentum."
            )
        task = self.draw(0).task
        if any(isinstance(one, BatchNorm) and one.training for one in task.model.modules()):
            raise RecordsUnfit(
                "Under BatchNorm one record changes the others' gradients, so record_dp cannot "
                "bound its effect. Use GroupNorm or LayerNorm in its place."
            )
        return task.steps, self.passes / task.steps

    def reading(self) -> list[str]:
        data = self._fitted()[0]
        return [data.describe(self.noun), *data.warnings, self.describe_training()]

    def fingerprint(self) -> str:
        files, name = [*self.files(), *self.training_files()], self.hub_name
        if isinstance(self.model, Mapping):
            files += source_files(locate_model(self.model))
        revision = hub.revision(name).encode() if name else b""
        return _digest(tuple(files), revision, tuple(map(stamp, files)))

    def _fitted(self, seed: int = 0) -> tuple[Dataset, int]:
        """The records, and the clients: with `fewer_clients`, as many as the records fill."""
        data, clients = self.load(), self.clients
        if self.fewer_clients and data.owners is not None:
            clients = min(clients, len(np.unique(data.owners[data.pool])))
        elif self.fewer_clients and not self.overlap:
            counts = partition.unequal_counts(clients, self.samples, self.imbalance)
            clients = max(1, int(np.sum(counts.cumsum() <= len(self.split(data, 1, 0).pool))))
        return self.split(data, clients, seed), clients

    def _new_model(self, data: Dataset, seed: int) -> nn.Module:
        from secagg_bench.workloads.adapters import adapt

        model = self.build(data, seed)
        seed = derive_seed(seed, "adapters")
        return adapt(model, as_list(self.train), self.lora_rank, seed, statistics=not self.is_sgd)

    def _deal(self, data: Dataset, seed: int) -> tuple[Shares, Floats | None]:
        """Each client's records, and their numbers if those differ."""
        counts: Integers | None = None
        share: Callable[[int], Integers]
        if data.owners is not None:
            if self.dirichlet or self.imbalance or self.overlap:
                raise InputError(
                    "The data says who holds what. Leave out dirichlet, imbalance and overlap."
                )
            dealt = partition.own_shares(data, self.clients, self.samples, seed)
            share, counts = dealt.__getitem__, np.array([len(one) for one in dealt])
        else:
            if self.imbalance:
                counts = partition.unequal_counts(self.clients, self.samples, self.imbalance)
            sizes = np.broadcast_to(self.samples if counts is None else counts, self.clients)
            self._check_enough(len(data.pool), counts)
            if self.overlap:
                share = functools.partial(
                    partition.overlapping_share, data, sizes, self.dirichlet, seed
                )
            else:
                share = partition.disjoint_shares(data, sizes, self.dirichlet, seed).__getitem__
        weights = counts.astype(float) if counts is not None and np.ptp(counts) else None
        return Shares(data, self.clients, share), weights

    def _check_enough(self, pool: int, counts: Integers | None) -> None:
        most = self.samples if counts is None else counts.max()
        total = self.clients * self.samples if counts is None else counts.sum()
        left = f"{pool:,} are left once decoys, auxiliary data and test data are set aside"
        if most > pool:
            raise InputError(
                f"A client needs {most:,} {self.noun} and only {left}. Even with overlap=true, "
                "use fewer samples or a larger data set."
            )
        if not self.overlap and total > pool:
            raise InputError(
                f"{self.clients:,} clients of {self.samples:,} need {total:,} {self.noun} and only "
                f"{left}. Use fewer, a larger data set, or overlap=true to let clients share "
                f"{self.noun}."
            )


def _truth(data: Dataset, shares: Shares) -> Truth:
    test = data.take(data.test)
    if data.decoys is not data.test:
        return Truth(shares, data.take(data.decoys), test)
    if data.owners is None:
        return Truth(shares, test, test)
    clients = np.full(data.owners.max() + 1, -1)
    clients[[data.owners[shares.indices(one)[0]] for one in range(len(shares))]] = range(
        len(shares)
    )
    return Truth(shares, test, test, clients[data.owners[data.test]])


@functools.lru_cache(maxsize=4)
def _digest(files: tuple[Path, ...], start: bytes, stamps: object) -> str:
    """Every cell asks twice, and a folder of photos can be large."""
    return digest_files(files, start)
