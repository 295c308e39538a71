"""The report of a study in which each part sweeps one key: how the leak changes with it."""

import pandas as pd

from secagg_bench.report.document import Block, Bullets, Plot, Section
from secagg_bench.report.frames import (
    curve,
    groups,
    is_numeric,
    listed,
    mean_of,
    require,
    score_table,
    value_text,
    varying,
    wide,
)
from secagg_bench.report.sections import exposure
from secagg_bench.report.sections.galleries import gallery
from secagg_bench.report.sections.service import workload_text
from secagg_bench.report.settings import setting_name
from secagg_bench.results.table import StoredRun
from secagg_bench.scoring.warnings import listed_in

CURVES = {
    "records_exact": "copied exactly",
    "words_found": "words found",
    "records_identified": "identified",
}
CHANCE = "records_identified_chance"
TABLED = (
    *("records_exact", "tokens_in_place", "words_found", "words_found_baseline"),
    *("fields_right", "fields_right_chance", "records_identified", CHANCE),
    *("records_identified_bound", "member_auc", "epsilon_analytic"),
)


def sections(results: StoredRun) -> list[Section]:
    findings, parts = [], []
    for name, frame in groups(results.full, "part"):
        keys = varying(results, frame)
        require(len(keys) == 1 and is_numeric(frame[keys[0]]), f"one swept number in {name!r}")
        title, label = name[:1].upper() + name[1:], setting_name(keys[0], results)
        elsewhere = listed_in(results.full["warnings"].drop(frame.index))
        own = [one for one in listed_in(frame["warnings"]) if one not in elsewhere]
        findings.append(" ".join([_finding(frame, title, keys[0], label), *own]))
        parts.append(Section(title, _part(results, frame, title, keys[0], label)))
    return [Section("What comes out of the sum", [Bullets(findings)]), *parts]


def _measured(frame: pd.DataFrame) -> dict[str, str]:
    return {column: words for column, words in CURVES.items() if frame[column].notna().any()}


def _finding(frame: pd.DataFrame, title: str, key: str, label: str) -> str:
    settings = list(groups(frame.sort_values(key), key))
    said = [
        f"{words}, {' → '.join(mean_of(rows, column) for _, rows in settings)}"
        for column, words in _measured(frame).items()
    ]
    if frame["records_exact"].isna().all():
        said.append("no recovery of whole records ran here")
    values = " → ".join(value_text(value) for value, _ in settings)
    return f"{title}. {label}, {values}: {'; '.join(said)}."


def _part(results: StoredRun, frame: pd.DataFrame, title: str, key: str, label: str) -> list[Block]:
    caption = (
        f"{listed(frame['attack'])} against {listed(frame['scheme'])} on "
        f"{listed(frame['workload.model'].map(value_text))}, with {workload_text(frame)}."
    )
    series = [curve(words, frame, key, column) for column, words in _measured(frame).items()]
    if frame[CHANCE].notna().any():
        series.append(curve("identified by chance", frame, key, CHANCE, "reference"))
    return [
        Plot(title, caption, label, "Share (%)", series, x_log=wide(frame[key])),
        *score_table(f"{title}-scores", caption, frame, {label: key}, TABLED),
        *gallery(results, frame, f"{title}-records", title, key),
        *exposure.matrix(results, frame, f"{title}-verdicts", "The verdicts."),
    ]
