"""From estimated updates to the words, and where possible the sentences, behind them."""

import functools
import hashlib
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.text.bag import (
    CERTAIN,
    Vocabulary,
    expected_words,
    present,
    row_strengths,
    shared_prompt,
    tokens_per_record,
    words_that_fill,
)
from secagg_bench.attacks.recovery.text.probe import Prefix, Probe, Projection
from secagg_bench.attacks.recovery.text.sentences import Search
from secagg_bench.attacks.recovery.text.span import Span
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.progress import counted
from secagg_bench.workloads.records import Reconstruction
from secagg_bench.workloads.text.task import MASKED_SHARE, TextTask
from secagg_bench.workloads.text.tokens import PAD

LARGEST = 1e12
OVERFULL = 1.5  # times the model's width, in tokens
WORDY = 1.5  # times the distinct tokens in as many public texts
DOUBTFUL = 1.2  # tokens tried in sentences for each that is claimed, if noise blurs the bag
TOO_MANY = (
    "An update or sum fills the model's whole width, as it does with more tokens than the model is "
    "wide. That is past the reach of the search for sentences."
)
NO_CONTEXT = (
    "Only words were sought: the search for their order needs a trained dense layer past the "
    "first attention."
)
NOT_CAUSAL = (
    "Only words were sought: the search for their order needs a causal model, and in this one a "
    "token sees those after it."
)
DIVERGED = "The estimate of an update diverged, so no text was sought in it."


@dataclass(frozen=True)
class Reading:
    """What was read from one update."""

    words: list[int]  # surest first
    sentences: list[Prefix]
    failure: str = ""  # why there may be sentences that could not be sought


def recover(
    task: TextTask, targets: Targets, method: str, iterations: int, rng: np.random.Generator
) -> Reconstruction:
    """Each target's sentences, which are the shortlist, then its words: one token a record."""
    reader = _reader(task.model, len(task.opening) + task.length, task.device)
    found: list[tuple[Prefix, int, bool]] = []
    failures = []
    for owner, update in enumerate(counted(targets.updates, "reading update")):
        if not -LARGEST < update.min() <= update.max() < LARGEST:
            failures.append(DIVERGED)
            continue
        vector = np.require(update, np.float32, ("C", "W"))
        key = hashlib.sha256(vector.data).digest(), targets.samples
        if key not in reader.known:
            reader.known[key] = reader.read(task, torch.from_numpy(vector), targets.samples)
        read = reader.known[key]
        failures.append(read.failure)
        found += [(sentence, owner, True) for sentence in read.sentences]
        found += [((word,), owner, False) for word in read.words]
    tokens = np.full((len(found), task.length), PAD)
    for row, (record, _, _) in zip(tokens, found, strict=True):
        row[: len(record)] = record
    return Reconstruction(
        tokens,
        labels=np.full(len(found), -1),
        owners=np.array([owner for _, owner, _ in found], int),
        shortlist=np.array([whole for _, _, whole in found], bool),
        failures=tuple(dict.fromkeys(filter(None, failures))),
        ordered=not reader.unordered,
    )


class Reader:
    """What the attacker works out from the model alone. `NotApplicable` if not even words show."""

    def __init__(self, model: nn.Module, positions: int, device: str) -> None:
        if not (hasattr(model, "base_model") and hasattr(model, "get_input_embeddings")):
            raise NotApplicable("The toolkit reads no text from models outside transformers.")
        # What was read from each update, since a cell's controls hold the same mean twice.
        self.known: dict[object, Reading] = {}
        self._probe = probe = Probe(model, positions, device)
        first = [layer for layer in probe.layers if not layer.contextual]
        self._later = [layer for layer in probe.layers if layer.contextual]
        self._vocabulary = Vocabulary(probe, first[0]) if first else None
        self._rows = probe.places.get(probe.embedding.weight)
        if self._vocabulary is None and self._rows is None:
            raise NotApplicable(
                "The toolkit reads no text from updates that hold neither the embedding nor the "
                "first block's whole attention weights, such as those of small adapters."
            )
        output = probe.model.get_output_embeddings()
        self._shared = output is not None and output.weight is probe.embedding.weight
        # Why the order of words cannot be sought in this model, if it cannot.
        self.unordered = NO_CONTEXT if not self._later else "" if probe.causal else NOT_CAUSAL

    def read(self, task: TextTask, update: Tensor, records: int) -> Reading:
        """The tokens that it claims, and at most `records` sentences."""
        frame = len(task.opening) + len(task.closing) + (task.objective == "masked")
        most = records * (task.length + frame)
        ranking, count, sure = self._words(task, update, records, most)
        special = {*task.opening, *task.closing, task.tokenizer.mask_token_id}
        words = [token for token in ranking[:count].tolist() if token not in special]
        if self.unordered:
            return Reading(words, [], self.unordered)
        if not (spans := self._spans(task, update, most, len(words))):
            return Reading(words, [], TOO_MANY)
        # A text may hold these tokens too, as a chat does. Only a classifier reads its closing.
        unwanted = set(task.closing if task.objective == "classes" else ())
        unwanted = unwanted.difference(task.auxiliary.inputs.flat)
        tried = ranking[: count if sure else round(DOUBTFUL * count)].tolist()
        bag = [token for token in tried if token not in unwanted]
        prompt = shared_prompt(task.auxiliary.inputs)
        search = Search(self._probe, spans, bag, records)
        sentences = search.sentences(task.opening, prompt, task.length)
        room = min(layer.capacity for layer in self._later)
        crowded = records * tokens_per_record(task.auxiliary.inputs) > room
        return Reading(words, sentences, TOO_MANY if crowded else "")

    def _spans(
        self, task: TextTask, update: Tensor, most: int, words: int
    ) -> dict[Projection, Span]:
        """Those of the layers that see a token's context. None, past the model's width."""
        spans = {}
        for layer in self._later:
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
        """All tokens, likeliest first; how many it claims; and whether those are certain."""
        expected, certain = expected_words(task.auxiliary.inputs, records), torch.zeros(0).long()
        if near := self._vocabulary and self._vocabulary.search(update, most):
            distances, rank = near
            certain = torch.nonzero(distances < CERTAIN)[:, 0]
            complete = len(certain) == rank
            # A masked token is only a label, so it is in no span.
            if self._rows is None or (complete and task.objective != "masked"):
                # Uneven noise, as from rounding each tensor to its own range, raises the rank.
                usual = rank if complete else min(rank, round(WORDY * expected))
                return distances.argsort(stable=True), present(1 / distances, usual, most), complete
            if complete:
                expected = round(rank * (1 + MASKED_SHARE))
        if self._rows is None:
            return certain, 0, True
        rows = update[self._rows].view(self._probe.embedding.weight.shape)
        strengths = row_strengths(rows, self._shared)
        others = present(strengths.index_fill(0, certain, 0), max(expected - len(certain), 0), most)
        ranking = strengths.index_fill(0, certain, torch.inf).argsort(descending=True, stable=True)
        return ranking, len(certain) + others, False


_reader = functools.lru_cache(maxsize=1)(Reader)
