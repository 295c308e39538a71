"""How well she tells the clients' records from records that nobody held."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from secagg_bench.base.errors import NotApplicable, describe
from secagg_bench.scoring.bound import identified_bound
from secagg_bench.scoring.column import Column
from secagg_bench.scoring.line_ups import MOST_RECORDS, LineUps
from secagg_bench.scoring.score import Facts, Score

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
            f"her targets' private records, or at most {MOST_RECORDS} of them drawn at random",
            "count",
            tabled=False,
        ),
        Column(
            "records_identified",
            "Records identified",
            "those that her test picks as their client's among 99 decoys of their class",
            "%",
            of="records_scored",
            controls=("ideal", "plain", "honest"),
            heading="records",
        ),
        Column(
            "records_identified_chance",
            "By chance",
            "the same for records nobody held",
            "%",
            of="records_scored",
        ),
        Column(
            "records_identified_bound",
            "Proven limit",
            "the most that any attack on her view can expect; 100% where nothing is proved",
            "%",
        ),
        Column(
            "records_attributed",
            "Tied to their client",
            "identified, and given to the right client; empty if she aims at one of many",
            "%",
            of="records_scored",
        ),
        Column(
            "records_attributed_chance", "Tied by chance", "one over her targets", "%", tabled=False
        ),
        Column(
            "records_exact",
            "Copied",
            "reproduced exactly, which for an image is a PSNR of 40 dB",
            "%",
            of="records_scored",
        ),
        Column("member_auc", "Membership AUC", "of the same test; a guess gets 0.5", most=1),
        Column(
            "member_tpr_at_1pct_fpr",
            "Members found",
            "by the same test, at 1% false alarms on the decoys",
            "%",
        ),
    )

    def compute(self, claims: Inference, facts: Facts) -> dict[str, Any]:
        if claims.membership is None:
            return {}
        line_ups = LineUps.draw(facts)
        row = line_up_scores(claims.membership.scores, line_ups, facts)
        return row | {"records_identified_bound": identified_bound(facts, claims.information)}


def questioned(analyst: Analyst, claims: Inference, facts: Facts) -> Inference:
    """Her claims, with her opinion of shuffled candidates, if records were behind the updates."""
    evidence = facts.loop.evidence
    if facts.loop.cohort.truth is None or any(plan.canaries for plan in evidence.plans):
        return claims
    try:
        found = analyst.identify(evidence, claims, LineUps.draw(facts).question)
    except NotApplicable as error:
        return replace(claims, warnings=(*claims.warnings, str(error)))
    except Exception as error:  # noqa: BLE001  # her other claims stand
        failure = f"The membership test failed, so no line-ups were scored. {describe(error)}"
        return replace(claims, warnings=(*claims.warnings, failure))
    return replace(claims, membership=found, warnings=(*claims.warnings, *found.warnings))


def line_up_scores(scores: Floats, line_ups: LineUps, facts: Facts) -> dict[str, Any]:
    """The columns that her scores decide, over the clients that have sent an update so far."""
    from sklearn.metrics import auc, roc_curve

    sent = np.isin(line_ups.question.clients, list(facts.updates))
    private, strangers = line_ups.private.among(sent), line_ups.strangers.among(sent)
    if not len(private.places):
        return {}
    identified, by_chance = line_ups.won(scores, private), line_ups.won(scores, strangers)
    # Each member brings its own decoys, so that knowing a client's labels earns nothing.
    own, rivals = scores[private.clients, private.places], line_ups.rivals(scores, private).ravel()
    members = np.arange(len(own) + len(rivals)) < len(own)
    false, true, _ = roc_curve(members, np.concatenate([own, rivals]), drop_intermediate=False)
    row = {
        "records_scored": len(identified),
        "records_identified": identified.mean(),
        "records_identified_chance": by_chance.mean() if len(by_chance) else None,
        "member_auc": auc(false, true),
        "member_tpr_at_1pct_fpr": true[false <= FALSE_ALARMS].max(),
    }
    # Aimed at one of many clients, she has no other's records to tell that one's from.
    if sent.sum() > 1 or facts.honest == 1:
        alone = np.sum(scores[sent][:, private.places] > own - TIE, axis=0) == 1
        row["records_attributed"] = np.mean(identified & alone)
        row["records_attributed_chance"] = 1 / sent.sum()
    return row
