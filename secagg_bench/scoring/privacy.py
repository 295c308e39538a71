"""Lower bounds on ε from guesses about canaries.

The main test is that of Steinke, Nasr and Jagielski, "Privacy Auditing with One (1) Training Run":
under (ε, δ)-privacy, right guesses are hardly more frequent than under randomised response.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from secagg_bench.base.arrays import Flags, Floats
from secagg_bench.base.column import Column
from secagg_bench.scoring.score import Facts, Score

if TYPE_CHECKING:
    from secagg_bench.aggregators.privacy.guarantee import Guarantee
    from secagg_bench.attacks.analyst import Inference
    from secagg_bench.federation.loop import Loop

# The auditor guesses on these fractions of the canaries, the surest first. They are fixed in
# advance and share the error probability, so taking the best keeps the stated confidence.
GUESSED = (1.0, 0.2, 0.05)
UNCLIPPED = "An update was longer than the sensitivity that the scheme claims, so no ε is proven."
PASSED_ON = (
    "The poisoners made their uploads from the honest updates, without the noise, so no ε is "
    "proven. poison=sign_flip leaves out as much noise, and passes nothing on."
)


def epsilon_from_guesses(
    canaries: int, guesses: int, right: int, delta: float, error: float
) -> float:
    """The largest ε that this many right guesses refute, at confidence 1 − `error`."""

    def excess(epsilon: float) -> float:
        tails = scipy.stats.binom.sf(
            right - 1 - np.arange(right + 1), guesses, scipy.special.expit(epsilon)
        )
        slack = np.max((tails[1:] - tails[0]) / np.arange(1, right + 1))
        return float(tails[0] + 2 * canaries * delta * slack) - error

    return (
        0.0
        if right == 0 or excess(0) >= 0
        else float(scipy.optimize.brentq(excess, 0, 40, xtol=1e-6))
    )


def epsilon_lower(scores: Floats, present: Flags, delta: float, confidence: float) -> float:
    """The bound from scores whose sign is the guess and whose size is how sure it is."""
    right = np.cumsum(((scores > 0) == present)[np.argsort(-np.abs(scores), kind="stable")])
    error = (1 - confidence) / len(GUESSED)
    counts = [math.ceil(fraction * len(scores)) for fraction in GUESSED]
    return max(
        epsilon_from_guesses(len(scores), count, int(right[count - 1]), delta, error)
        for count in counts
    )


def epsilon_lower_gaussian(
    scores: Floats, present: Flags, delta: float, confidence: float
) -> float:
    """The bound if the trade-off curve is Gaussian and the guesses err independently.

    Under a shift of μ deviations a fair coin is guessed with probability at most Φ(μ/2) (Dong, Roth
    and Su, "Gaussian Differential Privacy"). The guess is the score's sign, so no threshold is
    fitted and one Clopper–Pearson bound suffices. No such curve has a finite ε at δ = 0.
    """
    import dp_accounting

    if not delta:
        return math.nan
    right = int(np.sum((scores > 0) == present))
    rate = scipy.stats.beta.ppf(1 - confidence, right, len(scores) - right + 1) if right else 0
    if rate <= 0.5:
        return 0.0
    return float(dp_accounting.get_epsilon_gaussian(1 / (2 * scipy.special.ndtri(rate)), delta))


def true_positive_rate(scores: Floats, present: Flags, false_positives: float) -> float:
    """The best rate of any threshold within this false-positive rate; NaN with too few canaries."""
    absent = np.sort(scores[~present])[::-1]
    if len(absent) * false_positives < 1 or not present.any():
        return math.nan
    # Scores equal to the first one not allowed through stay out.
    return float(np.mean(scores[present] > absent[int(len(absent) * false_positives)]))


def audit_scores(
    scores: Floats, present: Flags, delta: float, confidence: float
) -> dict[str, float]:
    return {
        "epsilon_lower": epsilon_lower(scores, present, delta, confidence),
        "epsilon_lower_gaussian": epsilon_lower_gaussian(scores, present, delta, confidence),
        "epsilon_ceiling": epsilon_lower(np.where(present, 1.0, -1.0), present, delta, confidence),
        "tpr_at_1pct_fpr": true_positive_rate(scores, present, 0.01),
        "tpr_at_0.1pct_fpr": true_positive_rate(scores, present, 0.001),
        "audit_delta": delta,
        "audit_confidence": confidence,
        "canaries": len(scores),
    }


class AuditScore(Score):
    title = "Audited privacy"
    columns = (
        Column(
            "epsilon_lower",
            "Audited ε, at least",
            "a lower bound with no assumption",
            controls=("ideal", "plain"),
            heading="ε ≥",
        ),
        Column(
            "epsilon_analytic",
            "Analytic ε",
            "the accountant's, for the rounds heard, if the attacker's channel estimate is exact",
        ),
        Column(
            "epsilon_ceiling",
            "Most that it could show",
            "the `epsilon_lower` that perfect guesses would give",
        ),
        Column(
            "epsilon_lower_gaussian",
            "At least, if Gaussian",
            "a lower bound only if the trade-off between the two kinds of error is that of "
            "Gaussian noise, and the guesses err independently",
        ),
        Column("tpr_at_1pct_fpr", "Found at 1% false alarms", "of the canaries", "%", 4),
        Column("tpr_at_0.1pct_fpr", "Found at 0.1%", "of the canaries", "%", 4),
        Column("canaries", "Canaries", "the audit's size", "count", tabled=False),
        Column("audit_delta", "The audit's δ", "at which its bound holds", tabled=False),
        Column(
            "audit_confidence",
            "The audit's confidence",
            "with which its bound holds",
            "%",
            tabled=False,
        ),
    )

    def compute(self, claims: Inference, facts: Facts) -> dict[str, Any]:
        scores: dict[str, Any] = {}
        if claims.canary_scores is not None:
            coins = np.array(facts.loop.ledger.coins)
            scores |= audit_scores(claims.canary_scores, coins, claims.delta, claims.confidence)
        information, loop = claims.information, facts.loop
        if information is None and not loop.training and analytic_epsilon(facts, 0) is not None:
            information = loop.evidence.information()  # an attack need not keep the accounts
        if information is not None:
            scores["epsilon_analytic"] = analytic_epsilon(facts, information)
        return scores


class GuaranteeScore(Score):
    """The scheme states these itself, in `Aggregator.guarantee`."""

    title = "A private scheme's guarantee"
    columns = (
        Column(
            "epsilon",
            "ε",
            "never under the target, nor under what the run spent against this adversary; "
            "infinite if nothing bounds that",
        ),
        Column(
            "epsilon_target",
            "Target ε",
            "what the scheme was asked for: over `privacy_unit`, if those whom the column `trusts` "
            "names do their part",
        ),
        Column("dp_delta", "δ", "at which ε holds"),
        Column("noise_multiplier", "Noise multiplier", "a round's noise over the clipping norm"),
    )


def analytic_epsilon(facts: Facts, information: float) -> float | None:
    """The scheme's ε against a receiver who gathered this hᵀN⁻¹h, if it has one."""
    found = [one.epsilon_for(information) for one in guarantees(facts)]
    return max((one for one in found if one is not None), default=None)


def guarantees(facts: Facts, holders: int = 1) -> list[Guarantee]:
    """The scheme's, at each size played. A sensitivity that was exceeded proves nothing,
    nor does noise that the poisoners' uploads went around.

    One for single records is for the turns taken by all the `holders` of a record.
    """
    ledger = facts.loop.ledger
    claimed = [facts.loop.scheme.guarantee(*size) for size in ledger.sizes]
    if ledger.passed_on and ledger.heard:
        if any(one.per_record or one.sensitivity for one in claimed):
            ledger.warnings[PASSED_ON] = None
        return []
    if claimed and claimed[0].per_record:
        return [replace(claimed[0], turns=holders * _turns(facts.loop, claimed[0]))]
    if ledger.first is None or all(one.sensitivity is None for one in claimed):
        return claimed
    round, result = ledger.first
    if result.transcript.analogue or result.transcript.round_clip_norm() is not None:
        return claimed  # their sensitivity is in other units than the update's
    # A poisoner's own length gives nobody else away.
    longest = np.delete(np.linalg.norm(result.sent, axis=1), [*round.poisoners]).max(initial=0)
    if all(longest <= 1.001 * (one.sensitivity or 0) for one in claimed):
        return claimed
    ledger.warnings[UNCLIPPED] = None
    return [replace(one, sensitivity=None) for one in claimed]


def _turns(loop: Loop, guarantee: Guarantee) -> int:
    """The most that one record takes part in. In training, clients keep to the limit."""
    plans = loop.evidence.plans
    if loop.training:
        return guarantee.turns or 1
    if plans[0].canaries:
        return len(plans) // sum(not plan.same_coins for plan in plans)
    return max(Counter(one for view in loop.evidence.views for one in view.clients).values())
