"""What a round leaves behind: its result, its costs, and what an adversary holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from secagg_bench.arrays import Floats, Integers
from secagg_bench.protocol.client import Secrets
from secagg_bench.protocol.parameters import Parameters
from secagg_bench.protocol.words import Words


@dataclass(frozen=True)
class Packet:
    """One message as it travelled. The server is None."""

    stage: str
    sender: int | None
    recipient: int | None
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Wire:
    """All that is public in a round, which is all that an eavesdropper sees."""

    parameters: Parameters
    contexts: tuple[bytes, ...] = field(repr=False)  # by client; empty bytes where none was given
    messages: tuple[Packet, ...] = field(repr=False)


@dataclass(frozen=True)
class Loot:
    """The secrets that the adversary owns: her colluders', and private keys that she made."""

    colluders: Mapping[int, Secrets] = field(default_factory=dict)
    keys: tuple[bytes, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Costs:
    """Bytes and CPU seconds. Making and encoding the inputs is not counted."""

    stages: tuple[str, ...]
    sent: Integers  # (stages, clients)
    received: Integers  # (stages, clients)
    client_cpu: Floats  # (stages, clients)
    server_cpu: Floats  # (stages,)

    @property
    def uplink_bytes(self) -> float:
        """The bytes sent, as a mean over all clients, dropouts included."""
        return float(self.sent.sum(axis=0).mean())

    @property
    def downlink_bytes(self) -> float:
        """The bytes received, as a mean over all clients."""
        return float(self.received.sum(axis=0).mean())

    @property
    def client_seconds(self) -> float:
        """CPU seconds, as a mean over all clients."""
        return float(self.client_cpu.sum(axis=0).mean())

    @property
    def server_seconds(self) -> float:
        """The server's CPU seconds."""
        return float(self.server_cpu.sum())

    def by_stage(self) -> list[dict[str, str | float]]:
        """A row per stage. The rows add up to the properties of the same names."""
        return [
            {
                "stage": stage,
                "uplink_bytes": float(self.sent[row].mean()),
                "downlink_bytes": float(self.received[row].mean()),
                "client_seconds": float(self.client_cpu[row].mean()),
                "server_seconds": float(self.server_cpu[row]),
            }
            for row, stage in enumerate(self.stages)
        ]


@dataclass(frozen=True)
class RoundRecord:
    """A round, finished or aborted."""

    total: Words | None  # (length,): the contributors' inputs summed modulo R; None after an abort
    contributors: tuple[int, ...]
    abort_reason: str | None
    refusals: Mapping[int, str]  # the clients that aborted, and why
    costs: Costs
    wire: Wire | None
    loot: Loot
    excess_dropouts: int | None = None  # beyond `Parameters.max_dropouts`, if that is set

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the protocol's guarantees do not cover in this round."""
        if not self.excess_dropouts:
            return ()
        return (
            "More clients dropped out than the sparse graph was sized for, so its bounds on "
            "privacy and on finishing do not hold.",
        )
