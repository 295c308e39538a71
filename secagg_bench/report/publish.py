"""Writes results.csv and the report into a run's folder."""

from importlib import resources

from secagg_bench.report.document import Document, Paragraph, Section
from secagg_bench.report.frames import MissingResults
from secagg_bench.report.render import render
from secagg_bench.report.render.text import csv_text
from secagg_bench.report.sections import key, medium, method, summary
from secagg_bench.report.studies import LAYOUTS, comparison
from secagg_bench.results.store import MANIFEST, REPORT_FOLDERS, TABLE, Store
from secagg_bench.results.table import StoredRun

LINKS = ("results.csv", MANIFEST)


def publish(results: StoredRun, store: Store) -> None:
    private = results.manifest.shows_private
    store.write({TABLE: csv_text(results.table).encode()}, private=private)
    store.write(render(document(results)), REPORT_FOLDERS, private)


def document(results: StoredRun) -> Document:
    results = medium.shown(results)
    body = [section for section in _body(results) if section.blocks]
    blocks = [block for section in body for block in section.blocks]
    sections = [
        Section("The setting", key.opening(results)),
        Section("What was read", method.inputs(results)),
        *body[:1],
        Section("Key", key.key(results, blocks)),
        *body[1:],
        Section("Failed and missing cells", method.gaps(results)),
        Section(
            "Threat model and assumptions", method.threat_model(results, key.has_verdicts(blocks))
        ),
        Section("Reproduce", method.reproduce(results)),
    ]
    if results.manifest.own_grid:
        sections.insert(0, summary.section(results))
    shown = [section for section in sections if section.blocks]
    return Document(results.manifest.title, method.summary(results), shown, LINKS, _built_in())


def _built_in() -> list[str]:
    """The schemes that have the same look in every report."""
    configs = resources.files("secagg_bench.conf").joinpath("scheme").iterdir()
    return sorted(config.name.removesuffix(".yaml") for config in configs)


def _body(results: StoredRun) -> list[Section]:
    """A study's own report speaks of all its cells, so any other run gets the general one."""
    name = results.manifest.layout
    whole = not results.missing and not (results.full["status"] == "failed").any()
    if name == "comparison" or name not in LAYOUTS or not whole:
        return comparison.sections(results)
    try:
        return LAYOUTS[name](results)
    except MissingResults as missing:
        words = (
            f"This run lacks {missing}, which the {name} report needs, so this is the general one."
        )
        return [Section("Note", [Paragraph(words)]), *comparison.sections(results)]
