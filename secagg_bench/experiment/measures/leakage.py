"""The usual cell: attack the scheme, score her, and run the same attack on the controls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.aggregators.plain import Ideal, Plain
from secagg_bench.attacks.audit import Audit
from secagg_bench.attacks.base import Attack
from secagg_bench.experiment.trial import Measure, Measured, Row, Trial
from secagg_bench.federation.loop import Loop
from secagg_bench.scoring.leakage import image_scores, update_scores
from secagg_bench.scoring.privacy import audit_scores
from secagg_bench.scoring.server import server_scores
from secagg_bench.seeds import derive_rng
from secagg_bench.transcripts.base import Insider, as_transcript
from secagg_bench.workloads.base import Cohort

# A control's scores, and the columns that they fill. {} is the control's name.
CONTROL_COLUMNS = {
    "client_nmse_db": "client_nmse_{}_db",
    "client_nmse_worst_db": "client_nmse_worst_{}_db",
    "images_identified": "images_identified_{}",
    "psnr_db": "psnr_{}_db",
    "epsilon_lower": "epsilon_lower_{}",
}


@dataclass(frozen=True, kw_only=True)
class Leakage(Measure):
    """What the attack learns, beside the server's accuracy and the round's cost."""

    cond_true: bool = False

    def check(self, trial: Trial) -> None:
        trial.attack.check(trial.scheme, trial.workload.size())

    def run(self, trial: Trial) -> Measured:
        cohort = trial.draw_cohort()
        loop = trial.loop(cohort)
        evidence = loop.play()
        for view in evidence.views:
            trial.attack.check_applies(view)
        attacked = score_attack(trial, loop)
        row, series, ledger = dict(attacked.row), {}, loop.ledger

        if ledger.first is None:
            row.update(status="aborted", reason=ledger.aborts[0])
        else:
            round, result = ledger.first
            row.update(server_scores(round, result))
            if result.cost.protocol is not None:
                series["stages"] = result.cost.protocol.by_stage()
            if self.cond_true:
                model = as_transcript(result.transcript).forward_model(len(result.mean))
                row["cond_true"] = model.sample(derive_rng(trial.seed, "perturbations"))
        row.update(rounds=len(evidence.views), aborted_rounds=len(ledger.aborts))
        if evidence.targets:
            row.update(
                _controls(
                    trial, cohort, loop.access.colluders, with_images="images_identified" in row
                )
            )
        return Measured(row, series, attacked.images)


def score_attack(trial: Trial, loop: Loop) -> Measured:
    """Let her conclude what she can from the evidence, then compare that with the ledger."""
    evidence, cohort, ledger = loop.evidence, loop.cohort, loop.ledger
    if not evidence.targets:
        return Measured({})
    attack, targets = trial.attack, evidence.targets
    inference = attack.infer(evidence, derive_rng(trial.seed, "attack"))
    row = update_scores(
        inference, targets, ledger.raw, ledger.sent, evidence.public.weights, loop.access.colluders
    )
    row["reason"] = inference.note
    images: dict[str, NDArray[np.uint8]] = {}
    if inference.reconstruction is not None and cohort.truth and cohort.task:
        rng, honest = derive_rng(trial.seed, "chance"), cohort.clients - len(loop.access.colluders)
        scores, images = image_scores(
            inference.reconstruction, targets, honest, cohort.truth, cohort.task, rng
        )
        row.update(scores)
    if inference.canary_scores is not None:
        stated = attack if isinstance(attack, Audit) else Audit()
        coins = np.array(ledger.coins)
        row.update(audit_scores(inference.canary_scores, coins, stated.delta, stated.confidence))
    if inference.information is not None:
        view = evidence.views[0]
        size = len(view.clients), view.dimension
        row["epsilon_analytic"] = trial.scheme.epsilon_for(inference.information, *size)
    return Measured(row, images=images)


@dataclass(frozen=True, kw_only=True)
class _Honest(Attack):
    """One round with no interference, with another attack's colluders and targets."""

    colluders: frozenset[int]
    scored: tuple[int, ...]

    def access(self, clients: int) -> Insider:
        return Insider(self.colluders)

    def targets(self, clients: int) -> Sequence[int]:
        return self.scored


def _controls(trial: Trial, cohort: Cohort, colluders: frozenset[int], with_images: bool) -> Row:
    # Countermeasures are off in the controls, which must show that the attack itself works.
    federation = replace(trial.federation, group_size=1, inspect_model=False)

    def scores(scheme: Aggregator, attack: Attack) -> Row:
        key = repr((scheme, type(attack), vars(attack)))  # a plug-in's repr may omit options
        if key not in trial.controls:
            control = replace(trial, scheme=scheme, attack=attack, federation=federation)
            loop = control.loop(cohort)
            loop.play()
            trial.controls[key] = score_attack(control, loop).row
        return trial.controls[key]

    row = {}
    for name, scheme in (("plain", Plain()), ("ideal", Ideal())):
        found = scores(scheme, trial.attack)
        row.update(
            {to.format(name): found[of] for of, to in CONTROL_COLUMNS.items() if of in found}
        )
    if with_images:
        attack, targets = trial.attack, tuple(trial.loop(cohort).targets)
        honest = _Honest(
            recovery=attack.recovery,
            iterations=attack.iterations,
            colluders=colluders,
            scored=targets,
        )
        row["images_identified_honest"] = scores(Ideal(), honest).get("images_identified")
    return row
