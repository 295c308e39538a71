"""How much of the private texts she read, beside what a guess would get."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.cache import Arrays
from secagg_bench.scoring.column import Column
from secagg_bench.scoring.score import Score
from secagg_bench.workloads.base import Records

if TYPE_CHECKING:
    from secagg_bench.attacks.recovery.base import Reconstruction

GALLERY_TEXTS, GALLERY_WORDS = 8, 40
Pieces = list[tuple[str, bool]]  # the words and spaces of a recovered text, and which are wrong
Decode = Callable[[Iterable[int]], str]


class TextScore(Score):
    title = "Scores on texts"
    columns = (
        Column(
            "words_found",
            "Words found",
            "of the distinct tokens in her targets' texts, those in her bag of words",
            "%",
            heading="words",
        ),
        Column("words_right", "Words right", "of her bag, those that are in the texts", "%"),
        Column(
            "words_found_baseline",
            "Words guessed blind",
            "those found by a bag of equal size, of the commonest public tokens",
            "%",
        ),
        Column(
            "tokens_in_place",
            "Tokens in place",
            "of a text's positions, those that the guess matched to it has right",
            "%",
        ),
        Column("texts_guessed", "Texts guessed", "whole texts that she put forward", "count"),
    )


def text_scores(
    found: Reconstruction,
    private: Sequence[Records],
    public: Records,
    ordered: bool,
    decode: Decode,
) -> tuple[dict[str, Any], Arrays]:
    """Owner t holds `private[t]`. Without `ordered`, whole texts were not sought."""
    truth = Records.joined(private).inputs
    holders = np.repeat(np.arange(len(private)), [len(own) for own in private])
    scores: dict[str, Any] = _word_scores(found, private, public)
    pairs = []
    if ordered:
        guesses, owners = found.inputs[found.listed], found.owners[found.listed]
        shared = agreement(truth, guesses) * ((owners == holders[:, None]) | (owners < 0))
        scores["records_exact"] = float(np.mean(shared.max(axis=1, initial=0) == 1))
        scores["texts_guessed"] = len(guesses)
        rows, columns = linear_sum_assignment(shared + (shared == 1), maximize=True)
        scores["tokens_in_place"] = float(shared[rows, columns].sum() / len(truth))
        matched = {int(r): guesses[c] for r, c in zip(rows, columns, strict=True) if shared[r, c]}
        for row, text in enumerate(truth[:GALLERY_TEXTS] if len(guesses) else ()):
            pairs.append((decode(text), marked_words(decode(text), decode(matched.get(row, ())))))
    if not pairs and len(bag := _bag(found, 0)):
        held = truth if (found.owners < 0).any() else private[0].inputs
        shown = bag[:: -(-len(bag) // GALLERY_WORDS)]
        words = [(decode([one]).strip(), one not in held) for one in shown]
        spaced = [piece for word in words for piece in ((" ", False), word)][1:]
        pairs.append((f"({len(words)} of her {len(bag):,} words, in no order)", spaced))
    return scores, _gallery(pairs)


def agreement(texts: Integers, guesses: Integers) -> Floats:
    """(texts, guesses): the share of the longer one's positions at which they are equal."""
    shares = np.zeros((len(texts), len(guesses)))
    for column, guess in zip(shares.T, guesses, strict=True):
        used = (texts >= 0) | (guess >= 0)
        column[:] = np.sum((texts == guess) & used, axis=1) / used.sum(axis=1)
    return shares


def marked_words(original: str, recovered: str) -> Pieces:
    """`recovered`, held against `original` word by word. "…" stands for a missing end."""
    true, guessed = (re.findall(r"\S+|\s+", text) for text in (original, recovered))
    wrong = [not word.isspace() for word in guessed]
    for _, start, size in difflib.SequenceMatcher(
        str.isspace, true, guessed, False
    ).get_matching_blocks():
        wrong[start : start + size] = [False] * size
    short = [("…", True)] if len(guessed) < len(true) else []
    return [*zip(guessed, wrong, strict=True), *short]


def _gallery(pairs: Sequence[tuple[str, Pieces]]) -> Arrays:
    """`private` (records,) and `recovered` (records, pieces) strings, and which are `wrong`."""
    if not pairs:
        return {}
    width = max(1, *(len(pieces) for _, pieces in pairs))
    rows = [[*pieces, *[("", False)] * (width - len(pieces))] for _, pieces in pairs]
    return {
        "private": np.array([private for private, _ in pairs], str),
        "recovered": np.array([[piece for piece, _ in row] for row in rows], str),
        "wrong": np.array([[wrong for _, wrong in row] for row in rows], bool),
    }


def _of(found: Reconstruction, target: int) -> Flags:
    return np.asarray((found.owners == target) | (found.owners < 0))


def _bag(found: Reconstruction, target: int) -> list[int]:
    return list(dict.fromkeys(found.inputs[_of(found, target) & ~found.listed, 0].tolist()))


def _word_scores(
    found: Reconstruction, private: Sequence[Records], public: Records
) -> dict[str, float | None]:
    """Targets that she cannot tell apart share a bag, which is held against all their texts."""
    held: dict[frozenset[int], set[int]] = {}
    for target, own in enumerate(private):
        held.setdefault(frozenset(_bag(found, target)), set()).update(own.inputs[own.inputs >= 0])
    common = [token for token, _ in Counter(public.inputs[public.inputs >= 0]).most_common()]
    right = sum(len(bag & true) for bag, true in held.items())
    blind = sum(len(true.intersection(common[: len(bag)])) for bag, true in held.items())
    claimed, there = sum(map(len, held)), sum(map(len, held.values()))
    return {
        "words_found": right / there,
        "words_right": right / claimed if claimed else None,
        "words_found_baseline": blind / there,
    }


def resemblance(
    found: Reconstruction, candidates: Records, public: Records, targets: int
) -> Floats:
    """(targets, candidates): how little of each is missing from her words, and from her texts.

    Rare tokens weigh more. The scale is logarithmic, since a stranger seldom misses nothing.
    """
    tokens = candidates.inputs
    counts = np.bincount(public.inputs[public.inputs >= 0], minlength=tokens.max() + 1)
    weights = np.log((counts.sum() + 2) / (counts[tokens] + 1)) * (tokens >= 0)
    shared, owners = agreement(tokens, found.inputs[found.listed]), found.owners[found.listed]
    rows = []
    for target in range(targets):
        words = np.sum(weights * np.isin(tokens, _bag(found, target)), axis=1) / weights.sum(axis=1)
        text = shared[:, (owners == target) | (owners < 0)].max(axis=1, initial=0)
        rows.append(-np.log((1.01 - words) * (1.01 - text)))
    return np.stack(rows)
