"""The share of line-ups that no attack on a view can pass. docs/concepts.md has the argument."""

import contextlib
from collections import Counter

from secagg_bench.base.errors import NotApplicable
from secagg_bench.scoring.line_ups import LINE_UP, LineUps, are_full
from secagg_bench.scoring.privacy import guarantees
from secagg_bench.scoring.score import Facts


def identified_bound(facts: Facts, information: float | None) -> float:
    """1 unless nothing reached the attacker, or the scheme's guarantee covers all that did."""
    loop, views = facts.loop, facts.loop.evidence.views
    chance = 1 / _size(facts)

    def bound(heard: float, holders: int = 1) -> float:
        held = guarantees(facts, holders)
        return max((one.success_bound(chance, heard * holders**2) for one in held), default=1.0)

    if not loop.ledger.heard:
        return chance
    if information is None or bound(0) == 1:
        return 1.0
    # In training, `information` is already None in these cases.
    if not loop.training:
        # Behind a model that the attacker cannot follow, a record also moves others' updates.
        if loop.optimiser is not None and any(view.model is None for view in views if view.clients):
            return 1.0
        if any(view.heard is not None and isinstance(view.linear(), str) for view in views):
            return 1.0
    return bound(information, _most_holders(facts))


def _size(facts: Facts) -> float:
    with contextlib.suppress(NotApplicable):
        if not are_full(facts.data()[0]):
            return LineUps.draw(facts).size
    return LINE_UP


def _most_holders(facts: Facts) -> int:
    """Clients may share a record, and each then moves its view."""
    holders: Counter[int] = Counter()
    for client in facts.updates:
        holders.update({hash(one.tobytes()) for one in facts.data()[0].private[client].inputs})
    return max(holders.values(), default=1)
