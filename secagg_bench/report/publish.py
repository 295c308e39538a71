"""Writes results.csv and the report into a run's folder."""

from secagg_bench.experiment.results import Results
from secagg_bench.experiment.store import Store
from secagg_bench.report.document import Document, Section
from secagg_bench.report.render import render
from secagg_bench.report.render.text import csv_text
from secagg_bench.report.sections import method
from secagg_bench.report.studies import LAYOUTS, comparison


def publish(results: Results, store: Store) -> None:
    store.write({"results.csv": csv_text(results.table).encode()})
    store.write(render(document(results)), prune=("figures", "tables"))


def document(results: Results) -> Document:
    """A study's own report speaks of all its cells, so a partial run gets the general one."""
    whole = not results.missing and not (results.full["status"] == "failed").any()
    layout = LAYOUTS.get(results.manifest.layout, comparison.sections)
    sections = [
        *(layout if whole else comparison.sections)(results),
        Section("Failed and missing cells", method.gaps(results)),
        Section("Threat model and assumptions", method.threat_model(results)),
        Section("Reproduce", method.reproduce(results)),
    ]
    shown = [section for section in sections if section.blocks]
    return Document(results.manifest.title, method.summary(results), shown)
