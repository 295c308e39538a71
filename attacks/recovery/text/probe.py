"""A transformer's first dense layers: what their inputs depend on, and those inputs."""

import contextlib
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from secagg_bench.workloads.parameters import clone, trained_places

Prefix = tuple[int, ...]

MOST_LAYERS = 5  # within two blocks; deeper layers cost more than they add
LEAST_WIDTH = 32  # the span of a narrower input, such as a small adapter's, is always full
PACKED_TOKENS, BATCH_TOKENS = 384, 4096


@dataclass(frozen=True, eq=False)
class Projection:
    """Trained dense layers that share one input, as queries, keys and values do."""

    module: nn.Module  # the first of them
    weights: tuple[tuple[slice, bool], ...]  # places in an update; whether stored inputs first
    width: int  # of the input
    contextual: bool  # whether its input at one token depends on the tokens before

    @property
    def capacity(self) -> int:
        """The most that its gradient's rank can be."""
        outputs = sum(place.stop - place.start for place, _ in self.weights) // self.width
        return min(self.width, outputs)

    def gradient(self, update: Tensor) -> Tensor:
        """(inputs, outputs), from an update (d,)."""
        parts = [
            update[place].view(self.width, -1) if first else update[place].view(-1, self.width).T
            for place, first in self.weights
        ]
        return torch.cat(parts, dim=1)


class _Enough(Exception):
    """Ends a forward pass once it has reached every layer that is wanted."""


class Probe:
    """Finds all this by running the model, so it needs no knowledge of the architecture."""

    def __init__(self, model: nn.Module, positions: int, device: str = "cpu") -> None:
        self.positions, self._device = positions, device
        self.model: Any = model
        if device != "cpu" or any(part.training for part in model.modules()):
            self.model = clone(model).to(device).eval()  # the clients' dropout is unknown
        self.embedding: nn.Embedding = self.model.get_input_embeddings()
        self.places = trained_places(self.model)
        self.layers = self._find_layers()

    def inputs(self, layers: Sequence[Projection], **arguments: Tensor) -> list[Tensor]:
        """Each layer's inputs (tokens, width) in a forward pass with these arguments."""
        found = self._run([layer.module for layer in layers], arguments)
        return [found[layer.module] for layer in layers]

    def last_inputs(self, layers: Sequence[Projection], prefixes: Sequence[Prefix]) -> list[Tensor]:
        """Each layer's inputs (prefixes, width) at the last token of each prefix."""
        parts = (self._as_trees if self.packs else self._as_batches)(layers, prefixes)
        return [torch.cat(column) for column in zip(*parts, strict=True)]

    @functools.cached_property
    def causal(self) -> bool:
        """Whether a prefix fixes its inputs, whatever follows it."""
        found = self.inputs(self.layers, input_ids=torch.tensor([[4, 6, 7], [4, 6, 5]]))
        return all(_same(one[1], one[4]) for one in found)

    @functools.cached_property
    def echoes(self) -> bool:
        """Whether a first token's repeats have its very inputs, as with relative positions."""
        found = self.inputs(self.layers, input_ids=torch.tensor([[4, 4]]))
        return all(_same(*one) for one in found)

    @functools.cached_property
    def packs(self) -> bool:
        """Whether the model follows a packed tree's mask and positions, to the tree's far end."""
        tokens = range(min(18, self.embedding.num_embeddings))
        prefixes = [(4, *rest) for rest in itertools.product(tokens, repeat=2)]
        try:
            packed = self._as_trees(self.layers, prefixes)[-1]
        except (ValueError, TypeError, RuntimeError, IndexError):  # it takes no such arguments
            return False
        (plain,) = self._as_batches(self.layers, prefixes[-1:])
        return all(_same(one[-1], other[-1]) for one, other in zip(plain, packed, strict=True))

    def _as_batches(
        self, layers: Sequence[Projection], prefixes: Sequence[Prefix]
    ) -> list[list[Tensor]]:
        parts = []
        for length, run in itertools.groupby(prefixes, len):
            for batch in torch.split(torch.tensor(list(run)), max(1, BATCH_TOKENS // length)):
                found = self.inputs(layers, input_ids=batch)
                parts.append([one[length - 1 :: length].clone() for one in found])
        return parts

    def _as_trees(
        self, layers: Sequence[Projection], prefixes: Sequence[Prefix]
    ) -> list[list[Tensor]]:
        """Prefixes are packed into one sequence as a tree, so what they share is computed once."""
        parts, tree, ends = [], dict[Prefix, int](), []
        for count, prefix in enumerate(prefixes, 1):
            for cut in range(len(prefix) if prefix[:-1] in tree else 1, len(prefix) + 1):
                tree.setdefault(prefix[:cut], len(tree))
            ends.append(tree[prefix])
            if len(tree) >= PACKED_TOKENS or count == len(prefixes):
                parts.append([one[ends] for one in self.inputs(layers, **_packed(tree))])
                tree, ends = {}, []
        return parts

    def _find_layers(self) -> list[Projection]:
        dense = [
            part
            for part in self.model.base_model.modules()
            if isinstance(part, nn.Linear | Conv1D) and part.weight in self.places
        ]
        found = self._run(dense, {"input_ids": torch.tensor([[4, 6], [5, 6]])})
        shared: dict[bytes, list[Any]] = {}
        for module, inputs in found.items():
            if len(inputs) == 4 and inputs.shape[1] >= LEAST_WIDTH:  # a pooler sees fewer
                shared.setdefault(inputs.numpy().tobytes(), []).append(module)
        layers = [
            Projection(
                modules[0],
                tuple((self.places[one.weight], isinstance(one, Conv1D)) for one in modules),
                width=found[modules[0]].shape[1],
                contextual=not _same(*found[modules[0]][1::2]),
            )
            for modules in shared.values()
        ]
        # A layer that narrows its input, as an adapter does, keeps too little of the span.
        return [layer for layer in layers if 2 * layer.capacity > layer.width][:MOST_LAYERS]

    def _run(
        self, modules: Sequence[nn.Module], arguments: dict[str, Tensor]
    ) -> dict[nn.Module, Tensor]:
        found: dict[nn.Module, Tensor] = {}
        arguments = {name: value.to(self._device) for name, value in arguments.items()}

        def keep(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            found.setdefault(module, inputs[0].flatten(0, -2).float().cpu())
            if len(found) == len(modules):
                raise _Enough

        with contextlib.ExitStack() as stack, torch.no_grad(), contextlib.suppress(_Enough):
            for module in modules:
                stack.enter_context(module.register_forward_pre_hook(keep))
            self.model.base_model(**arguments)
        return found


def _packed(tree: dict[Prefix, int]) -> dict[str, Tensor]:
    """Arguments under which each node's token attends to its own ancestors alone."""
    visible = torch.eye(len(tree), dtype=torch.bool).numpy()
    for prefix, at in tree.items():
        if len(prefix) > 1:
            visible[at] |= visible[tree[prefix[:-1]]]
    hidden = torch.finfo(torch.float32).min
    return {
        "input_ids": torch.tensor([[prefix[-1] for prefix in tree]]),
        "position_ids": torch.tensor([[len(prefix) - 1 for prefix in tree]]),
        "attention_mask": torch.where(torch.from_numpy(visible), 0.0, hidden)[None, None],
    }


def _same(one: Tensor, other: Tensor) -> bool:
    return bool((one - other).norm() <= 1e-5 * one.norm())
