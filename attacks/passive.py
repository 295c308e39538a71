"""Adversaries who only listen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.attacks.analyst import Inference
from secagg_bench.attacks.base import Attack
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import option
from secagg_bench.federation.adversary import Evidence, Plan, Public
from secagg_bench.ota.channels import Listener
from secagg_bench.transcripts.base import Insider, Outsider, Recipient
from secagg_bench.workloads.base import Size, check_rounds


@dataclass(frozen=True, kw_only=True)
class CuriousServer(Attack):
    """A server that follows the protocol and keeps all that it sees."""

    @property
    def lean(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class NoAttack(CuriousServer):
    """Nobody attacks: the cell measures accuracy and cost only."""

    def targets(self, clients: int) -> Sequence[int]:
        return []

    def infer(self, evidence: Evidence, rng: np.random.Generator) -> Inference:
        return Inference()


@dataclass(frozen=True, kw_only=True)
class Eavesdropper(Listener, Attack):
    """An outsider who listens to what clients send, and reads every byte of a digital link.
    Over the air, it has one antenna by default.
    """

    rounds: int = option(1, "That the attacker keeps; its fading is new in each.", at_least=1)

    def access(self, clients: int) -> Outsider:
        return Outsider(
            *(self.antennas, self.channel, self.correlation, self.noise_std),
            snr_db=self.snr_db,
            distance=self.distance,
            condition=self.condition,
        )

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        return [Plan()] * self.rounds

    def check(self, scheme: Aggregator, size: Size) -> None:
        check_rounds(self.rounds, size.rounds)
        scheme.check_listener(self.access(size.clients))

    @property
    def lean(self) -> bool:
        return self.rounds == 1

    def memory(self, size: Size) -> float:
        one = self.channel.memory(self.antennas, size.clients, size.dimension)
        return (
            one if self.rounds == 1 else self.rounds * max(one, 8.0 * size.clients * size.dimension)
        )


@dataclass(frozen=True, kw_only=True)
class EavesdropperArray(Eavesdropper):
    """An outsider who listens to what clients send, and reads every byte of a digital link.
    Over the air, it has an array of antennas, 16 by default.
    """

    antennas: int = option(16, "At the eavesdropper.", at_least=1, at_most=1024)


@dataclass(frozen=True, kw_only=True)
class CuriousClient(Attack):
    """A client, or anyone else who is sent the models, and so holds each round's mean."""

    def access(self, clients: int) -> Recipient:
        return Recipient()


@dataclass(frozen=True, kw_only=True)
class Collusion(Attack):
    """A server that follows the protocol, and has the secrets of some clients: half by default."""

    colluders: int | None = option(None, "How many clients collude; null is half.", at_least=0)
    clients: str | int = option(
        "",
        "Which clients collude: their numbers, joined by +. By default the last ones, or on the "
        "wire those that do most harm.",
    )
    helpers: str = option(
        "", "The other parties that collude, such as a second server: their names, joined by +."
    )

    def access(self, clients: int) -> Insider:
        helpers = frozenset(filter(None, self.helpers.split("+")))
        named = {*filter(None, str(self.clients).split("+"))}
        if not named:
            count = clients // 2 if self.colluders is None else self.colluders
            return replace(with_colluders(count, clients), helpers=helpers)
        if not named < {*map(str, range(clients))}:
            raise InputError(
                f"clients={self.clients} must hold numbers from 0 to {clients - 1}, joined by +, "
                "and leave one client honest."
            )
        return Insider(frozenset(map(int, named)), helpers=helpers)


@dataclass(frozen=True, kw_only=True)
class SingleTarget(Attack):
    """An attack on one client: the first honest one that holds data."""

    def aim(self, public: Public) -> Sequence[int]:
        return super().aim(public)[:1]


def with_colluders(count: int, clients: int) -> Insider:
    """The server, with the last `count` clients on its side."""
    if count >= clients:
        raise InputError(
            f"colluders={count} leaves none of the {clients} clients honest. "
            f"Use at most {clients - 1}."
        )
    return Insider(frozenset(range(clients - count, clients)))
