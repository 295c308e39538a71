"""What is public in a text job: the tokeniser and the loss."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset, StackDataset

from secagg_bench.base.arrays import Floats
from secagg_bench.base.cache import Arrays
from secagg_bench.base.progress import counted
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.local import Client
from secagg_bench.workloads.models import as_tensors, seeded
from secagg_bench.workloads.parameters import clone
from secagg_bench.workloads.records import Held, Reconstruction, Records
from secagg_bench.workloads.text import scores
from secagg_bench.workloads.text.commonplace import Commonplace
from secagg_bench.workloads.text.tokens import PAD, markers, unknown

HIDDEN, IGNORED = -2, -100  # a token to be masked; a label that transformers leaves out
MASKED_SHARE = 0.15
EVALUATION_TOKENS = 1024


@dataclass(frozen=True, kw_only=True)
class TextTask(Task):
    """A record's inputs are its (length,) tokens, filled up with `PAD`.

    The model reads `opening`, the tokens, then `closing`. A causal model predicts its closing
    token without reading it, so that it does read every token of the record.
    """

    folder: ClassVar[str] = "text"
    noun: ClassVar[str] = "texts"
    copy_resemblance: ClassVar[float] = 9.0  # every token in its place

    tokenizer: Any
    objective: str  # causal, masked or classes
    opening: tuple[int, ...]
    closing: tuple[int, ...]

    @property
    def length(self) -> int:
        return int(self.auxiliary.inputs.shape[1])

    @property
    def client(self) -> Client:
        return Client(self.training, self.device, self.loss, self.dataset)

    def dataset(self, inputs: Tensor, labels: Tensor) -> Dataset[Any]:
        """For a user's own training: dicts of what a model of transformers takes, of one length.

        A masked model's have no labels, since its collator makes them.
        """
        tokens = self._framed(inputs)
        columns = self._arguments(self.model, tokens)
        if self.objective == "causal":
            columns["labels"] = tokens.masked_fill(tokens == PAD, IGNORED)
        elif self.objective == "classes":
            columns["labels"] = labels
        return StackDataset(**columns)  # type: ignore[arg-type]

    def resemblance(self, found: Reconstruction, candidates: Records, targets: int) -> Floats:
        return scores.resemblance(found, candidates, self.auxiliary, targets)

    def compare(self, found: Reconstruction, held: Held) -> tuple[dict[str, Any], Arrays]:
        known = Commonplace(self.auxiliary.inputs, markers(self.tokenizer), unknown(self.tokenizer))
        return scores.text_scores(found, held, known, self.decode)

    def decode(self, tokens: Iterable[int]) -> str:
        kept = [int(token) for token in tokens if token != PAD]
        text = self.tokenizer.decode(kept, clean_up_tokenization_spaces=False)
        return " ".join(text.split())

    def loss(self, model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
        """The mean over the batch's predicted tokens, or over its records for a classifier."""
        return nn.functional.cross_entropy(*self.predict(model, inputs, labels), ignore_index=PAD)

    def summed_loss(self, model: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
        logits, wanted = self.predict(model, inputs, labels)
        each = nn.functional.cross_entropy(logits, wanted, ignore_index=PAD, reduction="none")
        asked = (wanted != PAD).view(len(inputs), -1).sum(1)
        return (each.view(len(inputs), -1).sum(1) / asked).sum()

    def evaluate(self, model: nn.Module, records: Records) -> float:
        """The share of the tokens, or labels, that it predicts."""
        judged = clone(model).to(self.device).eval()
        size, right, asked = max(1, EVALUATION_TOKENS // self.length), 0, 0
        with torch.no_grad(), seeded(0, self.device):
            for start in counted(range(0, len(records), size), "testing on batch"):
                batch = as_tensors(records.take(slice(start, start + size)), judged)
                logits, wanted = self.predict(judged, *batch)
                right += int((logits.argmax(1) == wanted).sum())
                asked += int((wanted != PAD).sum())
        return right / asked

    def predict(self, model: nn.Module, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (predictions, choices), and the right choices; `PAD` where nothing is asked."""
        if self.objective == "masked":
            draws = torch.rand(inputs.shape).to(inputs.device).masked_fill(inputs == PAD, 1)
            hidden = draws <= draws.amin(1, keepdim=True).clamp(min=MASKED_SHARE)
            tokens = self._framed(inputs.masked_fill(hidden, HIDDEN))
            wanted = self._framed(inputs).masked_fill(tokens != HIDDEN, PAD)
            tokens = tokens.masked_fill(tokens == HIDDEN, self.tokenizer.mask_token_id)
        elif self.objective == "causal":
            whole = self._framed(inputs)
            wanted = whole[:, 1:]
            tokens = whole[:, :-1].masked_fill(wanted == PAD, PAD)
        else:
            tokens, wanted = self._framed(inputs), labels
        output = model(**self._arguments(model, tokens))
        return getattr(output, "logits", output).flatten(0, -2), wanted.flatten()

    def sees_ahead(self, model: nn.Module, inputs: Tensor) -> bool:
        """Whether the first prediction changes with the later tokens of a (1, length) text."""
        other = torch.cat([inputs[:, :1], inputs[:, 1:] // 2], dim=1)
        first, second = (self.predict(model, one, one[:, 0])[0][0] for one in (inputs, other))
        return bool((first - second).norm() > 1e-4 * first.norm())

    @staticmethod
    def _arguments(model: nn.Module, tokens: Tensor) -> dict[str, Tensor]:
        filler = getattr(getattr(model, "config", None), "pad_token_id", None) or 0
        present = tokens != PAD
        return {"input_ids": tokens.where(present, filler), "attention_mask": present.long()}

    def _framed(self, inputs: Tensor) -> Tensor:
        rows = [
            [*self.opening, *(t for t in row if t != PAD), *self.closing] for row in inputs.tolist()
        ]
        width = max(map(len, rows))
        return torch.tensor(
            [row + [PAD] * (width - len(row)) for row in rows], device=inputs.device
        )
