"""What a client computes: the mean direction of its local steps of SGD."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.errors import InputError
from secagg_bench.base.seeds import derive_rng
from secagg_bench.workloads.base import Records, Task
from secagg_bench.workloads.models import BatchNorm, as_tensors, seeded
from secagg_bench.workloads.parameters import clone, flat_parameters, sent_parameters

# Clients are stacked up to this many pixels, which keeps a batch in the processor's cache.
BATCH_PIXELS = 2**18

Gradient = Callable[[Tensor], Tensor]
Loss = Callable[[nn.Module, Tensor, Tensor], Tensor]  # of a model, inputs and labels


def cross_entropy(model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(model(inputs), labels)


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


def batched_update(model: nn.Module, task: Task) -> Callable[[Tensor, Tensor], Tensor]:
    """`local_update` with the task's steps, for inputs and labels with a first axis of clients."""
    update = functools.partial(
        local_update,
        model,
        flat_parameters(model),
        local_steps=task.steps,
        learning_rate=task.learning_rate,
        momentum=task.momentum,
    )
    return torch.func.vmap(update, randomness="different")


def client_updates(
    model: nn.Module,
    data: Iterable[Records],
    seeds: Sequence[int],
    local_steps: int = 1,
    learning_rate: float = 0.1,
    device: str = "cpu",
    batch_size: int | None = None,
    momentum: float = 0.0,
    loss: Loss | None = None,
) -> Floats:
    """The (clients, d) updates on one model, after `local_steps` passes over each client's data.

    `data` is consumed a few clients at a time. `seeds` has one seed per client, for dropout and
    the order of batches. The default loss is the cross-entropy.
    """
    if device != "cpu":
        model = clone(model).to(device)
    start = flat_parameters(model)
    updates = torch.empty(len(seeds), len(start), dtype=start.dtype)
    descend = functools.partial(_mean_direction, learning_rate=learning_rate, momentum=momentum)
    if loss is None and batch_size is None and _is_linear(model):
        done = 0
        for stack in _stacks(data):
            inputs = _stack([one.inputs for one in stack]).to(start).flatten(2)
            labels = _stack([one.labels for one in stack]).long().to(device)
            steps = [functools.partial(_linear_gradients, inputs, labels)] * local_steps
            updates[done : done + len(stack)] = descend(steps, start.expand(len(stack), -1))
            done += len(stack)
        return updates.numpy()
    gradient = functools.partial(_plain_gradient, loss or cross_entropy, model)
    for row, records in enumerate(data):
        inputs, labels = as_tensors(records, model)
        batches = local_batches(len(records), local_steps, batch_size, seeds[row])
        with seeded(seeds[row], device):
            updates[row] = descend(
                (functools.partial(gradient, inputs[rows], labels[rows]) for rows in batches), start
            )
    return updates.numpy()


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
    loss: Loss, model: nn.Module, inputs: Tensor, labels: Tensor, parameters: Tensor
) -> Tensor:
    """The loss with the (d,) `parameters` in place of the model's own, which stays as it is."""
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
        state[f"model.{name}"] = None if unread else buffer.clone()
    value: Tensor = torch.func.functional_call(_Objective(model, loss), state, (inputs, labels))
    return value


def _plain_gradient(
    loss: Loss, model: nn.Module, inputs: Tensor, labels: Tensor, parameters: Tensor
) -> Tensor:
    """Cheaper than `torch.func.grad`, and not differentiable."""
    leaf = parameters.detach().requires_grad_()
    try:
        with torch.enable_grad():
            return torch.autograd.grad(loss_at(loss, model, inputs, labels, leaf), leaf)[0]
    except ValueError as error:
        raise InputError(
            f"The model cannot train on a batch of {len(labels)} record(s): {error}. Give clients "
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
