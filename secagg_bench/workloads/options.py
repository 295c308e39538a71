"""Checks of the options that concern torch, which run without importing it where they can."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from secagg_bench.base.checks import resolve
from secagg_bench.base.errors import InputError

MODELS = ("linear", "mlp", "conv", "conv_pooled")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")


def as_list(given: object) -> list[Any]:
    """An option that takes null, one value or a list of them."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def check_device(device: str, here: bool = True) -> None:
    """Require the CPU or a GPU, and if it is to be `here`, that this machine has it."""
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]*))?", str(device)):
        raise InputError(f"Unknown device {device!r}. Choose from: cpu, cuda, cuda:N.")
    if device == "cpu" or not here:
        return
    import torch

    if int(device.partition(":")[2] or 0) >= (found := torch.cuda.device_count()):
        raise InputError(
            f"device={device} needs a CUDA GPU, and torch {torch.__version__} finds "
            f"{found or 'none'}. Use device=cpu, or a CUDA build of torch on a machine with a GPU."
        )


def imported(name: str, role: str) -> Any:
    try:
        return resolve(name)
    except Exception as error:  # importing a user's file runs it
        raise InputError(
            f"Cannot import {role} {name}: {error}. Check the name, and that its folder is on "
            "PYTHONPATH."
        ) from error


def locate(name: str, role: str) -> Callable[..., Any]:
    """The user's class or function with this dotted name."""
    found: object = imported(name, role)
    if not callable(found):
        raise InputError(f"{name} is no class or function. Give {role} as module.name.")
    return found


def locate_model(config: Mapping[str, Any]) -> Callable[..., Any]:
    """The class or function that a model's `_target_` names."""
    return locate(config["_target_"], "the model")


def source_files(code: object) -> list[Path]:
    """The file that defines a class or function. One from a notebook has none."""
    source = getattr(inspect.getmodule(code), "__file__", None)
    return [Path(source)] if source and Path(source).is_file() else []
