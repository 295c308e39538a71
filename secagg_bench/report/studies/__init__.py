"""One module per report layout."""

from collections.abc import Callable

from secagg_bench.report.document import Section
from secagg_bench.report.studies import (
    comparison,
    leakage,
    paper,
    protocol,
    radio,
    tradeoff,
    trends,
)
from secagg_bench.results.table import StoredRun

LAYOUTS: dict[str, Callable[[StoredRun], list[Section]]] = {
    "comparison": comparison.sections,
    "leakage": leakage.sections,
    "paper": paper.sections,
    "protocol": protocol.sections,
    "radio": radio.sections,
    "tradeoff": tradeoff.sections,
    "trends": trends.sections,
}
