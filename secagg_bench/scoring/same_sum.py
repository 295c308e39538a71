"""Whether a view holds more than the sum, by its own linear model at the cell's real size."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from secagg_bench.base.arrays import Floats, Numbers
from secagg_bench.base.column import Column
from secagg_bench.linear.observation import Observation
from secagg_bench.scoring.score import Facts, Score

if TYPE_CHECKING:
    from secagg_bench.attacks.analyst import Inference

# What `model_check` and `same_sum_game` hold, if not the words of a fault or the game's name.
PASSED, LOST, NOT_NEEDED = "passed", "not won", "not needed"
# Finite masks always leave some advantage. It counts from the first level on, or from the second
# if differences between clients are heard at least this well beside their sum: noise is no sum.
WON, WON_UNMASKED, UNMASKED = 0.05, 0.001, 0.1


class SameSumScore(Score):
    title = "The same-sum game"
    columns = (
        Column(
            "same_sum_advantage",
            "Advantage in the same-sum game",
            "a lower bound on how much more often the attacker is right than wrong about which "
            "of two cohorts with one sum took part; 0 if none was found",
            "%",
        ),
    )

    def compute(self, claims: Inference, facts: Facts) -> dict[str, Any]:
        seen, loop = claims.observation, facts.loop
        if seen is None or claims.clients is None:
            return {}
        in_sum = set(np.flatnonzero(seen.heard).tolist())
        if loop.ledger.first is not None:
            round, result = loop.ledger.first
            in_sum |= {round.identities[row] for row in result.contributors}
        weights = loop.public.weights
        honest = in_sum.intersection(facts.sent).difference(loop.access.colluders)
        sent = {one: facts.sent[one] for one in sorted(honest) if weights[one]}
        return {"same_sum_advantage": swap_advantage(seen, weights, sent)}


def swap_advantage(seen: Observation, weights: Floats, sent: dict[int, Floats]) -> float:
    """2Φ(μ/2) − 1 for the best swap of two neighbours' weighted updates, where it counts.

    μ is the whitened distance between the two views. Any equation but the sum's tells some
    neighbours apart.
    """
    clients = list(sent)
    if len(clients) < 2:
        return 0.0

    def differences(mixing: Numbers) -> Numbers:
        units = mixing[..., clients] / weights[clients]
        steps = np.diff(units, axis=-1)
        rounding = 1e-6 * np.abs(units).max(axis=-1, keepdims=True)
        return np.where(np.abs(steps) > rounding, steps, 0)

    apart, together = np.zeros(len(clients) - 1), 0.0
    for part in seen.parts:
        part = replace(part, noise_covariance=part.disturbance, mismatch=None, decoded=None)
        apart += part.remixed(differences).information(mean=True)
        units = part.remixed(lambda mixing: mixing[..., clients] / weights[clients])
        together += units.remixed(lambda one: one.sum(axis=-1, keepdims=True)).information(True)[0]
    shifts = [0.0]
    for one, other, information in zip(clients, clients[1:], apart, strict=False):
        if information and max(shifts) < np.inf:
            change = seen.compression.apply(weights[one] * sent[one] - weights[other] * sent[other])
            shifts.append(np.sqrt(information) * np.linalg.norm(change) if change.any() else 0)
    advantage = math.erf(max(shifts) / math.sqrt(8))
    unmasked = apart.max() / 2 >= UNMASKED * together / len(clients)
    return advantage if advantage >= (WON_UNMASKED if unmasked else WON) else 0.0
