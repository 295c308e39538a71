"""Secure aggregation (Bonawitz et al. 2017), with the sparse graphs of Bell et al. 2020.

Read `client` and `server` first: they are the protocol, and exchange nothing but bytes. `rounds`
carries those bytes in one process. The other modules hold one building block each.

Each party checks a message's size, CRC-32, round, kind, recipient, shapes and digest of the
`Parameters`. A damaged, stale or repeated one counts as lost, so a faulty network gives the exact
sum over the contributors, or an abort. The checksum stops no forger, and replays are told apart by
`round_index` alone, which must differ between rounds. Clients also check the keys, the roster, the
survivors and each ciphertext's tag. The server checks each rebuilt key and seed against its
commitment, and that dropouts leave the graph in one piece. `active` needs one list of survivors
that all sign, since Bell et al.'s check per neighbourhood is not implemented.

Keys come from HKDF-SHA256, and masks from AES-128-CTR. Shares are over the field of 2²⁵⁶ + 297
elements, and sealed with AES-GCM. `FixedPoint` keeps zero exact, a mean within half a step, and
integers exact up to ±2⁵³. The modulus is the least power of two that holds every weighted sum. An
encoded vector's dtype bears a stamp of its encoding, which the server and `decode` check; a vector
that is built by hand, or loaded from a file, has none.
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
