"""Training runs: accuracy and leakage by round, and what private schemes promise."""

from collections.abc import Iterable

import pandas as pd

from secagg_bench.report.document import Block, Plot, Series, Table, TableCell
from secagg_bench.report.frames import curve, groups, labels, named, score_table, varying
from secagg_bench.report.sections.service import LISTENERS, workload_text
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.column import number
from secagg_bench.scoring.server import CostScore

LEAK, LIMIT = "records_identified", "records_identified_bound"
MOST_CURVES = 12


def section(results: StoredRun, frame: pd.DataFrame) -> list[Block]:
    frame = frame.dropna(subset="accuracy")
    if frame.empty:
        return []
    schemes, attacks = labels(frame, varying(results, frame))
    runs = dict(groups(frame, schemes, attacks))
    # Trials are paired, so a second attack on the same run would count each of them twice.
    undisturbed: dict[str, pd.DataFrame] = {}
    for (scheme, _), rows in sorted(runs.items(), key=lambda run: _interferes(run[1])):
        undisturbed.setdefault(scheme, rows)
    several = attacks.nunique() > 1
    watched = [(", ".join(key) if several else key[0], rows) for key, rows in runs.items()]
    by = {"Scheme": schemes, "Attack": attacks} if several else {"Scheme": schemes}
    caption = f"Training with {workload_text(frame)}. Costs are per round."
    columns = "accuracy", LEAK, LIMIT, "epsilon_analytic", "aborted_rounds"
    tuned = "tuned_learning_rate", "tuned_clip_norm"
    return [
        *accuracy_curves(results, undisturbed.items()),
        *leak_curves(results, watched[:MOST_CURVES], "Her leak"),
        *score_table("training", caption, frame, by, (*columns, *CostScore.tabled(), *tuned)),
    ]


def accuracy_curves(results: StoredRun, runs: Iterable[tuple[str, pd.DataFrame]]) -> list[Plot]:
    by_round, by_uses = [], []
    for label, rows in runs:
        if len(points := results.series(rows, "training")):
            points["uses"] = points.groupby("round")["channel_uses"].transform("mean")
            by_round.append(curve(label, points, "round", "accuracy"))
            by_uses.append(curve(label, points, "uses", "accuracy"))
    if not by_round:
        return []
    axis, caption = COLUMNS["accuracy"].axis, "Accuracy against rounds, with 95% intervals."
    return [
        Plot("training-rounds", caption, "Round", axis, by_round),
        Plot("training-uses", "The same against cost.", "Channel uses so far", axis, by_uses, True),
    ]


def leak_curves(
    results: StoredRun, runs: Iterable[tuple[str, pd.DataFrame]], whose: str
) -> list[Plot]:
    series = [
        one
        for label, rows in runs
        for one in leak_and_limit(label, results.series(rows, "training"), "round")
    ]
    caption = (
        f"{whose} in those runs, among the clients that have taken part so far. A dashed line is "
        "the proven limit, where there is one."
    )
    return [Plot("training-leak", caption, "Round", COLUMNS[LEAK].axis, series)] if series else []


def leak_and_limit(label: str, points: pd.DataFrame, x: str) -> list[Series]:
    series = []
    if LEAK in points and points[LEAK].notna().any():
        series.append(curve(label, points.dropna(subset=LEAK), x, LEAK, group=label))
    if LIMIT in points and points[LIMIT].min() < 1:
        series.append(curve(f"{label}: limit", points, x, LIMIT, "reference", label))
    return series


def guarantees(
    results: StoredRun, frame: pd.DataFrame, keys: list[str] | None = None
) -> list[Table]:
    """What each private scheme states of itself. `keys` tell its settings apart."""
    frame = frame.dropna(subset="epsilon")
    schemes = named(frame, "scheme", varying(results, frame) if keys is None else keys)
    numbers = "epsilon", "dp_delta", "noise_multiplier"
    stated = frame.assign(scheme=schemes)[["scheme", *numbers, "privacy_unit", "trusts"]]
    rows: list[list[TableCell | str]] = [
        [scheme, *(TableCell(number(one), one) for one in values), str(unit), str(trusts)]
        for scheme, *values, unit, trusts in stated.drop_duplicates().itertuples(index=False)
    ]
    header = ["Scheme", *(COLUMNS[one].label for one in numbers), "Protects", "Trusts"]
    caption = (
        "What each private scheme guarantees, for one client's updates replaced by zeros. An "
        "adversary outside its trust has her own analytic ε."
    )
    return [Table("guarantees", caption, header, rows)] if rows else []


def _interferes(rows: pd.DataFrame) -> bool:
    return rows["attack"].iloc[0] not in LISTENERS
