"""Compare federated-learning aggregation schemes under attack.

The names below are the public interface. They load on first use, which keeps `--help` quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "experiment.schemes": ["load_scheme"],
    "aggregators.base": ["Aggregator", "Disclosure", "Lie", "Outcome", "Result", "Round"],
    "aggregators.over_the_air": ["KeyedOverTheAir", "OverTheAir"],
    "aggregators.carriers.signal": ["Signal"],
    "aggregators.privacy.guarantee": ["Guarantee"],
    "aggregators.rules.base": ["Groups", "ServerRule"],
    "aggregators.steps.base": ["ClientStep"],
    "aggregators.wire": ["WireScheme"],
    "attacks": ["load_attack"],
    "attacks.analyst": ["Inference"],
    "attacks.base": ["Attack"],
    "attacks.recovery.base": ["Targets"],
    "base.errors": ["BenchError", "InputError", "NotApplicable", "RoundAborted"],
    "experiment.feasibility": ["check_feasibility"],
    "federation.adversary": ["Evidence", "Plan", "Public"],
    "federation.poisoner": ["Knowledge", "Poisoner"],
    "linear.compression": ["Compression"],
    "linear.estimation": ["Estimates"],
    "linear.observation": ["Observation"],
    "experiment.notebook": ["evaluate", "write_report"],
    "experiment.saved_run": ["evaluate_run"],
    "ota.channels": ["Channel"],
    "ota.feasibility": ["feasibility_bound"],
    "ota.pilots": ["ChannelState"],
    "protocol": ["graph_parameters"],
    "base.column": ["Column"],
    "scoring.score": ["Facts", "Score"],
    "flower.soundness": ["check_parameters"],
    "transcripts.base": ["Heard", "Insider", "Outsider", "Transcript", "View"],
    "transcripts.clear": ["ClearUploads"],
    "transcripts.cost": ["Cost"],
    "transcripts.sums": ["Sums"],
    "wire.wire": ["Wire"],
    "workloads.records": ["Reconstruction"],
}

if TYPE_CHECKING:
    from secagg_bench.aggregators.base import Aggregator, Disclosure, Lie, Outcome, Result, Round
    from secagg_bench.aggregators.carriers.signal import Signal
    from secagg_bench.aggregators.over_the_air import KeyedOverTheAir, OverTheAir
    from secagg_bench.aggregators.privacy.guarantee import Guarantee
    from secagg_bench.aggregators.rules.base import Groups, ServerRule
    from secagg_bench.aggregators.steps.base import ClientStep
    from secagg_bench.aggregators.wire import WireScheme
    from secagg_bench.attacks import load_attack
    from secagg_bench.attacks.analyst import Inference
    from secagg_bench.attacks.base import Attack
    from secagg_bench.attacks.recovery.base import Targets
    from secagg_bench.base.column import Column
    from secagg_bench.base.errors import BenchError, InputError, NotApplicable, RoundAborted
    from secagg_bench.experiment.feasibility import check_feasibility
    from secagg_bench.experiment.notebook import evaluate, write_report
    from secagg_bench.experiment.saved_run import evaluate_run
    from secagg_bench.experiment.schemes import load_scheme
    from secagg_bench.federation.adversary import Evidence, Plan, Public
    from secagg_bench.federation.poisoner import Knowledge, Poisoner
    from secagg_bench.flower.soundness import check_parameters
    from secagg_bench.linear.compression import Compression
    from secagg_bench.linear.estimation import Estimates
    from secagg_bench.linear.observation import Observation
    from secagg_bench.ota.channels import Channel
    from secagg_bench.ota.feasibility import feasibility_bound
    from secagg_bench.ota.pilots import ChannelState
    from secagg_bench.protocol import graph_parameters
    from secagg_bench.scoring.score import Facts, Score
    from secagg_bench.transcripts.base import Heard, Insider, Outsider, Transcript, View
    from secagg_bench.transcripts.clear import ClearUploads
    from secagg_bench.transcripts.cost import Cost
    from secagg_bench.transcripts.sums import Sums
    from secagg_bench.wire.wire import Wire
    from secagg_bench.workloads.records import Reconstruction

__all__ = [
    "Aggregator",
    "Attack",
    "BenchError",
    "Channel",
    "ChannelState",
    "ClearUploads",
    "ClientStep",
    "Column",
    "Compression",
    "Cost",
    "Disclosure",
    "Estimates",
    "Evidence",
    "Facts",
    "Groups",
    "Guarantee",
    "Heard",
    "Inference",
    "InputError",
    "Insider",
    "KeyedOverTheAir",
    "Knowledge",
    "Lie",
    "NotApplicable",
    "Observation",
    "Outcome",
    "Outsider",
    "OverTheAir",
    "Plan",
    "Poisoner",
    "Public",
    "Reconstruction",
    "Result",
    "Round",
    "RoundAborted",
    "Score",
    "ServerRule",
    "Signal",
    "Sums",
    "Targets",
    "Transcript",
    "View",
    "Wire",
    "WireScheme",
    "check_feasibility",
    "check_parameters",
    "evaluate",
    "evaluate_run",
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
