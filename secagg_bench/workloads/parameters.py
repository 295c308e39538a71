"""Which of a model's parameters an update holds, and those parameters as one vector."""

import copy
import hashlib
from collections.abc import Container
from typing import TypeVar

import torch
from torch import nn

from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError

Module = TypeVar("Module", bound=nn.Module)


class Fixed(nn.Parameter):
    """A parameter that is no part of an update. Clones share its memory: never write to it."""

    @property
    def digests(self) -> dict[tuple[int, int], bytes]:
        """By address and version. Shared with its aliases, so that it is hashed once."""
        known: dict[tuple[int, int], bytes] = vars(self).setdefault("_digests", {})
        return known


def _alias(parameter: nn.Parameter) -> Fixed:
    alias = Fixed(parameter.detach(), requires_grad=False)
    if isinstance(parameter, Fixed):
        vars(alias)["_digests"] = parameter.digests
    return alias


def send_statistics(model: nn.Module, every: bool = True) -> None:
    """Let updates hold the real-valued buffers of a state dict, such as BatchNorm's statistics.

    Where only a part of the model is sent, so are only the buffers of that part's layers.
    Unless `every`, they are only those of a BatchNorm in training, which SGD alone changes.
    """
    saved, whole = model.state_dict(), not any(isinstance(p, Fixed) for p in model.parameters())
    for prefix, part in model.named_modules():
        if not (every or (isinstance(part, nn.modules.batchnorm._BatchNorm) and part.training)):
            continue
        if whole or not all(isinstance(one, Fixed) for one in part.parameters(recurse=False)):
            vars(part)["sent_buffers"] = [
                name.rpartition(".")[2]
                for name, buffer in part.named_buffers(prefix, recurse=False)
                if name in saved and buffer.is_floating_point()
            ]


def sent_parameters(model: nn.Module) -> dict[str, torch.Tensor]:
    """The tensors in an update, in its order: parameters, frozen ones too, then any statistics."""
    sent: dict[str, torch.Tensor] = {
        name: one for name, one in model.named_parameters() if not isinstance(one, Fixed)
    }
    for prefix, part in model.named_modules():
        for name in vars(part).get("sent_buffers", ()):
            sent[f"{prefix}.{name}".lstrip(".")] = part.get_buffer(name)
    return sent


def places(model: nn.Module) -> dict[torch.Tensor, slice]:
    """Where each of the `sent_parameters` lies in an update."""
    found: dict[torch.Tensor, slice] = {}
    end = 0
    for parameter in sent_parameters(model).values():
        found[parameter] = slice(end, end := end + parameter.numel())
    return found


def trained_places(model: nn.Module) -> dict[torch.Tensor, slice]:
    return {one: place for one, place in places(model).items() if one.requires_grad}


def clone(model: Module) -> Module:
    """A deep copy, but for the values of the fixed parameters."""
    fixed = [one for one in model.parameters() if isinstance(one, Fixed)]
    return copy.deepcopy(model, {id(one): _alias(one) for one in fixed})


def narrowed(model: Module, trained: Container[str]) -> Module:
    """A clone in which the `trained` parameters are its own, and all others are fixed."""
    replacements = {
        id(one): nn.Parameter(one.detach().clone()) if name in trained else _alias(one)
        for name, one in model.named_parameters()
    }
    return copy.deepcopy(model, replacements)


def flat_parameters(model: nn.Module) -> torch.Tensor:
    """A (d,) copy of `sent_parameters`."""
    return torch.cat([one.detach().reshape(-1) for one in sent_parameters(model).values()])


def get_parameters(model: nn.Module) -> Floats:
    """`flat_parameters` as an array."""
    return flat_parameters(model).numpy(force=True)


def with_parameters(model: nn.Module, vector: Floats) -> nn.Module:
    """A clone of `model` whose `sent_parameters` are the (d,) `vector`."""
    changed = clone(model)
    parameters = sent_parameters(changed).values()
    sizes = [parameter.numel() for parameter in parameters]
    if vector.shape != (sum(sizes),):
        raise InputError(f"The model has {sum(sizes)} parameters, not {vector.shape}.")
    parts = torch.split(torch.from_numpy(vector.copy()), sizes)
    with torch.no_grad():
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.copy_(part.view(parameter.shape))
    return changed


def model_digest(model: nn.Module) -> bytes:
    """SHA-256 of what a server can vary between clients: layers, modes, parameters and buffers."""
    modes = [module.training for module in model.modules()]
    digest = hashlib.sha256(f"{model}{modes}".encode())
    for name, tensor in (*model.named_parameters(), *model.named_buffers()):
        digest.update(f"{name}{tensor.shape}{tensor.dtype}{tensor.requires_grad}".encode())
        digest.update(_fixed_digest(tensor) if isinstance(tensor, Fixed) else _bytes(tensor))
    return digest.digest()


def _fixed_digest(parameter: Fixed) -> bytes:
    state = parameter.data_ptr(), parameter._version
    if state not in parameter.digests:
        parameter.digests[state] = hashlib.sha256(_bytes(parameter)).digest()
    return parameter.digests[state]


def _bytes(tensor: torch.Tensor) -> memoryview:
    return tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data
