"""A run's whole report: its study's sections, and those that every report has."""

import importlib
from dataclasses import replace
from importlib import resources

from secagg_bench.report.document import Document, Paragraph, Section
from secagg_bench.report.frames import MissingResults
from secagg_bench.report.sections import key, method, summary
from secagg_bench.report.studies import LAYOUTS, comparison
from secagg_bench.results.store import MANIFEST, TABLE
from secagg_bench.results.table import StoredRun

LINKS = (TABLE, MANIFEST)


def document(results: StoredRun) -> Document:
    first, *body = _body(results)
    blocks = [block for section in (first, *body) for block in section.blocks]
    read = Section("What was read", method.inputs(results))
    # A misread file spoils all that follows it, which the built-in data cannot do.
    own_data = results.manifest.own_grid or any(entry.private for entry in results.manifest.cells)
    sections = [
        first,
        *([summary.section(results)] if results.manifest.own_grid else []),
        Section("Failed and missing cells", method.gaps(results)),
        *([read, *body] if own_data else [*body, replace(read, folded=True)]),
        Section("Warnings", method.warnings(results), folded=True),
        Section("Key", key.key(results, blocks), folded=True),
        Section("Background and assumptions", method.background(results), folded=True),
        Section("Reproduce", method.reproduce(results)),
    ]
    shown = [section for section in sections if section.blocks]
    return Document(results.manifest.title, method.summary(results), shown, LINKS, built_in())


def built_in() -> list[str]:
    """The schemes that have the same look in every report."""
    configs = resources.files("secagg_bench.conf").joinpath("scheme").iterdir()
    return sorted(config.name.removesuffix(".yaml") for config in configs)


def _body(results: StoredRun) -> list[Section]:
    """A study's own report speaks of all its cells, so any other run gets the general one."""
    name = results.manifest.layout
    if name not in LAYOUTS or results.missing or (results.full["status"] == "failed").any():
        return comparison.sections(results)
    try:
        return list(importlib.import_module(f"{__package__}.studies.{name}").sections(results))
    except MissingResults as missing:
        words = (
            f"This run lacks {missing}, which the {name} report needs, so this is the general one."
        )
        first, *rest = comparison.sections(results)
        return [first, Section("Note", [Paragraph(words)]), *rest]
