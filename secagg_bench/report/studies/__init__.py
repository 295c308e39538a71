"""One module per report layout."""

from collections.abc import Callable

from secagg_bench.experiment.results import Results
from secagg_bench.report.document import Section
from secagg_bench.report.studies import comparison, leakage, paper, protocol, tradeoff

LAYOUTS: dict[str, Callable[[Results], list[Section]]] = {
    "comparison": comparison.sections,
    "leakage": leakage.sections,
    "paper": paper.sections,
    "protocol": protocol.sections,
    "tradeoff": tradeoff.sections,
}
