"""The summary table that a run prints."""

from rich import box
from rich.table import Table

from secagg_bench.report.frames import groups, labels, varying
from secagg_bench.report.render.text import one_line
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.verdicts import has_verdict, verdict


def summary_table(results: StoredRun) -> Table:
    frame = results.full
    shown = [one for one in results.columns if one.heading and frame[one.name].notna().any()]
    table = Table("scheme", "attack", "exposed", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in shown:
        table.add_column(column.heading, justify="right")
    for one in table.columns:
        one.overflow = "fold"
    for _, part in groups(frame, "part"):
        keys = varying(results, part)
        for (scheme, attack), rows in groups(part, *labels(part, keys)):
            exposed = verdict(rows) if has_verdict(rows) else "/".join(rows["status"].unique())
            numbers = [column.text(rows[column.name].mean()) for column in shown]
            table.add_row(one_line(scheme), one_line(attack), exposed, *numbers)
        table.add_section()
    return table
