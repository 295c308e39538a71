"""Masking, encryption and two servers side by side, from the parts named "families"."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from secagg_bench.base.column import NOTHING
from secagg_bench.report.document import Entry, Section, Table, TableCell, bullets
from secagg_bench.report.frames import groups, listed, mean_cell, mean_of, score_table, where
from secagg_bench.report.sections import exposure
from secagg_bench.report.sections.service import workload_text
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.verdicts import judge

POISONERS = ("bounded", "boosted", "wrapping")
NUMBERS = {
    "dropouts_survived": "Dropouts survived",
    "message_rounds": "Message rounds",
    "uplink_bytes": "Client's bytes",
    "server_bytes": "Server's bytes",
    "helper_bytes": "Helper's bytes",
    "client_seconds": "Client's CPU s",
    "server_seconds": "Server's CPU s",
    "helper_seconds": "Helper's CPU s",
}
WITH_DROPOUTS = (
    *("dropouts_survived", "uplink_bytes", "dropouts_uplink_bytes"),
    *("server_seconds", "dropouts_server_seconds"),
)


def sections(results: StoredRun) -> list[Section]:
    """None for a run without these parts."""
    frame = results.full[results.full["part"].str.startswith("families")]
    if (ran := where(frame, measure="tolerance", status="ok")).empty:
        return []
    header = ["Scheme", "Must be honest", "An update leaks to", "Poisoners rejected"]
    header += NUMBERS.values()
    rows = [
        [scheme, *_trust(where(frame, scheme=scheme)), *_tolerance(own)]
        for scheme, own in groups(ran, "scheme")
    ]
    caption = (
        f"Measured with {workload_text(ran)}, against servers that follow the protocol. Three "
        "poisoners are tried: one of an honest length, one boosted, and one that wraps the sum. "
        "Bytes are what a party sends in a round, without the next model, but for ckks's mean."
    )
    listening = frame[frame["part"].isin(["families", "families, others"])]
    alone = "What a party gets by itself from one round. One that is sent the models has the mean."
    dropouts = "Costs without dropouts, and with the most that the round survives."
    blocks = [
        Table("families", caption, header, rows),
        *bullets(_findings(frame)),
        *exposure.matrix(results, [("", listening)], alone),
        *score_table("recovery", dropouts, ran, {"Scheme": "scheme"}, WITH_DROPOUTS),
    ]
    return [Section("Masking, encryption or two servers?", blocks)]


def _trust(own: pd.DataFrame) -> list[Entry]:
    """From the searches for an update, and from any smaller coalition that got beyond the mean."""
    least = where(own, part="families, colluders")["breaking_point"].min()
    if math.isnan(least):
        return [NOTHING, NOTHING]
    more = where(own, attack="collusion", protocol_check="leaks")["attack.colluders"].min()
    clients = own["clients"].max()
    trusts = f"{clients - min(least, more) + 1:.0f} of {clients:.0f} clients"
    if len(where(own, part="families, helper", breaking_point=0)):
        return [TableCell("either server", note=f"and {trusts}"), "both servers"]
    note = f"{more:.0f} get more than the mean" if more < least else ""
    coalition = f"server and {least:.0f} client" + "s" * int(least != 1)
    return [trusts, TableCell(coalition, note=note)]


def _tolerance(trials: pd.DataFrame) -> list[Entry]:
    # Off the wire, the server sends only to clients.
    sent = trials["server_bytes"].fillna(trials["downlink_bytes"] * trials["clients"])
    trials = trials.assign(server_bytes=sent).fillna({"helper_bytes": 0, "helper_seconds": 0})
    rejected = [name for name in POISONERS if trials[f"rejected_{name}"].min() == 1]
    numbers = (replace(mean_cell(COLUMNS[name], trials), interval=None) for name in NUMBERS)
    return [listed(rejected or ["none"]), *numbers]


def _findings(frame: pd.DataFrame) -> Iterator[str]:
    yield from where(frame, measure="tolerance", status="not_applicable")["reason"].unique()
    for _, rows in groups(where(frame, part="families, coding"), "cell"):
        # A sum of few clients gives copies by itself, whatever the protocol.
        found, count = judge(rows, copies_count=False), rows["attack.colluders"].iloc[0]
        yield f"light_secagg with {count:.0f} colluders, copies aside: {found.verdict}. {found.why}"
    for _, rows in groups(where(frame, part="families, counter"), "cell"):
        found, checked = judge(rows), rows["scheme.check_counter"].iloc[0]
        yield (
            f"secagg_lasting_keys, given one counter twice, {'with' if checked else 'without'} its "
            f"check: {mean_of(rows, 'aborted_rounds')} of {mean_of(rows, 'rounds')} rounds "
            f"refused, and {found.verdict}. {found.why}"
        )
