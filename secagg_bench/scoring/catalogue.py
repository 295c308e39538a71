"""The built-in scores and their columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from secagg_bench.scoring.distortion import DistortionScore
from secagg_bench.scoring.measures import ConditionScore, SearchScore
from secagg_bench.scoring.privacy import AuditScore, GuaranteeScore
from secagg_bench.scoring.records import KIND_SCORES, RecordScore
from secagg_bench.scoring.same_sum import SameSumScore
from secagg_bench.scoring.server import CostScore, ServerScore
from secagg_bench.scoring.updates import UpdateScore

LABELS = ("scheme", "attack", "trial", "status", "reason", "workload", "measure", "part")
# Columns of words. The first two are derived whenever a run is read, and so are some warnings.
TEXTS = (
    *("verdict", "verdict_reason", "warnings", "model_check", "same_sum_game"),
    *("privacy_unit", "trusts"),
)
SCORES = (
    ServerScore,
    UpdateScore,
    RecordScore,
    *KIND_SCORES,
    SameSumScore,
    GuaranteeScore,
    AuditScore,
    CostScore,
    SearchScore,
    ConditionScore,
    DistortionScore,
)
COLUMNS = {column.name: column for score in SCORES for column in score.with_controls()}


def as_table(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Trials' rows, with every built-in column."""
    table = pd.DataFrame(rows).reindex(columns=["status", *TEXTS, *COLUMNS])
    return table.astype(dict.fromkeys(COLUMNS, float))


def manual() -> str:
    """The tables of docs/results.md."""
    return "\n".join(
        f"| {score.title} | Meaning |\n|---|---|\n"
        + "".join(
            f"| {', '.join(f'`{each.name}`' for each in (one, *map(one.on, one.controls)))} "
            f"| {one.label}: {one.meaning} |\n"
            for one in score.columns
        )
        for score in SCORES
    )
