"""What the clients' secret perturbations do to an eavesdropper, and to the server."""

import pandas as pd

from secagg_bench.report.document import Block, Bullets, Plot
from secagg_bench.report.frames import curve, groups, listed, mean_of, span_of, value_text
from secagg_bench.report.settings import setting_name
from secagg_bench.scoring.catalogue import COLUMNS

SIGMA, LEAK = "scheme.sigma", "records_identified"
ERROR, SERVER = "client_sent_nmse_db", "decode_nmse_db"


def blocks(frame: pd.DataFrame) -> list[Block]:
    rows = frame.dropna(subset=ERROR)
    if SIGMA not in rows or rows[SIGMA].nunique() < 2:
        return []
    (least, low), *_, (most, high) = groups(rows.sort_values(SIGMA), SIGMA)

    def change(column: str) -> str:
        return f"from {mean_of(low, column)} to {mean_of(high, column)}"

    text = (
        f"With {listed(rows['attack.antennas'].map(value_text))} antennas, the attacker's "
        f"condition number is {span_of(rows, 'cond_attacker')}. Raising σ from {least:g} to "
        f"{most:g} takes its error on a client {change(ERROR)}, the records that it identifies "
        f"{change(LEAK)}, and the server's error on the mean {change(SERVER)}."
    )
    errors = [
        curve("The attacker's, on a client", rows, SIGMA, ERROR),
        curve("The server's, on the mean", rows, SIGMA, SERVER),
    ]
    records = [
        curve("By the attacker", rows, SIGMA, LEAK),
        curve("From an honest mean", rows, SIGMA, f"{LEAK}_honest", "reference"),
        curve("By chance", rows, SIGMA, f"{LEAK}_chance", "reference"),
    ]
    x, caption = setting_name(SIGMA), "Errors against what was sent, with 95% intervals."
    return [
        Bullets([text]),
        Plot("sigma-error", caption, x, "Error (dB)", errors, x_log=True),
        Plot("sigma-records", "The same in records.", x, COLUMNS[LEAK].axis, records, x_log=True),
    ]
