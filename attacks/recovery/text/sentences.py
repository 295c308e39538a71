"""Sentences from a causal model, token by token (after DAGER, Petrov et al., NeurIPS 2024)."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from secagg_bench.attacks.recovery.text.probe import Prefix, Probe, Projection
from secagg_bench.attacks.recovery.text.span import EXACT, FULL, Span
from secagg_bench.base.progress import counted

BEAM, SHORTLIST = 1.5, 5  # prefixes kept, and prefixes tried on every layer, per sentence
HOPELESS = math.log(1000)  # a prefix this much further out than those that may be true is dropped
NEEDED = math.log(1.3)  # the least F ratio of a token that stays
BATCH = 4096
MOST_ECHOES = 3  # times that a text may start with one token, where that leaves no trace


@dataclass
class Search:
    """For at most `count` sentences of the tokens in `bag`."""

    probe: Probe
    spans: Mapping[Projection, Span]
    bag: Sequence[int]
    count: int
    _inputs: dict[Prefix, list[Tensor]] = field(default_factory=dict)  # of each prefix kept

    def sentences(self, opening: Prefix, prompt: Prefix, length: int) -> list[Prefix]:
        """Those that follow `opening`, and most likely start with `prompt`.

        A prompt is loud, so that under noise its near copies crowd out what follows it. One search
        therefore starts after it, and another from the beginning, for texts that lack it.
        """
        found: dict[Prefix, float] = {}
        for start in dict.fromkeys([(*opening, *prompt), opening]):
            tree = self._grow(start, len(opening) + length - len(start))
            for end in self._prune(tree, start):
                found |= {end[:cut]: tree[end[:cut]] for cut in range(1, len(end) + 1)}
        return [end[len(opening) :] for end in self._prune(found, opening)]

    def _prune(self, tree: Mapping[Prefix, float], start: Prefix) -> list[Prefix]:
        if len(tree) <= len(start):
            return []
        ends = _pruned(tree, self._inputs, list(self.spans.values()), self.count)
        return [end for end in ends if len(end) > len(start)]

    def _grow(self, start: Prefix, steps: int) -> dict[Prefix, float]:
        """The prefixes that a beam search keeps, with their distances from the spans."""
        layers, spans, inputs = list(self.spans), list(self.spans.values()), self._inputs
        tree = {start[: end + 1]: math.log(EXACT) for end in range(len(start))}
        found = self.probe.last_inputs(layers, list(tree))
        inputs |= {prefix: [x[at] for x in found] for at, prefix in enumerate(tree)}
        beam = [start]
        for _ in counted(range(steps), "token"):
            tried = [(*prefix, token) for prefix in beam for token in self.bag]
            # An echo is in the span whether or not it was written, so only what follows can tell.
            echoes = [one for one in tried if self.probe.echoes and len(set(one)) == 1 < len(one)]
            if not (tried := self._shortlist([one for one in tried if one not in echoes])):
                break
            found = self.probe.last_inputs(layers, tried)
            # Where the noise is slight, the search ends with the last sentence.
            worst = max(_worst_believed(tree, len(start)), math.log(EXACT)) + HOPELESS
            beam = [one for one in echoes if len(one) <= MOST_ECHOES]
            for at, score in _nearest(spans, found, math.ceil(BEAM * self.count), worst):
                beam.append(tried[at])
                tree[tried[at]], inputs[tried[at]] = score, [x[at] for x in found]
                first, echo = tried[at][:1], tried[at][:-1]
                while echo and echo not in tree:
                    tree[echo], inputs[echo], echo = tree[first], inputs[first], echo[:-1]
        return tree

    def _shortlist(self, tried: list[Prefix]) -> list[Prefix]:
        """Those nearest to the first layer's span, which is the cheapest to reach."""
        if len(tried) <= (kept := SHORTLIST * (self.count + 2)):
            return tried
        layer, span = next(iter(self.spans.items()))
        near = [
            span.distance(self.probe.last_inputs([layer], tried[at : at + BATCH])[0])
            for at in counted(range(0, len(tried), BATCH), "batch of guesses")
        ]
        best = torch.cat(near).topk(kept, largest=False).indices
        return [tried[at] for at in sorted(best.tolist())]


def _nearest(
    spans: Sequence[Span], found: Sequence[Tensor], count: int, worst: float
) -> Iterator[tuple[int, float]]:
    """The inputs nearer than `worst` to the spans, each ranked by what it adds to those before.

    Otherwise the near copies of a loud sentence would crowd out a faint one. A true one adds
    little and that little is noisy, so `worst` applies to the whole input.
    """

    def distances(inputs: Sequence[Tensor]) -> Tensor:
        return _mean_log([span.distance(x) for span, x in zip(spans, inputs, strict=True)])

    left, taken = [x.clone() for x in found], distances(found) >= worst
    for _ in range(min(count, int((~taken).sum()))):
        scores = distances(left)
        at = int(scores.masked_fill(taken, math.inf).argmin())
        yield at, float(scores[at])
        taken[at] = True
        for x in left:
            direction = torch.nn.functional.normalize(x[at], dim=0)
            x -= torch.outer(x @ direction, direction)


def _worst_believed(distances: Mapping[Prefix, float], given: int) -> float:
    """The median distance of the best prefix of each length so far, past the `given` tokens."""
    best: dict[int, float] = {}
    for prefix, distance in distances.items():
        if len(prefix) > given:
            best.setdefault(len(prefix), distance)
    return sorted(best.values())[len(best) // 2] if best else math.inf


def _mean_log(values: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(values)).log().mean(0)


def _pruned(
    distances: Mapping[Prefix, float],
    inputs: Mapping[Prefix, list[Tensor]],
    spans: Sequence[Span],
    count: int,
) -> list[Prefix]:
    """Cut the tree back from its ends, to the tokens that the gradients cannot do without."""
    tree = dict(distances)
    room = int(FULL * min(len(span.basis) for span in spans))
    while len(tree) > room:
        del tree[max(_ends(tree), key=tree.__getitem__)]
    while True:
        nodes = list(tree)
        columns = zip(*(inputs[node] for node in nodes), strict=True)
        ratios = [span.necessity(torch.stack(x)) for span, x in zip(spans, columns, strict=True)]
        need = dict(zip(nodes, _mean_log(ratios).tolist(), strict=True))
        # Near copies hide each other's worth, so only some go before it is measured again.
        for _ in range(max(1, sum(value < NEEDED for value in need.values()) // 2)):
            weakest = min(_ends(tree), key=need.__getitem__)
            if len(tree) > 1 and need[weakest] < NEEDED:
                del tree[weakest]
        if len(tree) < len(nodes):
            continue
        branches = sorted(_branches(tree), key=lambda branch: sum(map(need.__getitem__, branch)))
        if len(branches) <= count:
            return [branch[0] for branch in reversed(branches)]
        for node in branches[0]:
            del tree[node]


def _branches(tree: Mapping[Prefix, float]) -> list[list[Prefix]]:
    """Each end, and the prefixes before it that no other end shares."""
    children = Counter(node[:-1] for node in tree)
    branches = [[end] for end in _ends(tree)]
    for branch in branches:
        while (parent := branch[-1][:-1]) and children[parent] == 1:
            branch.append(parent)
    return branches


def _ends(tree: Mapping[Prefix, float]) -> list[Prefix]:
    parents = {node[:-1] for node in tree}
    return [node for node in tree if node not in parents]
