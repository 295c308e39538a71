"""The plots of `measure=distortion`: errors against SNR, with the closed form drawn over them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from secagg_bench.report.document import Block, Plot, Series
from secagg_bench.report.frames import (
    by_cell,
    curve,
    groups,
    is_numeric,
    score_table,
    value_text,
    varying,
    wide,
)
from secagg_bench.report.settings import setting_name
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.distortion import DistortionScore

SNRS = ("scheme.snr_db", "attack.snr_db")
# By the end of the columns' names: the closed form's, the axis and its unit.
ERRORS = {
    "mse_db": ("mse_closed_db", "Mean squared error", " (dB)"),
    "sign_errors": ("sign_errors_closed", "Sign-error rate", ""),
}
ATTACKERS = ("mse_gap_db", "gaussian_bits_mean", "gaussian_bits_client")


def measured(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.dropna(subset="server_mse_db")


def blocks(results: StoredRun, frame: pd.DataFrame, name: str) -> list[Block]:
    shown: list[Block] = []
    for scheme, rows in groups(measured(frame), "scheme"):
        shown += errors(results, rows, f"{name}-{scheme}")
        for column in ATTACKERS:
            shown += attackers(results, rows, f"{name}-{scheme}", column)
    return shown + table(results, frame, name)


def table(results: StoredRun, frame: pd.DataFrame, name: str) -> list[Block]:
    frame = measured(frame)
    by = by_cell(results, frame)
    caption, folded = f"{DistortionScore.title}.", frame["cell"].nunique() > 12
    return [*score_table(f"{name}-scores", caption, frame, by, DistortionScore.tabled(), folded)]


def errors(results: StoredRun, rows: pd.DataFrame, name: str) -> Iterator[Plot]:
    """For one scheme, against the SNR if that is swept, and otherwise against what is."""
    x, others = _axis(results, rows)
    for ending, (closed, axis, unit) in ERRORS.items() if x else ():
        series = []
        for whose, who in (("server", "Server"), ("attacker", "Adversary")):
            column = f"{whose}_{ending}"
            for label, own in _curves(rows, who, column, x, others):
                theory = curve(label, own, x, f"{whose}_{closed}").y
                found = curve(label, own, x, column, "points")
                series.append(replace(found, theory=theory))
        caption = (
            f"{axis} on the clients' mean symbol under "
            f"{rows['scheme'].iloc[0]}, for independent Gaussian updates. Points are simulated, "
            "with 95% intervals over channels, and lines are the closed form."
        )
        logs = wide(rows[x]) and x not in SNRS, ending == "sign_errors"
        if logs[1]:
            series = _countable(series, 1 / rows["dimension"].max())
        yield Plot(
            f"{name}-{ending}", caption, setting_name(x, results), axis + unit, series, *logs
        )


def attackers(results: StoredRun, rows: pd.DataFrame, name: str, column: str) -> list[Plot]:
    """One of the attacker's scores, with a curve for each scheme if there are several."""
    x, others = _axis(results, rows)
    if not x or rows[column].isna().all():
        return []
    several, score = rows["scheme"].nunique() > 1, COLUMNS[column]
    series = [
        curve(label, own, x, column, group=scheme if several else None)
        for scheme, one in groups(rows, "scheme")
        for label, own in _curves(one, scheme if several else "Adversary", column, x, others)
    ]
    under = "" if several else f", under {rows['scheme'].iloc[0]}"
    caption = f"{score.label}{under}: {score.meaning}."
    axis = score.axis if score.unit else f"{score.label} (bits)"
    log = wide(rows[x]) and x not in SNRS
    return [Plot(f"{name}-{column}", caption, setting_name(x, results), axis, series, log)]


def _axis(results: StoredRun, rows: pd.DataFrame) -> tuple[str, list[str]]:
    """The key to plot against, or an empty one, and the rest that tell the rows apart."""
    keys = varying(results, rows)
    numeric = sorted(
        (key for key in keys if is_numeric(rows[key])), key=lambda key: key not in SNRS
    )
    x = numeric[0] if numeric else ""
    return x, [key for key in ("attack", *keys) if key != x and rows[key].nunique(dropna=False) > 1]


def _curves(
    rows: pd.DataFrame, who: str, column: str, x: str, keys: list[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """By the keys that change this column. Trials are paired, so other rows only repeat it."""
    rows, keys = rows.dropna(subset=column), list(keys)
    for key in reversed(list(keys)):
        rest = [x, "seed", "trial", *(other for other in keys if other != key)]
        if (rows.groupby(rest, dropna=False)[column].nunique() == 1).all():
            keys.remove(key)
            rows = rows.drop_duplicates(rest)
    label = pd.Series(who, rows.index)
    for key in keys:
        label += f", {key.rpartition('.')[2]} " + rows[key].map(value_text)
    return groups(rows, label)


def _countable(series: list[Series], least: float) -> list[Series]:
    """A closed form far below one error in a round would only stretch the axis."""
    return [
        replace(one, theory=[rate if rate > least / 100 else math.nan for rate in one.theory or ()])
        for one in series
    ]
