"""The built-in networks, a user's own, and their accuracy."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from secagg_bench.base.checks import check_choice
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.options import MODELS, check_device, locate_model
from secagg_bench.workloads.parameters import clone
from secagg_bench.workloads.records import Records

HIDDEN_UNITS = 64
EVALUATION_BATCH = 500
BatchNorm = nn.modules.batchnorm._BatchNorm


@contextlib.contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed torch inside the block only. Initialisers and dropout take no generator."""
    with torch.random.fork_rng(devices=[] if device == "cpu" else [torch.device(device)]):
        torch.default_generator.manual_seed(seed % 2**64)
        if device != "cpu":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed % 2**64)
        yield


def build_model(
    model: str | Mapping[str, Any],
    shape: tuple[int, ...],
    classes: int,
    seed: int = 0,
    example: NDArray[Any] | None = None,
) -> nn.Module:
    """A fresh model for inputs of `shape`. Convolutions need (channels, height, width).

    A user's model is tried on an `example` of two inputs, by default real zeros.
    """
    with seeded(seed):
        if isinstance(model, str):
            check_choice("model", model, MODELS)
            return nn.Sequential(*_layers(model, shape, classes))
        own = users_model(model)
        check_logits(own, model["_target_"], shape, classes, example)
        return own


def _layers(name: str, shape: tuple[int, ...], classes: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    if name in ("conv", "conv_pooled"):
        channels, height, width = shape
        for filters in (8, 16):
            layers += [nn.Conv2d(channels, filters, 3, padding=1), nn.ReLU()]
            channels = filters
            if name == "conv_pooled":
                layers.append(nn.MaxPool2d(2, ceil_mode=min(height, width) == 1))
                halve = math.ceil if min(height, width) == 1 else math.floor
                height, width = halve(height / 2), halve(width / 2)
        shape = channels, height, width
    layers.append(nn.Flatten())
    features = math.prod(shape)
    if name in ("mlp", "conv_pooled"):
        layers += [nn.Linear(features, HIDDEN_UNITS), nn.ReLU()]
        features = HIDDEN_UNITS
    return [*layers, nn.Linear(features, classes)]


def users_model(config: Mapping[str, Any]) -> nn.Module:
    """What a `_target_` and its arguments build. Call it inside `seeded`."""
    target, build = config["_target_"], locate_model(config)
    try:
        model = build(**{key: value for key, value in config.items() if key != "_target_"})
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot build the model {target}: {error}") from error
    if not isinstance(model, nn.Module):
        raise InputError(f"{target} gives a {type(model).__name__}, not a torch.nn.Module.")
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError(f"The model {target} has no trainable parameters, so it has no updates.")
    for part in model.modules():
        if isinstance(part, nn.Embedding | nn.EmbeddingBag) and part.sparse:
            # Updates are dense. A user's own training gets its sparse gradients back.
            vars(part).update(sparse=False, built_sparse=True)
    return model


@contextlib.contextmanager
def trying(model: nn.Module) -> Iterator[None]:
    """For a first forward pass, which gives lazy layers their shapes and changes nothing else.

    Layers that it does not call are marked `never_called`: an adapter on one would not train.
    """
    modes = {part: part.training for part in model.modules()}
    called: set[nn.Module] = set()
    with contextlib.ExitStack() as hooks, torch.no_grad(), seeded(0):
        for part in model.eval().modules():
            if not isinstance(part, torch.jit.ScriptModule):
                hooks.enter_context(part.register_forward_pre_hook(lambda one, _: called.add(one)))
        yield
    for part, training in modes.items():
        part.training = training
        vars(part)["never_called"] = part not in called


def check_logits(
    model: nn.Module,
    target: str,
    shape: tuple[int, ...],
    classes: int,
    example: NDArray[Any] | None = None,
) -> None:
    inputs = np.zeros((2, *shape)) if example is None else example
    batch = as_tensors(Records(inputs, np.zeros(2)), model.cpu())[0]
    wanted = f"must map a batch of shape {tuple(batch.shape)} to logits of shape {(2, classes)}"
    try:
        with trying(model):
            logits = model(batch)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The model {target} {wanted}, but fails: {error}") from error
    given = tuple(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
    if given != (2, classes):
        raise InputError(f"The model {target} {wanted}, but gives {given}.")


def as_tensors(records: Records, model: nn.Module) -> tuple[torch.Tensor, torch.Tensor]:
    """Inputs and labels on the model's device. Real inputs take its precision; tokens stay."""
    like, inputs = next(model.parameters()), torch.as_tensor(records.inputs)
    inputs = inputs.to(like) if inputs.is_floating_point() else inputs.to(like.device)
    labels = torch.as_tensor(records.labels)
    return inputs, labels.to(like) if labels.is_floating_point() else labels.long().to(like.device)


def accuracy(
    model: nn.Module, records: Records, device: str = "cpu", public: Records | None = None
) -> float:
    """The fraction of `records` that the model, in evaluation mode, labels correctly.

    For real targets it is R², or 0 if their mean does better. Updates may hold no running
    statistics, so BatchNorm's are first measured on `public` records.
    """
    check_device(device)
    judged = clone(model).to(device)
    norms = [part for part in judged.modules() if isinstance(part, BatchNorm) and part.training]
    judged.eval()
    with torch.no_grad():
        if norms and public is not None and len(public) > 1:
            for norm in norms:
                norm.train().reset_running_stats()
                norm.momentum = None
            judged(as_tensors(public.take(slice(EVALUATION_BATCH)), judged)[0])
            judged.eval()
        batches = torch.split(as_tensors(records, judged)[0], EVALUATION_BATCH)
        outputs = torch.cat([judged(batch) for batch in batches]).cpu()
    if records.labels.dtype.kind == "f":
        errors = outputs[:, 0].numpy() - records.labels
        return max(0.0, float(1 - (errors**2).mean() / (records.labels.var() or 1)))
    return float((outputs.argmax(1).numpy() == records.labels).mean())
