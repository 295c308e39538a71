"""What the paper's perturbations do to an eavesdropper, which it does not examine."""

import pandas as pd

from secagg_bench.report.document import Block, Paragraph, Plot
from secagg_bench.report.frames import curve, groups, listed, mean_of, score_table, span_of, where
from secagg_bench.scoring.column import number

ERROR, SERVER = "client_sent_nmse_db", "decode_nmse_db"


def blocks(frame: pd.DataFrame) -> list[Block]:
    rows = where(frame, part="sigma").dropna(subset=ERROR)
    if rows["sigma"].nunique() < 2:
        return []
    (least, low), *_, (most, high) = groups(rows.sort_values("sigma"), "sigma")

    def change(column: str) -> str:
        return f"from {mean_of(low, column)} to {mean_of(high, column)}"

    text = (
        f"The attacker has {listed(rows['attack.antennas'].map(number))} antennas. Raising σ from "
        f"{least:g} to {most:g} takes its error on a client {change(ERROR)}, and the server's on "
        f"the mean {change(SERVER)}. Its condition number is "
        f"{span_of(rows, 'cond_attacker')}."
    )
    series = [
        curve("The attacker's, on a client", rows, "sigma", ERROR),
        curve("The server's, on the mean", rows, "sigma", SERVER),
    ]
    caption = "Errors against what was sent, with 95% intervals."
    axis, columns = "Perturbation σ", [ERROR, "records_identified", SERVER]
    return [
        Paragraph(text),
        Plot("error-by-sigma", caption, axis, "Error (dB)", series, x_log=True),
        *score_table("scores-by-sigma", "The attacker's scores.", rows, {axis: "sigma"}, columns),
    ]
