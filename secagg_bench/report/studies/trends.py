"""The report of a study in which each part sweeps one key: how the leak changes with it."""

from dataclasses import replace

import pandas as pd

from secagg_bench.base.column import NOTHING
from secagg_bench.report.document import Block, Entry, Plot, Section, Table, TableCell
from secagg_bench.report.frames import (
    curve,
    groups,
    is_numeric,
    listed,
    require,
    score_table,
    value_text,
    varying,
    wide,
)
from secagg_bench.report.sections import exposure
from secagg_bench.report.sections.answer import first_screen, leaks
from secagg_bench.report.sections.galleries import gallery
from secagg_bench.report.sections.remedy import remedies
from secagg_bench.report.sections.service import workload_text
from secagg_bench.report.settings import setting_name
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.records import KIND_SCORES

CHANCE = "records_identified_chance"
OF_KINDS = [column for score in KIND_SCORES for column in score.columns if column.unit == "%"]
CURVES = (
    *(COLUMNS["records_exact"], COLUMNS["records_identified"]),
    *(column for column in OF_KINDS if column.heading),
)
SCORES = ("records_exact", "records_identified", CHANCE, "member_auc", "epsilon")
TABLED = (*(COLUMNS[name] for name in SCORES), *OF_KINDS)


def sections(results: StoredRun) -> list[Section]:
    rows: list[list[Entry]] = []
    parts = []
    for name, frame in groups(results.full, "part"):
        keys = varying(results, frame)
        require(len(keys) == 1 and is_numeric(frame[keys[0]]), f"one swept number in {name!r}")
        title, label = name[:1].upper() + name[1:], setting_name(keys[0], results)
        rows.append([TableCell(title, note=label)])
        for value, trials in groups(frame.sort_values(keys[0]), keys[0]):
            cell = exposure.verdict_cell(trials)
            rows[-1].append(replace(cell, text=f"At {value_text(value)}: {cell.text}"))
        parts.append(Section(title, _part(results, frame, title, keys[0], label)))
    steps = max(map(len, rows)) - 1
    table = Table(
        "verdicts",
        f"What {listed(results.full['attack'])} got as one setting grows. The worse of a cell's "
        f"two answers is on top. {exposure.guess_text(results.full)}",
        ["What is varied", *(f"Step {at + 1}" for at in range(steps))],
        [[*row, *[NOTHING] * (steps + 1 - len(row))] for row in rows],
    )
    first = first_screen(
        "Does a secure sum protect the records?",
        leaks(results.full),
        [table, exposure.scale()],
        remedies(results, results.full),
    )
    return [first, *parts]


def _part(results: StoredRun, frame: pd.DataFrame, title: str, key: str, label: str) -> list[Block]:
    caption = (
        f"{listed(frame['scheme'])} on {listed(frame['workload.model'].map(value_text))}, with "
        f"{workload_text(frame)}."
    )
    series = [curve(one.label, frame, key, one) for one in CURVES if frame[one.name].notna().any()]
    if frame[CHANCE].notna().any():
        series.append(curve("Identified by chance", frame, key, CHANCE, "reference"))
    return [
        Plot(title, caption, label, "Share (%)", series, x_log=wide(frame[key])),
        *score_table(f"{title}-scores", "Its scores.", frame, {label: key}, TABLED, folded=True),
        *gallery(results, frame, f"{title}-records", title, key),
    ]
