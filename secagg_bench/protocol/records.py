"""What a round leaves behind: its result, its costs, and what an adversary holds."""

import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import overload

import numpy as np

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.base.errors import BenchError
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


class Tape(Sequence[Packet]):
    """Packets in a temporary file, since a large round's are as large as all of its updates."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._index: list[tuple[Packet, int, int]] = []  # without its data; its start and size
        weakref.finalize(self, self._file.close)

    def append(self, packet: Packet) -> None:
        self._index.append((replace(packet, data=b""), self._file.seek(0, 2), len(packet.data)))
        try:
            self._file.write(packet.data)
            self._file.flush()
        except OSError as error:
            raise BenchError(
                f"Cannot keep the round's messages in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a disk with room for all the updates."
            ) from error

    def __len__(self) -> int:
        return len(self._index)

    @overload
    def __getitem__(self, index: int) -> Packet: ...
    @overload
    def __getitem__(self, index: slice) -> list[Packet]: ...
    def __getitem__(self, index: int | slice) -> Packet | list[Packet]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        packet, start, size = self._index[index]
        self._file.seek(start)
        return replace(packet, data=self._file.read(size))

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return tuple, (self[:],)


@dataclass(frozen=True)
class Wire:
    """All that is public in a round, which is all that an eavesdropper sees."""

    parameters: Parameters
    contexts: tuple[bytes, ...] = field(repr=False)  # by client; empty bytes where none was given
    messages: Sequence[Packet] = field(repr=False)


@dataclass(frozen=True)
class Loot:
    """The secrets that the adversary owns: its colluders', and private keys that it made."""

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

    @classmethod
    def of_groups(cls, groups: Sequence[tuple[list[int], "Costs"]], clients: int) -> "Costs":
        """Of one server, and groups of clients that each ran a round of their own."""
        stages = groups[0][1].stages
        sent, received = np.zeros((2, len(stages), clients), int)
        cpu = np.zeros(sent.shape)
        for rows, own in groups:
            sent[:, rows], received[:, rows], cpu[:, rows] = own.sent, own.received, own.client_cpu
        return cls(stages, sent, received, cpu, np.sum([own.server_cpu for _, own in groups], 0))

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
