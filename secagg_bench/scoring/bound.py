"""The share of line-ups that no attack on a view can pass. docs/membership.md has the argument."""

from collections import Counter

from secagg_bench.scoring.line_ups import LINE_UP, LineUps
from secagg_bench.scoring.score import Facts


def identified_bound(facts: Facts, line_ups: LineUps, information: float | None) -> float:
    """1 unless the scheme vouches for its sensitivity and noise, and they cover all her view."""
    loop, views = facts.loop, facts.loop.evidence.views
    sizes = loop.ledger.sizes

    def bound(heard: float) -> float:
        return max(loop.scheme.success_bound(1 / LINE_UP, heard, *size) for size in sizes)

    if information is None or not sizes or bound(0) == 1:
        return 1.0
    # Behind a model that she cannot follow, a record also moves the other clients' updates.
    if loop.optimiser is not None and any(view.model is None for view in views if view.clients):
        return 1.0
    if any(view.heard is not None and isinstance(view.linear(), str) for view in views):
        return 1.0
    return bound(information * _most_holders(facts, line_ups) ** 2)


def _most_holders(facts: Facts, line_ups: LineUps) -> int:
    """Clients may share a record, and each then moves her view."""
    private = line_ups.question.candidates.take(line_ups.private.places)
    scored = {record.tobytes() for record in private.inputs}
    holders: Counter[bytes] = Counter()
    for client in facts.updates:
        held = facts.data()[0].private[client].inputs
        holders.update(scored.intersection(record.tobytes() for record in held))
    return max(holders.values())
