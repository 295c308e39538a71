"""Additive shares for two servers, which check PINE's proof that each update is short."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from secagg_bench.aggregators.base import Disclosure, Outcome, Round
from secagg_bench.aggregators.plain import Ideal
from secagg_bench.aggregators.steps.shaping import clipped
from secagg_bench.aggregators.wire import WireScheme
from secagg_bench.base.arrays import Floats
from secagg_bench.base.options import option
from secagg_bench.pine.field import Q
from secagg_bench.pine.proof import SEED, Pine, Share
from secagg_bench.pine.simulated import Simulated
from secagg_bench.wire.ring import Words
from secagg_bench.wire.transcript import Recording
from secagg_bench.wire.wire import Wire

HIDES = "PINE's proof shows one server only whether the bound holds, so replays simulate it"
SEEDS = "vector", "proof"
TUNED = (
    "With norm_bound=null the bound follows the honest updates, as if it had been well chosen in "
    "advance. A deployment cannot see them: set scheme.norm_bound."
)


def exchange(wire: Wire, kind: type[Pine]) -> Words:
    """The leader is the server. Each server multiplies its shares by the public weights."""
    ring = wire.ring
    # There is room for rounding, and for the small changes that the judge makes.
    pine = kind(wire.dimension, wire.top + wire.top // 4096 + math.isqrt(wire.dimension))
    send = functools.partial(wire.send, assumed=HIDES)

    def expanded(i: int) -> Share:
        return pine.random_share(*(wire.coins(i, label=label) for label in SEEDS))

    reports, hashes = {}, {}
    for i in wire.senders:
        vector = ring.times(wire.input(i), pow(wire.weights[i] or 1, -1, Q))
        share, public = pine.prove(vector, expanded(i), i, wire.coins(i))
        proof = (send(i, "server", part) for part in (share.bits, share.proofs, share.blinds))
        reports[i] = Share(wire.send(i, "server", share.vector), *proof)
        hashes[i] = send(i, "server", public), send(i, "helper", public)
        for label in SEEDS:
            wire.reveal(i, "helper", i, label=label)

    key = ring.random(wire.coins("server", "helper"), SEED)
    asked = {i: pine.query(reports[i], True, hashes[i][0], i, key) for i in wire.senders}
    heard = {i: send("server", "helper", asked[i]) for i in wire.senders}

    answers, total = {}, np.zeros(wire.dimension, np.uint64)
    for i in wire.senders:
        answer = pine.query(share := expanded(i), False, hashes[i][1], i, key)
        if pine.accepts(heard[i], answer, hashes[i][1]):
            total = ring.add(total, ring.times(share.vector, wire.weights[i]))
        answers[i] = send("helper", "server", answer)
    total = wire.send("helper", "server", total)

    for i in wire.senders:
        if pine.accepts(asked[i], answers[i], hashes[i][0]):
            total = ring.add(total, ring.times(reports[i].vector, wire.weights[i]))
        else:
            wire.reject(i)
    return total


# The judge plays a round thousands of times, and takes the proof's hiding on trust.
REPLAYED = functools.partial(exchange, kind=Simulated)


@dataclass(frozen=True, kw_only=True)
class TwoServerVerified(WireScheme):
    """Two servers get additive shares, and leave out any update not proven to be within a bound."""

    norm_bound: float | None = option(
        None,
        "On an unweighted update, to which honest clients shrink theirs; null is the power of two "
        "above the round's longest honest update.",
        label="Bound on the norm",
        above=0,
        at_most=1e100,
    )
    bits: int = option(28, "Per entry, across the bound.", at_least=16, at_most=28)
    # The proof fixes the field, and the bound is also the range of an entry.
    modulus: int = field(default=Q, init=False)
    clip: float | str = field(default=1.0, init=False)
    clip_margin: float = field(default=1.0, init=False)
    clip_norm: float | None = field(default=None, init=False)
    saturate: bool = field(default=True, init=False)

    any_scale_defaults: ClassVar[Mapping[str, Any]] = {}
    slow: ClassVar[bool] = True

    @property
    def disclosure(self) -> Disclosure:
        return Disclosure(clip_norm=self.norm_bound)

    def widest(self, round: Round) -> float:
        """The bound."""
        honest = np.delete(round.updates, list(round.poisoners), axis=0).astype(float)
        longest = np.linalg.norm(honest, axis=1).max(initial=0)
        return self.norm_bound or 2.0 ** math.frexp(longest)[1]

    def play(self, wire: Wire) -> Words:
        return exchange(wire, Pine)

    def run_round(self, round: Round) -> Outcome:
        sent = self._shrunk(round)
        return replace(super().run_round(replace(round, updates=sent)), sent=sent)

    def rehearse(self, round: Round) -> Outcome:
        sent, bound = self._shrunk(round), self.widest(round)
        long = {at: "masked_input" for at in round.poisoners if np.linalg.norm(sent[at]) > bound}
        passed = replace(round, updates=sent, dropouts={**round.dropouts, **long})
        return replace(Ideal().run_round(passed), sent=sent)

    def record(self, round: Round, forged: Mapping[int, Words] | None = None) -> Recording:
        real = super().record(round, forged)
        scene = replace(real.scene, setting=replace(real.scene.setting, protocol=REPLAYED))
        return replace(real, scene=scene, notes=real.notes + (TUNED,) * (self.norm_bound is None))

    def _shrunk(self, round: Round) -> Floats:
        sent, forged = clipped(round.updates, self.widest(round)), list(round.poisoners)
        sent[forged] = round.updates[forged]
        return sent
