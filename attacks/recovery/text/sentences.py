"""Sentences from a causal model, token by token (after DAGER, Petrov et al., NeurIPS 2024)."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from secagg_bench.attacks.recovery.text.probe import Prefix, Probe, Projection
from secagg_bench.attacks.recovery.text.span import EXACT, FULL, Span
from secagg_bench.base.progress import counted

BEAM, SHORTLIST = 1.5, 5  # prefixes kept, and prefixes tried on every layer, per sentence
HOPELESS = math.log(1000)  # a prefix this much further out than those that may be true is dropped
NEEDED = math.log(1.3)  # the least F ratio of a token that stays
MOST_ECHOES = 3  # times that a text may start with one token, where that leaves no trace


def find_sentences(
    probe: Probe,
    spans: Mapping[Projection, Span],
    bag: Sequence[int],
    count: int,
    opening: Prefix,
    length: int,
) -> list[Prefix]:
    """At most `count` sentences of the tokens in `bag`, each of which follows `opening`."""
    layers, beam = list(spans), [opening]
    distances: dict[Prefix, float] = {}
    inputs: dict[Prefix, list[Tensor]] = {}
    for cut in range(1, len(opening) + 1):
        distances[opening[:cut]] = math.log(EXACT)
        inputs[opening[:cut]] = [x[0] for x in probe.last_inputs(layers, [opening[:cut]])]
    for _ in counted(range(length), "token"):
        tried = [(*prefix, token) for prefix in beam for token in bag]
        # An echo is in the span whether or not it was written, so only what follows it can tell.
        echoes = [one for one in tried if len(set(one)) == 1 < len(one) and probe.echoes]
        tried = [one for one in tried if one not in echoes]
        if not tried:
            break
        if len(tried) > SHORTLIST * (count + 2):
            near = [
                spans[layers[0]].distance(probe.last_inputs(layers[:1], tried[at : at + 4096])[0])
                for at in counted(range(0, len(tried), 4096), "batch of guesses")
            ]
            best = torch.cat(near).topk(SHORTLIST * (count + 2), largest=False).indices
            tried = [tried[at] for at in sorted(best.tolist())]
        found = probe.last_inputs(layers, tried)
        # Where the noise is slight, the search ends with the last sentence.
        worst, beam = max(_worst_believed(distances), math.log(EXACT)) + HOPELESS, []
        for at, score in _nearest(list(spans.values()), found, math.ceil(BEAM * count), worst):
            beam.append(tried[at])
            distances[tried[at]], inputs[tried[at]] = score, [x[at] for x in found]
            first, echo = tried[at][:1], tried[at][:-1]
            while echo and echo not in distances:
                distances[echo], inputs[echo], echo = distances[first], inputs[first], echo[:-1]
        beam += [one for one in echoes if len(one) <= MOST_ECHOES]
    ends = _pruned(distances, inputs, list(spans.values()), count)
    return [end[len(opening) :] for end in ends if len(end) > len(opening)]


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


def _worst_believed(distances: Mapping[Prefix, float]) -> float:
    """The median distance of the best prefix of each length so far."""
    best: dict[int, float] = {}
    for prefix, distance in distances.items():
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
