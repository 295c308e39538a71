"""Pretrained models, by hub name or from a folder. Only safetensors and known code are loaded."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from secagg_bench.base.errors import BenchError, InputError
from secagg_bench.workloads.file.readers import digest_files, stamp

if TYPE_CHECKING:
    from torch import nn


def extra(package: str) -> Any:
    """A package of the `hf` extra."""
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise InputError(
            f"Pretrained models and LoRA need {package} ({error}). Install the extra: "
            "pip install 'secagg-bench[hf]'"
        ) from error


def locate(name: str) -> str:
    """A hub name as it is, or a folder with `~` expanded."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(f"{folder} has no config.json. Save the model with save_pretrained.")
        return str(folder)
    if name.startswith((".", "/", "~")) or name.count("/") > 1 or folder.exists():
        raise InputError(f"The model {name} is not a folder. Give one that save_pretrained wrote.")
    return name


@contextlib.contextmanager
def loading(name: str) -> Iterator[Any]:
    """The package transformers, kept quiet, with its failures on `name` turned into one line."""
    transformers = extra("transformers")
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield transformers
    except BenchError:
        raise
    except Exception as error:
        raise InputError(_explain(name, error)) from error
    finally:
        logging.set_verbosity(verbosity)


def _explain(name: str, error: Exception) -> str:
    said = " ".join(str(error).partition("\n")[0].split()).rstrip(".")[:200]
    if "trust_remote_code" in str(error):
        return (
            f"The model {name} needs code of its own, which is never run. Choose an architecture "
            "that transformers knows, or wrap yours in a class and name it by _target_."
        )
    if "safetensors" in said:
        return (
            f"Cannot read safetensors weights of {name}: {said}. Other formats are never loaded: "
            "save the model again with save_pretrained."
        )
    if isinstance(error, ValueError | KeyError) and "config" in str(error).lower():
        return f"The architecture of {name} does not suit this workload: {said}. Choose another."
    if Path(locate(name)).is_dir():
        return f"Cannot load the model in {name}: {said}. Save it again with save_pretrained."
    return (
        f"Cannot fetch the model {name} from the hub: {said}. Check the name and the connection, "
        "or set workload.model to a folder that holds a copy."
    )


def pretrained(name: str, auto: str, classes: int | None = None, seed: int = 0) -> nn.Module:
    """A model of transformers' class `auto`, read once per process. Every parameter is fixed.

    With `classes`, the layers outside its trunk are a fresh head, and `head_names` lists them.
    Dropout is off, and BatchNorm uses each batch's statistics.
    """
    from secagg_bench.workloads.models import seeded
    from secagg_bench.workloads.parameters import narrowed

    source: Any = _load(name, auto, classes, _stamps(name))
    head = [
        f"{child}.{parameter}"
        for child, part in source.named_children()
        if classes is not None and part is not source.base_model
        for parameter, _ in part.named_parameters()
    ]
    model = narrowed(source, head)
    model.head_names = tuple(dict.fromkeys(one.rpartition(".")[0] for one in head))
    with seeded(seed):
        for layer in map(model.get_submodule, model.head_names):
            layer.reset_parameters()
    result: nn.Module = narrowed(model, ())
    return result


@functools.lru_cache(maxsize=2)
def _load(name: str, auto: str, classes: int | None, stamps: object) -> nn.Module:
    import torch

    from secagg_bench.workloads.models import BatchNorm, seeded
    from secagg_bench.workloads.parameters import narrowed

    head = {} if classes is None else {"num_labels": classes, "ignore_mismatched_sizes": True}
    with loading(name) as transformers, seeded(0):
        model: nn.Module = getattr(transformers, auto).from_pretrained(
            locate(name),
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            **head,
        )
    for part in model.modules():
        part.training = isinstance(part, BatchNorm)
    return narrowed(model, ())


def _files(name: str) -> list[Path]:
    folder = Path(locate(name))
    kinds = (".json", ".safetensors", ".txt", ".model")
    return sorted(file for file in folder.glob("*") if file.suffix in kinds and file.is_file())


def _stamps(name: str) -> tuple[tuple[int, ...], ...]:
    return tuple(map(stamp, _files(name)))


def revision(name: str) -> str:
    """What changes when the model does: its commit on the hub, or a digest of its folder."""
    return _revision(name, _stamps(name))


@functools.cache
def _revision(name: str, stamps: object) -> str:
    if files := _files(name):
        return digest_files(files)
    with loading(name) as transformers:
        return Path(transformers.utils.cached_file(name, "config.json")).parent.name
