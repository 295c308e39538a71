"""Secure aggregation (Bonawitz et al. 2017), with the sparse graphs of Bell et al. 2020.

Read `client` and `server` first: they are the protocol, and exchange nothing but bytes. `rounds`
carries those bytes in one process. The other modules hold one building block each.
"""

from secagg_bench.protocol.client import Client, Secrets
from secagg_bench.protocol.encoding import FixedPoint
from secagg_bench.protocol.graph import graph_parameters
from secagg_bench.protocol.messages import MessageRejected
from secagg_bench.protocol.parameters import STAGES, Parameters, default_threshold
from secagg_bench.protocol.records import Costs, Loot, Packet, RoundRecord, Wire
from secagg_bench.protocol.rounds import PairSeeds, StandIn, agree_pair_seeds, run_round
from secagg_bench.protocol.server import Server

__all__ = [
    "STAGES",
    "Client",
    "Costs",
    "FixedPoint",
    "Loot",
    "MessageRejected",
    "Packet",
    "PairSeeds",
    "Parameters",
    "RoundRecord",
    "Secrets",
    "Server",
    "StandIn",
    "Wire",
    "agree_pair_seeds",
    "default_threshold",
    "graph_parameters",
    "run_round",
]
