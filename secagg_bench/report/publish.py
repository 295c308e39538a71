"""Writes results.csv and the report into a run's folder."""

from secagg_bench.report.document import Document
from secagg_bench.report.page import document
from secagg_bench.report.render import render
from secagg_bench.report.render.text import csv_text
from secagg_bench.results.store import REPORT_FOLDERS, TABLE, Store
from secagg_bench.results.table import StoredRun


def publish(results: StoredRun, store: Store) -> Document:
    private = results.manifest.shows_private
    store.write({TABLE: csv_text(results.table).encode()}, private=private)
    store.write(render(report := document(results)), REPORT_FOLDERS, private)
    return report
