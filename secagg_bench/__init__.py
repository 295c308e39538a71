"""Compare federated-learning aggregation schemes under attack.

The names below are the public interface. They load on first use, which keeps `--help` quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "aggregators": ["load_scheme"],
    "aggregators.base": ["Aggregator", "Disclosure", "Outcome", "Result", "Round"],
    "aggregators.over_the_air": ["OverTheAir"],
    "aggregators.transcripts": ["ClearUploads"],
    "attacks": ["load_attack"],
    "attacks.base": ["Attack", "Evidence", "Inference", "Plan"],
    "attacks.views": ["Insider", "Outsider"],
    "errors": ["BenchError", "InputError", "NotApplicable", "RoundAborted"],
    "notebook": ["evaluate", "write_report"],
    "feasibility": ["check_feasibility"],
    "ota.feasibility": ["feasibility_bound"],
    "protocol": ["graph_parameters"],
}

if TYPE_CHECKING:
    from secagg_bench.aggregators import load_scheme
    from secagg_bench.aggregators.base import Aggregator, Disclosure, Outcome, Result, Round
    from secagg_bench.aggregators.over_the_air import OverTheAir
    from secagg_bench.aggregators.transcripts import ClearUploads
    from secagg_bench.attacks import load_attack
    from secagg_bench.attacks.base import Attack, Evidence, Inference, Plan
    from secagg_bench.attacks.views import Insider, Outsider
    from secagg_bench.errors import BenchError, InputError, NotApplicable, RoundAborted
    from secagg_bench.feasibility import check_feasibility
    from secagg_bench.notebook import evaluate, write_report
    from secagg_bench.ota.feasibility import feasibility_bound
    from secagg_bench.protocol import graph_parameters

__all__ = [
    "Aggregator",
    "Attack",
    "BenchError",
    "ClearUploads",
    "Disclosure",
    "Evidence",
    "Inference",
    "InputError",
    "Insider",
    "NotApplicable",
    "Outcome",
    "Outsider",
    "OverTheAir",
    "Plan",
    "Result",
    "Round",
    "RoundAborted",
    "check_feasibility",
    "evaluate",
    "feasibility_bound",
    "graph_parameters",
    "load_attack",
    "load_scheme",
    "write_report",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
