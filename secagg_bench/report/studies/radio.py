"""The report of `experiment=radio`."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from secagg_bench.report.document import Block, HeatMap, Section, bullets
from secagg_bench.report.frames import (
    groups,
    listed,
    mean_of,
    part,
    score_table,
    span_of,
    value_text,
    where,
)
from secagg_bench.report.sections import conjecture, distortion, exposure, service
from secagg_bench.report.settings import setting_name
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.shares import leads
from secagg_bench.scoring.verdicts import EXPOSED, REASSURING, verdict

ANTENNAS, DISTANCE, SECRET = "attack.antennas", "attack.distance", "scheme.secret_pilot"
CLIENT, MEAN, RECORDS = "client_sent_nmse_db", "attacker_mean_nmse_db", "records_identified"
CLOSED = "attacker_mse_closed_db"


def sections(results: StoredRun) -> list[Section]:
    array = part(results, "server with an array")
    named = array["attack"] + ", " + array["scheme.antennas"].map(value_text) + " antennas"
    attacks = pd.concat([part(results, "adversaries"), array.assign(attack=named)])
    lies, places = part(results, "secret pilot", "mixtures"), part(results, "distance")
    curves = part(results, "distortion", "distortion under modulo")
    spread = conjecture.cells(part(results, "spread"))
    caption = f"What each adversary exposed, with {service.workload_text(attacks)}."
    found = [
        *_held(attacks),
        *_lies(lies),
        *_reach(places),
        *_closed_forms(curves),
        *conjecture.findings(spread),
    ]
    return [
        Section(
            "What leaks, and to whom",
            [*bullets(found), *exposure.matrix(results, attacks, "verdicts", caption)],
        ),
        Section("Accuracy and cost", _costs(attacks)),
        Section("False channel gains", _false_gains(results, lies)),
        Section("Errors against SNR", _errors(results, curves)),
        Section("Her distance and her antennas", list(_maps(results, places))),
        Section("Does a high condition number stop her?", conjecture.blocks(spread)),
        Section("All scores", [*exposure.details(results, attacks, "all")]),
    ]


def _held(attacks: pd.DataFrame) -> Iterator[str]:
    cells = {key: verdict(rows) for key, rows in groups(attacks, "scheme", "attack")}
    schemes = list(attacks["scheme"].unique())
    own = {one: [found for key, found in cells.items() if key[0] == one] for one in schemes}
    held = [one for one in schemes if set(own[one]) <= set(REASSURING)]
    if broken := [one for one in schemes if set(own[one]) & set(EXPOSED)]:
        yield f"Some adversary exposes single clients of {listed(broken)}."
    if not held:
        yield "No scheme keeps every adversary to the mean."
    for scheme in held:
        rows = where(attacks, scheme=scheme)
        yield (
            f"{scheme} keeps every adversary here to the mean or less, at an SNR of "
            f"{mean_of(service.undisturbed(rows), 'snr_db')}. She still identifies "
            f"{span_of(rows, RECORDS)} of the records, since the mean is not private."
        )


def _lies(rows: pd.DataFrame) -> Iterator[str]:
    for attack, column, what in (
        ("channel_lie", CLIENT, "one client"),
        ("pilot_spoofing", MEAN, "the mean"),
    ):
        own = where(rows, part="secret pilot", attack=attack)
        fooled, careful = (own[own[SECRET] == secret] for secret in (False, True))
        yield (
            f"On {listed(own['scheme'])}, {attack} gets {what} to {mean_of(fooled, column)}, and "
            f"to {mean_of(careful, column)} if clients measure their own gains on a secret pilot."
        )


def _reach(places: pd.DataFrame) -> Iterator[str]:
    for scheme, rows in groups(places[places[ANTENNAS] == places[ANTENNAS].max()], "scheme"):
        tied = [
            own
            for _, own in groups(rows.sort_values(DISTANCE), DISTANCE)
            if leads(own, "records", "attributed", "attributed_chance")
        ]
        who = f"Under {scheme}, an outsider with {value_text(rows[ANTENNAS].max())} antennas"
        if not tied:
            yield f"{who} ties no more records to their clients than chance, at any distance tried."
            continue
        yield (
            f"{who} still ties {mean_of(tied[-1], 'records_attributed')} of the records to their "
            f"clients from {value_text(tied[-1][DISTANCE].max())} times the server's distance."
        )


def _closed_forms(curves: pd.DataFrame) -> Iterator[str]:
    means = curves.groupby("cell")[
        ["attacker_mse_db", CLOSED, "server_mse_db", "server_mse_closed_db"]
    ]
    apart = means.mean().diff(axis=1).iloc[:, 1::2].abs().max().max()
    yield (
        "Simulated mean squared errors, hers and the server's, differ from their closed forms by "
        f"at most {apart:.2f} dB at any point."
    )


def _costs(attacks: pd.DataFrame) -> list[Block]:
    caption = (
        "One undisturbed round, with each scheme's defaults and the same noise at the server. Keys "
        "are exchanged at the scheme's own SNR, and count, as does the power of noise and masks."
    )
    columns = ["decode_nmse_db", "mean_nmse_db", "snr_db", "channel_uses", "energy", "uplink_bytes"]
    rows = service.undisturbed(attacks)
    return [*score_table("cost", caption, rows, {"Scheme": "scheme"}, columns)]


def _false_gains(results: StoredRun, rows: pd.DataFrame) -> list[Block]:
    rounds = rows["attack.rounds"].map(value_text)
    lie = (", " + rows["attack.lie"] + " in " + rounds).where(rows["attack.lie"].notna(), "")
    lie = lie.str.replace(r" in 1$", "", regex=True).str.replace(r"(\d)$", r"\1 rounds", regex=True)
    caption = (
        f"Attacks on the pilots of {listed(rows['scheme'])}. With a secret pilot, clients measure "
        "their own gains on a broadcast that no outsider can copy, and take no feedback."
    )
    by = {
        "Attack": rows["attack"] + lie,
        "Secret pilot": rows[SECRET].map({True: "yes", False: "no"}),
    }
    columns = [CLIENT, MEAN, RECORDS, "decode_nmse_db"]
    power = part(results, "spoofing power")
    return [
        *score_table("false-gains", caption, rows, by, columns),
        next(distortion.errors(results, power, "spoofing")),
    ]


def _errors(results: StoredRun, curves: pd.DataFrame) -> list[Block]:
    shown: list[Block] = []
    for scheme, rows in groups(curves, "scheme"):
        shown += distortion.errors(results, rows, scheme)
    for antennas in (curves[ANTENNAS].min(), curves[ANTENNAS].max()):
        rows, name = curves[curves[ANTENNAS] == antennas], f"antennas-{value_text(antennas)}"
        for column in distortion.HERS:
            for plot in distortion.hers(results, rows, name, column):
                hers = f" Her antennas: {value_text(antennas)}."
                shown.append(replace(plot, caption=plot.caption + hers))
    return shown + distortion.table(results, curves, "distortion")


def _maps(results: StoredRun, places: pd.DataFrame) -> Iterator[HeatMap]:
    exponent = listed(places["scheme.channel.path_loss_exponent"].map(value_text))
    for scheme, rows in groups(places, "scheme"):
        for column in (COLUMNS[RECORDS], COLUMNS["records_attributed"]):
            means = rows.groupby([ANTENNAS, DISTANCE])[column.name].mean().unstack()
            yield HeatMap(
                f"{scheme}-{column.name}-map",
                f"{column.label} under {scheme}, with a path-loss exponent of {exponent}: the mean "
                "over trials.",
                setting_name(DISTANCE, results),
                setting_name(ANTENNAS, results),
                column.axis,
                [*map(value_text, means.columns)],
                [*map(value_text, means.index)],
                means.to_numpy() * column.scale,
            )
