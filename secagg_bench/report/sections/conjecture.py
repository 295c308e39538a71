"""The paper's closing conjecture, on cells that differ in the attacker's condition number alone."""

from collections.abc import Iterator

import pandas as pd

from secagg_bench.base.column import number
from secagg_bench.report.document import Block, Paragraph, Plot
from secagg_bench.report.frames import (
    curve,
    groups,
    listed,
    mean_of,
    score_table,
    span_of,
    value_text,
    where,
)
from secagg_bench.report.sections.service import workload_text
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.shares import leads

CONJECTURE = (
    "Piotrowski, Ismayilov, Frey and Cavalcante (arXiv 2211.14115) expect more protection from a "
    "system that gives eavesdroppers a high condition number: the ratio of the largest to the "
    "least singular value of the map from the updates to what they receive."
)
IMPOSED, SNR = "attack.condition", "scheme.snr_db"
ERROR, RECORDS = "client_sent_nmse_db", "records_identified"
DECIBELS = COLUMNS[ERROR]
SCORES = (ERROR, "client_sent_nmse_worst_db", RECORDS, "records_attributed")


def cells(frame: pd.DataFrame) -> pd.DataFrame:
    rows = where(frame, part="spread", status="ok").dropna(subset=ERROR)
    return rows if IMPOSED in rows and rows[IMPOSED].nunique() > 1 else rows.iloc[:0]


def findings(rows: pd.DataFrame) -> Iterator[str]:
    if rows.empty:
        return
    least, most = rows[IMPOSED].min(), rows[IMPOSED].max()
    costs, sure = [], []
    for snr, own in groups(rows, SNR):
        errors = (
            own.groupby(["trial", IMPOSED])[ERROR].mean().unstack().reindex(columns=[least, most])
        )
        change = DECIBELS.interval(errors[most] - errors[least])
        sure.append(change.low > 0)
        interval = (
            f" (95%: {DECIBELS.span([change.low, change.high])})" if pd.notna(change.low) else ""
        )
        costs.append(f"{DECIBELS.text(change.value)}{interval} at an SNR of {value_text(snr)} dB")
    verdict = "holds" if all(sure) else "holds at some SNRs" if any(sure) else "is not supported"
    yield (
        f"For the error on a client, the conjecture that a high condition number hinders an "
        f"attacker {verdict}: at equal rank and power, raising it from {number(least)} to "
        f"{number(most)} adds {listed(costs)}."
    )
    worst = rows[rows[IMPOSED] == most]
    if worst[RECORDS].notna().any():
        attributed = leads(worst, "records", "attributed", "attributed_chance")
        yield (
            f"{'It does not protect the records: at' if attributed else 'At'} {number(most)} "
            f"the attacker identifies {span_of(worst, RECORDS)} of them, against "
            f"{span_of(rows[rows[IMPOSED] == least], RECORDS)} at {number(least)}, and attributes "
            f"{span_of(worst, 'records_attributed')} to their clients, where a guess gets "
            f"{mean_of(worst, 'records_attributed_chance')}."
        )


def blocks(rows: pd.DataFrame) -> list[Block]:
    if rows.empty:
        return []
    setting = (
        f"The attacker hears {workload_text(rows, size=False)} with "
        f"{listed(rows['attack.antennas'].map(number))} antennas. Its channel's singular values "
        "are replaced by ones that fall evenly in decibels and have the same sum of squares, so "
        f"its rank ({span_of(rows, 'attacker_rank')}) and received power stay as they are. The "
        f"server decodes the mean to {span_of(rows, 'decode_nmse_db')}. Whether a real system can "
        "impose such a channel is not tested."
    )
    shown: list[Block] = [Paragraph(f"{CONJECTURE} {setting}")]
    for name in (ERROR, RECORDS):
        if rows[name].notna().any():
            series = [
                curve(f"SNR {value_text(snr)} dB", own, IMPOSED, name)
                for snr, own in groups(rows, SNR)
            ]
            if name == RECORDS:
                control = f"{RECORDS}_honest"
                series.append(curve(COLUMNS[control].label, rows, IMPOSED, control, "reference"))
            axes = COLUMNS["cond_attacker"].axis, COLUMNS[name].axis
            caption = f"{COLUMNS[name].label} at a fixed rank and power, with 95% intervals."
            shown.append(Plot(f"{name}-by-condition", caption, *axes, series, x_log=True))
    return shown + score_table(
        "conjecture",
        "The attacker's scores at each imposed condition number, and the server's decoding error.",
        rows,
        {"SNR (dB)": SNR, "Condition number": IMPOSED},
        [*SCORES, "decode_nmse_db"],
        folded=True,
    )
