"""The report of `experiment=leakage`."""

from collections.abc import Iterator

import pandas as pd

from secagg_bench.report.document import Block, Bullets, Plot, Section, Series, Table, TableCell
from secagg_bench.report.frames import (
    best_test,
    curve,
    groups,
    identified,
    line_plot,
    listed,
    mean_of,
    part,
    score_table,
    value_text,
    where,
)
from secagg_bench.report.sections import exposure, limits
from secagg_bench.report.sections.galleries import galleries, gallery
from secagg_bench.report.sections.service import workload_text
from secagg_bench.report.settings import setting_name
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.column import number
from secagg_bench.scoring.verdicts import EXPOSED, MOST_RECORDS, verdict

COUNTERMEASURES = {
    "against dead models": ("scheme.bind_model", "masks bound to the model's hash"),
    "against imprint": ("federation.inspect_model", "clients check the model's layers"),
    "traps against inspection": ("federation.inspect_model", "clients check the model's layers"),
    "against disaggregation": ("federation.group_size", "clients take part in fixed groups"),
}
WORKLOADS = ("local steps", "skewed labels", "trained model", "larger batches")
IMAGES = (
    *("records_identified", "records_identified_bound", "records_identified_chance"),
    *("images_identified", "images_identified_ideal", "psnr_db"),
)
IMAGES_AXIS = "Images identified (%)"


def sections(results: StoredRun) -> list[Section]:
    schemes = part(results, "schemes", "dead models")
    audits = part(results, "audit", "audit, outsider")
    caption = (
        f"What each adversary exposed, with {workload_text(part(results, 'schemes'), size=False)}. "
        "The model is linear, but for trap_weights and model_inconsistency, which need an MLP. "
        "The latter aims at one client."
    )
    findings = [
        *_imprint_finding(where(schemes, scheme="secagg", attack="imprint")),
        *_decibel_finding(part(results, "decibels")),
        *limits.audit_findings(audits),
        *exposure.findings(results, schemes),
    ]
    return [
        Section(
            "What leaks, and to whom",
            [*exposure.matrix(results, schemes, "verdicts", caption), Bullets(findings)],
        ),
        Section("Images out of a secure sum", _imprint(results)),
        Section("Decibels against images", _decibels(results)),
        Section("Disaggregation", _disaggregation(part(results, "rounds"))),
        Section("Countermeasures", [_countermeasures(results)]),
        Section("Audited privacy", limits.audit(results, audits)),
        Section("Deeper networks", _networks(results)),
        Section("Other workloads", _workloads(results)),
        Section("What each adversary sees", galleries(results, schemes, "images")),
        Section("All scores", exposure.details(results, schemes, "schemes")),
    ]


def _imprint_finding(rows: pd.DataFrame) -> Iterator[str]:
    error, step = rows["mean_max_error"].max(), rows["quantisation_step"].max()
    yield (
        f"An imprinting server takes {mean_of(rows, 'images_exact')} of the images exactly out of "
        f"secagg's sum, and identifies {mean_of(rows, identified(rows))}. That sum was "
        f"{'correct' if error <= step else 'wrong'}: its mean was off by at most "
        f"{number(error, 2)}, with a quantisation step of {number(step, 2)}."
    )


def _decibel_finding(frame: pd.DataFrame) -> Iterator[str]:
    means = frame.groupby("scheme.sigma")[identified(frame)].mean()
    if len(leaking := means[means >= MOST_RECORDS]):
        sigma = leaking.index.max()
        rows = where(frame, scheme__sigma=sigma)
        yield (
            f"On ota_perturbed at σ = {sigma:g}, an array's error on a client is "
            f"{mean_of(rows, 'client_sent_nmse_db')}, and she identifies "
            f"{mean_of(rows, identified(rows))} of the images."
        )


def _imprint(results: StoredRun) -> list[Block]:
    frame = part(results, "bins")
    images = int(frame["workload.clients"].iloc[0] * frame["workload.samples"].iloc[0])
    bins = frame["attack.bins"].unique()
    series = [
        curve("identified", frame, "attack.bins", identified(frame)),
        curve("exact", frame, "attack.bins", "images_exact", group="exact"),
        Series(
            "alone in a bin",
            *(bins, 100 * (1 - 1 / bins) ** (images - 1)),
            style="reference",
            group="exact",
        ),
    ]
    caption = (
        f"Images out of secagg's sum of n = {images}, against the bins k that the server adds. An "
        "image is alone in its bin with probability (1 − 1/k)^(n − 1) if the bins are equally "
        "likely. Hers are cut from public images, and are not quite."
    )
    return [
        *gallery(results, frame, "imprint", "Imprint on secagg", "attack.bins"),
        Plot("imprint-bins", caption, "Bins", "Images (%)", series, x_log=True),
    ]


def _decibels(results: StoredRun) -> list[Block]:
    frame, x = part(results, "decibels"), "scheme.sigma"
    errors = [
        curve("her error on a client", frame, x, "client_sent_nmse_db"),
        curve("the server's on the mean", frame, x, "decode_nmse_db"),
    ]
    images = [
        curve("by her", frame, x, identified(frame)),
        curve("from an honest mean", frame, x, identified(frame, "honest"), "reference"),
        curve("by chance", frame, x, identified(frame, "chance"), "reference"),
    ]
    about = "ota_perturbed against an eavesdropper's array"
    return [
        Plot(
            "sigma-error", f"Errors on {about}.", setting_name(x), "Error (dB)", errors, x_log=True
        ),
        Plot(
            "sigma-images", f"Images on {about}.", setting_name(x), IMAGES_AXIS, images, x_log=True
        ),
        *gallery(results, frame, "sigma", about, x),
    ]


def _disaggregation(frame: pd.DataFrame) -> list[Block]:
    rates = frame["federation.learning_rate"]
    names = ("training at rate " + rates.map(value_text)).mask(rates == 0, "static updates")
    caption = (
        "A server that keeps secagg's sums over changing participants. During training, she is "
        "scored against each client's mean update."
    )
    x, tied = "attack.rounds", f"{best_test(frame)}_attributed"
    return [
        *line_plot("rounds-error", caption, frame, names, x, "client_sent_nmse_db", "Rounds"),
        *line_plot(
            "rounds-images",
            "The same, in images tied to their client.",
            frame,
            names,
            x,
            tied,
            "Rounds",
        ),
    ]


def _countermeasures(results: StoredRun) -> Table:
    effects = "attacker_rank", "client_sent_nmse_worst_db", "images_exact"
    rows: list[list[TableCell | str]] = []
    beaten = []
    for name, (key, words) in COUNTERMEASURES.items():
        if where(results.full, part=name).empty:  # a run stored before the study had this part
            continue
        (_, without), (setting, under) = groups(part(results, name), key)
        if verdict(under) in EXPOSED:
            beaten.append(without["attack"].iloc[0])
        rows.append(
            [
                without["attack"].iloc[0],
                TableCell(words, note=f"{key}={value_text(setting)}"),
                *map(exposure.verdict_cell, (without, under)),
                *(f"{mean_of(without, one)} → {mean_of(under, one)}" for one in effects),
            ]
        )
    caption = "Each attack on secagg, without and with its countermeasure."
    if beaten:
        caption += f" Clients are still exposed to {listed(beaten)}."
    header = [
        "Attack",
        "Countermeasure",
        "Without",
        "With",
        *(COLUMNS[one].label for one in effects),
    ]
    return Table("countermeasures", caption, header, rows)


def _networks(results: StoredRun) -> list[Block]:
    frame = part(results, "networks")
    caption = (
        f"An eavesdropper with {frame['attack.antennas'].iloc[0]:.0f} antennas, against "
        f"{workload_text(frame, size=False)}. On secagg she inverts the sum."
    )
    by = {"Model": "workload.model", "Scheme": "scheme", "Recovery": "attack.recovery"}
    frame = frame.sort_values("dimension", kind="stable")
    columns = (*IMAGES, "psnr_baseline_db", "label_overlap", "label_overlap_baseline")
    blocks: list[Block] = [*score_table("networks", caption, frame, by, columns)]
    for model, rows in groups(frame, "workload.model"):
        blocks += gallery(results, rows, model, model, "scheme", "attack.recovery")
    return blocks


def _workloads(results: StoredRun) -> list[Block]:
    frame = part(results, *WORKLOADS)
    caption = (
        "An eavesdropper's array, with one change to the workload at a time: "
        f"{frame['workload.local_steps'].max():.0f} local steps, a Dirichlet split of "
        f"{frame['workload.dirichlet'].max():g}, {frame['workload.epochs'].max():.0f} epochs of "
        f"training, or {frame['workload.samples'].max():.0f} images a client."
    )
    by = {"Workload": "part", "Scheme": "scheme"}
    return [*score_table("workloads", caption, frame, by, ("client_sent_nmse_db", *IMAGES))]
