"""The runs of `experiment=tradeoff` that vary ε and the size of a round."""

from typing import Any

import pandas as pd

from secagg_bench.report.document import (
    Block,
    Plot,
    Series,
)
from secagg_bench.report.frames import (
    curve,
    groups,
    listed,
    score_table,
)
from secagg_bench.report.sections.training import LEAK, LIMIT
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.column import number

ACCURACY = COLUMNS["accuracy"]
SETTING = ["scheme", "clients", "epsilon"]


def variants(planning: pd.DataFrame, attacks: pd.DataFrame) -> pd.DataFrame:
    """The planning runs in settings of their own, each named in the column `option`."""
    known = pd.MultiIndex.from_frame(attacks[SETTING].fillna(0))
    rows = planning[~pd.MultiIndex.from_frame(planning[SETTING].fillna(0)).isin(known)]
    return rows.assign(option=[f"{row.scheme}, {size_text(row)}" for _, row in rows.iterrows()])


def size_text(row: "pd.Series[Any]") -> str:
    private = "" if pd.isna(row["epsilon"]) else f", ε = {number(row['epsilon'])}"
    return f"{row['clients']:,.0f} a round{private}"


def section(runs: pd.DataFrame) -> list[Block]:
    frame, reference = runs.dropna(subset="epsilon"), runs[runs["epsilon"].isna()]
    if frame.empty:
        return []
    names = frame["scheme"] + frame["clients"].map(", {:,.0f} a round".format)
    if "scheme.noise" in frame:
        names = names.mask(frame["scheme.noise"] == "correlated", names + ", correlated")
    cohorts = list(groups(frame, names))
    accuracy = [curve(name, rows, "epsilon", "accuracy", group=name) for name, rows in cohorts]
    limit = 100 * frame.groupby("epsilon")[LIMIT].max()
    epsilons, scored = limit.index.tolist(), frame[LEAK].notna().any()
    if len(reference):
        level = [100 * reference["accuracy"].mean()] * len(epsilons)
        accuracy.append(
            Series(f"no noise, {size_text(reference.iloc[0])}", epsilons, level, style="reference")
        )
    leaks = [curve(name, rows, "epsilon", LEAK) for name, rows in cohorts if scored]
    leaks.append(Series("proven limit", epsilons, limit.tolist(), style="reference"))
    leaks.append(Series("a guess", epsilons, [1.0] * len(epsilons), style="reference"))
    who = listed(
        f"{attack} on {scheme}" for (scheme, attack), _ in groups(frame, "scheme", "attack")
    )
    caption = (
        f"Accuracy against ε by the size of a round, at δ = {frame['dp_delta'].iloc[0]:g}. Each "
        "client takes as few turns as fill the run."
    )
    leaked = f"The leak in the same runs, for {who}, and the highest of their proven limits."
    columns = "accuracy", LEAK, LIMIT, "noise_multiplier", "tuned_learning_rate", "tuned_clip_norm"
    by = {"Scheme": names, "ε": frame["epsilon"]}
    return [
        Plot("epsilon-accuracy", caption, "ε", ACCURACY.axis, accuracy, x_log=True),
        Plot("epsilon-leak", leaked, "ε", COLUMNS[LEAK].axis, leaks, x_log=True, y_log=True),
        *score_table("epsilon", "The same runs.", frame, by, columns, folded=True),
    ]
