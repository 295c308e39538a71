"""The report of a study in which each part sweeps one key: how the leak changes with it."""

from dataclasses import replace

import pandas as pd

from secagg_bench.base.column import NOTHING
from secagg_bench.report.document import (
    Block,
    Entry,
    Paragraph,
    Plot,
    Section,
    Table,
    TableCell,
)
from secagg_bench.report.frames import (
    curve,
    groups,
    is_numeric,
    listed,
    require,
    score_table,
    value_text,
    varying,
    where,
    wide,
)
from secagg_bench.report.sections import exposure
from secagg_bench.report.sections.answer import first_screen, judged_cells, leaks
from secagg_bench.report.sections.galleries import gallery
from secagg_bench.report.sections.remedy import remedies
from secagg_bench.report.sections.service import workload_text
from secagg_bench.report.settings import setting_name
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.catalogue import COLUMNS
from secagg_bench.scoring.outcome import Level
from secagg_bench.scoring.records import KIND_SCORES

OF_KINDS = [column for score in KIND_SCORES for column in score.columns if column.unit == "%"]
CURVES = (
    *(COLUMNS["records_exact"], COLUMNS["records_identified"]),
    *(column for column in OF_KINDS if column.heading),
)
SCORES = (
    "records_exact",
    "records_identified",
    "records_identified_chance",
    "member_auc",
    "epsilon",
)
TABLED = (*(COLUMNS[name] for name in SCORES), *OF_KINDS)


def sections(results: StoredRun) -> list[Section]:
    rows: list[list[Entry]] = []
    plots, scores, records = list[Block](), list[Block](), list[Block]()
    for name, frame in groups(results.full, "part"):
        keys = varying(results, frame)
        require(len(keys) == 1 and is_numeric(frame[keys[0]]), f"one swept number in {name!r}")
        title, label = name[:1].upper() + name[1:], setting_name(keys[0], results)
        rows.append([TableCell(title, note=label)])
        for value, trials in groups(frame.sort_values(keys[0]), keys[0]):
            cell = exposure.verdict_cell(trials)
            rows[-1].append(replace(cell, text=f"At {value_text(value)}: {cell.text}"))
        plots.append(_plot(frame, title, keys[0], label))
        scores += score_table(f"{title}-scores", f"{title}.", frame, {label: keys[0]}, TABLED)
        shown = gallery(results, frame, f"{title}-records", title, keys[0])
        records += [one for one in shown if not isinstance(one, Paragraph)]
    steps = max(map(len, rows)) - 1
    table = Table(
        "verdicts",
        f"What {listed(results.full['attack'])} got as one setting grows. The worse of a cell's "
        f"two answers is on top. {exposure.guess_text(results.full)}",
        ["What is varied", *(f"Step {at + 1}" for at in range(steps))],
        [[*row, *[NOTHING] * (steps + 1 - len(row))] for row in rows],
    )
    worst, *rest = leaks(results.full)
    if any(exposure.outcome(one).level > Level.INCONCLUSIVE for one in judged_cells(results.full)):
        worst = f"Not always: {worst[0].lower()}{worst[1:]}"
    first = first_screen(
        "Does a secure sum protect the records?",
        [worst, *rest],
        [table, exposure.scale()],
        remedies(results, results.full),
    )
    unsought = (
        Paragraph(f"In {listed(f'“{name}”' for name in own['part'])}: {reason}")
        for reason, own in groups(where(results.full, status="ok"), "reason")
        if isinstance(reason, str) and reason
    )
    return [
        first,
        Section("Trends", [*unsought, *plots]),
        Section("Recovered records", records[:1]),
        Section("More recovered records", records[1:], folded=True),
        Section("All scores", scores, folded=True),
    ]


def _plot(frame: pd.DataFrame, title: str, key: str, label: str) -> Plot:
    model = listed(frame["workload.model"].map(value_text))
    caption = f"{title}: {listed(frame['scheme'])} on {model}, with {workload_text(frame)}."
    series = [curve(one.label, frame, key, one) for one in CURVES if frame[one.name].notna().any()]
    series += [
        curve(f"{one.label}, by chance", frame, key, name, "reference", one.label)
        for one in CURVES[1:]
        for name in (f"{one.name}_chance", f"{one.name}_baseline")
        if name in COLUMNS and frame[name].notna().any()
    ]
    return Plot(title, caption, label, "Share (%)", series, x_log=wide(frame[key]))
