"""What a client computes: the mean cross-entropy gradient over its local steps of SGD."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from secagg_bench.arrays import Floats, Integers
from secagg_bench.errors import InputError
from secagg_bench.workloads.base import Records
from secagg_bench.workloads.models import flat_parameters, seeded

# Clients are stacked up to this many pixels, which keeps a batch in the processor's cache.
BATCH_PIXELS = 2**18

Gradient = Callable[[Tensor], Tensor]


def local_update(
    model: nn.Module,
    parameters: Tensor,
    pixels: Tensor,
    labels: Tensor,
    local_steps: int = 1,
    learning_rate: float = 0.1,
) -> Tensor:
    """One client's (d,) update, starting from the (d,) `parameters`; `model` is not changed.

    `pixels` is (samples, channels, height, width), and `labels` is (samples,) classes or
    (samples, classes) probabilities. The result is differentiable in all three tensors and can be
    batched by `torch.func.vmap`. Frozen parameters get zeros. Dropout draws from torch's global
    generator, so call this inside `models.seeded`.
    """
    gradient = torch.func.grad(functools.partial(_loss, model, pixels, labels))
    return _mean_gradient(gradient, parameters, local_steps, learning_rate)


def client_updates(
    model: nn.Module,
    data: Iterable[Records],
    seeds: Sequence[int],
    local_steps: int = 1,
    learning_rate: float = 0.1,
    device: str = "cpu",
) -> Floats:
    """The (clients, d) updates on one model, of clients that hold equally many images.

    `data` is consumed a few clients at a time. `seeds` has one seed per client, for dropout.
    """
    if device != "cpu":
        model = copy.deepcopy(model).to(device)
    start = flat_parameters(model)
    updates = torch.empty(len(seeds), len(start), dtype=start.dtype)
    linear, remaining, done = _is_linear(model), iter(data), 0
    for first in remaining:
        count = max(1, BATCH_PIXELS // first.pixels.size) if linear else 1
        batch = [first, *itertools.islice(remaining, count - 1)]
        pixels = _stack([images.pixels for images in batch]).to(start)
        labels = _stack([images.labels for images in batch]).long().to(device)
        if linear:
            gradient = functools.partial(_linear_gradients, pixels.flatten(2), labels)
            starts = start.expand(len(batch), -1)
            update = _mean_gradient(gradient, starts, local_steps, learning_rate)
        else:
            gradient = functools.partial(_plain_gradient, model, pixels[0], labels[0])
            with seeded(seeds[done], device):
                update = _mean_gradient(gradient, start, local_steps, learning_rate)
        updates[done : done + len(batch)] = update
        done += len(batch)
    return updates.numpy()


def _stack(arrays: Sequence[Floats | Integers]) -> Tensor:
    # A client that fills a batch alone is large, so its images are not copied again.
    return torch.from_numpy(np.stack(arrays) if len(arrays) > 1 else arrays[0][None])


def _mean_gradient(
    gradient: Gradient, parameters: Tensor, steps: int, learning_rate: float
) -> Tensor:
    total = gradient(parameters)
    for _ in range(steps - 1):
        total = total + gradient(parameters - learning_rate * total)
    return total if steps == 1 else total / steps


def _loss(model: nn.Module, pixels: Tensor, labels: Tensor, parameters: Tensor) -> Tensor:
    named = dict(model.named_parameters())
    parts = torch.split(parameters, [parameter.numel() for parameter in named.values()])
    state: dict[str, Tensor | None] = {
        name: (part if parameter.requires_grad else part.detach()).view(parameter.shape)
        for (name, parameter), part in zip(named.items(), parts, strict=True)
    }
    for name, buffer in model.named_buffers():
        owner = model.get_submodule(name.rpartition(".")[0])
        # A training BatchNorm only writes its running statistics, and vmap refuses that write.
        unread = owner.training and isinstance(owner, nn.modules.batchnorm._BatchNorm)
        state[name] = None if unread else buffer.clone()
    logits = torch.func.functional_call(model, state, (pixels,))  # type: ignore[arg-type]
    return nn.functional.cross_entropy(logits, labels)


def _plain_gradient(model: nn.Module, pixels: Tensor, labels: Tensor, parameters: Tensor) -> Tensor:
    """Cheaper than `torch.func.grad`, and not differentiable."""
    leaf = parameters.detach().requires_grad_()
    try:
        with torch.enable_grad():
            return torch.autograd.grad(_loss(model, pixels, labels, leaf), leaf)[0]
    except ValueError as error:
        raise InputError(
            f"The model cannot train on a client's {len(labels)} image(s): {error}"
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
