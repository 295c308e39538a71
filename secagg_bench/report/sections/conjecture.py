"""The paper's closing conjecture, on cells that differ in the attacker's condition number alone."""

from collections.abc import Iterator

import pandas as pd

from secagg_bench.base.column import number
from secagg_bench.base.intervals import Interval
from secagg_bench.report.document import Block, Paragraph, Plot
from secagg_bench.report.frames import (
    curve,
    groups,
    listed,
    mean_of,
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
AXIS = "Eavesdropper's condition number"


def cells(frame: pd.DataFrame) -> pd.DataFrame:
    rows = where(frame, part="spread", status="ok").dropna(subset=ERROR)
    return rows if IMPOSED in rows and rows[IMPOSED].nunique() > 1 else rows.iloc[:0]


def _added(rows: pd.DataFrame) -> dict[float, Interval]:
    """At each SNR, the error that the highest condition number adds to the lowest's, by trial."""
    errors = rows.groupby([SNR, "trial", IMPOSED])[ERROR].mean().unstack()
    added = errors.iloc[:, -1] - errors.iloc[:, 0]
    return {snr: DECIBELS.interval(added[snr]) for snr in rows[SNR].unique()}


def findings(rows: pd.DataFrame) -> Iterator[str]:
    if rows.empty:
        return
    least, most, added = rows[IMPOSED].min(), rows[IMPOSED].max(), _added(rows).values()
    sure = [one.low > 0 for one in added]
    verdict = "holds" if all(sure) else "holds at some SNRs" if any(sure) else "is not supported"
    yield (
        f"The conjecture that a high condition number hinders an eavesdropper {verdict}: raising "
        f"it from {number(least)} to {number(most)} adds "
        f"{DECIBELS.span([one.value for one in added])} to the error on a client."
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
    added = "".join(
        f" At an SNR of {snr:g} dB, the whole range adds {DECIBELS.span([one.low, one.high])}."
        for snr, one in _added(rows).items()
        if pd.notna(one.low)
    )
    errors = [
        curve(f"SNR {value_text(snr)} dB", own, IMPOSED, ERROR) for snr, own in groups(rows, SNR)
    ]
    caption = f"At a fixed rank and power, with 95% intervals.{added}"
    plot = Plot(f"{ERROR}-by-condition", caption, AXIS, DECIBELS.axis, errors, x_log=True)
    return [Paragraph(f"{CONJECTURE} {setting}"), plot]


def records(rows: pd.DataFrame) -> list[Block]:
    if (rows := rows.dropna(subset=RECORDS)).empty:
        return []
    series = [
        curve(f"{word}, SNR {value_text(snr)} dB", own, IMPOSED, name)
        for word, name in (("Identified", RECORDS), ("Attributed", "records_attributed"))
        for snr, own in groups(rows, SNR)
    ]
    series += [
        curve("Identified from an honest mean", rows, IMPOSED, f"{RECORDS}_honest", "reference"),
        curve("Attributed by a guess", rows, IMPOSED, "records_attributed_chance", "reference"),
    ]
    caption = (
        "Records that the eavesdropper picks out of a line-up, and that it also attributes to "
        "their client, with 95% intervals."
    )
    return [Plot("records-by-condition", caption, AXIS, "Records (%)", series, x_log=True)]
