"""Clients that train a language model or a text classifier, each on its own texts."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from secagg_bench.base.checks import user_path
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import option
from secagg_bench.workloads import hub
from secagg_bench.workloads.file.delimited import TableFile
from secagg_bench.workloads.file.readers import check_path, digest_files, stamp
from secagg_bench.workloads.learning import LearningWorkload
from secagg_bench.workloads.options import as_list
from secagg_bench.workloads.partition import Dataset
from secagg_bench.workloads.text.corpus import CHAT_LENGTH, TEXT_LENGTH, Corpus, read_corpus
from secagg_bench.workloads.text.sources import Source
from secagg_bench.workloads.text.tokens import PAD, frame, load_tokenizer, special

if TYPE_CHECKING:
    from torch import nn

    from secagg_bench.workloads.text.task import TextTask

HEADS = {
    "causal": "AutoModelForCausalLM",
    "masked": "AutoModelForMaskedLM",
    "classes": "AutoModelForSequenceClassification",
}


@dataclass(frozen=True, kw_only=True)
class TextWorkload(LearningWorkload, TableFile):
    """Texts or chats, and a pretrained language model. Needs the extra `hf`; see docs/data.md."""

    noun: ClassVar[str] = "texts"

    path: str | Path | None = option(
        None, "One record a line, a table or JSON Lines; null is Python's own documentation."
    )
    column: str | int | None = option(None, "Of the texts or chats; null is text or messages.")
    roles: str | Sequence[str] | None = option(
        None, "Whose turns of a chat are trained on, as in [user,assistant]; null is all."
    )
    label: str | int | None = option(None, "A column of classes, to train a classifier.")
    client: str | int | None = option(None, "A column that says who holds each text.")
    length: int | None = option(
        None,
        f"Tokens kept of each; null is {TEXT_LENGTH} of a text and {CHAT_LENGTH} of a chat.",
        at_least=1,
        at_most=4096,
    )
    model: str | Mapping[str, Any] = option(
        "distilbert/distilgpt2", "A hub name, a folder, or {_target_: my_models.Net, ...}."
    )
    tokenizer: str | None = option(None, "A hub name or a folder; null is the model's.")
    objective: str = option(
        "auto", "auto is what the model was made for.", choices=("auto", "causal", "masked")
    )
    learning_rate: float | None = option(0.001, "Of the local steps.", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.path is not None:
            check_path(self.path)
        elif self._columns:
            raise InputError(
                f"{self._columns[0][0]} names a column of your file. Set workload.path."
            )
        elif self.roles is not None:
            raise InputError("roles chooses among the turns of your chats. Set workload.path.")
        if self.label is not None and self.objective != "auto":
            raise InputError("With a label the model is a classifier. Leave objective at auto.")
        if self.label is None and self.dirichlet is not None:
            raise InputError("dirichlet skews the clients' labels. Set label, or leave it out.")
        if not (self.tokenizer or self.hub_name):
            raise InputError("A model of your own needs workload.tokenizer: a hub name or folder.")

    @property
    def _columns(self) -> tuple[tuple[str, str], ...]:
        given = {"column": self.column, "label": self.label, "client": self.client}
        return tuple((key, str(name)) for key, name in given.items() if name is not None)

    @property
    def _tokenizer(self) -> tuple[str, str]:
        name = str(self.tokenizer or self.hub_name)
        return name, hub.revision(name)

    @property
    def public_data(self) -> bool:
        return self.path is None

    def files(self) -> Sequence[Path]:
        if self.path is not None:
            return [user_path(self.path)]
        if (spec := importlib.util.find_spec("pydoc_data.topics")) is None:
            raise InputError("This Python comes without its documentation. Set workload.path.")
        return [Path(str(spec.origin))]

    def fingerprint(self) -> str:
        return digest_files([], f"{super().fingerprint()}{self._tokenizer[1]}".encode())

    def load(self) -> Dataset:
        return self._corpus().data

    def reading(self) -> list[str]:
        return [self._corpus().said, *super().reading()]

    def _corpus(self) -> Corpus:
        (file,) = self.files()
        path, roles = None if self.path is None else file, tuple(map(str, as_list(self.roles)))
        source = Source(path, self.table_file(), self._columns, roles)
        return read_corpus(source, self._tokenizer, self.length, stamp(file))

    def new_task(self, data: Dataset, **common: Any) -> TextTask:
        from secagg_bench.workloads.text.task import TextTask

        tokenizer, objective = load_tokenizer(*self._tokenizer), self._objective()
        opening, closing = ((), ()) if self._corpus().templated else frame(tokenizer)
        if objective == "causal" and not closing:
            closing = (special(tokenizer, "eos"),)
        elif objective == "masked":
            special(tokenizer, "mask")
        return TextTask(
            tokenizer=tokenizer, objective=objective, opening=opening, closing=closing, **common
        )

    def build(self, data: Dataset, seed: int) -> nn.Module:
        from secagg_bench.workloads.models import seeded, users_model

        if isinstance(self.model, Mapping):
            with seeded(seed):
                model = users_model(self.model)
        else:
            classes = None if self.label is None else data.classes
            model = hub.pretrained(str(self.model), HEADS[self._objective()], classes, seed)
            config: Any = model.config
            config.use_cache = False
            if classes and config.pad_token_id is None:  # by which it finds a text's last token
                config.pad_token_id = special(load_tokenizer(*self._tokenizer), "eos")
        self._try(model, data)
        return model

    def _try(self, model: nn.Module, data: Dataset) -> None:
        """Refuse a model that cannot take the longest text or the highest token, or that cheats."""
        import torch

        from secagg_bench.workloads.models import trying

        task = self.new_task(
            data, model=model, auxiliary=data.take(data.test[:1]), classes=0, samples=1
        )
        longest = int((data.inputs != PAD).sum(axis=1).max())
        tokens = torch.full((1, longest), int(data.inputs.max()))
        try:
            with trying(model):
                task.loss(model, tokens, torch.tensor([data.classes - 1]))
                cheats = task.objective == "causal" and task.sees_ahead(model, tokens)
        except (TypeError, ValueError, RuntimeError, IndexError, AttributeError) as error:
            said = str(error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"The model fails on a text of {longest} tokens: {said}. Lower workload.length, or "
                "check that it fits the tokenizer and maps input_ids and attention_mask to logits."
            ) from error
        if cheats:
            raise InputError(
                "The model reads the tokens that it is to predict, so it is not causal. Mask them "
                "in the model, or set workload.objective=masked."
            )

    def _objective(self) -> str:
        if self.label is not None:
            return "classes"
        if self.objective != "auto" or not self.hub_name:
            return self.objective.replace("auto", "causal")
        return _usual_objective(self.hub_name, hub.revision(self.hub_name))


@functools.cache
def _usual_objective(name: str, revision: str) -> str:
    if (config := hub.configuration(name)).is_encoder_decoder:
        raise InputError(
            f"{name} is an encoder and a decoder, which workload=text does not train. Choose a "
            "causal or a masked language model."
        )
    return "masked" if hub.is_encoder(config) else "causal"
