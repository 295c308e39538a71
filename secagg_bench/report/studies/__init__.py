"""One module per report layout."""

from collections.abc import Callable

from secagg_bench.report.document import Section
from secagg_bench.report.studies import comparison, leakage, paper, protocol, radio, text, tradeoff
from secagg_bench.results.table import StoredRun

LAYOUTS: dict[str, Callable[[StoredRun], list[Section]]] = {
    "comparison": comparison.sections,
    "leakage": leakage.sections,
    "paper": paper.sections,
    "protocol": protocol.sections,
    "radio": radio.sections,
    "text": text.sections,
    "tradeoff": tradeoff.sections,
}
