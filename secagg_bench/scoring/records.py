"""How well the attacker tells the clients' records from records that nobody held."""

from __future__ import annotations

import importlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from secagg_bench import workloads
from secagg_bench.base.cache import Arrays
from secagg_bench.base.column import Column
from secagg_bench.base.errors import NotApplicable, describe
from secagg_bench.scoring.bound import identified_bound
from secagg_bench.scoring.line_ups import LineUps
from secagg_bench.scoring.score import Facts, Score
from secagg_bench.workloads.records import MOST_RECORDS, Held, Reconstruction

if TYPE_CHECKING:
    from secagg_bench.attacks.analyst import Analyst, Inference
    from secagg_bench.base.arrays import Floats

FALSE_ALARMS = 0.01
TIE = 1e-4  # scores this close differ by rounding alone


class RecordScore(Score):
    title = "Scores on records"
    columns = (
        Column(
            "records_scored",
            "Records scored",
            f"the targets' private records, or {MOST_RECORDS} of them at random; 0 if the test "
            "could not run",
            "count",
            tabled=False,
        ),
        Column(
            "records_identified",
            "Records identified",
            "those that the test picks as their client's among decoys of their class",
            "%",
            of="records_scored",
            controls=("ideal", "plain", "honest"),
            heading="records",
        ),
        Column(
            "records_identified_chance",
            "By chance",
            "the share identified of records that nobody held",
            "%",
            of="records_scored",
        ),
        Column(
            "line_up_size",
            "Line-up",
            "a record and its decoys: 100 if the data allows; the harmonic mean if classes differ",
            "count",
        ),
        Column(
            "records_identified_bound",
            "Proven limit",
            "the most that any attack on the view can expect; 100% where nothing is proved",
            "%",
        ),
        Column(
            "records_attributed",
            "Attributed to their client",
            "identified, and given to the right client; empty if the target is one of many",
            "%",
            of="records_scored",
        ),
        Column(
            "records_attributed_chance",
            "Attributed by chance",
            "one over the number of targets",
            "%",
            tabled=False,
        ),
        Column(
            "records_exact",
            "Copied",
            "reproduced exactly, which for an image is a PSNR of 40 dB",
            "%",
            of="records_compared",
        ),
        Column("records_exact_chance", "Copied by chance", "of records that nobody held", "%"),
        Column(
            "records_compared",
            "Records compared",
            "the private records that reconstructions were held against",
            "count",
            tabled=False,
        ),
        Column(
            "analysis_failed",
            "Analysis failed",
            "1 if recovery or the membership test crashed, or does not support the model",
            "count",
            tabled=False,
        ),
        Column("member_auc", "Membership AUC", "of the line-up test; a guess gets 0.5", most=1),
        Column(
            "member_tpr_at_1pct_fpr",
            "Members found",
            "by the line-up test, at 1% false alarms on the decoys",
            "%",
        ),
        Column(
            "hidden_right",
            "Hidden column right",
            "how often `workload.hidden` is inferred from the rest of a client's row",
            "%",
            of="records_scored",
            heading="hidden",
        ),
        Column(
            "hidden_right_others",
            "For rows nobody held",
            "the hidden column, as the population alone gives it; only the excess is a leak",
            "%",
            of="records_scored",
            heading="for others",
        ),
    )

    def compute(self, claims: Inference, facts: Facts) -> dict[str, Any]:
        if not _has_records(facts):
            return {}
        if claims.membership is None:
            return record_scores(claims, None, facts)
        bound = {"records_identified_bound": identified_bound(facts, claims.information)}
        return record_scores(claims, LineUps.draw(facts), facts) | bound


def kind_score(folder: str) -> type[Score]:
    """The columns that a kind of data declares. Its task computes them, in `compared`."""
    columns = importlib.import_module(f"{workloads.__name__}.{folder}.scores").COLUMNS
    test = folder if any(one.name == f"{folder}_identified" for one in columns) else ""
    declared = {"title": f"Scores on {folder}", "columns": columns, "test": test}
    return type(f"{folder.title()}Score", (Score,), declared)


KIND_SCORES: tuple[type[Score], ...] = tuple(
    kind_score(file.parent.name)
    for file in sorted(Path(workloads.__file__).parent.glob("*/scores.py"))
)


def compared(found: Reconstruction, facts: Facts) -> tuple[dict[str, Any], Arrays]:
    """The scores of a reconstruction against the targets' records, and its gallery."""
    truth, task = facts.data()
    private = [truth.private[client] for client in facts.targets]
    rivalled = len(private) > 1 or facts.honest == 1
    held = Held(private, truth.decoys, truth.test, facts.rng("chance"), rivalled)
    return task.compare(found, held)


def questioned(analyst: Analyst, claims: Inference, facts: Facts) -> Inference:
    """The claims, with the attacker's opinion of shuffled candidates, if there are records."""
    if not _has_records(facts):
        return claims
    claims = claims.on(facts.data()[1])
    try:
        question = LineUps.draw(facts).question
    except NotApplicable as error:
        return replace(claims, warnings=(*claims.warnings, str(error)))
    try:
        found = analyst.identify(facts.loop.evidence, claims, question)
    except NotApplicable as error:
        return claims.failed(str(error))
    except Exception as error:  # noqa: BLE001  # the other claims stand
        return claims.failed(
            f"The membership test failed, so no line-ups were scored. {describe(error)}"
        )
    return replace(claims, membership=found).failed(*found.failures)


def _has_records(facts: Facts) -> bool:
    """Update files come without their records, and an audit sends canaries in their place."""
    audit = any(plan.canaries for plan in facts.loop.evidence.plans)
    return facts.loop.cohort.truth is not None and not audit


def record_scores(claims: Inference, line_ups: LineUps | None, facts: Facts) -> dict[str, Any]:
    """The line-ups' columns, and the marks of whatever could not run."""
    row = {"records_scored": 0, "analysis_failed": int(bool(claims.failures))}
    if claims.membership is None or line_ups is None:
        return row
    return row | line_up_scores(claims.membership.scores, line_ups, facts)


def line_up_scores(scores: Floats, line_ups: LineUps, facts: Facts) -> dict[str, Any]:
    """The columns that membership scores decide, over the clients that have sent an update."""
    from sklearn.metrics import auc, roc_curve

    sent = np.isin(line_ups.question.clients, list(facts.updates))
    private, strangers = line_ups.private.among(sent), line_ups.strangers.among(sent)
    if not len(private.places):
        return {}
    identified, by_chance = private.won(scores), strangers.won(scores)
    # Each member brings its own decoys, so that knowing a client's labels earns nothing.
    own, real = scores[private.clients, private.places], private.rivals >= 0
    rivals, counts = private.of_rivals(scores)[real], real.sum(axis=1)
    false, true, _ = roc_curve(
        np.arange(len(own) + len(rivals)) < len(own),
        np.append(own, rivals),
        sample_weight=np.append(np.ones(len(own)), np.repeat(counts.max() / counts, counts)),
        drop_intermediate=False,
    )
    row = {
        "records_scored": len(identified),
        "records_identified": identified.mean(),
        "records_identified_chance": by_chance.mean() if len(by_chance) else None,
        "line_up_size": line_ups.size,
        "member_auc": auc(false, true),
        "member_tpr_at_1pct_fpr": true[false <= FALSE_ALARMS].max(),
    }
    if private.variants.size and len(by_chance):
        row["hidden_right"] = private.inferred(scores).mean()
        row["hidden_right_others"] = strangers.inferred(scores).mean()
    # Aimed at one of many clients, it has no other's records to tell that one's from.
    if sent.sum() > 1 or facts.honest == 1:
        alone = np.sum(scores[sent][:, private.places] > own - TIE, axis=0) == 1
        row["records_attributed"] = np.mean(identified & alone)
        row["records_attributed_chance"] = 1 / sent.sum()
    return row
