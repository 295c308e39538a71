"""A finished run's models, read one at a time from state dicts or files."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from secagg_bench.base.arrays import Floats
from secagg_bench.base.checks import user_path
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.file.folders import NOTES, SENT_OUT, list_folder
from secagg_bench.workloads.file.readers import POSITION, Stored, read_headers, reading
from secagg_bench.workloads.file.tensors import leaves, listed
from secagg_bench.workloads.parameters import sent_parameters

FIRST, LAST = re.compile(r"(?i)init|start"), re.compile(r"(?i)final|last")


@dataclass(frozen=True)
class Checkpoints:
    """A model is a state dict, a list of arrays in its order, or a file of either."""

    models: Iterable[Any]  # the global ones, the initial one first
    uploads: Sequence[Sequence[Path]] = field(default=())  # by round, the clients' own
    client_size: int | None = None  # the median of the recorded counts

    @classmethod
    def of(cls, rounds: Any) -> Self:
        if not isinstance(rounds, str | os.PathLike):
            if isinstance(rounds, Mapping) or not isinstance(rounds, Iterable):
                raise InputError("rounds must be a folder, or the global models in order.")
            return cls(rounds)
        found = list_folder(path := user_path(rounds))[1]
        if not (recorded := [one for one in found.values() if (one / SENT_OUT).is_file()]):
            return cls(_in_order(path, found))
        models = [*(one / SENT_OUT for one in recorded), *path.glob("final.safetensors")]
        uploads = [sorted(one.glob("client_*.safetensors")) for one in recorded]
        for file in path.glob("*/counts.csv"):
            with reading(file):
                counts = np.loadtxt(file, delimiter=",", skiprows=1, usecols=1, ndmin=1)
                return cls(models, uploads, max(1, round(np.median(counts))))
        return cls(models, uploads)


def _in_order(path: Path, found: Mapping[str, Path]) -> list[Path]:
    """By the numbers in their names, which must be all that tells the names apart."""
    files = {name: file for name, file in found.items() if file.suffix.lower() not in NOTES}
    first, last = ([*filter(word.search, files)] for word in (FIRST, LAST))
    if len(first) == len(files) or len(last) == len(files):
        first = last = []
    middle = [name for name in files if name not in first + last]
    if max(len(first), len(last), len({re.sub(r"\d+", "", name) for name in middle})) > 1:
        raise InputError(
            f"Cannot put {listed(files)} of {path} in order. Number the global models, as in "
            "round_0.pt, or choose them with a pattern, as in 'run/round_*.pt'."
        )
    return [files[name] for name in (*first, *middle, *last)]


def state_of(saved: Any, model: nn.Module, place: str) -> dict[str, torch.Tensor]:
    """The model's own tensors in a saved one. Frozen ones may be left out, as with adapters."""
    if isinstance(saved, str | os.PathLike):
        place, contents = str(saved), leaves(read_headers(user_path(saved)))
        found = {name: one for name, one in contents.items() if one is not None}
    elif isinstance(saved, Mapping | list | tuple):
        pairs = saved.items() if isinstance(saved, Mapping) else enumerate(saved)
        found = {str(name): one for name, one in pairs}
    else:
        raise InputError(f"{place} is a {type(saved).__name__}. Give its state dict, or a file.")
    own, needed = model.state_dict(), [n for n, p in model.named_parameters() if p.requires_grad]
    if all(map(POSITION.fullmatch, found)):
        for names in (own, needed, dict(model.named_parameters())):
            if len(names) == len(found):
                found = dict(zip(names, found.values(), strict=True))
                break
    # It may lie under a key, such as `state_dict`, or in a wrapper, such as `module`.
    starts = [name.removesuffix(needed[0]) for name in found if name.endswith(needed[0])]
    starts = [start for start in starts if all(start + name in found for name in needed)]
    if len(starts) != 1:
        raise InputError(
            f"{place} must hold the model's {listed(needed)} once, and holds {listed(found)}. Give "
            "the model that was trained, and its state dicts."
        )
    state = {}
    for name in (name for name in own if starts[0] + name in found):
        value: Any = found[starts[0] + name]
        if isinstance(value, Stored):
            value.check_real(f"{name!r} in {place}")
            value = value.load()
        state[name] = value = torch.as_tensor(value).detach().to(own[name])
        if value.shape != own[name].shape and max(value.numel(), own[name].numel()) > 1:
            raise InputError(
                f"{name!r} in {place} has the shape {tuple(value.shape)}, and the model's has "
                f"{tuple(own[name].shape)}. Give the model that was trained."
            )
        if value.isnan().any() or (name in needed and value.isinf().any()):
            raise InputError(f"{name!r} in {place} holds NaN or infinity. Leave that round out.")
    return {name: value.reshape(own[name].shape) for name, value in state.items()}


def vector_of(saved: Any, model: nn.Module, place: str) -> Floats:
    """The (d,) `sent_parameters` of a saved model."""
    state = state_of(saved, model, place)
    parts = [state.get(name, one).detach().ravel() for name, one in sent_parameters(model).items()]
    return torch.cat(parts).numpy()
