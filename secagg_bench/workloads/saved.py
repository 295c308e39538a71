"""The public side and the truth of a run that the user trained elsewhere."""

import copy
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.data import Dataset, TensorDataset

from secagg_bench.base.errors import InputError, describe
from secagg_bench.workloads.base import Truth
from secagg_bench.workloads.checkpoints import state_of
from secagg_bench.workloads.images.task import ImageTask
from secagg_bench.workloads.local import Client
from secagg_bench.workloads.models import as_tensors, trying
from secagg_bench.workloads.parameters import narrowed, send_statistics
from secagg_bench.workloads.partition import DECOYS_PER_CLASS
from secagg_bench.workloads.records import Records

FEWEST_MEMBERS, FEWEST_OTHERS = 10, 60


@dataclass(frozen=True, kw_only=True)
class SavedTask(ImageTask):
    """Any inputs and targets. Targets that are no classes are kept as real numbers."""

    targets: torch.dtype  # as the user's code takes them
    criterion: Callable[[Tensor, Tensor], Tensor] | None  # of the outputs and the targets
    function: Callable[..., object] | None  # that `training.client_train` names
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)  # for caches: names may repeat

    @property
    def client(self) -> Client:
        return Client(self.training, self.device, self.loss, self.dataset, self.function)

    def dataset(self, inputs: Tensor, labels: Tensor) -> Dataset[Any]:
        return TensorDataset(inputs, labels.to(self.targets))

    def loss(self, model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
        outputs, targets = model(inputs), labels.to(self.targets)
        if self.criterion is not None:
            return self.criterion(outputs, targets)
        outputs = getattr(outputs, "logits", outputs)
        if targets.is_floating_point():
            return nn.functional.mse_loss(outputs.reshape(targets.shape), targets.to(outputs))
        return nn.functional.cross_entropy(outputs, targets.long())

    def variants(self, inputs: NDArray[Any]) -> list[NDArray[Any]]:
        return super().variants(inputs) if inputs.ndim == 4 and inputs.dtype.kind == "f" else []

    def tried(self, records: Records) -> None:
        """Refuse a model or a loss that does not fit the records."""
        try:
            with trying(self.model):
                float(self.loss(self.model, *as_tensors(records.take(slice(2)), self.model)))
        except Exception as error:
            raise InputError(
                f"Cannot compute a loss on the records. {describe(error)} Give the model that was "
                "trained, and a loss(outputs, targets) that gives one number."
            ) from error


def as_trained(model: object, initial: Any) -> nn.Module:
    """A copy in training mode with the initial state. An update leaves out what is frozen."""
    if not isinstance(model, nn.Module) or not any(p.requires_grad for p in model.parameters()):
        raise InputError("model must be a torch.nn.Module with parameters that train.")
    own = copy.deepcopy(model).cpu().train()
    own.load_state_dict(state_of(initial, own, "Global model 0"), strict=False)
    own = narrowed(own, [name for name, one in own.named_parameters() if one.requires_grad])
    send_statistics(own)
    return own


def divided(members: Records, others: Records, rng: np.random.Generator) -> tuple[Truth, Records]:
    """The members as one client's, and `others` as decoys, strangers and the public records."""
    if any(
        a.shape[1:] != b.shape[1:] for a, b in zip(*map(_arrays, (members, others)), strict=True)
    ):
        raise InputError("members and others have records of different shapes. Prepare them alike.")
    if members.labels.ndim > 1 or members.labels.dtype.kind not in "iu" or members.labels.min() < 0:
        members, others = (
            replace(x, labels=x.labels.astype(np.float32)) for x in (members, others)
        )
    seen: set[int] = set()
    members, others = (one.take(rng.permutation(_new(one, seen))) for one in (members, others))
    if len(members) < FEWEST_MEMBERS or len(others) < FEWEST_OTHERS:
        raise InputError(
            f"There are {len(members):,} distinct members and {len(others):,} others that are not "
            f"among them. Give at least {FEWEST_MEMBERS} and {FEWEST_OTHERS}, and better thousands."
        )
    by_class = [np.flatnonzero(others.strata == label) for label in np.unique(others.strata)]
    aside = [rows[: min(2 * DECOYS_PER_CLASS, len(rows) // 2)] for rows in by_class]
    public = others.take(np.setdiff1d(np.arange(len(others)), every := np.concatenate(aside)))
    if len(every) < 2 * DECOYS_PER_CLASS * len(aside):
        return Truth([members], both := others.take(every), both), public
    return Truth([members], others.take(every[::2]), others.take(every[1::2])), public


def _arrays(records: Records) -> tuple[NDArray[Any], NDArray[Any]]:
    return records.inputs, records.labels


def _new(records: Records, seen: set[int]) -> NDArray[np.int64]:
    """The rows whose records are not `seen`, and now are."""
    rows = {
        hash((a.tobytes(), b.tobytes())): at
        for at, (a, b) in enumerate(zip(*_arrays(records), strict=True))
    }
    new = [at for key, at in rows.items() if key not in seen]
    seen.update(rows)
    return np.array(new, np.int64)
