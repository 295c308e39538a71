"""The report of `experiment=leakage`."""

from collections.abc import Iterator

import pandas as pd

from secagg_bench.base.column import number
from secagg_bench.report.document import (
    Block,
    Entry,
    Plot,
    Section,
    Series,
    Table,
    TableCell,
    bullets,
)
from secagg_bench.report.frames import (
    curve,
    groups,
    line_plot,
    mean_of,
    part,
    score_table,
    value_text,
    where,
)
from secagg_bench.report.sections import exposure, limits, perturbation
from secagg_bench.report.sections.answer import first_screen, leaks
from secagg_bench.report.sections.galleries import galleries, gallery
from secagg_bench.report.sections.remedy import remedies
from secagg_bench.report.sections.service import workload_text
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.records import KIND_SCORES

COUNTERMEASURES = {
    "against dead models": ("scheme.bind_model", "masks bound to the model's hash"),
    "against imprint": ("federation.inspect_model", "clients check the model's layers"),
    "traps against inspection": ("federation.inspect_model", "clients check the model's layers"),
    "against disaggregation": ("federation.group_size", "clients take part in fixed groups"),
}
WORKLOADS = ("local steps", "skewed labels", "trained model", "larger batches")
IDENTIFIED = "records_identified"
SCORES = [COLUMNS[name] for name in (IDENTIFIED, "records_exact", "records_identified_chance")]


def sections(results: StoredRun) -> list[Section]:
    schemes = part(results, "schemes", "dead models")
    audits = part(results, "audit", "audit, outsider")
    caption = (
        f"{workload_text(part(results, 'schemes'), size=False)} train a linear model, or an MLP "
        "under the last two attacks."
    )
    noisy = part(results, "decibels")
    shown = gallery(results, noisy, "sigma", "An array on ota_perturbed", "scheme.sigma")
    imprint = _imprint_finding(where(schemes, scheme="secagg", attack="imprint"))
    return [
        first_screen(
            "Which attacks turn leaked vectors into leaked records?",
            leaks(schemes),
            exposure.matrix(results, [("", schemes)], caption),
            remedies(results, part(results, "schemes")),
        ),
        Section("Records out of a secure sum", [*bullets(imprint), *_imprint(results)]),
        Section("Decibels against records", [*perturbation.blocks(noisy), *shown]),
        Section("Disaggregation", _disaggregation(part(results, "rounds"))),
        Section("Countermeasures", [_countermeasures(results)]),
        Section(
            "Audited privacy",
            [*bullets(limits.audit_findings(audits)), *limits.audit(results, audits)],
        ),
        Section("Deeper networks", _networks(results)),
        Section("Other workloads", _workloads(results)),
        Section("What each attacker sees", galleries(results, schemes, "recovered"), folded=True),
    ]


def _imprint_finding(rows: pd.DataFrame) -> Iterator[str]:
    error, step = rows["mean_max_error"].max(), rows["quantisation_step"].max()
    yield (
        f"An imprinting server takes {mean_of(rows, 'records_exact')} of the records exactly out "
        f"of secagg's sum, and identifies {mean_of(rows, IDENTIFIED)}. That sum was "
        f"{'correct' if error <= step else 'wrong'}: its mean was off by at most "
        f"{number(error, 2)}, with a quantisation step of {number(step, 2)}."
    )


def _imprint(results: StoredRun) -> list[Block]:
    frame = part(results, "bins")
    records = int(frame["workload.clients"].iloc[0] * frame["workload.samples"].iloc[0])
    bins = frame["attack.bins"].unique()
    series = [
        curve("identified", frame, "attack.bins", IDENTIFIED),
        curve("exact", frame, "attack.bins", "records_exact", group="exact"),
        Series(
            "alone in a bin",
            *(bins, 100 * (1 - 1 / bins) ** (records - 1)),
            style="reference",
            group="exact",
        ),
    ]
    caption = (
        f"Records out of secagg's sum of n = {records}, against the bins k that the server adds. A "
        "record is alone in its bin with probability (1 − 1/k)^(n − 1) if the bins are equally "
        "likely. The server's are cut from public records, and are not quite."
    )
    return [
        *gallery(results, frame, "imprint", "Imprint on secagg", "attack.bins"),
        Plot("imprint-bins", caption, "Bins", "Records (%)", series, x_log=True),
    ]


def _disaggregation(frame: pd.DataFrame) -> list[Block]:
    rates = frame["federation.learning_rate"]
    names = ("training at rate " + rates.map(value_text)).mask(rates == 0, "static updates")
    caption = (
        "A server that keeps secagg's sums over changing participants. During training, it is "
        "scored against each client's mean update."
    )
    x, attributed = "attack.rounds", "records_attributed"
    return [
        *line_plot("rounds-error", caption, frame, names, x, "client_sent_nmse_db", "Rounds"),
        *line_plot("rounds-records", "The same in records.", frame, names, x, attributed, "Rounds"),
    ]


def _countermeasures(results: StoredRun) -> Table:
    rows: list[list[Entry]] = []
    for name, (key, words) in COUNTERMEASURES.items():
        (_, without), (setting, under) = groups(part(results, name), key)
        measure = TableCell(words, note=f"{key}={value_text(setting)}")
        rows.append(
            [without["attack"].iloc[0], measure, *map(exposure.verdict_cell, (without, under))]
        )
    caption = "Each attack on secagg, without and with its countermeasure."
    return Table("countermeasures", caption, ["Attack", "Countermeasure", "Without", "With"], rows)


def _networks(results: StoredRun) -> list[Block]:
    frame = part(results, "networks")
    caption = (
        f"An eavesdropper with {frame['attack.antennas'].iloc[0]:.0f} antennas, against "
        f"{workload_text(frame, size=False)}. On secagg it inverts the sum."
    )
    by = {"Model": "workload.model", "Scheme": "scheme", "Recovery": "attack.recovery"}
    frame = frame.sort_values("dimension", kind="stable")
    columns = [*SCORES, *(one for score in KIND_SCORES for one in score.columns if one.tabled)]
    blocks: list[Block] = [*score_table("networks", caption, frame, by, columns, folded=True)]
    for model, rows in groups(frame, "workload.model"):
        blocks += gallery(results, rows, model, model, "scheme", "attack.recovery")
    return blocks


def _workloads(results: StoredRun) -> list[Block]:
    frame = part(results, *WORKLOADS)
    caption = (
        "An eavesdropper's array, with one change to the workload at a time: "
        f"{frame['workload.local_steps'].max():.0f} local steps, a Dirichlet split of "
        f"{frame['workload.dirichlet'].max():g}, {frame['workload.epochs'].max():.0f} epochs of "
        f"training, or {frame['workload.samples'].max():.0f} records a client."
    )
    by = {"Workload": "part", "Scheme": "scheme"}
    return [
        *score_table("workloads", caption, frame, by, [COLUMNS["client_sent_nmse_db"], *SCORES])
    ]
