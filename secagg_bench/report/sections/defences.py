"""The side studies of `experiment=tradeoff`: training, patience, masks in the air and privacy."""

from collections.abc import Mapping

import pandas as pd

from secagg_bench.report.choice import WEAK_EPSILON
from secagg_bench.report.document import Block, Bullets, Paragraph
from secagg_bench.report.frames import (
    groups,
    line_plot,
    mean_of,
    named,
    part,
    score_table,
    value_text,
    where,
)
from secagg_bench.report.sections import service
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.column import number

CURVES = ("plain", "ota_optimized", "ota_masked", "secagg_compressed", "secagg", "ota_dp")


def training(
    results: StoredRun, frame: pd.DataFrame, trained: Mapping[str, pd.DataFrame]
) -> list[Block]:
    feedback, dropouts = part(results, "feedback", "feedback, control"), part(results, "dropouts")
    air = where(feedback, scheme="ota_optimized")
    kept, lost = (where(air, measure__error_feedback=one) for one in (True, False))
    secagg = where(frame, scheme="secagg", scheme__active=False)
    strained = where(dropouts, scheme="secagg")
    control = where(frame, control=True)
    findings = [
        f"secagg ends {_gap(secagg, control)} plain, and ota_optimized with error "
        f"feedback {_gap(trained['ota_optimized'], control)} it.",
        f"With {service.workload_text(feedback, size=False)} in every round, ota_optimized ends "
        f"{_gap(kept, where(feedback, control=True))} plain with error feedback, and "
        f"{_gap(lost, where(feedback, control=True))} it without.",
        f"When {dropouts['dropout.rate'].iloc[0]:.0%} of the clients drop out, secagg aborts "
        f"{mean_of(strained, 'aborted_rounds')} of its {mean_of(strained, 'rounds')} rounds on "
        f"average, and ends {_gap(strained, where(dropouts, control=True))} plain.",
    ]
    shown = frame[frame["scheme"].isin(CURVES) & (frame["scheme.active"] != True)]  # noqa: E712
    sampled = f", {frame['measure.participants'].iloc[0]:.0f} of them in each round"
    return [
        Bullets(findings),
        *service.training_curves(results, shown, "training"),
        *service.training_table(results, frame, "training", sampled),
        *service.training_table(results, feedback, "feedback"),
        *service.training_table(results, dropouts, "dropouts", f"{sampled}, and dropouts"),
    ]


def _gap(rows: pd.DataFrame, control: pd.DataFrame) -> str:
    points = 100 * (rows["accuracy"].mean() - control["accuracy"].mean())
    if abs(points) < 0.005:
        return "level with"
    return f"{abs(points):.2f} points {'above' if points > 0 else 'below'}"


def patience(results: StoredRun) -> list[Block]:
    frame, x = part(results, "patience"), "attack.rounds"
    first, last = frame[x].min(), frame[x].max()
    gains = [
        f"{scheme}: {mean_of(rows[rows[x] == first], 'images_identified')} of the images after "
        f"{number(first)} round, and {mean_of(rows[rows[x] == last], 'images_identified')} after "
        f"{number(last)}."
        for scheme, rows in groups(frame, "scheme")
    ]
    intro = (
        "She has one antenna, and her fading changes between rounds, so each round gives her new "
        "mixtures of the same clients' updates while the model trains. ota_dp is at "
        f"ε = {frame['scheme.epsilon'].max():g}."
    )
    return [
        Paragraph(intro),
        Bullets(gains),
        *_pair(
            "patience", "against the rounds that she keeps", frame, frame["scheme"], x, "Rounds"
        ),
    ]


def masks(results: StoredRun) -> list[Block]:
    array, errors = part(results, "masks and antennas"), part(results, "masks and channel error")
    ratios = "mask_ratio=" + array["scheme.mask_ratio"].map(value_text)
    x = "scheme.channel.estimate_error"
    worst = errors[errors[x] == errors[x].max()]
    most = array[array["attack.antennas"] == array["attack.antennas"].max()]
    findings = [
        f"With {mask}, {number(most['attack.antennas'].max())} antennas identify "
        f"{mean_of(rows, 'images_identified')} of the images, and the server's decoding error is "
        f"{mean_of(rows, 'decode_nmse_db')}."
        for mask, rows in groups(most, ratios)
    ]
    findings.append(
        f"At a channel-estimate error of {errors[x].max():g}, the server's decoding error is "
        f"{mean_of(where(worst, scheme='ota_masked'), 'decode_nmse_db')} with masks and "
        f"{mean_of(where(worst, scheme='ota_optimized'), 'decode_nmse_db')} without."
    )
    caption = (
        "Masks cancel only as well as clients know their channels. Rician fading at "
        f"{errors['scheme.snr_db'].iloc[0]:g} dB, with {service.workload_text(errors)}."
    )
    return [
        Bullets(findings),
        *_pair("masks", "on ota_masked", array, ratios, "attack.antennas", "Her antennas"),
        *line_plot(
            "masks-channel", caption, errors, "scheme", x, "decode_nmse_db", "Estimate error"
        ),
    ]


def privacy(results: StoredRun, attacks: pd.DataFrame) -> list[Block]:
    listening = attacks["attack"].isin(service.LISTENERS)
    private = attacks[listening].dropna(subset="epsilon_analytic")
    cohort = part(results, "cohort")
    intro = (
        f"The target ε holds at δ = {private['scheme.dp_delta'].iloc[0]:g} over "
        f"{private['scheme.rounds'].iloc[0]:.0f} rounds, for one client's updates replaced by "
        "zeros. Shared noise is calibrated for a server with no colluders, so other adversaries "
        "face less of it."
    )
    if (epsilon := private["scheme.epsilon"].max()) > WEAK_EPSILON:
        intro += f" An ε of {epsilon:g} promises nothing by itself, even where our attacks fail."
    by = {"Scheme": named(private, "scheme", ["scheme.epsilon"]), "Adversary": private["attack"]}
    return [
        Paragraph(intro),
        *line_plot(
            "cohort",
            f"Shared noise is cheaper in a larger round: ota_dp at ε = "
            f"{cohort['scheme.epsilon'].iloc[0]:g}.",
            *(cohort, "scheme", "measure.participants", "accuracy", "Clients in a round"),
        ),
        *score_table(
            "epsilon",
            "The analytic ε of one round, against each adversary's own view.",
            private,
            {**by},
            ("epsilon_analytic", "images_identified"),
            folded=True,
        ),
    ]


def _pair(
    name: str, about: str, frame: pd.DataFrame, by: "pd.Series[str]", x: str, axis: str
) -> list[Block]:
    """Her images and her error, side by side."""
    return [
        plot
        for y in ("images_identified", "client_sent_nmse_db")
        for plot in line_plot(f"{name}-{y}", f"{COLUMNS[y].label}, {about}.", frame, by, x, y, axis)
    ]
