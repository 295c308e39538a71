"""Exact draws of cond(L) and cond(Y) against the bounds (15) and (26)."""

import math
from collections.abc import Iterator

import pandas as pd

from secagg_bench.report.document import Block, Plot
from secagg_bench.report.frames import curve, groups, mean_of, named, score_table, where
from secagg_bench.report.studies.paper_outcomes import NO, YES, Finding
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS

BOUNDS = {"cond_true": "cond_bound", "cond_mean": "cond_mean_bound"}
SWEEPS = (
    ("conditioning by clients", "workload.clients", "Nodes M"),
    ("conditioning by sigma", "scheme.sigma", "Perturbation σ"),
)


def findings(draws: pd.DataFrame) -> Iterator[Finding]:
    draws = draws.drop_duplicates(["cell", "trial"])
    if draws.empty:
        return
    counts, kept = [], []
    for column, bound in BOUNDS.items():
        finite = draws[draws[bound] < math.inf]
        held = (finite[column] <= finite[bound] * (1 + 1e-9)).sum()
        kept.append(held == len(finite))
        counts.append(f"{COLUMNS[bound].label} held in {held} of {len(finite)} draws")
    text = f"{counts[0]} where it is finite, and {counts[1].lower()}."
    for (matrix, clients, sigma), rows in groups(
        where(draws, clients=draws["clients"].max()), "matrix", "clients", "sigma"
    ):
        text += (
            f" For {matrix} at M = {clients:,.0f} and σ = {sigma:g}, cond(L) is "
            f"{mean_of(rows, 'cond_true')} against a bound of {mean_of(rows, 'cond_bound')}, and "
            f"{COLUMNS['cond_true'].text(rows['cond_server'].mean())} without perturbation."
        )
    yield YES if all(kept) else NO, text


def blocks(results: StoredRun, draws: pd.DataFrame) -> list[Block]:
    if draws.empty:
        return []
    shown: list[Block] = []
    for part, key, axis in SWEEPS:
        rows = where(draws, part=part)
        if key not in rows or rows[key].nunique() < 2:
            continue
        names = named(rows, "model", [other for other in results.swept if other != key])
        for column, bound in BOUNDS.items():
            series = []
            for name, own in groups(rows, names):
                series.append(curve(name, own, key, column, group=name))
                series.append(curve(f"{name}, bound", own, key, bound, "reference", name))
            fixed = "M = {:,.0f}" if key == "scheme.sigma" else "σ = {:g}"
            values = rows["clients" if key == "scheme.sigma" else "sigma"].unique()
            caption = (
                f"{COLUMNS[column].label} and {COLUMNS[bound].label.lower()} at "
                f"{', '.join(map(fixed.format, values))}. A bound is left out where it is infinite."
            )
            label = COLUMNS[column].label
            shown.append(Plot(f"{column}-by-{key}", caption, axis, label, series, True, True))
    draws = draws.drop_duplicates(["cell", "trial"])
    swept = [one for one in SWEEPS if one[1] in draws]
    others = [key for key in results.swept if key not in (one[1] for one in swept)]
    shown += score_table(
        "matrices",
        "The shared matrices. No matrix of this shape has a coherence below the Welch bound.",
        draws,
        {"Matrix": "matrix", "Symbols": "symbols"},
        ["cond_server", "coherence", "welch_bound"],
    )
    shown += score_table(
        "conditioning",
        "Exact draws of the condition numbers of (13) and (18).",
        draws,
        {"Model": named(draws, "model", others), **{axis: key for _, key, axis in swept}},
        [column for pair in BOUNDS.items() for column in pair],
        folded=True,
    )
    return shown
