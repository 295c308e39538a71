"""What is public in a text job: the tokeniser and the loss."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from secagg_bench.workloads.base import Records, Task
from secagg_bench.workloads.models import as_tensors, seeded
from secagg_bench.workloads.parameters import clone
from secagg_bench.workloads.text import PAD

MASKED_SHARE = 0.15
EVALUATION_TOKENS = 1024


@dataclass(frozen=True, kw_only=True)
class TextTask(Task):
    """A record's inputs are its (length,) tokens, filled up with `PAD`.

    The model reads `opening`, the tokens, then `closing`. A causal model predicts its closing
    token without reading it, so that it does read every token of the record.
    """

    kind_name: str = "secagg_bench.kinds.text.TextKind"
    tokenizer: Any
    objective: str  # causal, masked or classes
    opening: tuple[int, ...]
    closing: tuple[int, ...]

    @property
    def length(self) -> int:
        return int(self.auxiliary.inputs.shape[1])

    def decode(self, tokens: Iterable[int]) -> str:
        kept = [int(token) for token in tokens if token != PAD]
        return str(self.tokenizer.decode(kept, clean_up_tokenization_spaces=False))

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
            for start in range(0, len(records), size):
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
            tokens = self._framed(inputs.masked_fill(hidden, self.tokenizer.mask_token_id))
            whole = self._framed(inputs)
            wanted = whole.masked_fill(whole == tokens, PAD)
        elif self.objective == "causal":
            whole = self._framed(inputs)
            wanted = whole[:, 1:]
            tokens = whole[:, :-1].masked_fill(wanted == PAD, PAD)
        else:
            tokens, wanted = self._framed(inputs), labels
        filler = getattr(getattr(model, "config", None), "pad_token_id", None) or 0
        present = tokens != PAD
        output = model(input_ids=tokens.where(present, filler), attention_mask=present.long())
        return getattr(output, "logits", output).flatten(0, -2), wanted.flatten()

    def _framed(self, inputs: Tensor) -> Tensor:
        rows = [
            [*self.opening, *(t for t in row if t != PAD), *self.closing] for row in inputs.tolist()
        ]
        width = max(map(len, rows))
        return torch.tensor(
            [row + [PAD] * (width - len(row)) for row in rows], device=inputs.device
        )
