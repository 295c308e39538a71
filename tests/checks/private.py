"""Plug-ins that claim ε = 1 for updates of norm 1: some truly, and some not."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import secagg_bench as sb
from tests.checks.schemes import Words
from tests.wire.helpers import mask

SIGMA = 3.7307  # for ε = 1 at δ = 10⁻⁵, by Balle and Wang's analytic Gaussian mechanism
STEP = 2.0**-20


def clipped(updates):
    return updates / np.maximum(np.linalg.norm(updates, axis=1, keepdims=True), 1)


def gaussian(round, shape, deviation=SIGMA):
    return round.rng("noise").normal(0, deviation, shape)


@dataclass(frozen=True, kw_only=True)
class Claim:
    turns: int = 1
    hides_from: tuple = ()
    trusts: str = ""
    sensitivity: float | None = 1.0

    def guarantee(self, clients, dimension):
        fields = {name: getattr(self, name) for name in Claim.__annotations__}
        return sb.Guarantee(epsilon=1, **fields)


@dataclass(frozen=True, kw_only=True)
class Local(Claim, sb.Aggregator):
    noise: Callable = gaussian
    clip: Callable = clipped
    declared: float = SIGMA

    def run_round(self, round):
        senders, sent = round.senders(), self.clip(round.updates)
        uploads = (sent + self.noise(round, sent.shape))[senders]
        told = sb.ClearUploads(tuple(senders), uploads, noise_variance=self.declared**2)
        return sb.Outcome(round.mean_of(uploads, senders), told, sent)


@dataclass(frozen=True, kw_only=True)
class Central(Claim, sb.Aggregator):
    deviation: float = SIGMA
    trusts: str = "the server"

    def run_round(self, round):
        senders, sent = round.senders(), clipped(round.updates)
        share = round.weights[senders].max() / round.weights[senders].sum()
        mean = round.mean_of(sent[senders], senders)
        mean += gaussian(round, mean.shape, self.deviation * share)
        return sb.Outcome(mean, sb.ClearUploads(tuple(senders), sent[senders]), sent)


@dataclass(frozen=True)
class NoisyWords(Words):
    variance: float = 0.0

    def view(self, access, rng):
        return sb.Sums(self.numbers, {self.contributors: self.mean}, None, self.variance)


@dataclass(frozen=True, kw_only=True)
class Shared(Claim, sb.Aggregator):
    """Shares of the noise under a helper's masks."""

    flaw: str = ""

    def run_round(self, round):
        senders, sent = round.senders(), clipped(round.updates)
        weights = round.weights[senders]
        count = len(sent) if self.flaw == "counts dropouts" else len(senders)
        deviation = SIGMA * weights.max() / np.sqrt(np.mean(weights**2) * count)
        noise = gaussian(round, sent[senders].shape, deviation)
        uploads = sent[senders] + noise * (self.flaw != "added by the server")
        masks = round.rng("masks").integers(2**32, size=uploads.shape)
        words = np.rint(uploads * weights[:, None] / STEP).astype(np.int64) + masks
        norms = np.linalg.norm(sent, axis=1) * (self.flaw == "norms")
        numbers = np.append(np.vstack([words, masks.sum(axis=0)]) % 2**32, norms)
        mean = round.mean_of(sent[senders] + noise, senders)
        return sb.Outcome(mean, NoisyWords(tuple(senders), numbers, mean, deviation**2), sent)


@dataclass(frozen=True, kw_only=True)
class Air(sb.OverTheAir):
    keep: float = 1.0
    compression: float = 1.0
    share: float = 1.0  # of the declared deviation that is really added

    def guarantee(self, clients, dimension):
        return sb.Guarantee(epsilon=1, sensitivity=dimension**0.5)  # a column's norm

    def shape(self, updates):
        return clipped(updates)

    def power_bound(self, clients, dimension):
        return 1.0

    def modulate(self, sent, matrix, round):
        symbols = matrix.apply(sent)
        deviation = SIGMA * sent.shape[1] ** 0.5
        noise = gaussian(round, symbols.shape, deviation * self.share)
        return symbols + noise, np.full(len(sent), deviation**2)


@dataclass(frozen=True, kw_only=True)
class OnWire(Claim, sb.WireScheme):
    """Each sender adds a share of the noise, from `coins(wire, i)`, under a helper's mask."""

    hides_from: tuple = ("server",)
    clip_norm: float | None = 1.0
    coins: Callable = lambda wire, i: wire.coins(i)
    share: float = 1.0
    masked: bool = True
    beside: Callable = lambda wire, i, noise: None

    def play(self, wire):
        ring, total, masks = wire.ring, 0, np.zeros(wire.dimension, np.uint64)
        deviation = self.share * SIGMA * max(wire.weights) / wire.step
        deviation /= np.sqrt(len(wire.senders) if self.masked else 1)
        for i in wire.senders:
            noise = np.rint(self.coins(wire, i).normal(0, deviation, wire.dimension))
            own = mask(wire, i, "helper") if self.masked else 0
            noise, masks = ring.of(noise.astype(np.int64)), ring.add(masks, own)
            total = ring.add(total, wire.send(i, "server", ring.sum([wire.input(i), noise, own])))
            self.beside(wire, i, noise)
        return ring.subtract(total, wire.send("helper", "server", masks))


def short_seed(wire, i):
    return np.random.default_rng([i, wire.send(i, "server", wire.coins(i).integers(10**6))])


def but_for_one(round, shape):
    return gaussian(round, shape) * (np.arange(shape[1]) != 17)


TRUE = {
    "local": Local(),
    "local_twice": Local(noise=lambda r, s: gaussian(r, s, 2 * SIGMA), declared=2 * SIGMA, turns=4),
    "shared": Shared(hides_from=("server",)),
    "in_the_air": Air(),
    "on_the_wire": OnWire(),
    "local_on_the_wire": OnWire(masked=False, hides_from=()),
}
NO_NOISE, MORE = "no noise that is secret|no secret noise covers", r"replays give ε = 1\.[1-4]"
FALSE = {
    "too_little": (Local(noise=lambda r, s: gaussian(r, s, 3), declared=3), MORE),
    "less_than_declared": (Local(noise=lambda r, s: gaussian(r, s, 0.88 * SIGMA)), MORE),
    "more_turns": (Local(turns=2), MORE),
    "public": (Local(noise=lambda r, s: np.random.default_rng(0).normal(0, SIGMA, s)), NO_NOISE),
    "comes_back": (
        Local(noise=lambda r, s: r.state.setdefault(0, gaussian(r, s, 8)), declared=8, turns=2),
        NO_NOISE,
    ),
    "one_for_all": (Local(noise=lambda r, s: gaussian(r, s[1:])), NO_NOISE),
    "bare_entry": (Local(noise=but_for_one), "moves number 17 of the view"),
    "uniform": (Local(noise=lambda r, s: r.rng("").uniform(-6.47, 6.47, s)), "not Gaussian"),
    "clips_entries": (Local(clip=lambda x: x.clip(-1, 1)), "is not clipped to it"),
    "no_sensitivity": (Local(sensitivity=None), "names no sensitivity"),
    "central_too_little": (Central(deviation=3), MORE),
    "added_by_the_server": (Shared(flaw="added by the server"), "Less noise than the view"),
    "norms": (Shared(flaw="norms"), NO_NOISE),
    "air_too_little": (Air(share=0.2), "replays give ε = 2"),
    "wire_too_little": (OnWire(share=0.8), MORE),
    "wire_unclipped": (OnWire(clip_norm=None), "is not clipped to it"),
    "wire_servers_coins": (OnWire(coins=lambda w, i: w.coins(i, "server")), NO_NOISE),
    "wire_public_coins": (OnWire(coins=lambda w, i: w.coins(label=str(i))), NO_NOISE),
    "wire_seed_sent": (OnWire(coins=short_seed), NO_NOISE),
    "wire_noise_sent": (OnWire(beside=lambda w, i, noise: w.send(i, "server", noise)), NO_NOISE),
    "wire_lasting": (OnWire(coins=lambda w, i: w.coins(i, lasting=True), turns=2), NO_NOISE),
}
