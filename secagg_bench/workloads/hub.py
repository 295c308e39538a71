"""Pretrained models, by hub name or from a folder. Only safetensors and known code are loaded."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from secagg_bench.base.checks import user_path
from secagg_bench.base.errors import BenchError, InputError, missing_extra
from secagg_bench.base.progress import step
from secagg_bench.workloads.file.readers import digest_files, stamp

if TYPE_CHECKING:
    from torch import nn


def extra(package: str) -> Any:
    """A package of the `hf` extra."""
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise missing_extra("A pretrained model or LoRA", "hf") from error


def locate(name: str) -> str:
    """A hub name as it is, or a folder with `~` expanded."""
    folder = user_path(name)
    if folder.is_dir():
        if not any((folder / file).is_file() for file in ("config.json", "tokenizer_config.json")):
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
        with step(f"loading {Path(name).name}"):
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
    No other weights may be missing.
    Dropout is off, and BatchNorm uses each batch's statistics.
    """
    from secagg_bench.workloads.models import seeded
    from secagg_bench.workloads.parameters import narrowed

    source, head = _load(name, auto, classes, _stamps(name))
    model: Any = narrowed(source, head)
    model.head_names = tuple(dict.fromkeys(one.rpartition(".")[0] for one in head))
    with seeded(seed):
        for layer in map(model.get_submodule, model.head_names):
            layer.reset_parameters()
    result: nn.Module = narrowed(model, ())
    return result


@functools.lru_cache(maxsize=2)
def _load(name: str, auto: str, classes: int | None, stamps: object) -> tuple[nn.Module, list[str]]:
    """The model, and the parameters of its new head."""
    import torch

    from secagg_bench.workloads.models import BatchNorm, seeded
    from secagg_bench.workloads.parameters import narrowed

    config = configuration(name)
    if classes is not None:
        config.num_labels = classes
    if auto == "AutoModelForCausalLM" and is_encoder(config):
        config.is_decoder = True  # or else it reads the token that it is to predict
    with loading(name) as transformers, seeded(0):
        model, report = getattr(transformers, auto).from_pretrained(
            locate(name),
            config=config,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    unread = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    trunk = set(model.base_model.parameters())
    head = [
        key
        for key, one in model.named_parameters()
        # A language model is saved without the pooler that its classifier has.
        if classes is not None and (one not in trunk or (key in unread and ".pooler." in key))
    ]
    if missing := sorted(key for key in unread - set(head) if "num_batches_tracked" not in key):
        more = f" and {len(missing) - 3:,} more" if len(missing) > 3 else ""
        raise InputError(
            f"The model {name} has no weights that fit {', '.join(missing[:3])}{more}, which would "
            f"be random. Save the whole model with save_pretrained, as a {type(model).__name__}."
        )
    for part in model.modules():
        part.training = isinstance(part, BatchNorm)
    return narrowed(model, ()), head


def configuration(name: str) -> Any:
    with loading(name) as transformers:
        return transformers.AutoConfig.from_pretrained(locate(name), trust_remote_code=False)


def is_encoder(config: Any) -> bool:
    """Whether a configuration is that of a masked language model."""
    masked = type(config) in extra("transformers").MODEL_FOR_MASKED_LM_MAPPING
    return masked and not getattr(config, "is_decoder", False)


def _files(name: str) -> list[Path]:
    folder = Path(locate(name))
    kinds = (".json", ".safetensors", ".txt", ".model", ".jinja")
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
