"""One round in one process: the network between clients and server, with a meter on it."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from secagg_bench.base.arrays import Floats, is_large
from secagg_bench.base.checks import check_choice, check_count
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.base.progress import counted
from secagg_bench.protocol.client import Client, Secrets
from secagg_bench.protocol.masks import Entropy, entropy_source
from secagg_bench.protocol.messages import MessageRejected
from secagg_bench.protocol.parameters import STAGES, Parameters
from secagg_bench.protocol.records import Costs, Loot, Packet, RoundRecord, Tape, Wire
from secagg_bench.protocol.server import Server
from secagg_bench.protocol.words import Words

# Builds a server that may lie, from the parameters, its colluders' secrets, its own randomness
# and the clients' contexts.
StandIn: TypeAlias = Callable[
    [Parameters, Mapping[int, Secrets], Entropy, Sequence[bytes] | None], Server
]


@dataclass(frozen=True)
class PairSeeds:
    """The seeds behind a single-mask round. Both tables are empty if it aborted."""

    record: RoundRecord
    seeds: Mapping[int, Mapping[int, bytes]] = field(repr=False)  # contributor -> peer -> seed
    recovered: Mapping[tuple[int, int], bytes] = field(repr=False)  # by (contributor, dropped)


def run_round(
    parameters: Parameters,
    inputs: Callable[[int], Words],
    *,
    dropouts: Mapping[int, str] | None = None,
    seed: int | None = None,
    record: bool = True,
    contexts: Sequence[bytes] | None = None,
    colluders: frozenset[int] = frozenset(),
    stand_in: StandIn | None = None,
) -> RoundRecord:
    """Run a round. An abort is reported, not raised: an adversary keeps what it gathered.

    `inputs(client)` is called once, when that client is due to upload. `dropouts` gives the stage
    from which a client is silent. A `seed` fixes every byte; without one, keys come from the
    operating system. `record=False` keeps no wire. `colluders` follow the protocol and hand their
    secrets to the adversary, whose `stand_in` replaces the server.
    """
    for client in colluders:
        check_count("A colluder", client, at_least=0, at_most=parameters.clients - 1)
    if contexts is not None and [type(each) for each in contexts] != [bytes] * parameters.clients:
        raise InputError(f"contexts must hold bytes for each of {parameters.clients} clients.")

    clients, secrets = make_clients(parameters, seed, contexts)
    stolen = {int(client): secrets[client] for client in sorted(colluders)}
    if stand_in is None:
        server = Server(parameters, contexts)
    else:
        entropy = entropy_source(seed, "server", parameters.round_index)
        server = stand_in(parameters, stolen, entropy, contexts)
    return _Network(server, clients, inputs, dropouts or {}, record).run(stolen)


def agree_pair_seeds(
    parameters: Parameters, *, dropouts: Mapping[int, str] | None = None, seed: int | None = None
) -> PairSeeds:
    """Run a single-mask round on empty inputs, for a scheme that makes its own masks."""
    parameters = replace(parameters, length=0, self_mask=False)
    server, (clients, _) = Server(parameters), make_clients(parameters, seed)
    network = _Network(server, clients, lambda _: np.zeros(0, np.uint32), dropouts or {}, True)
    record = network.run({})
    seeds = {client: clients[client].pair_seeds for client in record.contributors}
    return PairSeeds(record, seeds, server.recovered if seeds else {})


def make_clients(
    parameters: Parameters, seed: int | None, contexts: Sequence[bytes] | None = None
) -> tuple[list[Client], list[Secrets]]:
    """The clients of a round, who know each other's verification keys, and their secrets."""
    indices = range(parameters.clients)
    sources = [entropy_source(seed, "client", parameters.round_index, i) for i in indices]
    secrets = [Secrets.draw(source) for source in sources]
    directory = [each.signer().public_key() for each in secrets] if parameters.active else []
    clients = [
        Client(parameters, i, secrets[i], sources[i], directory, contexts[i] if contexts else b"")
        for i in indices
    ]
    return clients, secrets


class _Network:
    """Carries each request to its client and the answer straight back, so one upload is held."""

    def __init__(
        self,
        server: Server,
        clients: list[Client],
        inputs: Callable[[int], Words],
        dropouts: Mapping[int, str],
        record: bool,
    ) -> None:
        for client, stage in dropouts.items():
            check_count("A dropout's client", client, at_least=0, at_most=len(clients) - 1)
            check_choice("dropout stage", stage, STAGES)
        self._server, self._clients, self._inputs = server, clients, inputs
        self._dropouts = dropouts
        self._packets: list[Packet] | Tape | None = None
        if record:
            self._packets = Tape() if is_large(server.parameters.length) else []
        self._refusals: dict[int, str] = {}
        stages = server.parameters.stages
        shape = len(stages), len(clients)
        self._costs = Costs(
            stages, np.zeros(shape, int), np.zeros(shape, int), np.zeros(shape), np.zeros(shape[0])
        )

    def run(self, colluders: Mapping[int, Secrets]) -> RoundRecord:
        server, wire, reason = self._server, None, None
        try:
            total, contributors = self._run_stages()
        except RoundAborted as abort:
            total, contributors, reason = None, (), str(abort)
            if self._refusals:
                client, complaint = next(iter(self._refusals.items()))
                reason += f" Client {client} refused to go on: {complaint}"
        if self._packets is not None:
            packets = self._packets if isinstance(self._packets, Tape) else tuple(self._packets)
            wire = Wire(server.parameters, server.contexts, packets)
        loot = Loot(dict(colluders), server.own_keys)
        limit = server.parameters.max_dropouts
        excess = None if limit is None else max(len(self._dropouts) - limit, 0)
        return RoundRecord(
            total, contributors, reason, self._refusals, self._costs, wire, loot, excess
        )

    def _run_stages(self) -> tuple[Words, tuple[int, ...]]:
        server, costs = self._server, self._costs
        requests = dict.fromkeys(range(len(self._clients)), b"")  # clients speak first
        for row, stage in enumerate(costs.stages):
            if row:
                with _timed(costs.server_cpu, row):
                    requests = server.advance()
            for client, request in counted(requests.items(), f"{stage} of client"):
                costs.received[row, client] = self._carry(Packet(stage, None, client, request))
                # The server asks only those who answered before, so one silence is for good.
                if self._dropouts.get(client) == stage:
                    continue
                if answer := self._ask(row, client, request):
                    costs.sent[row, client] = self._carry(Packet(stage, client, None, answer))
                    with _timed(costs.server_cpu, row):
                        server.receive(answer)
        with _timed(costs.server_cpu, -1):
            return server.finish()

    def _ask(self, row: int, client: int, request: bytes) -> bytes | None:
        stage = self._costs.stages[row]
        arguments: list[bytes | Words] = [request] if row else []
        if stage == "masked_input":
            arguments.append(self._inputs(client))
        try:
            with _timed(self._costs.client_cpu[row], client):
                answer: bytes = getattr(self._clients[client], stage)(*arguments)
        except (RoundAborted, MessageRejected) as refusal:
            self._refusals[client] = str(refusal)
            return None
        return answer

    def _carry(self, packet: Packet) -> int:
        if self._packets is not None and packet.data:
            self._packets.append(packet)
        return len(packet.data)


@contextmanager
def _timed(seconds: Floats, index: int) -> Iterator[None]:
    start = time.process_time()
    try:
        yield
    finally:
        seconds[index] += time.process_time() - start
