"""Audited ε, breaking points and condition numbers."""

import math

import pandas as pd

from secagg_bench.experiment.results import Results
from secagg_bench.report.document import Cell, Table
from secagg_bench.report.frames import groups, labels, named, score_table, varying
from secagg_bench.report.metrics import NOTHING, number
from secagg_bench.scoring.intervals import mean_interval

AUDIT = (
    "epsilon_lower",
    "epsilon_analytic",
    "epsilon_ceiling",
    "tpr_at_1pct_fpr",
    "tpr_at_0.1pct_fpr",
)


def audit(results: Results, frame: pd.DataFrame) -> list[Table]:
    frame = frame.dropna(subset="epsilon_lower")
    if frame.empty:
        return []
    schemes, attacks = labels(frame, varying(results, frame))
    first = frame.iloc[0]
    caption = (
        f"Lower bounds on one round's client-level ε at δ = {first['audit_delta']:g} and "
        f"{first['audit_confidence']:.0%} confidence, from {first['canaries']:,.0f} canaries. A "
        "bound at the ceiling means that every guess was right, and the true ε may be infinite. "
        "The analytic ε is for that adversary's view."
    )
    return score_table("audit", caption, frame, {"Scheme": schemes, "Adversary": attacks}, AUDIT)


def breaking_cell(rows: pd.DataFrame) -> Cell:
    if rows["searched_up_to"].isna().all():
        return Cell(rows["status"].iloc[0].replace("_", " "), tone="muted")
    limit, found = rows["searched_up_to"].max(), rows["breaking_point"].dropna()
    if found.empty:
        return Cell(f"not up to {limit:.0f}", math.inf, tone="calm")
    if len(found) < len(rows):
        note = f"in {len(found)} of {len(rows)} trials; else not up to {limit:.0f}"
        return Cell(number(found.mean()), found.mean(), note, "warning")
    mean = mean_interval(found, 0, limit)
    spread = f"{number(mean.low, 2)} to {number(mean.high, 2)}" if mean.low < mean.high else ""
    return Cell(number(mean.value), mean.value, spread or f"all {len(found)} trials", "warning")


def breaking_points(results: Results, frame: pd.DataFrame) -> list[Table]:
    frame = frame[frame["measure"] == "breaking_point"]
    if frame.empty:
        return []
    keys = [key for key in varying(results, frame) if not key.startswith("measure.")]
    schemes, attacks = labels(frame, keys)
    searches = frame["measure.resource"].str.capitalize() + ": " + attacks
    cells = {key: breaking_cell(rows) for key, rows in groups(frame, schemes, searches)}
    rows: list[list[Cell | str]] = [
        [scheme, *(cells.get((scheme, search), NOTHING) for search in searches.unique())]
        for scheme in schemes.unique()
    ]
    caption = (
        "The least adversary who exposes some client's update: the mean over trials, with its 95% "
        "interval. Images can be identified by a weaker one."
    )
    return [Table("breaking-points", caption, ["Scheme", *searches.unique()], rows)]


def conditioning(results: Results, frame: pd.DataFrame, folded: bool = False) -> list[Table]:
    frame = frame.dropna(subset="cond_true")
    columns = (
        "cond_true",
        "cond_bound",
        "cond_mean",
        "cond_mean_bound",
        "coherence",
        "welch_bound",
    )
    schemes = named(frame, "scheme", varying(results, frame))
    caption = "Exact draws of the paper's condition numbers, beside their bounds."
    return score_table("conditioning", caption, frame, {"Scheme": schemes}, columns, folded)
