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
    value_text,
    where,
)
from secagg_bench.report.sections import conjecture, distortion, exposure, service
from secagg_bench.report.sections.answer import first_screen, leaks
from secagg_bench.report.sections.remedy import remedies
from secagg_bench.report.settings import setting_name
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.shares import leads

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
    caption = f"What each attack exposed, with {service.workload_text(attacks)}."
    return [
        first_screen(
            "Which over-the-air schemes hold against radio adversaries?",
            leaks(attacks),
            exposure.matrix(results, [("", attacks)], caption),
            remedies(results, part(results, "adversaries")),
        ),
        Section("Accuracy and cost", _costs(attacks)),
        Section("False channel gains", [*bullets(_lies(lies)), *_false_gains(results, lies)]),
        Section(
            "Errors against SNR",
            [*bullets(_closed_forms(curves)), *_errors(results, curves)],
            folded=True,
        ),
        Section("Distance and antennas", [*bullets(_reach(places)), *_maps(results, places)]),
        Section(
            "Does a high condition number stop an attacker?",
            [
                *bullets(conjecture.findings(spread)),
                *conjecture.blocks(spread),
                *conjecture.records(spread),
            ],
        ),
    ]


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
        reached = [
            own
            for _, own in groups(rows.sort_values(DISTANCE), DISTANCE)
            if leads(own, "records", "attributed", "attributed_chance")
        ]
        who = f"Under {scheme}, an outsider with {value_text(rows[ANTENNAS].max())} antennas"
        if not reached:
            yield f"{who} attributes no more records than chance, at any distance tried."
            continue
        yield (
            f"{who} still attributes {mean_of(reached[-1], 'records_attributed')} of the records "
            f"from {value_text(reached[-1][DISTANCE].max())} times the server's distance."
        )


def _closed_forms(curves: pd.DataFrame) -> Iterator[str]:
    means = curves.groupby("cell")[
        ["attacker_mse_db", CLOSED, "server_mse_db", "server_mse_closed_db"]
    ]
    apart = means.mean().diff(axis=1).iloc[:, 1::2].abs().max().max()
    yield (
        "Simulated mean squared errors, the attacker's and the server's, differ from their closed "
        f"forms by at most {apart:.2f} dB at any point."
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
    lie = (", " + rows["attack.lie"]).fillna("")
    lie += rows["attack.rounds"].map(lambda count: f" in {count:.0f} rounds" if count > 1 else "")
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
    most = curves[ANTENNAS].max()
    for column in distortion.ATTACKERS:
        for plot in distortion.attackers(
            results, curves[curves[ANTENNAS] == most], "array", column
        ):
            shown.append(replace(plot, caption=f"{plot.caption} It has {most:.0f} antennas."))
    return shown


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
