"""The report of `experiment=text`."""

import pandas as pd

from secagg_bench.report.document import Block, Bullets, Plot, Section
from secagg_bench.report.frames import curve, groups, mean_of, part, score_table, value_text
from secagg_bench.report.sections import exposure
from secagg_bench.report.sections.galleries import gallery
from secagg_bench.report.sections.service import workload_text
from secagg_bench.results.table import StoredRun

# Each part's title, its swept key, and that key's name.
PARTS = {
    "cohort size": ("Cohort size", "workload.clients", "Clients"),
    "local training": ("Several local steps", "workload.learning_rate", "Local learning rate"),
    "adapters": ("LoRA adapters", "workload.clients", "Clients"),
    "noise": ("Noise in the sum", "scheme.noise_multiplier", "Noise multiplier"),
}
CURVES = {
    "records_exact": "texts word for word",
    "words_found": "words found",
    "records_identified": "texts identified",
}
TABLED = (
    "records_exact",
    "tokens_in_place",
    "words_found",
    "words_found_baseline",
    "records_identified",
    "records_identified_chance",
    "member_auc",
    "epsilon_analytic",
)


def sections(results: StoredRun) -> list[Section]:
    findings = [_finding(part(results, name), *PARTS[name]) for name in PARTS]
    return [
        Section("What a curious server reads from the sum", [Bullets(findings)]),
        *(Section(title, _part(results, name)) for name, (title, _, _) in PARTS.items()),
    ]


def _finding(frame: pd.DataFrame, title: str, key: str, label: str) -> str:
    settings = list(groups(frame.sort_values(key), key))
    said = [
        f"{words} {', '.join(mean_of(rows, column) for _, rows in settings)}"
        for column, words in CURVES.items()
        if frame[column].notna().any()
    ]
    if frame["records_exact"].isna().all():
        said.append("no recovery of whole texts exists here")
    values = ", ".join(value_text(value) for value, _ in settings)
    return f"{title} ({label.lower()}: {values}): {'; '.join(said)}."


def _part(results: StoredRun, name: str) -> list[Block]:
    frame, (title, key, label) = part(results, name), PARTS[name]
    about = f"{frame['scheme'].iloc[0]} on {frame['workload.model'].iloc[0]}"
    caption = f"{about}, with {workload_text(frame)}."
    series = [
        curve(words, frame, key, column)
        for column, words in CURVES.items()
        if frame[column].notna().any()
    ]
    meanings = (
        " A text is identified if her test picks it from among 99 that nobody held. The blind "
        "guess is an equal number of the commonest public words."
    )
    return [
        Plot(name, caption, label, "Share (%)", series, x_log=True),
        *score_table(f"{name}-scores", caption + meanings, frame, {label: key}, TABLED),
        *gallery(results, frame, f"{name}-texts", title, key),
        *exposure.matrix(results, frame, f"{name}-verdicts", "Did aggregation hold?"),
    ]
