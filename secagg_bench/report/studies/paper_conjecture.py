"""The paper's closing conjecture: that a high condition number protects against eavesdroppers."""

from collections.abc import Iterator

import pandas as pd

from secagg_bench.report.document import Block, Paragraph, Plot, Series
from secagg_bench.report.frames import (
    curve,
    groups,
    line_plot,
    listed,
    mean_of,
    named,
    score_table,
    span_of,
    where,
)
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.column import number

ANTENNAS, SIGMA, NOISE = "attack.antennas", "scheme.sigma", "attack.noise_std"
CONDITION, ERROR, IMAGES = "cond_attacker", "client_sent_nmse_db", "images_identified"
SCORES = (CONDITION, "attacker_rank", ERROR, IMAGES, "images_identified_ideal", "decode_nmse_db")
DECIBELS = COLUMNS[ERROR]


def findings(attacks: pd.DataFrame) -> Iterator[str]:
    rows = where(attacks, part="antennas")
    if rows["cell"].nunique() > 1:
        yield " ".join(_conjecture(rows))
    if len(rows := where(attacks, part="noise")):
        ranked = _ranked(rows, CONDITION)
        yield (
            f"With her noise raised to {listed(rows[NOISE].map(number))} from ρ = "
            f"{listed(rows['scheme.noise_std'].map(number))}, her best-conditioned cell gives "
            f"{_outcome(ranked[0])}. Her worst gives {_outcome(ranked[-1])}."
        )
    if (rows := where(attacks, part="sigma"))["sigma"].nunique() > 1:
        low, *_, high = _ranked(rows, "sigma")

        def change(column: str) -> str:
            return f"from {mean_of(low, column)} to {mean_of(high, column)}"

        yield (
            f"Raising σ from {low['sigma'].mean():g} to {high['sigma'].mean():g} takes her error "
            f"{change(ERROR)} and the server's {change('decode_nmse_db')}. Her condition number is "
            f"{span_of(rows, CONDITION)} throughout."
            + f" The images that she identifies go {change(IMAGES)}."
            * _has_images(rows)
        )


def _conjecture(rows: pd.DataFrame) -> Iterator[str]:
    ranked = _ranked(rows, CONDITION)
    best, worst = ranked[0], ranked[-1]
    protects = worst[ERROR].mean() > best[ERROR].mean()
    verdict = "went with a higher error for her" if protects else "did not protect the clients"
    yield (
        f"Against the eavesdropper, a high condition number {verdict}. Her "
        f"best-conditioned cell gives {_outcome(best)}. Her worst gives {_outcome(worst)}."
    )
    if all(rows[column].nunique() > 1 for column in (CONDITION, "attacker_rank", ERROR)):
        ranks = rows[[CONDITION, "attacker_rank", ERROR]].corr("spearman")[ERROR]
        yield (
            f"Spearman's correlation of her error is {number(ranks[CONDITION], 2)} with her "
            f"condition number, where the conjecture needs a positive one, and "
            f"{number(ranks['attacker_rank'], 2)} with her rank."
        )
    full = rows[rows["attacker_rank"] == rows["clients"]]
    arrays = [_ranked(own, CONDITION) for _, own in groups(full, "model")]
    if costs := [own[-1][ERROR].mean() - own[0][ERROR].mean() for own in arrays if own[1:]]:
        yield (
            f"At full rank, her worst-conditioned array adds {DECIBELS.span(costs)} to the error "
            "of her best."
        )
    gaussian, optimised = (
        where(rows, model=model).groupby(ANTENNAS)[[CONDITION, ERROR]].mean()
        for model in ("A", "W*")
    )
    if len(change := (gaussian - optimised)[ERROR].dropna()):
        yield (
            "On the same channels, A in place of W* multiplies her condition number by "
            f"{number((gaussian / optimised)[CONDITION].mean(), 2)} and changes her error by "
            f"{DECIBELS.span(change)}."
        )


def _ranked(rows: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    """The cells, by their mean of `column`."""
    return sorted((cell for _, cell in groups(rows, "cell")), key=lambda cell: cell[column].mean())


def _has_images(rows: pd.DataFrame) -> bool:
    return bool(rows[IMAGES].notna().any())


def _outcome(cell: pd.DataFrame) -> str:
    antennas = cell[ANTENNAS].iloc[0]
    return (
        f"an error of {mean_of(cell, ERROR)} on a client"
        + f" and {mean_of(cell, IMAGES)} of the images" * _has_images(cell)
        + f" ({cell['model'].iloc[0]}, {antennas:.0f} antenna{'s' * int(antennas > 1)}, "
        f"condition number {mean_of(cell, CONDITION)})"
    )


def blocks(results: StoredRun, attacks: pd.DataFrame) -> list[Block]:
    if attacks.empty:
        return []
    shown: list[Block] = [
        Paragraph(
            f"She listens to {listed(attacks['clients'].map(number))} clients through fading that "
            "she knows. Her condition number is that of the operator she knows, "
            "cond(H)·cond(X), over its non-zero singular values, and her rank is that of H. Her "
            "error is on one client's update as sent. The server's is on the mean as sent, which "
            f"has {span_of(attacks, 'union_support')} non-zero entries here. One client's SNR at "
            f"the server is {span_of(attacks, 'snr_db')}."
        )
    ]
    for part, key, axis in (
        ("antennas", ANTENNAS, "Her antennas"),
        ("noise", ANTENNAS, "Her antennas"),
        ("sigma", SIGMA, "Perturbation σ"),
    ):
        rows = where(attacks, part=part)
        if rows.empty or key not in rows:
            continue
        rows = rows.assign(model=named(rows, "model", [k for k in results.swept if k != key]))
        setting = f"Against {axis[0].lower()}{axis[1:]}"
        if part == "noise":
            setting = f"With her noise at {listed(rows[NOISE].map(number))}"
        elif part == "sigma":
            setting += f", with {listed(rows[ANTENNAS].map(number))} antennas"
        if part != "noise":
            shown += _plots(rows, part, key, axis, setting)
        caption = f"{setting}: means and 95% intervals. The decoding error is the server's."
        shown += score_table(
            f"her-scores-by-{part}", caption, rows, {"Model": "model", axis: key}, SCORES
        )
    return shown


def _plots(rows: pd.DataFrame, part: str, key: str, axis: str, setting: str) -> Iterator[Plot]:
    models = list(groups(rows, "model"))
    if part == "antennas":
        points = [
            Series(name, own[CONDITION].tolist(), own[ERROR].tolist(), style="points")
            for name, own in models
        ]
        caption = "One point per trial and array. The conjecture expects them to rise to the right."
        condition = COLUMNS[CONDITION].axis
        yield Plot("her-error-by-condition", caption, condition, DECIBELS.axis, points, x_log=True)
        caption = f"{setting}: her condition number, with 95% intervals over trials."
        yield from line_plot(
            "her-condition-by-antennas", caption, rows, "model", key, CONDITION, axis
        )

    series = []
    for name, own in models:
        series.append(curve(name, own, key, ERROR, group=name))
        series.append(curve(f"{name}, server", own, key, "decode_nmse_db", "reference", name))
    caption = f"{setting}: her error on a client, beside the server's on the mean."
    yield Plot(f"her-error-by-{part}", caption, axis, "Error (dB)", series, x_log=True)
    if _has_images(rows):
        series = [curve(name, own, key, IMAGES) for name, own in models]
        for control in ("images_identified_ideal", "images_identified_chance"):
            series.append(curve(COLUMNS[control].label, rows, key, control, "reference"))
        caption = f"{setting}: the training images that she identifies."
        yield Plot(f"her-images-by-{part}", caption, axis, COLUMNS[IMAGES].axis, series, x_log=True)
