"""The built-in scores and their columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from secagg_bench.scoring.distortion import DistortionScore
from secagg_bench.scoring.measures import ConditionScore, SearchScore
from secagg_bench.scoring.poisoning import PoisonScore
from secagg_bench.scoring.privacy import AuditScore, GuaranteeScore
from secagg_bench.scoring.records import KIND_SCORES, RecordScore
from secagg_bench.scoring.same_sum import SameSumScore
from secagg_bench.scoring.score import Score
from secagg_bench.scoring.server import CostScore, ServerScore
from secagg_bench.scoring.updates import UpdateScore

if TYPE_CHECKING:
    import pandas as pd

LABELS = ("scheme", "attack", "trial", "status", "reason", "workload", "measure", "part")
# Columns of words. The first three are derived whenever a run is read, and so are some warnings.
TEXTS = (
    *("verdict", "verdict_reason", "records_verdict", "warnings", "model_check", "same_sum_game"),
    *("protocol_check", "protocol_reason", "epsilon_check", "privacy_unit", "trusts"),
)
# Of what an attack on updates concludes.
ATTACKED: tuple[type[Score], ...] = (UpdateScore, RecordScore, *KIND_SCORES, SameSumScore)
SCORES: tuple[type[Score], ...] = (
    ServerScore,
    *ATTACKED,
    GuaranteeScore,
    AuditScore,
    CostScore,
    SearchScore,
    PoisonScore,
    ConditionScore,
    DistortionScore,
)
COLUMNS = {column.name: column for score in SCORES for column in score.with_controls()}


def as_table(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Trials' rows, with every built-in column."""
    import pandas as pd

    table = pd.DataFrame(rows).reindex(columns=["status", *TEXTS, *COLUMNS])
    return table.astype(dict.fromkeys(COLUMNS, float)).copy()


def manual() -> str:
    """The tables of docs/reference/columns.md."""
    return "\n".join(
        f"| {score.title} | Meaning |\n|---|---|\n"
        + "".join(
            f"| {', '.join(f'`{each.name}`' for each in (one, *map(one.on, one.controls)))} "
            f"| {one.label}: {one.meaning} |\n"
            for one in score.columns
        )
        for score in SCORES
    )
