"""Sentences from a causal model, token by token (after DAGER, Petrov et al., NeurIPS 2024)."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from secagg_bench.attacks.recovery.text.probe import Layer, Prefix, Probe
from secagg_bench.attacks.recovery.text.span import EXACT, FULL, Span
from secagg_bench.progress import counted

BEAM, SHORTLIST = 1.5, 5  # prefixes kept, and prefixes tried on every layer, per sentence
HOPELESS = math.log(1000)  # a prefix this much further out than those that may be true is dropped
NEEDED = math.log(2)  # the least F ratio of a token that stays


def find_sentences(
    probe: Probe,
    spans: Mapping[Layer, Span],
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
        if len(tried) > SHORTLIST * (count + 2):
            near = [
                spans[layers[0]].distance(probe.last_inputs(layers[:1], tried[at : at + 4096])[0])
                for at in range(0, len(tried), 4096)
            ]
            best = torch.cat(near).topk(SHORTLIST * (count + 2), largest=False).indices
            tried = [tried[at] for at in sorted(best.tolist())]
        found = probe.last_inputs(layers, tried)
        scores = _mean_log([spans[one].distance(x) for one, x in zip(layers, found, strict=True)])
        order = scores.argsort()[: math.ceil(BEAM * count)].tolist()
        # Where the noise is slight, the search ends with the last sentence.
        worst = _worst_believed(distances)
        order = [at for at in order if scores[at] < max(worst, math.log(EXACT)) + HOPELESS]
        beam = [tried[at] for at in order]
        for at in order:
            distances[tried[at]], inputs[tried[at]] = float(scores[at]), [x[at] for x in found]
        if not beam:
            break
    ends = _pruned(distances, inputs, list(spans.values()), count)
    return [end[len(opening) :] for end in ends if len(end) > len(opening)]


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
        # Near twins hide each other's worth, so only some go before it is measured again.
        for _ in range(max(1, sum(value < NEEDED for value in need.values()) // 2)):
            ends = _ends(tree)
            weakest = min(ends, key=need.__getitem__)
            if len(tree) > 1 and (need[weakest] < NEEDED or len(ends) > count):
                del tree[weakest]
        if len(tree) == len(nodes):
            return sorted(_ends(tree), key=need.__getitem__, reverse=True)


def _ends(tree: Mapping[Prefix, float]) -> list[Prefix]:
    parents = {node[:-1] for node in tree}
    return [node for node in tree if node not in parents]
