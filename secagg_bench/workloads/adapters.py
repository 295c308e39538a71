"""Training a part of a model: the parameters that patterns name, and LoRA adapters."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from torch import nn

from secagg_bench.base.checks import suggest
from secagg_bench.base.errors import InputError
from secagg_bench.workloads.hub import extra
from secagg_bench.workloads.models import seeded
from secagg_bench.workloads.parameters import Fixed, narrowed, send_statistics


def adapt(
    model: nn.Module, patterns: Sequence[str], rank: int | None, seed: int, statistics: bool = False
) -> nn.Module:
    """The model as clients train it. With neither patterns nor a rank, they train it all.

    They send BatchNorm's statistics too, and with `statistics` any other real-valued buffer.
    """
    adapted = _trained_part(model, patterns, rank, seed)
    send_statistics(adapted, every=statistics)
    return adapted


def _trained_part(
    model: nn.Module, patterns: Sequence[str], rank: int | None, seed: int
) -> nn.Module:
    named = dict(model.named_parameters())
    # A pretrained model arrives with everything fixed. A user's own frozen layers stay frozen.
    free = [name for name, one in named.items() if one.requires_grad or isinstance(one, Fixed)]
    if rank is None and not patterns:
        pretrained = any(isinstance(one, Fixed) for one in named.values())
        return narrowed(model, free) if pretrained else model
    head = _head(model)
    start = [name for name in free if rank is None or name.rpartition(".")[0] in head]
    chosen = {id(named[name]) for name in _matching(free, patterns, start, rank is not None)}
    if rank is not None:
        _add_adapters(model, head, rank, seed)
    # By identity, because an adapter renames the layer that it wraps.
    known = set(map(id, named.values()))
    trained = [
        n for n, one in model.named_parameters() if id(one) in chosen or id(one) not in known
    ]
    if not trained:
        raise InputError(f"train={list(patterns)} leaves nothing to train. Leave less out.")
    return narrowed(model, trained)


def _matching(names: list[str], patterns: Sequence[str], start: list[str], add: bool) -> set[str]:
    """A pattern takes the parameters of that name or under it; a leading - leaves them out."""
    taken, left_out = set[str](), set[str]()
    for pattern in patterns:
        bare = pattern.removeprefix("-")
        found = {n for n in names if fnmatchcase(n, bare) or fnmatchcase(n, f"{bare}.*")}
        if not found:
            some = dict.fromkeys([*names[:2], *names[-2:]])
            raise InputError(
                f"train: no trainable parameter matches {bare!r}. {suggest(bare, names, some)}"
            )
        (left_out if pattern.startswith("-") else taken).update(found)
    return (taken.union(start) if add or not taken else taken) - left_out


def _head(model: nn.Module) -> list[str]:
    """The layers that give the classes. They are new, so they train beside the adapters."""
    for prefix, part in model.named_modules():
        if (names := getattr(part, "head_names", None)) is not None:
            return [f"{prefix}.{name}".lstrip(".") for name in names]
    return [name for name, part in model.named_modules() if list(part.parameters(False))][-1:]


def _add_adapters(model: nn.Module, head: list[str], rank: int, seed: int) -> None:
    """On the layers that peft adapts in this architecture, or on all dense and 2-D ones."""
    peft, transposed = extra("peft"), extra("transformers.pytorch_utils").Conv1D
    layers: dict[str, Any] = {
        name: part
        for name, part in model.named_modules()
        if isinstance(part, nn.Linear | nn.Conv2d | transposed)
        and getattr(part, "groups", 1) == 1
        and name not in head
        and not getattr(part, "never_called", False)
    }
    configs = [part.config for part in model.modules() if hasattr(part, "head_names")]
    usual = peft.utils.TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING
    endings = usual.get(getattr(configs[0], "model_type", None), ()) if configs else ()
    targets = [name for name in layers if name.rpartition(".")[2] in endings] or list(layers)
    if not targets:
        raise InputError(
            "lora_rank needs a dense or convolutional layer that the model calls ahead of the last "
            "one; torch's MultiheadAttention calls none. Choose another model, or use train."
        )
    config = peft.LoraConfig(
        r=rank,
        lora_alpha=rank,
        target_modules="|".join(name.replace(".", r"\.") for name in targets),
        fan_in_fan_out=isinstance(layers[targets[0]], transposed),
    )
    with seeded(seed):
        peft.inject_adapter_in_model(config, model)
