"""Single records' gradients in a model's most telling layers, computed a batch at a time."""

import contextlib
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.progress import counted
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.models import BatchNorm, as_tensors, seeded
from secagg_bench.workloads.parameters import clone, places, trained_places
from secagg_bench.workloads.records import Records
from secagg_bench.workloads.training import LocalTraining

MOST_LAYERS = 3
MOST_VALUES = 2**17  # kept of one record, over all layers
NARROW = 16  # features
MOST_UNITS = 8192  # more are a vocabulary
MOST_POSITIONS = 64  # beyond these, a gradient is kept whole
SLIGHT = 0.01  # of the largest layer's entries: a layer that is not worth its time
PLENTY = 2**14  # entries for each position
BATCH_POSITIONS = 1024
MOST_NORMS = 4  # the first BatchNorms, whose statistics are read
MOST_LOOSE = 2**14  # entries kept of a model whose layers are of no known type


@dataclass(frozen=True)
class Factors:
    """A record's gradient in one layer is Σ errors ⊗ inputs, over its tokens or patches."""

    errors: Floats  # (records, positions, units)
    inputs: Floats  # (records, positions, features); a bias has a feature of ones

    def __getitem__(self, rows: Integers | slice) -> "Factors":
        return Factors(self.errors[rows], self.inputs[rows])

    def whole(self) -> Floats:
        """(records, units, features)"""
        return self.errors.mT @ self.inputs


@dataclass(frozen=True)
class Layer:
    name: str
    entries: Integers  # (units, features) where each lies in an update
    positions: int = 1

    @property
    def values(self) -> int:
        """The numbers in one record's factors."""
        kept = self.positions if self.positions <= MOST_POSITIONS else min(self.entries.shape)
        return kept * sum(self.entries.shape)

    def block(self, updates: Floats) -> Floats:
        """Its part (count, units, features) of (count, d) updates."""
        return updates.take(self.entries, axis=1).astype(np.float32, copy=False)


class Gradients:
    """Linear and convolutional layers are tapped. Any other model is run a record at a time."""

    def __init__(self, task: Task, model: nn.Module) -> None:
        # A client's dropout is unknown, and the attacker's own batch stands in for the client's.
        self._task, self._model = task, clone(model).to(task.device).eval()
        for own, original in zip(self._model.modules(), model.modules(), strict=True):
            if isinstance(own, BatchNorm):
                own.train(original.training)
        self._starts = {one: place.start for one, place in trained_places(self._model).items()}
        known = [name for name, part in self._model.named_modules() if self._is_known(part)]
        probed = self._tap(task.auxiliary.take(slice(7)), known)
        self.layers = _chosen([self._layer(name, one) for name, one in probed.items()])
        self._known, self._loose = set(probed), None
        trained = sum(one.numel() for one in self._starts)
        if len(probed) < 2 and 2 * sum(one.entries.size for one in self.layers) < trained:
            every = np.concatenate([at + np.arange(p.numel()) for p, at in self._starts.items()])
            kept = np.sort(np.random.default_rng(0).permutation(every)[:MOST_LOOSE])
            self._loose = Layer("every layer", kept[None])
            self.layers = [*self.layers, self._loose]
        sent = places(self._model)
        norms = [
            one for one in self._model.modules() if isinstance(one, BatchNorm) and one.training
        ]
        self._norms = [one for one in norms if one.running_mean in sent][:MOST_NORMS]
        self.statistics = None
        if self._norms:
            names = "running_mean", "running_var"
            spans = tuple(sent[one.get_buffer(name)] for one in self._norms for name in names)
            self.statistics = Layer("running statistics", np.r_[spans][None])
            self.layers = [*self.layers, self.statistics]

    @property
    def positions(self) -> int:
        return max(layer.positions for layer in self.layers)

    @property
    def blinded(self) -> bool:
        """BatchNorm scrambles a record's errors, and no layer is wide enough to show its inputs."""
        batched = any(isinstance(one, BatchNorm) and one.training for one in self._model.modules())
        return batched and all(min(layer.entries.shape) <= NARROW for layer in self.layers)

    def factors(self, records: Records) -> list[Factors]:
        """One for each of `layers`."""
        names = [layer.name for layer in self.layers if layer.name in self._known]
        count = -(-len(records) // max(BATCH_POSITIONS // self.positions, 16))
        batches = [*map(records.take, np.array_split(np.arange(len(records)), count))]
        tapped = [
            {name: _folded(one) for name, one in self._tap(batch, names).items()}
            for batch in counted(batches, "gradients of batch")
        ]
        found = [_joined([batch.pop(name) for batch in tapped]) for name in names]
        if (shrunk := self._task.shrinkage(self._model, records)) is not None:
            found = [Factors(one.errors * shrunk[:, None, None], one.inputs) for one in found]
        if self._loose is not None:
            found.append(self._one_by_one(records, self._loose))
        if self._norms:
            found.append(_joined([self._moved(batch) for batch in batches]))
        return found

    def _moved(self, records: Records) -> Factors:
        """What each record takes from the running means and variances, in a gradient's place."""
        moved = {one: torch.zeros(len(records), 2 * one.num_features) for one in self._norms}

        def keep(norm: BatchNorm, given: tuple[Tensor]) -> None:
            values = given[0].movedim(1, -1).reshape(len(records), -1, norm.num_features)
            values = values - values.mean((0, 1))
            moments = torch.cat([values.mean(1), values.square().mean(1)], dim=1)
            moved[norm] = (moments.mean(0) - moments).float().cpu()

        with contextlib.ExitStack() as hooks, torch.no_grad(), seeded(0, self._task.device):
            for norm in self._norms:
                hooks.enter_context(norm.register_forward_pre_hook(keep))
            self._task.summed_loss(self._model, *as_tensors(records, self._model))
        whole = torch.cat([*moved.values()], dim=1).numpy()
        return Factors(np.ones((len(records), 1, 1), np.float32), whole[:, None])

    def _is_known(self, module: nn.Module) -> bool:
        if isinstance(module, nn.Conv2d):
            plain = module.groups == 1 and module.padding_mode == "zeros"
            return plain and not isinstance(module.padding, str) and module.weight in self._starts
        linear = isinstance(module, nn.Linear) or _is_transposed(module)
        return linear and module.weight in self._starts

    def _layer(self, name: str, probed: Factors) -> Layer:
        module, (_, positions, units) = self._model.get_submodule(name), probed.errors.shape
        if units > MOST_UNITS or not probed.errors.any():
            return Layer(name, np.zeros((0, 0), int))
        weight = module.get_parameter("weight")
        entries: Integers = self._starts[weight] + np.arange(weight.numel())
        entries = entries.reshape(-1, units).T if _is_transposed(module) else entries
        entries = entries.reshape(units, -1)
        if module.bias in self._starts:
            biases = self._starts[module.get_parameter("bias")] + np.arange(units)
            entries = np.column_stack([entries, biases])
        return Layer(name, entries, positions)

    def _tap(self, records: Records, names: Sequence[str]) -> dict[str, Factors]:
        """One pass forward and back, for those of the layers that see each record once."""
        calls: dict[str, list[tuple[Tensor, Tensor]]] = {name: [] for name in names}

        def keep(name: str, _: nn.Module, given: tuple[Tensor], output: Tensor) -> Tensor:
            calls[name].append((given[0].detach(), output))
            return output.clone()  # an in-place activation may follow

        with contextlib.ExitStack() as hooks, torch.enable_grad(), seeded(0, self._task.device):
            for name in names:
                module = self._model.get_submodule(name)
                hooks.enter_context(module.register_forward_hook(functools.partial(keep, name)))
            loss = self._task.summed_loss(self._model, *as_tensors(records, self._model))
        once = {
            name: seen[0]
            for name, seen in calls.items()
            if len(seen) == 1 and len(seen[0][0]) == len(records) and seen[0][1].requires_grad
        }
        if not once:
            return {}
        outputs = [output for _, output in once.values()]
        errors = torch.autograd.grad(loss, outputs, materialize_grads=True)
        return {
            name: self._factors(self._model.get_submodule(name), inputs, error)
            for (name, (inputs, _)), error in zip(once.items(), errors, strict=True)
        }

    def _factors(self, module: nn.Module, inputs: Tensor, errors: Tensor) -> Factors:
        if isinstance(module, nn.Conv2d):
            shape = module.kernel_size, module.dilation, module.padding, module.stride
            inputs = nn.functional.unfold(inputs, *shape).mT  # type: ignore[arg-type]
            errors = errors.flatten(2).mT
        if module.bias in self._starts:
            inputs = nn.functional.pad(inputs, (0, 1), value=1.0)
        both = (one.reshape(len(one), -1, one.shape[-1]).float() for one in (errors, inputs))
        return Factors(*(one.contiguous().numpy(force=True) for one in both))

    def _one_by_one(self, records: Records, layer: Layer) -> Factors:
        task, rows = replace(self._task, training=LocalTraining()), range(len(records))
        model = clone(self._model).eval()  # a record alone is no batch to normalise by
        alone = (task.updates(model, [records.take(slice(row, row + 1))], [0]) for row in rows)
        whole = np.concatenate([layer.block(update) for update in alone])
        return Factors(np.ones((len(records), 1, 1), np.float32), whole)


def _is_transposed(module: nn.Module) -> bool:
    """GPT-2's linear layers, which keep their weights as (features, units)."""
    return type(module).__name__ == "Conv1D"


def _chosen(layers: Sequence[Layer]) -> list[Layer]:
    """A layer tells more the more entries it has for each position.

    Among those that have plenty, the first are least changed by what is unknown of a batch,
    and one of a new shape adds more than another of the same.
    """
    first = {layer.entries.shape: layer for layer in reversed(layers)}
    layers = sorted(layers, key=lambda one: first[one.entries.shape] is not one)
    largest = max((layer.entries.size for layer in layers), default=0)
    worthy = [layer for layer in layers if layer.entries.size > SLIGHT * largest]
    # An adapter is so narrow that it holds little, and costs little.
    more = 2 if all(one.entries.shape[1] <= NARROW for one in worthy) else 1
    best = sorted(worthy, key=lambda one: -min(one.entries.size / one.positions, PLENTY))
    best = best[: more * MOST_LAYERS]
    totals = itertools.accumulate(layer.values for layer in best)
    return best[: max(1, sum(total <= more * MOST_VALUES for total in totals))]


def _folded(factors: Factors) -> Factors:
    """Many positions give way to one for each row or column of the gradient."""
    if factors.errors.shape[1] <= MOST_POSITIONS:
        return factors
    whole = factors.whole()
    ones = np.tile(np.eye(min(whole.shape[1:]), dtype=np.float32), (len(whole), 1, 1))
    return Factors(ones, whole) if whole.shape[1] <= whole.shape[2] else Factors(whole.mT, ones)


def _joined(batches: Sequence[Factors]) -> Factors:
    """A loss may trim each batch's padding, so their lengths can differ."""
    positions = max(batch.errors.shape[1] for batch in batches)

    def joined(parts: Sequence[Floats]) -> Floats:
        whole = np.zeros((sum(map(len, parts)), positions, parts[0].shape[2]), np.float32)
        for part, end in zip(parts, itertools.accumulate(map(len, parts)), strict=True):
            whole[end - len(part) : end, : part.shape[1]] = part
        return whole

    return Factors(joined([b.errors for b in batches]), joined([b.inputs for b in batches]))
