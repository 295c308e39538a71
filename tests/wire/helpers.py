"""Small cells for protocols that are written as plain functions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import secagg_bench as sb
from secagg_bench.wire.judge import Threat, judge, most_harmful
from secagg_bench.wire.scene import Coalition

PRIME, FIELD64 = 2**31 - 1, 2**64 - 2**32 + 1


@dataclass(frozen=True, kw_only=True)
class Scheme(sb.WireScheme):
    protocol: Callable

    def play(self, wire):
        return self.protocol(wire)


@dataclass(frozen=True)
class Case:
    protocol: Callable
    says: str = ""  # a pattern for the reason
    clients: int = 6
    dimension: int = 40
    colluders: int = 0
    helpers: tuple = ()
    outsider: bool = False
    dropouts: int = 0
    late: bool = False
    weighted: bool = False
    modulus: int = 2**32
    rounds: int = 12

    def scene(self, seed=0):
        rng = np.random.default_rng(seed)
        updates = rng.normal(0, 0.1, (self.clients, self.dimension))
        weights = rng.integers(1, 9, self.clients) if self.weighted else None
        scheme = Scheme(protocol=self.protocol, modulus=self.modulus)
        return scheme.aggregate(updates, weights, seed=seed).transcript.scene

    def judge(self, seed=0):
        scene, last = self.scene(seed), range(self.clients - self.colluders, self.clients)
        coalition = Coalition(frozenset(["server", *self.helpers, *last]))
        coalition = Coalition(taps=True) if self.outsider else most_harmful(scene, coalition)
        return judge(scene, Threat(coalition, True, self.dropouts, self.late, self.rounds))


def mask(wire, *parties, size=None, **coins):
    return wire.ring.random(wire.coins(*parties, **coins), size or wire.dimension)


def pair_mask(wire, i, j, **coins):
    own = mask(wire, i, j, **coins)
    return own if i < j else wire.ring.subtract(0, own)


def others(wire, i):
    return [j for j in wire.clients if j != i]
