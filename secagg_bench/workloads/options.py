"""Checks of the options that concern torch, which run without importing it where they can."""

import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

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


def locate_model(config: Mapping[str, Any]) -> Callable[..., Any]:
    """The class or function that a model's `_target_` names."""
    target = config["_target_"]
    try:
        found: Callable[..., Any] = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the model {target}: {error}. Check the name, and that its folder is "
            "on PYTHONPATH."
        ) from error
    return found
