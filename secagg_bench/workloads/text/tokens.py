"""Texts and chats as the tokens that a model trains on."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from secagg_bench.base.arrays import Integers
from secagg_bench.base.checks import check_memory
from secagg_bench.base.errors import InputError
from secagg_bench.base.progress import counted
from secagg_bench.workloads import hub
from secagg_bench.workloads.text.sources import Chat

PAD = -1
BATCH = 1000


@functools.lru_cache(maxsize=2)
def load_tokenizer(name: str, revision: str) -> Any:
    with hub.loading(name) as transformers:
        found = transformers.AutoTokenizer.from_pretrained(
            hub.locate(name), trust_remote_code=False
        )
    if len(found) <= len(found.all_special_ids):  # what a folder without its files gives
        raise InputError(f"{name} has no tokenizer. Save one there, or set workload.tokenizer.")
    return found


def frame(tokenizer: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The special tokens that it puts before and after a text."""
    found = tokenizer("a", return_special_tokens_mask=True)
    tokens, added = found["input_ids"], found["special_tokens_mask"]
    if 0 not in added:  # it drops what it does not know
        return tuple(tokens[:1]), tuple(tokens[1:])
    return tuple(tokens[: added.index(0)]), tuple(tokens[len(tokens) - added[::-1].index(0) :])


def special(tokenizer: Any, role: str) -> int:
    if (token := getattr(tokenizer, f"{role}_token_id")) is None:
        raise InputError(
            f"This objective needs a tokenizer with a {role}_token. Choose another model, or "
            "another workload.objective."
        )
    return int(token)


def markers(tokenizer: Any) -> set[int]:
    """The tokens that are no words: a chat's markers, the unknown token and the like."""
    added = {token for token, one in tokenizer.added_tokens_decoder.items() if one.special}
    return added.union(tokenizer.all_special_ids)


def unknown(tokenizer: Any) -> list[int]:
    """The token for unknown words, if any. Byte-level tokenizers give that name to another."""
    others = None, tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id
    return [] if tokenizer.unk_token_id in others else [tokenizer.unk_token_id]


def written(tokenizer: Any, chat: Chat) -> str:
    """A chat in the tokenizer's template, or without one its turns on a line each."""
    if not tokenizer.chat_template:
        return "\n".join(turn["content"] for turn in chat)
    try:
        return str(tokenizer.apply_chat_template(chat, tokenize=False))
    except Exception as error:  # a template may raise anything
        roles = ", ".join(turn["role"] for turn in chat[:6])
        raise InputError(
            f"The tokenizer's chat template refuses a chat of the turns {roles}: {error}. Mend "
            "the chat, or change workload.roles."
        ) from error


def encode(tokenizer: Any, texts: Sequence[str], length: int) -> tuple[Integers, Integers]:
    """The (texts, length) tokens, cut on the tokenizer's side, and how many each text has."""
    check_memory("Tokenising the texts", 8.0 * len(texts) * length, "Lower workload.length.")
    kept = slice(-length, None) if tokenizer.truncation_side == "left" else slice(length)
    tokens, counts = np.full((len(texts), length), PAD), np.zeros(len(texts), int)
    for start in counted(range(0, len(texts), BATCH), "tokenising batch"):
        batch = tokenizer(texts[start : start + BATCH], add_special_tokens=False, verbose=False)
        for row, whole in enumerate(batch["input_ids"], start):
            tokens[row, : min(len(whole), length)], counts[row] = whole[kept], len(whole)
    return tokens, counts
