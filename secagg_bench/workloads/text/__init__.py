"""Clients that train a language model or a text classifier, each on its own texts."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from secagg_bench.base.checks import check_choice, check_count, check_memory
from secagg_bench.base.errors import InputError
from secagg_bench.workloads import hub
from secagg_bench.workloads.file.readers import check_path, digest_files, stamp
from secagg_bench.workloads.learning import LearningWorkload
from secagg_bench.workloads.partition import Dataset, set_aside
from secagg_bench.workloads.text.sources import Texts, python_sentences, read_texts

if TYPE_CHECKING:
    from torch import nn

    from secagg_bench.workloads.text.task import TextTask

PAD = -1
FEWEST_TEXTS = 5
HEADS = {
    "causal": "AutoModelForCausalLM",
    "masked": "AutoModelForMaskedLM",
    "classes": "AutoModelForSequenceClassification",
}


@dataclass(frozen=True, kw_only=True)
class TextWorkload(LearningWorkload):
    """docs/text.md describes the options."""

    noun: ClassVar[str] = "texts"

    path: str | Path | None = None
    column: str | int | None = None
    label: str | int | None = None
    client: str | int | None = None
    length: int = 32
    model: str | Mapping[str, Any] = "distilbert/distilgpt2"
    tokenizer: str | None = None
    objective: str = "auto"
    learning_rate: float = 0.001

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("length", self.length, at_most=4096)
        check_choice("objective", self.objective, ("auto", "causal", "masked"))
        if self.path is not None:
            check_path(self.path)
        elif self._columns:
            raise InputError(
                f"{self._columns[0][0]} names a column of your file. Set workload.path."
            )
        if self.label is not None and self.objective != "auto":
            raise InputError("With a label the model is a classifier. Leave objective at auto.")
        if self.label is None and self.dirichlet is not None:
            raise InputError("dirichlet skews the clients' labels. Set label, or leave it out.")
        if not (self.tokenizer or self.hub_name):
            raise InputError("A model of your own needs workload.tokenizer: a hub name or folder.")

    @property
    def _columns(self) -> tuple[tuple[str, str], ...]:
        given = {"column": self.column, "label": self.label, "client": self.client}
        return tuple((option, str(name)) for option, name in given.items() if name is not None)

    @property
    def _tokenizer(self) -> tuple[str, str]:
        name = str(self.tokenizer or self.hub_name)
        return name, hub.revision(name)

    def files(self) -> Sequence[Path]:
        if self.path is not None:
            return [Path(self.path).expanduser()]
        if (spec := importlib.util.find_spec("pydoc_data.topics")) is None:
            raise InputError("This Python comes without its documentation. Set workload.path.")
        return [Path(str(spec.origin))]

    def fingerprint(self) -> str:
        return digest_files([], f"{super().fingerprint()}{self._tokenizer[1]}".encode())

    def load(self) -> Dataset:
        return self._corpus()[0]

    def reading(self) -> list[str]:
        return [self._corpus()[1], self.load().describe(self.noun)]

    def _corpus(self) -> tuple[Dataset, str]:
        (file,) = self.files()
        source = None if self.path is None else file
        return _tokenised(source, self._columns, self._tokenizer, self.length, stamp(file))

    def task(self, data: Dataset, **common: Any) -> TextTask:
        from secagg_bench.workloads.text.task import TextTask

        tokenizer, objective = _load_tokenizer(*self._tokenizer), self._objective()
        opening, closing = _frame(tokenizer)
        if objective == "causal" and not closing:
            closing = (_special(tokenizer, "eos"),)
        elif objective == "masked":
            _special(tokenizer, "mask")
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
                config.pad_token_id = _special(_load_tokenizer(*self._tokenizer), "eos")
        self._try(model, data)
        return model

    def _try(self, model: nn.Module, data: Dataset) -> None:
        """Refuse a model that cannot take the longest text, or the highest token."""
        import torch

        from secagg_bench.workloads.models import seeded

        task = self.task(
            data, model=model, auxiliary=data.take(data.test[:1]), classes=0, samples=1
        )
        longest = int((data.inputs != PAD).sum(axis=1).max())
        tokens = torch.full((1, longest), int(data.inputs.max()))
        try:
            with torch.no_grad(), seeded(0):
                task.loss(model, tokens, torch.tensor([data.classes - 1]))
        except (TypeError, ValueError, RuntimeError, IndexError, AttributeError) as error:
            said = str(error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"The model fails on a text of {longest} tokens: {said}. Lower workload.length, or "
                "check that it fits the tokenizer and maps input_ids and attention_mask to logits."
            ) from error

    def _objective(self) -> str:
        if self.label is not None:
            return "classes"
        if self.objective != "auto" or not self.hub_name:
            return self.objective.replace("auto", "causal")
        return _usual_objective(self.hub_name, hub.revision(self.hub_name))


@functools.cache
def _usual_objective(name: str, revision: str) -> str:
    with hub.loading(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(hub.locate(name), trust_remote_code=False)
        if config.is_encoder_decoder:
            raise InputError(
                f"{name} is an encoder and a decoder, which workload=text does not train. Choose "
                "a causal or a masked language model."
            )
        masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    return "masked" if masked and not getattr(config, "is_decoder", False) else "causal"


@functools.lru_cache(maxsize=2)
def _load_tokenizer(name: str, revision: str) -> Any:
    with hub.loading(name) as transformers:
        found = transformers.AutoTokenizer.from_pretrained(
            hub.locate(name), trust_remote_code=False
        )
    if len(found) <= len(found.all_special_ids):  # what a folder without its files gives
        raise InputError(f"{name} has no tokenizer. Save one there, or set workload.tokenizer.")
    return found


def _frame(tokenizer: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The special tokens that it puts before and after a text."""
    found = tokenizer("a", return_special_tokens_mask=True)
    tokens, special = found["input_ids"], found["special_tokens_mask"]
    return tuple(tokens[: special.index(0)]), tuple(tokens[len(tokens) - special[::-1].index(0) :])


def _special(tokenizer: Any, role: str) -> int:
    if (token := getattr(tokenizer, f"{role}_token_id")) is None:
        raise InputError(
            f"This objective needs a tokenizer with a {role}_token. Choose another model, or "
            "another workload.objective."
        )
    return int(token)


@functools.lru_cache(maxsize=2)
def _tokenised(
    path: Path | None,
    columns: tuple[tuple[str, str], ...],
    tokenizer: tuple[str, str],
    length: int,
    stamps: object,
) -> tuple[Dataset, str]:
    """The records, and a sentence on how they were read."""
    read = read_texts(path, dict(columns)) if path else Texts({"column": python_sentences()})
    texts, source = read.columns["column"], path.name if path else "Python's documentation"
    check_memory(f"Reading {source}", 8.0 * len(texts) * length, "Lower workload.length.")
    encode = functools.partial(
        _load_tokenizer(*tokenizer),
        add_special_tokens=False,
        split_special_tokens=True,
        truncation=True,
        max_length=length + 1,
    )
    tokens = np.full((len(texts), length + 1), PAD, np.int32)
    for start in range(0, len(texts), 1000):
        for row, ids in enumerate(encode(texts[start : start + 1000])["input_ids"], start):
            tokens[row, : len(ids)] = ids
    kept = tokens[:, 0] != PAD
    if (distinct := len({row.tobytes() for row in tokens[kept, :length]})) < FEWEST_TEXTS:
        raise InputError(
            f"{source} holds {distinct} distinct text(s), too few to set public and test data "
            "aside. Give one record a line or row: about 500 allow every score."
        )
    labels = np.array(read.columns.get("label", [""] * len(texts)))[kept]
    if "label" in read.columns and len(np.unique(labels)) < 2:
        raise InputError(
            f"Every text in {source} has the label {str(labels[0])!r}. Choose another."
        )
    owners = np.array(read.columns["client"])[kept] if "client" in read.columns else None
    said = (
        f"Read {kept.sum():,} texts from {source}, of which {(tokens[:, -1] != PAD).sum():,} were "
        f"cut to {length} tokens."
    )
    if blank := read.blank + int((~kept).sum()):
        said += f" {blank:,} rows without a text were left out."
    return set_aside(tokens[kept, :length].astype(np.int64), labels, owners), said
