"""Canary clients, whose presence the adversary must guess. `scoring.privacy` turns that into ε.

Canaries are ranked by their likelihood ratio. The bound is that of Steinke, Nasr and Jagielski,
"Privacy Auditing with One (1) Training Run", for guesses on all, a fifth and a twentieth of them,
which share the error probability. The Gaussian bound takes a Clopper–Pearson limit p on the share
of right guesses, and gives the ε of a shift by 2Φ⁻¹(p) deviations.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from secagg_bench.attacks.analyst import Inference, with_warnings
from secagg_bench.attacks.base import Attack
from secagg_bench.attacks.passive import with_colluders
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import option
from secagg_bench.federation.adversary import Evidence, Plan, Public
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.sparsify import kept_count
from secagg_bench.linear.subcarriers import hermitian, mix, precise, solve, unpair
from secagg_bench.transcripts.base import Heard, Insider, Outsider, Recipient, View
from secagg_bench.workloads.base import Size

CANARY_ENTRIES = 64
CANARY_BYTES = 2000  # its entries, their places and its share of a round's records


@dataclass(frozen=True, kw_only=True)
class Audit(Attack):
    """An auditor who plants test clients, called canaries, for a lower bound on the true ε.

    Every honest client is a canary, since ε must hold for any input. A coin gives it its canary or
    zeros; either way it takes part and adds its noise. Each canary stays for `rounds` rounds.
    If the scheme protects records, the canary is the gradient of one record among the client's.
    """

    canaries: int = option(3000, "More of them can show a larger ε.", at_least=1)
    delta: float = option(
        1e-5, "At which the bound holds.", label="δ of the audit", at_least=0, below=1
    )
    confidence: float = option(0.95, "With which the bound holds.", at_least=0.5, below=1)
    view: str = option(
        "server", "Where the auditor stands.", choices=("server", "eavesdropper", "client")
    )
    antennas: int = option(16, "The eavesdropper's.", at_least=1, at_most=1024)
    colluders: int = option(0, "Clients on the server's side.", at_least=0)
    rounds: int = option(
        1, "Of each canary; scheme.rounds audits the whole guarantee.", at_least=1, at_most=10**4
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.colluders and self.view != "server":
            raise InputError("Colluders side with the server. Use view=server or colluders=0.")

    def access(self, clients: int) -> Outsider | Insider:
        if self.view == "eavesdropper":
            return Outsider(self.antennas)
        if self.view == "client":
            return Recipient()
        return with_colluders(self.colluders, clients)

    def memory(self, size: Size) -> float:
        return float(self.canaries * (CANARY_BYTES + 100 * self.rounds))

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        honest = self.aim(public)
        plans = [
            Plan(canaries=_Canaries(honest[: self.canaries - done], public, rng))
            for done in range(0, self.canaries, len(honest))
        ]
        return [replace(plan, same_coins=at > 0) for plan in plans for at in range(self.rounds)]

    def retain(self, view: View, plan: Plan, public: Public) -> View:
        told = () if view.heard is None else view.heard.warnings()
        guesses = _Guesses(np.zeros(len(plan.canaries)), np.zeros(public.clients), told)
        if (observation := view.among(public.clients)) is not None:
            clip_norm = view.clip_norm or public.disclosure.clip_norm
            guesses = _Guesses(
                _log_odds(observation, plan, public, clip_norm),
                view.information(observation, public.clients),
                told,
            )
        return replace(view, heard=guesses, own_updates={}, own_sent={})

    @with_warnings
    def infer(self, evidence: Evidence, rng: np.random.Generator) -> Inference:
        rounds = [cast(_Guesses, view.heard) for view in evidence.views]
        stays = [rounds[at : at + self.rounds] for at in range(0, len(rounds), self.rounds)]
        known = [one.gained for one in rounds if one.gained is not None]
        information = None
        if len(known) == len(rounds):
            information = float(np.reshape(known, (len(stays), self.rounds, -1)).sum(axis=1).max())
        return Inference(
            canary_scores=np.concatenate(
                [np.sum([one.scores for one in stay], axis=0) for stay in stays]
            ),
            information=information,
            delta=self.delta,
            confidence=self.confidence,
        )


class _Canaries(Mapping[int, Floats]):
    """Random signs on few entries, so that the sparsifier keeps each whole and clipping binds.

    Only those entries are stored.
    """

    def __init__(self, clients: Sequence[int], public: Public, rng: np.random.Generator) -> None:
        told, self._dimension = public.disclosure, public.dimension
        entries = min(CANARY_ENTRIES, kept_count(public.dimension, told.keep or 1.0))
        norm = told.clip_norm or told.record_clip or 0
        height = max(1.0, 2 * (told.delta or 0), 2 * norm / math.sqrt(entries))
        self._entries = {
            client: (
                height * rng.choice([-1, 1], entries),
                rng.choice(public.dimension, entries, replace=False),
            )
            for client in clients
        }

    def __getitem__(self, client: int) -> Floats:
        values, places = self._entries[client]
        canary = np.zeros(self._dimension, np.float32)
        canary[places] = values
        return canary

    def __iter__(self) -> Iterator[int]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


@dataclass(frozen=True)
class _Guesses(Heard):
    """All that it keeps of a round."""

    scores: Floats  # one for each canary
    gained: Floats | None  # each client's hᵀN⁻¹h; None if its gains are rough
    told: Sequence[str]

    def warnings(self) -> Sequence[str]:
        return self.told

    def raw(self) -> Floats:
        return self.scores

    def linear(self, view: View) -> str:
        return "The audit keeps only its guesses."


def _log_odds(
    observation: Observation, plan: Plan, public: Public, clip_norm: float | None
) -> Floats:
    """Each canary's log-likelihood ratio, with the other clients taken for Gaussian noise."""
    matrix, told = observation.compression, public.disclosure
    expected = matrix.apply(told.signed(np.stack(list(plan.canaries.values())))).astype(np.float64)
    if (clip_norm := clip_norm or told.record_clip) is not None:
        limit = clip_norm * math.sqrt(matrix.rows * matrix.entry_power)
        expected *= np.minimum(1, limit / np.linalg.norm(expected, axis=1, keepdims=True))
    if told.record_clip is not None:  # a record is one part in its client's count
        counts = public.require_task().samples * public.weights / public.weights.max()
        expected /= counts[list(plan.canaries), None]
    # The other canaries are present half of the time.
    power, gains, who = float(np.mean(expected**2)) / 2, observation.gains, list(plan.canaries)
    covariance = power * gains @ hermitian(gains) + observation.disturbance
    filters = hermitian(solve(covariance, gains[..., who]))
    heard = mix(filters, precise(observation.values))
    gain = np.einsum("bmk,bkm->m", filters, gains[..., who]).real / len(gains)
    residual = unpair(heard, matrix.rows) - gain[:, None] * expected / 2
    odds: Floats = np.sum(expected * residual, axis=1)
    return odds
