"""What the servers that break the protocol have in common."""

from collections.abc import Mapping, Sequence

from secagg_bench.base.checks import check_count
from secagg_bench.base.errors import RoundAborted
from secagg_bench.protocol import Loot, Packet, Parameters, Secrets, Server, Wire
from secagg_bench.protocol.masks import Entropy
from secagg_bench.protocol.unmask import unmask
from secagg_bench.protocol.words import Words, reduce


class LyingServer(Server):
    """A server that is after one client's input, and keeps every byte."""

    def __init__(
        self,
        target: int,
        parameters: Parameters,
        colluders: Mapping[int, Secrets],
        entropy: Entropy,
        contexts: Sequence[bytes] | None,
    ) -> None:
        check_count("target", target, at_least=0, at_most=parameters.clients - 1)
        super().__init__(parameters, contexts)
        self.target = int(target)
        self.colluders = colluders
        self.entropy = entropy
        self._packets: list[Packet] = []

    def receive(self, data: bytes) -> int:
        client = super().receive(data)
        self._packets.append(Packet(self.stage, client, None, data))
        return client

    def advance(self) -> dict[int, bytes]:
        requests = super().advance()
        self._packets += [Packet(self.stage, None, *request) for request in requests.items()]
        return requests

    def require_quorum(self) -> None:
        """It goes on with whoever still answers. Only the clients' own checks can stop it."""

    def finish(self) -> tuple[Words, tuple[int, ...]]:
        """The sum of every upload that it can unmask: its lies may have spoilt the rest."""
        wire = Wire(self.parameters, self.contexts, tuple(self._packets))
        sums = unmask(wire, Loot(self.colluders, self.own_keys))
        contributors = tuple(sorted(client for part in sums for client in part.clients))
        if not contributors or set(contributors) <= self.colluders.keys() < self.adverts.keys():
            raise RoundAborted("The lying server could unmask no honest client's upload.")
        total = sum((part.total for part in sums[1:]), start=sums[0].total)
        return reduce(total, self.parameters.modulus_bits), contributors
