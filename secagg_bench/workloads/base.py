"""What a workload gives a trial: public knowledge, private data and the clients' updates."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from secagg_bench.base.arrays import Extremes, Flags, Floats, Integers, Tensors
from secagg_bench.base.cache import Arrays
from secagg_bench.base.errors import InputError, NotApplicable
from secagg_bench.base.holding import NO_RECORDS, Holding, RecordsUnfit, clipped_sum
from secagg_bench.workloads.records import Held, Reconstruction, Records
from secagg_bench.workloads.training import LocalTraining

if TYPE_CHECKING:
    from torch import Tensor, nn

    from secagg_bench.workloads.local import Client


@dataclass(frozen=True)
class Task:
    """What every party knows, adversaries included. Nothing private can be reached from it.

    An update is what `training` makes of `loss`, in the order of `parameters.sent_parameters`.
    A kind of data subclasses this: to name its `folder`, to score reconstructions, and to add
    what else is public.
    """

    # In `workloads/`, where its `scores.COLUMNS` are, and in `attacks/recovery/`.
    folder: ClassVar[str] = ""
    noun: ClassVar[str] = "records"
    copy_resemblance: ClassVar[float] = math.inf  # that only a copy of a candidate reaches

    model: nn.Module  # the checkpoint that the server sends out; kept on the CPU
    auxiliary: Records  # public data that no client holds
    classes: int
    samples: int  # records per client; the most, if they differ
    training: LocalTraining = field(default_factory=LocalTraining)
    device: str = "cpu"
    warnings: tuple[str, ...] = ()  # what the attacker has that a real one might not
    record_clip: float | None = None  # the norm to which clients clip each record's gradient

    @property
    def dimension(self) -> int:
        return count_parameters(self.model)

    @property
    def steps(self) -> int:
        """The steps behind the update of a client with `samples` records."""
        return self.training.steps(self.samples)

    @property
    def client(self) -> Client:
        """What turns a model and records into an update."""
        from secagg_bench.workloads.local import Client

        if type(self).loss is Task.loss:
            return Client(self.training, self.device)
        return Client(self.training, self.device, self.loss)

    def loss(self, model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
        """What a client minimises on one batch."""
        from secagg_bench.workloads.local import cross_entropy

        return cross_entropy(model, inputs, labels)

    def summed_loss(self, model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
        """The sum over a batch of the loss that each record has by itself."""
        return len(labels) * self.loss(model, inputs, labels)

    def updates(self, model: nn.Module, data: Iterable[Records], seeds: Sequence[int]) -> Floats:
        """The (clients, d) updates of clients that hold `data`. Seeds: for dropout and batches."""
        if self.record_clip is None:
            return self.client.updates(model, data, seeds)
        from secagg_bench.workloads.per_record import record_gradients

        # What private steps add up to, without their noise, if they stay near the model.
        return np.array(
            [
                clipped_sum(record_gradients(self.loss, model, one), self.record_clip) / len(one)
                for one in data
            ],
            np.float32,
        )

    def shrinkage(self, model: nn.Module, records: Records) -> Floats | None:
        """The factor by which `record_clip` shortens each record's gradient."""
        if self.record_clip is None:
            return None
        from secagg_bench.workloads.per_record import record_norms

        norms = record_norms(self.loss, model, records)
        return self.record_clip / np.maximum(norms, self.record_clip)

    def parameters(self, model: nn.Module) -> Floats:
        """The (d,) values that an update changes."""
        from secagg_bench.workloads.parameters import get_parameters

        return get_parameters(model)

    def with_parameters(self, vector: Floats) -> nn.Module:
        """A copy of the model with these (d,) values."""
        from secagg_bench.workloads.parameters import with_parameters

        return with_parameters(self.model, vector)

    def evaluate(self, model: nn.Module, records: Records) -> float:
        """The model's accuracy."""
        from secagg_bench.workloads.models import accuracy

        return accuracy(model, records, self.device, self.auxiliary)

    def variants(self, inputs: NDArray[Any]) -> Sequence[NDArray[Any]]:
        """Altered copies of public inputs that are about as likely, to learn a covariance from."""
        return ()

    def alternatives(self, records: Records) -> tuple[Records, Floats]:
        """Each record with each other value of what is hidden from the attacker, if anything is.

        Also their (records, values - 1) log odds against it, as far as public records tell.
        """
        return records.take(slice(0)), np.zeros((len(records), 0))

    def resemblance(self, found: Reconstruction, candidates: Records, targets: int) -> Floats:
        """How much each candidate is like what was recovered of each: (targets, candidates)."""
        raise NotApplicable(f"Reconstructions of these {self.noun} cannot be compared.")

    def compare(self, found: Reconstruction, held: Held) -> tuple[dict[str, Any], Arrays]:
        """The scores of a reconstruction, and what its gallery shows.

        They are the kind's own columns, `records_exact`, its chance and `records_compared`.
        """
        raise NotApplicable(f"Reconstructions of these {self.noun} cannot be scored.")


def count_parameters(model: nn.Module) -> int:
    from secagg_bench.workloads.parameters import sent_parameters

    return sum(parameter.numel() for parameter in sent_parameters(model).values())


@dataclass(frozen=True)
class Truth:
    """The data behind the updates. Only scoring reads it."""

    private: Sequence[Records]  # one entry per client
    decoys: Records  # 99 per class where the data allows, held by no client and not public
    test: Records  # of a small table, the decoys themselves
    homes: Integers | None = None  # the client whose owner each test record comes from, if known


@dataclass(frozen=True, kw_only=True)
class Cohort(ABC):
    """The clients of one trial."""

    clients: int
    dimension: int
    task: Task | None = None  # None, like `truth`, when the updates come without their data
    truth: Truth | None = None
    weights: Floats | None = None  # (clients,) sample counts, if they differ
    integers: Flags | None = None  # (dimension,) entries that come from integer buffers
    tensors: Tensors = ()
    rounds: int | None = None  # how many rounds of updates there are; None for any number

    @abstractmethod
    def updates(
        self,
        clients: Sequence[int],
        round_index: int = 0,
        models: Sequence[nn.Module] | None = None,
    ) -> Floats:
        """The (len(clients), d) updates on `models`, one per client, or on the task's model."""

    def extremes(self, models: Sequence[nn.Module] | None = None) -> Extremes:
        """How large each tensor's entries get on `models`, from public knowledge alone."""
        return ()

    def holdings(
        self, clients: Sequence[int], models: Sequence[nn.Module] | None, canaries: Floats | None
    ) -> Sequence[Holding]:
        """Their records, if there are any, or else canary records with these gradients."""
        return ()

    def base(self, round_index: int = 0) -> Floats | None:
        """The (d,) global model that was subtracted, if the clients recorded weights."""
        return None


@dataclass(frozen=True)
class Size:
    clients: int
    dimension: int
    rounds: int | None = None  # as in `Cohort`
    weights: Floats | None = field(default=None, compare=False)  # as in `Cohort`


def check_rounds(wanted: int, recorded: int | None) -> None:
    if recorded is not None and wanted > recorded:
        raise InputError(
            f"The attack plays {wanted:,} rounds and the updates hold {recorded:,}. Set "
            f"attack.rounds to at most {recorded}, or record more rounds."
        )


class Workload(ABC):
    """A source of cohorts. Constructors check their options and read nothing."""

    uses_torch: ClassVar[bool] = False
    lean: ClassVar[bool] = False  # whether it holds a round's large updates just once

    @abstractmethod
    def size(self) -> Size:
        """The size of a round, after checking cheaply that the inputs can be used."""

    @abstractmethod
    def draw(self, seed: int, device: str = "cpu") -> Cohort:
        """The cohort of the trial with this seed."""

    @property
    def public_data(self) -> bool:
        """Whether its records are built-in public data, which results may show unasked."""
        return False

    @property
    def has_extremes(self) -> bool:
        """Whether its cohorts give `extremes`."""
        return False

    @property
    def any_scale(self) -> bool:
        """Whether its updates may be of any size, so that schemes should not assume one."""
        return False

    def sampled_steps(self) -> tuple[int, float]:
        """The steps in a turn of private training, and a record's chance to be in one."""
        raise RecordsUnfit(NO_RECORDS)

    def reading(self) -> list[str]:
        """Sentences on what was read from the user's files as what, and what was left out."""
        return []

    def fingerprint(self) -> str:
        """A digest of the contents of the files that the workload reads."""
        return ""
