"""From a file to a data set of tokens, with sentences on how it was read."""

import functools
from dataclasses import dataclass

import numpy as np

from secagg_bench.base.errors import InputError
from secagg_bench.base.progress import counted
from secagg_bench.workloads.partition import Dataset, set_aside
from secagg_bench.workloads.text.sources import Source
from secagg_bench.workloads.text.tokens import PAD, encode, load_tokenizer, unknown, written

FEWEST_TEXTS = 5
TEXT_LENGTH, CHAT_LENGTH = 32, 128


@dataclass(frozen=True)
class Corpus:
    data: Dataset
    said: str
    templated: bool  # whether a chat template has put in all special tokens


@functools.lru_cache(maxsize=2)
def read_corpus(
    source: Source, tokenizer_at: tuple[str, str], length: int | None, stamps: object
) -> Corpus:
    """`tokenizer_at` is a tokenizer's name and revision."""
    read, tokenizer = source.read(), load_tokenizer(*tokenizer_at)
    chats = any(not isinstance(one, str) for one in read.texts)
    length = length or (CHAT_LENGTH if chats else TEXT_LENGTH)
    texts = [
        one if isinstance(one, str) else written(tokenizer, one)
        for one in counted(read.texts, "writing out text")
    ]
    tokens, counts = encode(tokenizer, texts, length)
    kept = counts > 0

    strange = np.isin(tokens, unknown(tokenizer)).sum() / max(1, np.sum(tokens != PAD))
    # A tokenizer that has no token for unknown words drops them, and leaves such texts empty.
    if (lost := max(strange, np.sum(~kept) / max(1, len(texts)))) > 0.5:
        raise InputError(
            f"{lost:.0%} of the tokens in {source} are unknown to "
            f"{tokenizer_at[0]}. Choose a workload.model or workload.tokenizer for their language."
        )
    distinct = len({row.tobytes() for row in tokens[kept]})
    if 2 * distinct < len(set(texts)) and 2 * np.sum(counts > length) > len(texts):
        raise InputError(
            f"Cut to {length} tokens, the {len(set(texts)):,} distinct texts of {source} become "
            f"{distinct:,}, as they do after a shared prompt. Raise workload.length."
        )
    if distinct < FEWEST_TEXTS:
        raise InputError(
            f"{source} holds {distinct} distinct text(s), too few to set public and test data "
            "aside. Give one record a line or row: about 500 allow every score."
        )
    labels = np.array(read.labels or [""] * len(texts))[kept]
    if read.labels and len(np.unique(labels)) < 2:
        raise InputError(
            f"Every text in {source} has the label {str(labels[0])!r}. Choose another."
        )
    owners = np.array(read.owners)[kept] if read.owners else None

    said = (
        f"Read {kept.sum():,} {'chats' if chats else 'texts'} from {source}, of which "
        f"{np.sum(counts > length):,} were cut to {length} tokens."
    )
    templated = chats and bool(tokenizer.chat_template)
    if templated:
        said += " They went through the tokenizer's chat template."
    elif chats:
        said += " The tokenizer has no chat template, so their turns stand on a line each."
    if strange:
        said += f" {strange:.1%} of the tokens are unknown to the model, and are not scored."
    if blank := read.blank + int((~kept).sum()):
        said += f" {blank:,} rows without a text were left out."
    # No wider than the longest text, which is all that the model is known to take.
    return Corpus(set_aside(tokens[kept, : counts.max()], labels, owners), said, templated)
