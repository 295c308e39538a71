"""How much of the private texts was read, beside what a guess would get."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.cache import Arrays
from secagg_bench.base.column import Column
from secagg_bench.workloads.records import Held, Reconstruction, Records
from secagg_bench.workloads.text.commonplace import Commonplace

GALLERY_TEXTS, GALLERY_WORDS = 8, 40
Pieces = list[tuple[str, bool]]  # the words and spaces of a recovered text, and which are wrong
Decode = Callable[[Iterable[int]], str]

COLUMNS = (
    Column(
        "words_found",
        "Words found",
        "of the distinct private tokens in the targets' texts, those in the bag of words",
        "%",
        heading="words",
    ),
    Column("words_right", "Words right", "of the words guessed, those in the texts", "%"),
    Column(
        "words_found_baseline",
        "Words guessed blind",
        "those found by a bag of equal size, of the commonest public tokens",
        "%",
    ),
    Column(
        "tokens_in_place",
        "Tokens in place",
        "of a text's private tokens, those that the guess matched to it has in their place",
        "%",
    ),
    Column("tokens_in_place_chance", "By chance", "tokens in place in texts nobody held", "%"),
    Column("texts_guessed", "Texts guessed", "whole texts that the attacker put forward", "count"),
)


def text_scores(
    found: Reconstruction, held: Held, known: Commonplace, decode: Decode
) -> tuple[dict[str, Any], Arrays]:
    """Only tokens that public texts do not give away are scored."""
    truth = Records.joined(held.private)
    scores: dict[str, Any] = _word_scores(found, held.private, known)
    pairs = []
    if found.ordered:
        guesses, owners = found.inputs[found.listed], found.owners[found.listed]
        holders = np.repeat(np.arange(len(held.private)), [len(own) for own in held.private])
        allowed = (owners == holders[:, None]) | (owners < 0)
        exact, in_place, matched = _match(truth.inputs, guesses, allowed, known)
        by_luck, in_place_by_luck, _ = _match(held.strangers(truth).inputs, guesses, allowed, known)
        scores |= {
            "records_exact": _mean(exact),
            "records_exact_chance": _mean(by_luck),
            "records_compared": len(exact),
            "tokens_in_place": _mean(in_place),
            "tokens_in_place_chance": _mean(in_place_by_luck),
            "texts_guessed": len(guesses),
        }
        for row, text in enumerate(truth.inputs[:GALLERY_TEXTS] if len(guesses) else ()):
            pairs.append((decode(text), marked_words(decode(text), decode(matched.get(row, ())))))
    if not pairs and (bag := [one for one in _bag(found, 0) if one not in known.tokens]):
        own = truth if (found.owners < 0).any() else held.private[0]
        shown = bag[:: -(-len(bag) // GALLERY_WORDS)]
        words = [(decode([one]), one not in own.inputs) for one in shown]
        spaced = [piece for word in words for piece in ((" ", False), word)][1:]
        pairs.append((f"({len(words)} of the {len(bag):,} words found, in no order)", spaced))
    return scores, _gallery(pairs)


def _match(
    texts: Integers, guesses: Integers, allowed: Flags, known: Commonplace
) -> tuple[Flags, Floats, dict[int, Integers]]:
    """Which texts were copied, their shares of private tokens in place, and each one's guess.

    The first two leave out the texts that have nothing to score.
    """
    from scipy.optimize import linear_sum_assignment

    private = known.private(texts)
    copies = (agreement(texts, guesses, known.needed(texts)) == 1) & allowed
    shared = agreement(texts, guesses, private) * allowed
    rows, columns = linear_sum_assignment(shared + copies, maximize=True)
    in_place = np.zeros(len(texts))
    in_place[rows] = shared[rows, columns]
    pairs = zip(rows, columns, strict=True)
    matched = {int(r): guesses[c] for r, c in pairs if shared[r, c] or copies[r, c]}
    return copies.any(axis=1)[known.telling(texts)], in_place[private.any(axis=1)], matched


def _mean(values: Flags | Floats) -> float | None:
    return float(values.mean()) if len(values) else None


def agreement(texts: Integers, guesses: Integers, scored: Flags) -> Floats:
    """(texts, guesses): the share of `scored` positions that are equal.

    Where a text's last token is scored, so is whatever a guess puts after it.
    """
    ends = np.take_along_axis(scored, np.sum(texts >= 0, axis=1, keepdims=True) - 1, axis=1)
    shares = np.zeros((len(texts), len(guesses)))
    for column, guess in zip(shares.T, guesses, strict=True):
        used = scored | (ends & (texts < 0) & (guess >= 0))
        column[:] = np.sum((texts == guess) & used, axis=1) / np.maximum(used.sum(axis=1), 1)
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
    found: Reconstruction, private: Sequence[Records], known: Commonplace
) -> dict[str, float | None]:
    """Targets that cannot be told apart share a bag, which is held against all their texts."""
    held: dict[frozenset[int], set[int]] = {}
    for target, own in enumerate(private):
        bag = frozenset(_bag(found, target)) - known.tokens
        held.setdefault(bag, set()).update(set(own.inputs.ravel().tolist()) - known.tokens)
    right = sum(len(bag & true) for bag, true in held.items())
    blind = sum(len(true.intersection(known.commonest[: len(bag)])) for bag, true in held.items())
    claimed, there = sum(map(len, held)), sum(map(len, held.values()))
    return {
        "words_found": right / there if there else None,
        "words_right": right / claimed if claimed else None,
        "words_found_baseline": blind / there if there else None,
    }


def resemblance(
    found: Reconstruction, candidates: Records, public: Records, targets: int
) -> Floats:
    """(targets, candidates): how little of each is missing from the words and the texts found.

    Rare tokens weigh more. The scale is logarithmic, since a stranger seldom misses nothing.
    """
    tokens = candidates.inputs
    counts = np.bincount(public.inputs[public.inputs >= 0], minlength=tokens.max() + 1)
    weights = np.log((counts.sum() + 2) / (counts[tokens] + 1)) * (tokens >= 0)
    shared = agreement(tokens, found.inputs[found.listed], tokens >= 0)
    owners = found.owners[found.listed]
    rows = []
    for target in range(targets):
        words = np.sum(weights * np.isin(tokens, _bag(found, target)), axis=1) / weights.sum(axis=1)
        text = shared[:, (owners == target) | (owners < 0)].max(axis=1, initial=0)
        rows.append(-np.log((1.01 - words) * (1.01 - text)))
    return np.stack(rows)
