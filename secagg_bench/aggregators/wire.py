"""A scheme of which the author writes only the protocol. See docs/wire.md."""

import math
import secrets
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Disclosure, Outcome, Round, Traits
from secagg_bench.aggregators.carriers.encoding import Encoding, whole_weights
from secagg_bench.aggregators.privacy.guarantee import Guarantee
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.base.options import option
from secagg_bench.protocol.encoding import FixedPoint
from secagg_bench.wire.ring import Ring, Signed, Words
from secagg_bench.wire.scene import UNTOUCHED, Scene
from secagg_bench.wire.transcript import Recording
from secagg_bench.wire.wire import Record, Setting, Turnout, Wire, play

FEWEST_BITS = 8  # to which `bits` is lowered to make room for the sum
MOST_IN_GAME = 64  # clients


@dataclass(frozen=True, kw_only=True)
class WireScheme(Encoding, Aggregator):
    """A protocol that sums updates in fixed point. Subclasses implement `play`."""

    modulus: int = option(2**32, "Of the words: a power of two or a prime, up to 2^64.")
    clip_norm: float | None = option(None, "Longer updates are scaled to this norm.", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        Ring(self.modulus)

    @abstractmethod
    def play(self, wire: Wire) -> Any:
        """The whole round. Return the sum of the senders' inputs modulo `modulus`."""

    @property
    def traits(self) -> Traits:
        return Traits(needs_extremes=self.automatic, admits_poisoners=True)

    @property
    def disclosure(self) -> Disclosure:
        return Disclosure(clip_norm=self.clip_norm)

    def guarantee(self, clients: int, dimension: int) -> Guarantee:
        return Guarantee(hides_from=("server",))

    def miniature(self, weights: Floats) -> Aggregator:
        if self.slow:
            return _FewClients(self, 1)
        return _FullCohort(self, min(len(weights), MOST_IN_GAME))

    def run_round(self, round: Round) -> Outcome:
        return replace(outcome_of(self.record(round)), sent=self._clipped(round).updates)

    def record(self, round: Round, forged: Mapping[int, Words] | None = None) -> Recording:
        """Play the round. The clients in `forged` put those (d,) words in place of their input."""
        round = self._clipped(round)
        senders, weights = round.senders(), whole_weights(round.weights)
        fixed = self._fitted(round, sum(weights))
        inputs = np.zeros(round.updates.shape, np.int64)
        ring, forged = Ring(self.modulus), forged or {}
        for client in senders:
            if client in forged:
                inputs[client] = ring.signed(ring.of(forged[client]))
            elif client in round.poisoners:
                levels = ring.of(fixed.any_levels(round.updates[client]))
                inputs[client] = ring.signed(ring.times(levels, weights[client]))
            else:
                inputs[client] = _levels(fixed, client, round.updates[client]) * weights[client]
        # Lasting coins need one seed for the run, also if the user gave none.
        seed, state = round.state.setdefault(WireScheme, (secrets.randbits(128), {}))
        setting = Setting(
            protocol=_Protocol(self),
            ring=ring,
            weights=tuple(weights),
            identities=tuple(round.identities or range(len(weights))),
            top=2 ** (fixed.bits - 1) - 1,
            step=fixed.step,
            seed=seed if round.seed is None else round.seed,
            noise=(self._promised(round) * max(weights) / fixed.step) ** 2,
        )
        absent = frozenset(range(len(weights))).difference(senders)
        turnout = Turnout(round.index, absent, frozenset(round.dropouts) - absent)
        # A replay starts without state, so it cannot skip the first round of one that keeps some.
        rounds = (Turnout(0), replace(turnout, index=1)) if state else (turnout,)
        scene = Scene(setting, inputs, rounds)
        record = play(setting, scene.words(0), state, Record(turnout), UNTOUCHED)
        honest = set(senders) - round.poisoners
        saturated = sum(fixed.saturated(round.updates[client]) for client in honest)
        lowered = f"To fit the sum into the modulus, bits was lowered to {fixed.bits}."
        return Recording(
            scene,
            record,
            steps=fixed.step / fixed.magnitudes(np.ones(fixed.dimension)),
            columns={"quantisation_step": fixed.step, "saturated": saturated},
            notes=(lowered,) * (fixed.bits < self.bits),
        )

    def _clipped(self, round: Round) -> Round:
        if self.clip_norm is None:
            return round
        norms = np.linalg.norm(round.updates, axis=1, keepdims=True)
        norms[list(round.poisoners)] = 0
        return replace(round, updates=round.updates / np.maximum(norms / self.clip_norm, 1))

    def _promised(self, round: Round) -> float:
        """The deviation of the noise that a claimed ε needs in a plain sum of updates."""
        claim = self.guarantee(*round.updates.shape)
        if not (claim.epsilon and claim.delta and claim.sensitivity):
            return 0.0
        import dp_accounting

        multiplier = float(dp_accounting.get_sigma_gaussian(claim.epsilon, claim.delta))
        return claim.sensitivity * multiplier * math.sqrt(claim.turns or 1)

    def _fitted(self, round: Round, weight: int) -> FixedPoint:
        """With no more bits than leave room for the sum."""
        room = ((self.modulus - 1) // 2 // weight + 1).bit_length()
        if room < min(self.bits, FEWEST_BITS):
            raise InputError(
                f"With a total weight of {weight:,}, modulus={self.modulus} leaves {room} bits for "
                "an entry. Raise modulus, or scale the weights down."
            )
        return replace(self.fixed_point(round, round.updates.shape[1]), bits=min(self.bits, room))


def _levels(fixed: FixedPoint, client: int, update: Floats) -> Signed:
    spare = 64 - fixed.modulus_bits
    return fixed.encode(client, update)[:-1].astype(np.int64) << spare >> spare


def outcome_of(recording: Recording) -> Outcome:
    """The mean that the server decodes."""
    record, setting = recording.record, recording.scene.setting
    weight = sum(setting.weights[client] for client in recording.contributors)
    if record.total is None or not weight:
        raise RoundAborted(record.abort or "Every client with data was rejected.", recording)
    return Outcome(setting.ring.signed(record.total) / weight * recording.steps, recording)


@dataclass(frozen=True, eq=False)
class _Protocol:
    """A scheme's `play`, as a key for what is known of it, even if an option is a list."""

    scheme: WireScheme

    def __call__(self, wire: Wire) -> Any:
        return self.scheme.play(wire)

    def __hash__(self) -> int:
        return id(self.scheme)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Protocol) and other.scheme is self.scheme


@dataclass(frozen=True)
class _FullCohort(Aggregator):
    """For the same-sum game: a protocol's thresholds mean nothing among fewer clients."""

    scheme: WireScheme
    clients: int

    @property
    def traits(self) -> Traits:
        return self.scheme.traits

    def check(self, clients: int, dimension: int) -> None:
        if clients < self.clients:
            raise InputError(f"The game needs {self.clients} clients.")
        self.scheme.check(clients, dimension)

    def run_round(self, round: Round) -> Outcome:
        return outcome_of(replace(self.scheme.record(round), search=False))


class _FewClients(_FullCohort):
    slow: ClassVar[bool] = True
