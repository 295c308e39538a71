"""What a client computes from a model and its records: its update."""

import contextlib
import copy
import functools
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook
from torch.utils.data import Dataset, TensorDataset

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.errors import BenchError, InputError, describe
from secagg_bench.base.progress import counted
from secagg_bench.base.seeds import derive_rng
from secagg_bench.workloads.models import BatchNorm, as_tensors, seeded
from secagg_bench.workloads.options import locate
from secagg_bench.workloads.parameters import clone, flat_parameters, places, sent_parameters
from secagg_bench.workloads.records import Records
from secagg_bench.workloads.training import LocalTraining

# Clients are stacked up to this many pixels, which keeps a batch in the processor's cache.
BATCH_PIXELS = 2**18

Gradient = Callable[[Tensor], Tensor]
Loss = Callable[[nn.Module, Tensor, Tensor], Tensor]  # of a model, inputs and labels


def cross_entropy(model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(model(inputs), labels)


@dataclass(frozen=True)
class Trained:
    """The outcome of one client's training."""

    update: Floats  # (d,)
    second_moment: Floats | None  # (d,) Adam's last, corrected for bias; 0 where it kept none


@dataclass(frozen=True)
class Client:
    """(model, records) -> update. The model that it is given never changes."""

    training: LocalTraining
    device: str = "cpu"
    loss: Loss = cross_entropy
    # What a user's own training is handed, from the inputs and the labels.
    dataset: Callable[[Tensor, Tensor], Dataset[Any]] = TensorDataset
    function: Callable[..., object] | None = None  # `client_train`, if it has no importable name

    def updates(self, model: nn.Module, data: Iterable[Records], seeds: Sequence[int]) -> Floats:
        """The (clients, d) updates of clients that hold `data`, which is read a few at a time.

        Each client has a seed, for dropout and the order of its batches.
        """
        if self.device != "cpu":
            model = clone(model).to(self.device)
        start = flat_parameters(model)
        updates = torch.empty(len(seeds), len(start), dtype=start.dtype)
        if self._has_closed_form(model):
            done = 0
            for stack in _stacks(data):
                updates[done : done + len(stack)] = self._linear(start, stack)
                done += len(stack)
        else:
            for row, records in enumerate(data):
                updates[row] = self._update(model, start, records, seeds[row])
        return self._finite(updates)

    def train(self, model: nn.Module, records: Records, seed: int) -> Trained:
        """One client's update on any records, and what its optimiser scaled the steps by."""
        if self.training.is_sgd:
            return Trained(self.updates(model, [records], [seed])[0], None)
        trained, optimisers = self._trained(model, records, seed)
        update = flat_parameters(model).cpu() - flat_parameters(trained).cpu()
        return Trained(self._finite(update), _second_moment(trained, optimisers))

    def batched(self, model: nn.Module, samples: int) -> Callable[[Tensor, Tensor], Tensor]:
        """`local_update` with these steps, for inputs and labels with a first axis of clients."""
        update = functools.partial(
            local_update,
            model,
            flat_parameters(model),
            local_steps=self.training.steps(samples),
            learning_rate=self.training.rate,
            momentum=self.training.momentum,
            loss=self.loss,
        )
        return torch.func.vmap(update, randomness="different")

    def _update(self, model: nn.Module, start: Tensor, records: Records, seed: int) -> Tensor:
        if not self.training.is_sgd:
            return start - flat_parameters(self._trained(model, records, seed)[0]).to(start)
        sent = places(model)
        norms = [one for one in model.modules() if isinstance(one, BatchNorm)]
        tracked = {one: one.clone() for n in norms if n.running_mean in sent for one in n.buffers()}
        gradients = (
            functools.partial(_plain_gradient, self.loss, model, *batch, tracked)
            for batch in self._batches(model, records, seed)
        )
        with seeded(seed, self.device):
            update = _mean_direction(gradients, start, self.training.rate, self.training.momentum)
        step = self.training.rate * self.training.steps(len(records))
        for buffer in tracked.keys() & sent.keys():
            update[sent[buffer]] = (buffer - tracked[buffer]) / step
        return update

    def _batches(
        self, model: nn.Module, records: Records, seed: int
    ) -> Iterator[tuple[Tensor, Tensor]]:
        inputs, labels = as_tensors(records, model)
        steps = local_batches(len(records), self.training.passes, self.training.batch_size, seed)
        return ((inputs[rows], labels[rows]) for rows in counted(steps, "local step"))

    def _trained(
        self, model: nn.Module, records: Records, seed: int
    ) -> tuple[nn.Module, list[Optimizer]]:
        """A copy after the training, and the optimisers that stepped."""
        name = self.training.client_train
        # A user's function may write to the fixed parameters, whose memory a clone shares.
        own = (clone if name is None else copy.deepcopy)(model).to(self.device)
        with seeded(seed, self.device), torch.enable_grad():
            if name is None:
                return own, [self._run_adam(own, records, seed)]
            dataset = self.dataset(*(one.cpu().clone() for one in as_tensors(records, own)))
            train = self.function or locate(name, "client_train")
            return own, _run_function(name, train, own, dataset, seed)

    def _run_adam(self, model: nn.Module, records: Records, seed: int) -> Optimizer:
        kind = torch.optim.AdamW if self.training.optimiser == "adamw" else torch.optim.Adam
        trained = [one for one in model.parameters() if one.requires_grad]
        optimiser = kind(trained, self.training.rate)
        for inputs, labels in self._batches(model, records, seed):
            optimiser.zero_grad()
            with _on_batch(len(labels)):
                torch.autograd.backward(self.loss(model, inputs, labels))
            try:
                optimiser.step()
            except RuntimeError as error:  # a step that overflows the weights' type
                raise self._diverged() from error
        return optimiser

    def _has_closed_form(self, model: nn.Module) -> bool:
        full_batches = self.training.is_sgd and self.training.batch_size is None
        return full_batches and self.loss is cross_entropy and _is_linear(model)

    def _linear(self, start: Tensor, stack: Sequence[Records]) -> Tensor:
        inputs = _stack([one.inputs for one in stack]).to(start).flatten(2)
        labels = _stack([one.labels for one in stack]).long().to(self.device)
        steps = [functools.partial(_linear_gradients, inputs, labels)] * self.training.passes
        starts = start.expand(len(stack), -1)
        return _mean_direction(steps, starts, self.training.rate, self.training.momentum)

    def _finite(self, updates: Tensor) -> Floats:
        # By the norm, since every score squares the entries.
        if not torch.linalg.vector_norm(updates, dim=-1).isfinite().all():
            raise self._diverged()
        return updates.numpy()

    def _diverged(self) -> BenchError:
        rate = f"workload.learning_rate, now {self.training.rate:g}"
        if self.training.client_train is not None:
            rate = f"the learning rate in {self.training.client_train}"
        return BenchError(
            f"Training diverged to NaN or infinity at a client. Lower {rate}, or the server's "
            "learning rate if the model trains over rounds."
        )


def _run_function(
    name: str, train: Callable[..., object], model: nn.Module, dataset: Dataset[Any], seed: int
) -> list[Optimizer]:
    """Run a user's `train(model, dataset)`. Gives the optimisers that it stepped."""
    stepped = list[Optimizer]()
    start, names = flat_parameters(model), list(sent_parameters(model))
    for part in model.modules():
        if getattr(part, "built_sparse", False):
            vars(part)["sparse"] = True
    watching = register_optimizer_step_post_hook(  # type: ignore[no-untyped-call,unused-ignore]
        lambda optimiser, *_: None if optimiser in stepped else stepped.append(optimiser)
    )
    try:
        with watching, _seeded_globals(seed):
            train(model, dataset)
    except Exception as error:
        raise InputError(
            f"client_train={name} failed as train(model, dataset): {describe(error)}"
        ) from error
    if list(sent_parameters(model)) != names:
        raise InputError(
            f"client_train={name} adds or removes parameters. Build the model as it is trained, "
            "or use workload.lora_rank."
        )
    # An optimiser's step changes nothing on a model without gradients, as a server may send.
    held, end = places(model), flat_parameters(model).to(start)
    steered = {p for one in stepped for group in one.param_groups for p in group["params"]}
    weights = [one for one in model.parameters() if one in held]
    if not any(one in steered or (start[held[one]] != end[held[one]]).any() for one in weights):
        raise InputError(
            f"client_train={name} left the model's weights as they were. It must train the model "
            "that it is given in place, not a copy."
        )
    return stepped


@contextlib.contextmanager
def _seeded_globals(seed: int) -> Iterator[None]:
    """A user's code may shuffle or augment with Python's or NumPy's global generator."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def _second_moment(model: nn.Module, optimisers: Iterable[Optimizer]) -> Floats | None:
    held, moment = places(model), torch.zeros_like(flat_parameters(model))
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            for parameter in group["params"]:
                state = optimiser.state.get(parameter, {})
                if parameter in held and "exp_avg_sq" in state:
                    bias = 1 - group["betas"][1] ** float(state["step"])
                    moment[held[parameter]] = state["exp_avg_sq"].flatten() / bias
    return moment.numpy(force=True) if moment.any() else None


def local_update(
    model: nn.Module,
    parameters: Tensor,
    pixels: Tensor,
    labels: Tensor,
    local_steps: int = 1,
    learning_rate: float = 0.1,
    momentum: float = 0.0,
    loss: Loss = cross_entropy,
) -> Tensor:
    """One client's (d,) update, starting from the (d,) `parameters`; `model` is not changed.

    `pixels` is (samples, channels, height, width), and `labels` is (samples,) classes or
    (samples, classes) probabilities. The result is differentiable in all three tensors and can be
    batched by `torch.func.vmap`. Frozen parameters get zeros. Dropout draws from torch's global
    generator, so call this inside `models.seeded`.
    """
    gradient = torch.func.grad(functools.partial(loss_at, loss, model, pixels, labels))
    return _mean_direction([gradient] * local_steps, parameters, learning_rate, momentum)


def local_batches(
    count: int, passes: int, batch_size: int | None, seed: int
) -> Sequence[Integers | slice]:
    """Each step's rows. A pass is shuffled and cut evenly, which spares BatchNorm a lone record."""
    if batch_size is None or batch_size >= count:
        return [slice(None)] * passes
    rng, parts = derive_rng(seed, "batches"), -(-count // batch_size)
    return [rows for _ in range(passes) for rows in np.array_split(rng.permutation(count), parts)]


def _stacks(data: Iterable[Records]) -> Iterator[list[Records]]:
    """Runs of clients of one size."""
    for size, run in itertools.groupby(data, lambda records: records.inputs.size):
        while stack := list(itertools.islice(run, max(1, BATCH_PIXELS // size))):
            yield stack


def _stack(arrays: Sequence[Floats | Integers]) -> Tensor:
    # A client that fills a batch alone is large, so its images are not copied again.
    return torch.from_numpy(np.stack(arrays) if len(arrays) > 1 else arrays[0][None])


def _mean_direction(
    gradients: Iterable[Gradient], parameters: Tensor, learning_rate: float, momentum: float
) -> Tensor:
    """The change that SGD makes, divided by minus the learning rate and the number of steps."""
    remaining = iter(gradients)
    total = direction = next(remaining)(parameters)
    steps = 1
    for gradient in remaining:
        here = gradient(parameters - learning_rate * total)
        direction = momentum * direction + here if momentum else here
        total, steps = total + direction, steps + 1
    return total if steps == 1 else total / steps


class _Objective(nn.Module):
    """Lets a loss use the model as a module while its parameters are swapped."""

    def __init__(self, model: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.model, self.loss = model, loss

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return self.loss(self.model, inputs, labels)


def loss_at(
    loss: Loss,
    model: nn.Module,
    inputs: Tensor,
    labels: Tensor,
    parameters: Tensor,
    tracked: Mapping[Tensor, Tensor] | None = None,
) -> Tensor:
    """The loss with the (d,) `parameters` in place of the model's own, which stays as it is.

    `tracked` has copies of some of its buffers, which BatchNorm then updates.
    """
    named = sent_parameters(model)
    parts = torch.split(parameters, [parameter.numel() for parameter in named.values()])
    state: dict[str, Any] = {
        f"model.{name}": (part if parameter.requires_grad else part.detach()).view(parameter.shape)
        for (name, parameter), part in zip(named.items(), parts, strict=True)
    }
    for name, buffer in model.named_buffers():
        owner = model.get_submodule(name.rpartition(".")[0])
        # A training BatchNorm only writes its running statistics, and vmap refuses that write.
        unread = owner.training and isinstance(owner, BatchNorm)
        state[f"model.{name}"] = (tracked or {}).get(buffer, None if unread else buffer.clone())
    value: Tensor = torch.func.functional_call(_Objective(model, loss), state, (inputs, labels))
    return value


def _plain_gradient(
    loss: Loss,
    model: nn.Module,
    inputs: Tensor,
    labels: Tensor,
    tracked: Mapping[Tensor, Tensor],
    parameters: Tensor,
) -> Tensor:
    """Cheaper than `torch.func.grad`, and not differentiable."""
    leaf = parameters.detach().requires_grad_()
    with _on_batch(len(labels)), torch.enable_grad():
        return torch.autograd.grad(loss_at(loss, model, inputs, labels, leaf, tracked), leaf)[0]


@contextlib.contextmanager
def _on_batch(records: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(
            f"The model cannot train on a batch of {records} record(s): {error}. Give clients "
            "more samples, or a larger batch_size."
        ) from error


def _is_linear(model: nn.Module) -> bool:
    """Whether the model is exactly the built-in `linear`, whose gradient has a closed form."""
    return (
        type(model) is nn.Sequential
        and [type(layer) for layer in model] == [nn.Flatten, nn.Linear]
        and [parameter.requires_grad for parameter in model.parameters()] == [True, True]
        and not any(
            module._forward_hooks or module._forward_pre_hooks for module in model.modules()
        )
    )


def _linear_gradients(inputs: Tensor, labels: Tensor, parameters: Tensor) -> Tensor:
    """Softmax regression's (clients, d) gradients, for (clients, samples, features) inputs."""
    clients, samples, features = inputs.shape
    classes = parameters.shape[1] // (features + 1)
    weights = parameters[:, :-classes].reshape(clients, classes, features)
    logits = torch.baddbmm(parameters[:, -classes:, None], weights, inputs.mT)
    errors = (logits.softmax(1) - nn.functional.one_hot(labels, classes).mT) / samples
    return torch.cat([(errors @ inputs).flatten(1), errors.sum(2)], dim=1)
