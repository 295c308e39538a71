"""The summary table that a run prints."""

from rich import box
from rich.table import Table

from secagg_bench.report.frames import groups, labels, varying
from secagg_bench.report.metrics import METRICS
from secagg_bench.report.render.text import one_line
from secagg_bench.results.table import Results
from secagg_bench.scoring.verdicts import has_verdict, verdict

COLUMNS = {
    "mean_nmse_db": "server's error",
    "client_sent_nmse_db": "client error",
    "images_identified": "images",
    "images_identified_ideal": "(ideal)",
    "epsilon_lower": "ε ≥",
    "accuracy": "accuracy",
    "breaking_point": "breaks at",
    "cond_true": "cond(L)",
}


def summary_table(results: Results) -> Table:
    frame = results.full
    shown = [column for column in COLUMNS if frame[column].notna().any()]
    table = Table("scheme", "attack", "exposed", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in shown:
        table.add_column(COLUMNS[column], justify="right")
    for one in table.columns:
        one.overflow = "fold"
    for _, part in groups(frame, "part"):
        keys = varying(results, part)
        for (scheme, attack), rows in groups(part, *labels(part, keys)):
            exposed = verdict(rows) if has_verdict(rows) else "/".join(rows["status"].unique())
            numbers = [METRICS[column].text(rows[column].mean()) for column in shown]
            table.add_row(one_line(scheme), one_line(attack), exposed, *numbers)
        table.add_section()
    return table
