"""The usual cell: attack the scheme, score the attack, and run the same attack on the controls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.aggregators.plain import Ideal, Plain
from secagg_bench.attacks.analyst import Inference
from secagg_bench.attacks.base import Attack
from secagg_bench.base.cache import Arrays
from secagg_bench.base.options import Options, option
from secagg_bench.base.progress import step
from secagg_bench.base.seeds import derive_rng
from secagg_bench.base.shared import shared
from secagg_bench.experiment.checks.judging import placed, with_claim, with_replays
from secagg_bench.experiment.checks.review import review
from secagg_bench.experiment.trial import Measure, Trial
from secagg_bench.federation.loop import Loop, Played
from secagg_bench.linear import joint, signs
from secagg_bench.results.measured import Measured, Row
from secagg_bench.scoring.catalogue import COLUMNS, SCORES
from secagg_bench.scoring.records import compared, questioned
from secagg_bench.scoring.score import Facts
from secagg_bench.scoring.server import server_scores
from secagg_bench.scoring.warnings import joined
from secagg_bench.transcripts.base import Insider, Recipient
from secagg_bench.workloads.base import Cohort


@dataclass(frozen=True, kw_only=True)
class Leakage(Measure, Options):
    """What the attack learns, beside the server's accuracy and the round's cost."""

    cond_true: bool = option(False, "Also draw the paper's cond(L), which takes seconds.")

    lean: ClassVar[bool] = True

    def check(self, trial: Trial) -> None:
        trial.attack.check(trial.scheme, trial.workload.size())

    def run(self, trial: Trial) -> Measured:
        cohort = trial.draw_cohort()
        trial = placed(trial, cohort)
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
            transcript = result.transcript
            row |= server_scores(round, result, loop.public.disclosure)
            row |= transcript.scores(len(result.mean))
            if result.cost.protocol is not None:
                series["stages"] = result.cost.protocol.by_stage()
            if self.cond_true:
                model = transcript.forward_model(len(result.mean))
                row["cond_true"] = model.sample(derive_rng(trial.seed, "perturbations"))
        row.update(rounds=len(evidence.views), aborted_rounds=len(ledger.aborts))
        doubts = (view.heard.doubt() for view in evidence.views if view.heard is not None)
        if doubt := next(filter(None, doubts), None):
            row["model_check"] = doubt
        if evidence.targets:
            row.update(_controls(trial, loop, attacked.row))
        return Measured(row, series, attacked.gallery)

    def review(self, trials: Sequence[Trial], rows: Sequence[Row]) -> Sequence[Row]:
        judged = with_replays(trials, rows, lambda: review(trials, rows, _replay))
        return with_claim(trials[0], judged)


def _replay(trial: Trial, cohort: Cohort, replica: int) -> Iterator[Played]:
    loop = trial.loop(cohort, replica)
    return loop.rounds(loop.plans())


def score_attack(trial: Trial, loop: Loop, line_ups: bool = True) -> Measured:
    """Let the attacker conclude what it can from the evidence, then compare that with the truth."""
    evidence = loop.evidence
    if not evidence.targets:
        return Measured({"warnings": joined(loop.ledger.warnings)})
    claims = trial.attack.infer(evidence, derive_rng(trial.seed, "attack"))
    facts = Facts(loop, evidence.targets)
    if line_ups:
        claims = questioned(trial.attack, claims, facts)
    scored = score_claims(trial, claims, facts)
    warnings = joined([*loop.ledger.warnings, *evidence.warnings(), *claims.warnings])
    return replace(scored, row=scored.row | {"warnings": warnings})


def score_claims(trial: Trial, claims: Inference, facts: Facts) -> Measured:
    gallery: Arrays = {}
    row: Row = {"reason": claims.note}
    if claims.reconstruction is not None and facts.loop.cohort.task is not None:
        scores, gallery = compared(claims.reconstruction, facts)
        row |= scores
    for score in (*(kind() for kind in SCORES), trial.score):
        row |= score.values(claims, facts)
    if {joint.SKIPPED, signs.SKIPPED}.intersection(claims.warnings):
        row["analysis_failed"] = 1  # a decoder that did not run cannot reassure
    return Measured(row, gallery=gallery)


@dataclass(frozen=True, kw_only=True)
class _Honest(Attack):
    """One round with no interference, with another attack's colluders and targets."""

    colluders: frozenset[int]
    scored: tuple[int, ...]

    def access(self, clients: int) -> Insider:
        return Insider(self.colluders)

    def targets(self, clients: int) -> Sequence[int]:
        return self.scored


def _controls(trial: Trial, loop: Loop, row: Row) -> Row:
    """The columns of `row` that declare controls, measured again on those."""
    # Countermeasures are off in the controls, which must show that the attack itself works.
    federation = replace(
        trial.federation, group_size=1, inspect_model=False, encrypted_uplink=False
    )
    honest = _Honest(
        recovery=trial.attack.recovery,
        iterations=trial.attack.iterations,
        colluders=loop.access.colluders,
        scored=tuple(loop.targets),
    )
    # One who hears no uplink is handed the clear uploads, to show what its analysis can do.
    deaf = isinstance(loop.access, Recipient) and not loop.ledger.coins
    cells: dict[str, tuple[Aggregator, Attack]] = {
        "plain": (Plain(), honest if deaf else trial.attack),
        "ideal": (Ideal(), trial.attack),
        "honest": (Ideal(), honest),
    }

    def scores(scheme: Aggregator, attack: Attack) -> Row:
        def measure() -> Row:
            if (scheme, attack, federation) == (trial.scheme, trial.attack, trial.federation):
                return row  # the cell is its own control
            control = replace(trial, scheme=scheme, attack=attack, federation=federation)
            played = control.loop(loop.cohort)
            played.play()
            return score_attack(control, played).row

        # A plug-in's repr may omit options.
        key = repr((scheme, type(attack), vars(attack), type(trial.score), vars(trial.score)))
        if key not in trial.controls:
            with step("control"):
                trial.controls[key] = shared((key, trial.seed), measure)
        return trial.controls[key]

    return {
        column.on(control).name: scores(*cells[control]).get(column.name)
        for column in (*COLUMNS.values(), *trial.score.columns)
        if column.name in row
        for control in column.controls
    }
