"""Adversaries who only listen."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.attacks.analyst import Inference
from secagg_bench.attacks.base import Attack
from secagg_bench.base.errors import InputError
from secagg_bench.base.options import option
from secagg_bench.federation.adversary import Evidence, Plan, Public
from secagg_bench.ota.channels import Channel
from secagg_bench.transcripts.base import Insider, Outsider, Recipient
from secagg_bench.workloads.base import Size, check_rounds


@dataclass(frozen=True, kw_only=True)
class NoAttack(Attack):
    """Nobody attacks: the cell measures accuracy and cost only."""

    def targets(self, clients: int) -> Sequence[int]:
        return []

    def infer(self, evidence: Evidence, rng: np.random.Generator) -> Inference:
        return Inference()


@dataclass(frozen=True, kw_only=True)
class Eavesdropper(Attack):
    """An outsider who listens to what clients send, and reads every byte of a digital link.
    Over the air, she has one antenna by default.
    """

    antennas: int = option(1, "The attacker's antennas.", at_least=1, at_most=1024)
    channel: Channel = field(default_factory=lambda: Channel(fading="rayleigh"))
    correlation: float = option(0.0, "Of the attacker's fading with the server's.")
    noise_std: float | None = option(None, "At the attacker's receiver; null is the server's.")
    snr_db: float | None = option(
        None, "One client's power over the attacker's noise, at unit gain; replaces noise_std."
    )
    distance: float = option(
        1.0,
        "From the clients, over the server's; needs a path_loss_exponent, here or in the scheme.",
    )
    condition: float | None = option(
        None, "Imposes this condition number on the attacker's gains, at the same rank and power."
    )
    rounds: int = option(1, "That the attacker keeps; its fading is new in each.", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.access(1)  # which checks the options of the radio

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
    Over the air, she has an array of antennas, 16 by default.
    """

    antennas: int = option(16, "The attacker's antennas.", at_least=1, at_most=1024)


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

    def access(self, clients: int) -> Insider:
        named = {*filter(None, str(self.clients).split("+"))}
        if not named:
            count = clients // 2 if self.colluders is None else self.colluders
            return with_colluders(count, clients)
        if not named < {*map(str, range(clients))}:
            raise InputError(
                f"clients={self.clients} must hold numbers from 0 to {clients - 1}, joined by +, "
                "and leave one client honest."
            )
        return Insider(frozenset(map(int, named)))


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
