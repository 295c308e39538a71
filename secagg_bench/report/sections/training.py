"""Training runs: accuracy and leakage by round."""

from collections.abc import Mapping

import pandas as pd

from secagg_bench.report.document import Block, Plot
from secagg_bench.report.frames import (
    curve,
    groups,
    labels,
    named,
    scheme_of,
    score_table,
    suited,
    varying,
)
from secagg_bench.report.sections.service import LISTENERS, workload_text
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.server import CostScore
from secagg_bench.scoring.shares import BOUND

LEAK = "records_identified"
Runs = Mapping[str, pd.DataFrame]
SCORES = (
    *("accuracy", LEAK, BOUND, "epsilon", "aborted_rounds"),
    *("tuned_learning_rate", "tuned_clip_norm"),
)
MOST_CURVES = 12


def section(results: StoredRun, frame: pd.DataFrame) -> list[Block]:
    frame = frame.dropna(subset="accuracy")
    if frame.empty:
        return []
    keys = varying(results, frame)
    poisons = [key for key in keys if key.startswith("poison")]
    schemes, attacks = labels(frame, [key for key in keys if key not in poisons])
    schemes = named(frame.assign(scheme=schemes), "scheme", poisons)
    runs = dict(groups(frame, schemes, attacks))
    # Trials are paired, so a second attack on the same run would count each of them twice.
    undisturbed: dict[str, pd.DataFrame] = {}
    for (scheme, _), rows in sorted(runs.items(), key=lambda run: _interferes(run[1])):
        undisturbed.setdefault(scheme, rows)
    several = attacks.nunique() > 1
    watched = {", ".join(key) if several else key[0]: rows for key, rows in runs.items()}
    by = {"Scheme": schemes, "Attack": attacks} if several else {"Scheme": schemes}
    caption = f"Training with {workload_text(frame)}. Costs are per round."
    columns = [*(COLUMNS[name] for name in SCORES), *suited(results, CostScore.tabled())]
    return [
        *curves(results, undisturbed, dict(list(watched.items())[:MOST_CURVES])),
        *score_table("training", caption, frame, by, columns),
    ]


def curves(results: StoredRun, alone: Runs, watched: Runs) -> list[Block]:
    """Accuracy by round and by cost in the runs left `alone`, and the leak in those `watched`."""
    by_round, by_uses, leaks = [], [], []
    for label, rows in alone.items():
        if len(points := results.series(rows, "training")):
            points["uses"] = points.groupby("round")["channel_uses"].transform("mean")
            by_round.append(curve(label, points, "round", "accuracy", group=scheme_of(rows)))
            by_uses.append(curve(label, points, "uses", "accuracy", group=scheme_of(rows)))
    for label, rows in watched.items():
        points, scheme = results.series(rows, "training"), scheme_of(rows)
        if LEAK in points and points[LEAK].notna().any():
            leaks.append(curve(label, points.dropna(subset=LEAK), "round", LEAK, group=scheme))
        if BOUND in points and points[BOUND].min() < 1:
            leaks.append(curve(f"{label}: limit", points, "round", BOUND, "reference", scheme))
    axis, caption = COLUMNS["accuracy"].axis, "Accuracy against rounds, with 95% intervals."
    leaked = (
        "The leak among the clients that have taken part so far. A dashed line is the proven limit."
    )
    plots = [
        Plot("training-rounds", caption, "Round", axis, by_round),
        Plot("training-uses", "The same against cost.", "Channel uses so far", axis, by_uses, True),
        Plot("training-leak", leaked, "Round", COLUMNS[LEAK].axis, leaks),
    ]
    return [plot for plot in plots if plot.series]


def _interferes(rows: pd.DataFrame) -> bool:
    return rows["attack"].iloc[0] not in LISTENERS
