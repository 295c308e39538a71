"""Which tokens a gradient holds, in any order."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

from secagg_bench.attacks.recovery.text.probe import Probe, Projection
from secagg_bench.attacks.recovery.text.span import Span
from secagg_bench.base.arrays import Integers
from secagg_bench.base.progress import counted

CERTAIN = 1e-3  # a token this near to the span is in it
CLEAR_STEP = 8  # the ratio of two neighbours in a ranking that parts those present from the rest
BATCH = 2048


class Vocabulary:
    """Every token's input to the first dense layer, less the directions that positions add.

    Normalisation is affine up to a scalar, so what is left points the same way at any position.
    """

    def __init__(self, probe: Probe, layer: Projection) -> None:
        self._probe, self._layer = probe, layer
        weight = probe.embedding.weight.detach().cpu()
        offset = torch.linspace(-1, 1, weight.shape[1]) * weight[:BATCH].std()
        blanks = torch.tensor([0.0, 1.0, 2.0])[:, None, None] * offset.expand(probe.positions, -1)
        (seen,) = probe.inputs([layer], inputs_embeds=blanks)
        _, sizes, axes = torch.linalg.svd(seen.double())
        self._free = axes[int((sizes > 1e-6 * sizes[0]).sum()) :].T  # (width, what is left)

    @functools.cached_property
    def _table(self) -> Tensor:
        tokens = torch.arange(self._probe.embedding.num_embeddings)[:, None]
        table, free = torch.empty(len(tokens), self._free.shape[1]), self._free.float()
        parts = counted(torch.split(tokens, BATCH), "part of the vocabulary")
        for part, rows in zip(parts, torch.split(table, BATCH), strict=True):
            torch.mm(self._probe.inputs([self._layer], input_ids=part)[0], free, out=rows)
        return table

    def search(self, update: Tensor, most: int) -> tuple[Tensor, int] | None:
        """Every token's distance from the span, and its rank. None if the span is everything."""
        if self._free.shape[1] < 2:
            return None
        span = Span.of(self._free.T @ self._layer.gradient(update).double(), most)
        if span.full:
            return None
        distances = torch.cat([span.distance(part) for part in torch.split(self._table, BATCH)])
        # An embedding that is narrower than the layer fills its own span sooner.
        return None if distances.median() < CERTAIN else (distances, span.rank)


def row_strengths(rows: Tensor, shared: bool) -> Tensor:
    """How much each row (tokens, width) of an embedding's gradient shows its token to be there.

    Where it is `shared` with the output layer, every row is pushed a little along the mean
    hidden state, and the row of a token that was a label is pushed the other way.
    """
    energy = torch.linalg.vector_norm(rows, dim=1).square()
    if not shared:
        return torch.as_tensor(energy)
    strongest = rows[energy.topk(min(BATCH, len(rows))).indices].double()
    along = rows @ torch.linalg.eigh(strongest.T @ strongest)[1][:, -1].float()
    usual = along.sign().sum().sign()
    strengths: Tensor = energy - (usual * along).clamp(min=0).square()
    return strengths


def present(strengths: Tensor, expected: int, most: int) -> int:
    """How many of the strongest tokens to claim: up to a clear step, or else `expected`."""
    most = min(most, int(strengths.count_nonzero()), len(strengths) - 1)
    best = strengths.topk(most + 1).values.double().clamp(min=1e-300)
    start = expected // 3
    steps = (best[:-1] / best[1:])[start:]
    clear = len(steps) and steps.max() > CLEAR_STEP
    return start + int(steps.argmax()) + 1 if clear else min(expected, most)


def expected_words(public: Integers, records: int) -> int:
    """The distinct tokens in that many records like these (count, length), by Heaps' law."""

    def distinct(count: int) -> int:
        return int((np.unique(public[:count]) >= 0).sum())

    if records <= len(public):
        return distinct(records)
    growth = math.log2(distinct(len(public)) / distinct(-(-len(public) // 2)))
    return round(distinct(len(public)) * math.pow(records / len(public), growth))


def shared_prompt(public: Integers) -> tuple[int, ...]:
    """The tokens that all these records start with."""
    same = (public == public[0]).all(axis=0)
    return tuple(public[0, : same.argmin()].tolist())


def tokens_per_record(public: Integers) -> float:
    """The directions that such a record adds to a span. A prompt that all share adds none."""
    first, *others = (tuple(row[row >= 0].tolist()) for row in public[:65])
    prefixes = {row[: end + 1] for row in others for end in range(len(row))}
    prefixes -= {first[: end + 1] for end in range(len(first))}
    return len(prefixes) / len(others) if prefixes else len(first)


def words_that_fill(public: Integers, tokens: float) -> float:
    """The distinct tokens in as many records like these as add `tokens` directions."""
    return expected_words(public, math.ceil(tokens / tokens_per_record(public)))
