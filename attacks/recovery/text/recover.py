"""From estimated updates to the words, and where possible the sentences, behind them."""

import functools
import hashlib

import numpy as np
import torch
from torch import Tensor, nn

from secagg_bench.attacks.recovery.base import Reconstruction, Targets
from secagg_bench.attacks.recovery.text.bag import (
    CERTAIN,
    Vocabulary,
    expected_words,
    present,
    row_strengths,
    words_that_fill,
)
from secagg_bench.attacks.recovery.text.probe import Prefix, Probe, Projection
from secagg_bench.attacks.recovery.text.sentences import find_sentences
from secagg_bench.attacks.recovery.text.span import Span
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.progress import counted
from secagg_bench.base.warnings import warn
from secagg_bench.workloads.text import PAD
from secagg_bench.workloads.text.task import MASKED_SHARE, TextTask

LARGEST = 1e12
OVERFULL = 1.5  # times the model's width, in tokens
DOUBTFUL = 1.2  # tokens tried in sentences for each that she claims, if noise blurs the bag
TOO_MANY = (
    "An update or sum holds more tokens than the model is wide, which is past the reach of this "
    "search for sentences. That none was found is no sign of privacy."
)


def recover(task: TextTask, targets: Targets) -> Reconstruction:
    """Each target's sentences, which are the shortlist, then its words: one token a record."""
    reader, most = reader_for(task), targets.samples * task.length
    found: list[tuple[Prefix, int, bool]] = []
    for owner, update in enumerate(counted(targets.updates, "reading update")):
        if not -LARGEST < update.min() <= update.max() < LARGEST:  # a diverged estimator's
            continue
        vector = np.require(update, np.float32, ("C", "W"))
        key = hashlib.sha256(vector.data).digest(), targets.samples
        if key not in reader.known:
            reader.known[key] = reader.read(task, torch.from_numpy(vector), targets.samples)
        words, sentences = reader.known[key]
        if reader.orders_words and not sentences and reader.overflows(most):
            warn(TOO_MANY)
        found += [(sentence, owner, True) for sentence in sentences]
        found += [((word,), owner, False) for word in words]
    tokens = np.full((len(found), task.length), PAD)
    for row, (record, _, _) in zip(tokens, found, strict=True):
        row[: len(record)] = record
    owners = np.array([owner for _, owner, _ in found], int)
    listed = np.array([whole for _, _, whole in found], bool)
    return Reconstruction(tokens, np.full(len(found), -1), owners, shortlist=listed)


def reader_for(task: TextTask) -> "Reader":
    """Raises `NotApplicable` if not even words can be read."""
    return _reader(task.model, len(task.opening) + task.length, task.device)


class Reader:
    """What she works out from the model alone."""

    def __init__(self, model: nn.Module, positions: int, device: str) -> None:
        if not (hasattr(model, "base_model") and hasattr(model, "get_input_embeddings")):
            raise NotApplicable("No recovery of text exists for models outside transformers.")
        # What was read from each update, since a cell's controls hold the same mean twice.
        self.known: dict[object, tuple[list[int], list[Prefix]]] = {}
        self._probe = probe = Probe(model, positions, device)
        first = [layer for layer in probe.layers if not layer.contextual]
        self._vocabulary = Vocabulary(probe, first[0]) if first else None
        self._rows = probe.places.get(probe.embedding.weight)
        if self._vocabulary is None and self._rows is None:
            raise NotApplicable(
                "No recovery of text exists for updates that hold neither the embedding nor the "
                "first block's whole attention weights, such as those of small adapters."
            )
        output = probe.model.get_output_embeddings()
        self._tied = output is not None and output.weight is probe.embedding.weight

    @property
    def orders_words(self) -> bool:
        return self._probe.causal

    def overflows(self, tokens: int) -> bool:
        return any(tokens > layer.capacity for layer in self._probe.layers)

    def read(self, task: TextTask, update: Tensor, records: int) -> tuple[list[int], list[Prefix]]:
        """The tokens that she claims, surest first, and at most `records` sentences."""
        frame = len(task.opening) + len(task.closing) + (task.objective == "masked")
        most = records * (task.length + frame)
        ranking, count, sure = self._words(task, update, records, most)
        special = {*task.opening, *task.closing, task.tokenizer.mask_token_id}
        words = [token for token in ranking[:count].tolist() if token not in special]
        spans = self._spans(task, update, most, len(words)) if self.orders_words else {}
        tried = ranking[: count if sure else round(DOUBTFUL * count)].tolist()
        bag = [token for token in tried if token not in special]
        if not spans or not bag:
            return words, []
        return words, find_sentences(self._probe, spans, bag, records, task.opening, task.length)

    def _spans(
        self, task: TextTask, update: Tensor, most: int, words: int
    ) -> dict[Projection, Span]:
        """Those of the layers that see a token's context. None, past the model's width."""
        spans = {}
        for layer in filter(lambda layer: layer.contextual, self._probe.layers):
            # Noise can hide that a span is full, and the search would then be long and futile.
            limit = words_that_fill(task.auxiliary.inputs, OVERFULL * layer.capacity)
            if most > layer.capacity and words > limit:
                break
            if (span := Span.of(layer.gradient(update), most)).full:
                break
            spans[layer] = span
        return spans

    def _words(
        self, task: TextTask, update: Tensor, records: int, most: int
    ) -> tuple[Tensor, int, bool]:
        """All tokens, likeliest first; how many she claims; and whether those are certain."""
        expected, certain = expected_words(task.auxiliary.inputs, records), torch.zeros(0).long()
        if near := self._vocabulary and self._vocabulary.search(update, most):
            distances, rank = near
            certain = torch.nonzero(distances < CERTAIN)[:, 0]
            complete = len(certain) == rank
            # A masked token is only a label, so it is in no span.
            if self._rows is None or (complete and task.objective != "masked"):
                return distances.argsort(stable=True), present(1 / distances, rank, most), complete
            if complete:
                expected = round(rank * (1 + MASKED_SHARE))
        if self._rows is None:
            return certain, 0, True
        rows = update[self._rows].view(self._probe.embedding.weight.shape)
        strengths = row_strengths(rows, self._tied)
        others = present(strengths.index_fill(0, certain, 0), max(expected - len(certain), 0), most)
        ranking = strengths.index_fill(0, certain, torch.inf).argsort(descending=True, stable=True)
        return ranking, len(certain) + others, False


_reader = functools.lru_cache(maxsize=1)(Reader)
