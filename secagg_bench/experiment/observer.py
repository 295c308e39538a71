"""Scores an adversary as it watches a training run."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from secagg_bench.attacks.analyst import Inference
from secagg_bench.attacks.recovery.grouping import joined
from secagg_bench.attacks.watch import Watch
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.seeds import derive_rng
from secagg_bench.experiment.checks.judging import with_claim
from secagg_bench.experiment.measures.leakage import score_claims
from secagg_bench.experiment.trial import Trial
from secagg_bench.federation.adversary import Evidence
from secagg_bench.federation.loop import Loop
from secagg_bench.results.measured import Measured, Row
from secagg_bench.scoring.bound import identified_bound
from secagg_bench.scoring.line_ups import LineUps
from secagg_bench.scoring.privacy import analytic_epsilon
from secagg_bench.scoring.records import record_scores
from secagg_bench.scoring.same_sum import NOT_NEEDED
from secagg_bench.scoring.score import Facts
from secagg_bench.workloads.records import MOST_RECORDS, Reconstruction


class Observer:
    """The membership test and the accountant follow every round.

    Updates and records are recovered from the first round that it hears and from the pooled
    equations of all. If it lied or sent its own model in that round, they come from that alone,
    and are scored at once: the honest rounds that follow would only blur it. Without `recover`,
    only such a round is analysed.
    """

    def __init__(self, trial: Trial, loop: Loop, targets: Collection[int], recover: bool) -> None:
        self._trial, self._loop, self._recover = trial, loop, recover
        most = max(10, -(-MOST_RECORDS // loop.public.require_task().samples))
        chosen = derive_rng(trial.seed, "watched").permutation(sorted(targets))[:most]
        self._facts = Facts(loop, sorted(chosen.tolist()))
        self._line_ups: LineUps | None = None
        try:
            line_ups = LineUps.draw(self._facts)
            self._watch = Watch(loop.public, line_ups.question, recover)
            self._line_ups = line_ups
        except NotApplicable as error:
            self._watch = Watch(loop.public, None, recover)
            loop.ledger.warnings[str(error)] = None
        self._first: tuple[Inference, Evidence] | None = None
        self._scored: Measured | None = None

    def follow(self) -> Row:
        """Take in the round that was just played. Returns the leak so far."""
        evidence = self._evidence()
        (plan,), (view,) = evidence.plans, evidence.views
        self._watch.add(plan, view)
        interfered = plan.deceives
        waiting = self._first is None and evidence.targets and view.heard is not None
        if waiting and (interfered or self._recover):
            self._first = self._analysed(evidence), evidence
            if interfered:
                self._scored = self._score(*self._first)
        return self._leak()

    def conclude(self) -> Measured:
        evidence, scored = self._watch.pooled(self._evidence()), self._scored
        if scored is None and self._recover and evidence.targets:
            claims = self._analysed(evidence)
            scored = self._score(replace(claims, reconstruction=self._both(claims)), evidence)
        self._loop.ledger.warnings |= dict.fromkeys(
            [*evidence.warnings(), *self._watch.claims().warnings]
        )
        scored = scored or Measured({})
        row = scored.row | self._leak() | {"model_check": NOT_NEEDED}
        # The leak so far knows nothing of failures in decoding or recovery.
        if scored.row.get("analysis_failed"):
            row["analysis_failed"] = 1
        spent = {"status": "ok", "rounds": max(self._loop.ledger.turns.values(), default=0)}
        (checked,) = with_claim(self._trial, [row | spent])
        return replace(scored, row=row | {key: checked[key] for key in checked.keys() - spent})

    def _evidence(self) -> Evidence:
        evidence = self._loop.evidence
        return replace(evidence, targets=sorted({*evidence.targets} & {*self._facts.targets}))

    def _analysed(self, evidence: Evidence) -> Inference:
        rng = derive_rng(self._trial.seed, "attack")
        return self._watch.analyse(self._trial.attack, evidence, rng)

    def _score(self, claims: Inference, evidence: Evidence) -> Measured:
        facts = Facts(self._loop, evidence.targets)
        scored = score_claims(self._trial, replace(claims, information=None), facts)
        scored.row.pop("same_sum_advantage", None)  # changing cohorts have no one sum
        return scored

    def _both(self, pooled: Inference) -> Reconstruction | None:
        """With the first round's records, whose model the attacker knows exactly."""
        if self._first is None or (early := self._first[0].reconstruction) is None:
            return pooled.reconstruction
        places = np.searchsorted(self._evidence().targets, self._first[1].targets)
        early = replace(early, owners=np.where(early.owners < 0, -1, places[early.owners]))
        if pooled.reconstruction is None:
            return replace(early, label_counts=None)
        return joined(pooled.reconstruction, early)

    def _leak(self) -> Row:
        claims, facts = self._watch.claims(), self._facts
        row: Row = {"records_identified_bound": identified_bound(facts, claims.information)}
        row |= record_scores(claims, self._line_ups, facts)
        if claims.information is not None:
            row["epsilon_analytic"] = analytic_epsilon(facts, claims.information)
        return row
