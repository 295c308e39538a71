"""The built-in networks, a user's own, and a model's parameters as one vector."""

import contextlib
import copy
import hashlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import nn

from secagg_bench.arrays import Floats
from secagg_bench.checks import check_choice
from secagg_bench.errors import InputError
from secagg_bench.workloads.base import Records
from secagg_bench.workloads.options import MODELS, check_device, locate_model

HIDDEN_UNITS = 64
EVALUATION_BATCH = 500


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
    model: str | Mapping[str, Any], shape: tuple[int, ...], classes: int, seed: int = 0
) -> nn.Module:
    """A freshly initialised model for images of `shape`, (channels, height, width)."""
    with seeded(seed):
        if isinstance(model, str):
            check_choice("model", model, MODELS)
            return nn.Sequential(*_layers(model, shape, classes))
        return _users_model(model, shape, classes)


def _layers(name: str, shape: tuple[int, ...], classes: int) -> list[nn.Module]:
    channels, height, width = shape
    layers: list[nn.Module] = []
    if name in ("conv", "conv_pooled"):
        for filters in (8, 16):
            layers += [nn.Conv2d(channels, filters, 3, padding=1), nn.ReLU()]
            channels = filters
            if name == "conv_pooled":
                layers.append(nn.MaxPool2d(2, ceil_mode=min(height, width) == 1))
                halve = math.ceil if min(height, width) == 1 else math.floor
                height, width = halve(height / 2), halve(width / 2)
    layers.append(nn.Flatten())
    features = channels * height * width
    if name in ("mlp", "conv_pooled"):
        layers += [nn.Linear(features, HIDDEN_UNITS), nn.ReLU()]
        features = HIDDEN_UNITS
    return [*layers, nn.Linear(features, classes)]


def _users_model(config: Mapping[str, Any], shape: tuple[int, ...], classes: int) -> nn.Module:
    target, build = config["_target_"], locate_model(config)
    try:
        model = build(**{key: value for key, value in config.items() if key != "_target_"})
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot build the model {target}: {error}") from error
    if not isinstance(model, nn.Module):
        raise InputError(f"{target} gives a {type(model).__name__}, not a torch.nn.Module.")
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError(f"The model {target} has no trainable parameters, so it has no updates.")
    # This pass also gives lazy layers their shapes. Evaluation mode leaves BatchNorm as it was.
    modes = [(module, module.training) for module in model.modules()]
    batch = torch.zeros(2, *shape, dtype=next(model.parameters()).dtype)
    wanted = f"must map a batch of shape {tuple(batch.shape)} to logits of shape {(2, classes)}"
    try:
        with torch.no_grad():
            logits = model.cpu().eval()(batch)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The model {target} {wanted}, but fails: {error}") from error
    given = tuple(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
    if given != (2, classes):
        raise InputError(f"The model {target} {wanted}, but gives {given}.")
    for module, training in modes:
        module.training = training
    return model


def flat_parameters(model: nn.Module) -> torch.Tensor:
    """A (d,) copy of the parameters, frozen ones included, in the order of `model.parameters()`."""
    return torch.cat([parameter.detach().reshape(-1) for parameter in model.parameters()])


def get_parameters(model: nn.Module) -> Floats:
    """`flat_parameters` as an array."""
    return flat_parameters(model).numpy(force=True)


def with_parameters(model: nn.Module, vector: Floats) -> nn.Module:
    """A copy of `model` whose parameters are the (d,) `vector`."""
    changed = copy.deepcopy(model)
    sizes = [parameter.numel() for parameter in changed.parameters()]
    if vector.shape != (sum(sizes),):
        raise InputError(f"The model has {sum(sizes)} parameters, not {vector.shape}.")
    parts = torch.split(torch.from_numpy(vector.copy()), sizes)
    with torch.no_grad():
        for parameter, part in zip(changed.parameters(), parts, strict=True):
            parameter.copy_(part.view(parameter.shape))
    return changed


def model_digest(model: nn.Module) -> bytes:
    """SHA-256 of what a server can vary between clients: layers, modes, parameters and buffers."""
    modes = [module.training for module in model.modules()]
    digest = hashlib.sha256(f"{model}{modes}".encode())
    for name, tensor in (*model.named_parameters(), *model.named_buffers()):
        digest.update(f"{name}{tensor.shape}{tensor.dtype}{tensor.requires_grad}".encode())
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.digest()


def accuracy(model: nn.Module, images: Records, device: str = "cpu") -> float:
    """The fraction of `images` that the model, in evaluation mode, labels correctly."""
    check_device(device)
    judged = copy.deepcopy(model).to(device).eval()
    pixels = torch.tensor(images.pixels, dtype=next(model.parameters()).dtype)
    with torch.no_grad():
        guesses = [
            judged(batch.to(device)).argmax(1) for batch in torch.split(pixels, EVALUATION_BATCH)
        ]
    return float((torch.cat(guesses).cpu().numpy() == images.labels).mean())
