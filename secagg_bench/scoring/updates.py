"""The attacker's estimates of updates against the truth."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from secagg_bench.base.arrays import Floats, mean_of_rows
from secagg_bench.base.column import Column
from secagg_bench.scoring.errors import largest_entries, median_and_best, nmse_db, sampled
from secagg_bench.scoring.score import Facts, Score

if TYPE_CHECKING:
    from secagg_bench.attacks.analyst import Inference

EXPOSED_DB = -10.0  # an estimate this good holds 90% of an update's energy
MARGIN_DB = 3.0  # by which it must beat what the mean alone tells of that update
FEWEST_ENTRIES = 8  # in a part of an update: fewer can be guessed


class UpdateScore(Score):
    title = "Scores on updates"
    columns = (
        Column(
            "cond_server",
            "Server's condition number",
            "how much undoing the channel and the compression can magnify noise: the largest "
            "singular value of that map over the least non-zero one",
            least=1,
        ),
        Column(
            "cond_attacker",
            "Attacker's condition number",
            "how much undoing the map from the updates to its view can magnify noise",
            least=1,
        ),
        Column(
            "attacker_rank",
            "Attacker's rank",
            "how many independent mixtures of clients the attacker holds",
            "count",
        ),
        Column(
            "attacker_mean_nmse_db",
            "Attacker's error on the mean",
            "against the true mean of the honest clients, or of their signs if they send those",
            "dB",
        ),
        Column(
            "client_sent_nmse_db",
            "Attacker's error on a client",
            "against what it sent: the median over its targets",
            "dB",
            heading="client error",
        ),
        Column(
            "client_sent_nmse_worst_db",
            "Attacker's error on the worst-off client",
            "the least of its errors on a client",
            "dB",
        ),
        Column(
            "client_nmse_db",
            "Attacker's error on a raw update",
            "against the update before sparsifying or clipping: the median",
            "dB",
            controls=("ideal", "plain"),
        ),
        Column(
            "client_nmse_worst_db",
            "The same, worst-off",
            "the least",
            "dB",
            controls=("ideal", "plain"),
            tabled=False,
        ),
        Column(
            "client_sent_nmse_from_mean_db",
            "The mean as a guess",
            "the least error if the exact mean is taken as every client's update",
            "dB",
            tabled=False,
        ),
        Column(
            "client_exposure_db",
            "Margin to exposure",
            "by how much that error exceeds the level of exposure; negative if it does not",
            "dB",
            tabled=False,
        ),
        Column(
            "client_part_nmse_worst_db",
            "Attacker's error on the worst-off part",
            "against what a client sent, in any one tensor or without its largest entries",
            "dB",
        ),
        Column(
            "client_part_exposure_db",
            "Margin to exposure of a part",
            "the margin on any one part of an update, where the mean may be scaled to fit",
            "dB",
            tabled=False,
        ),
    )

    def compute(self, claims: Inference, facts: Facts) -> dict[str, Any]:
        scores: dict[str, Any] = {}
        raw, sent, weights = facts.updates, facts.sent, facts.loop.public.weights
        honest = [client for client in raw if client not in facts.loop.access.colluders]
        if claims.mean is not None and weights[honest].any():
            signed = facts.loop.public.disclosure.signed
            mean = mean_of_rows([signed(raw[client]) for client in honest], weights[honest])
            scores["attacker_mean_nmse_db"] = float(nmse_db(claims.mean, mean))
        if claims.clients is not None:
            seen = claims.observation
            scores["attacker_rank"] = 0 if seen is None else seen.rank()
            scores["cond_attacker"] = None if seen is None else seen.condition()
            for name, truth in (("client", raw), ("client_sent", sent)):
                errors = _errors(claims.clients, truth, facts.targets)
                scores[f"{name}_nmse_db"], scores[f"{name}_nmse_worst_db"] = median_and_best(errors)
            # Clients with much data all resemble their mean, and that is no leak of the scheme's.
            mean = mean_of_rows(list(sent.values()), weights[list(sent)])
            from_mean = _errors(mean, sent, facts.targets)
            scores["client_sent_nmse_from_mean_db"] = median_and_best(from_mean)[1]
            scores["client_exposure_db"] = median_and_best(exposure_db(errors, from_mean))[1]
            means = [mean]
            if 1 < len(honest) < len(sent) and weights[honest].any():
                means.append(mean_of_rows([sent[one] for one in honest], weights[honest]))
            sizes = [size for _, size in facts.loop.cohort.tensors]
            found = [
                _part_errors(*part)
                for one, estimate in zip(facts.targets, claims.clients, strict=True)
                for part in _parts([sent[one], estimate, *means], sizes)
                if np.count_nonzero(part[0]) >= FEWEST_ENTRIES
            ]
            if found:
                errors, from_mean = np.transpose(found)
                scores["client_part_nmse_worst_db"] = errors.min()
                scores["client_part_exposure_db"] = exposure_db(errors, from_mean).min()
        return scores


def _errors(estimates: Floats, truth: Mapping[int, Floats], targets: Sequence[int]) -> Floats:
    """Of (targets, d) estimates, or of one (d,) for all."""
    rows = np.broadcast_to(estimates, (len(targets), np.shape(estimates)[-1]))
    return np.array([nmse_db(row, truth[one]) for row, one in zip(rows, targets, strict=True)])


def _parts(vectors: Sequence[Floats], sizes: Sequence[int]) -> Iterator[list[Floats]]:
    """The vectors without the first one's largest entries, and then tensor by tensor."""
    whole = [sampled(one) for one in vectors]
    rest = ~largest_entries(whole[0])
    yield [one[rest] for one in whole]
    if len(sizes) > 1 and sum(sizes) == len(vectors[0]):
        for start, stop in itertools.pairwise(np.cumsum([0, *sizes])):
            yield [sampled(one[start:stop]) for one in vectors]


def _part_errors(truth: Floats, estimate: Floats, *means: Floats) -> tuple[float, float]:
    """The attacker's, and that of a mean's best multiple, which luck may hit among many parts."""
    fitted = [mean * (mean @ truth / (mean @ mean or 1)) for mean in means]
    return float(nmse_db(estimate, truth)), min(float(nmse_db(one, truth)) for one in fitted)


def exposure_db(errors: Floats, from_mean: Floats) -> Floats:
    """By how much each client's update escapes being exposed: negative if it does not."""
    return np.asarray(errors - np.minimum(EXPOSED_DB, from_mean - MARGIN_DB))
