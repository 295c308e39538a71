"""What a run prints."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from rich import box
from rich.table import Table
from rich.text import Text

from secagg_bench.base.column import NOTHING
from secagg_bench.report.document import Document, Paragraph
from secagg_bench.report.frames import groups, has_radio, labels, value_text, varying
from secagg_bench.report.render.text import one_line
from secagg_bench.report.sections import exposure, method
from secagg_bench.report.sections.poisoning import DEFENCE
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.outcome import Level
from secagg_bench.scoring.shares import TESTS

CONDITION = replace(COLUMNS["cond_attacker"], heading="condition")
NUMBER_WIDTH = 9
STYLES = dict.fromkeys((Level.DATA, Level.UPDATE), "bold red") | dict.fromkeys(
    (Level.IDENTIFIED, Level.MORE, Level.INCONCLUSIVE), "yellow"
)


def notices(results: StoredRun, report: Document) -> Iterator[str]:
    """The warnings, and then the words of the report's first screen."""
    yield from (one_line(f"Note on {note}") for note in method.notes(results.full))
    for block in report.sections[0].blocks:
        if isinstance(block, Paragraph):
            yield one_line(f"{block.lead} {block.text}".lstrip())


def summary_table(results: StoredRun) -> Table:
    frame = results.full
    in_verdict = [f"{test}_identified" for test in TESTS]
    first = [CONDITION] * has_radio(results) + [COLUMNS["client_sent_nmse_db"]]
    shown = [
        one
        for one in (*first, *(one for one in results.columns if one not in first))
        if one.heading and one.name not in in_verdict and frame[one.name].notna().any()
    ]
    table = Table("scheme", "attack", box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
    for column in shown:
        table.add_column(column.heading, justify="right", max_width=NUMBER_WIDTH)
    table.add_column("verdict")
    for one in table.columns:
        one.overflow = "fold"
    judged = set(exposure.attacked(frame)["cell"])
    for _, part in groups(frame, "part"):
        keys = varying(results, part)
        fixed = [key for key in DEFENCE if key in results.swept and key not in keys]
        for (scheme, attack), rows in groups(part, *labels(part, keys)):
            faults = [one.replace("_", " ") for one in rows["status"].unique() if one != "ok"]
            verdict = Text(", ".join(faults) or NOTHING)
            if judged.intersection(rows["cell"]):
                style = STYLES.get(exposure.outcome(rows).level, "")
                verdict = Text(", ".join(exposure.answers(rows)), style)
            numbers = [column.mean_text(rows) for column in shown]
            name = ", ".join([scheme, *_defence(rows, fixed)])
            table.add_row(one_line(name), one_line(attack), *numbers, verdict)
        table.add_section()
    return table


def _defence(rows: pd.DataFrame, keys: list[str]) -> Iterator[str]:
    """The rule that a whole part has, where other parts have another."""
    for key in keys:
        if (value := value_text(rows[key].iloc[0])) not in ("null", "none", "mean"):
            yield f"{key.removeprefix('scheme.')}={value}"
