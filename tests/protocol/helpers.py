"""Small rounds, run whole or stopped at a stage so that a test can put a message in."""

import numpy as np

from secagg_bench.protocol import Parameters, Server, messages, run_round
from secagg_bench.protocol.rounds import make_clients

VARIANTS = {
    "double": {},
    "single": {"self_mask": False},
    "signed": {"active": True},
    "signed_single": {"active": True, "self_mask": False},
    "sparse": {"neighbours": 4},
    "sparse_single": {"neighbours": 4, "self_mask": False},
}


def small(clients=7, threshold=3, length=6, modulus_bits=27, **options):
    return Parameters(clients, length, modulus_bits, threshold, **options)


def inputs_of(parameters):
    """Inputs (clients, length) over the whole ring, different in each round."""
    rng = np.random.default_rng(parameters.round_index)
    shape = parameters.clients, parameters.length
    return rng.integers(2**parameters.modulus_bits, size=shape, dtype=np.uint64)


def sum_of(parameters, clients):
    """The clients' sum in Python's integers."""
    rows = inputs_of(parameters)[list(clients)].astype(object)
    return list(rows.sum(axis=0) % 2**parameters.modulus_bits)


def play(parameters, seed=0, **options):
    return run_round(parameters, inputs_of(parameters).__getitem__, seed=seed, **options)


def heard(record, kind):
    """The messages of one kind on the wire, by client."""
    parsed = (messages.parse(record.wire.parameters, each.data) for each in record.wire.messages)
    return {client: message for client, message in parsed if isinstance(message, kind)}


def flip(data, index=0):
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]


def without(table, *clients):
    return {client: entry for client, entry in table.items() if client not in clients}


class Paused:
    """An honest round, stopped where the requests of `stage` are about to be delivered."""

    def __init__(self, parameters, stage="advertise_keys", seed=0, never_upload=()):
        self.parameters = parameters
        self.clients, self.secrets = make_clients(parameters, seed)
        self.server = Server(parameters)
        self.requests = dict.fromkeys(range(parameters.clients))
        self.never_upload = never_upload
        self.run_to(stage)

    def run_to(self, stage):
        while self.server.stage != stage:
            self.answer_all()
            self.requests = self.server.advance()

    def finish(self):
        self.run_to("unmasking")
        self.answer_all()
        return self.server.finish()

    def answer_all(self):
        for client in list(self.requests):
            if self.server.stage != "masked_input" or client not in self.never_upload:
                self.server.receive(self.deliver(client, self.requests.pop(client)))

    def deliver(self, client, data, stage=None):
        """The client's answer to these bytes."""
        stage = stage or self.server.stage
        arguments = [] if stage == "advertise_keys" else [data]
        if stage == "masked_input":
            arguments.append(inputs_of(self.parameters)[client])
        return getattr(self.clients[client], stage)(*arguments)

    def request(self, client):
        return messages.parse(self.parameters, self.requests[client])[1]

    def tell(self, client, message):
        """The client's answer to `message`, in place of the server's request."""
        del self.requests[client]
        answer = self.deliver(client, messages.serialise(self.parameters, client, message))
        return messages.parse(self.parameters, answer)[1]

    def submit(self, client, message):
        self.server.receive(messages.serialise(self.parameters, client, message))
