"""The classes from which users write analogue schemes. Their hooks are a step and a coding."""

import math
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Disclosure, Outcome, Round
from secagg_bench.aggregators.carriers.air import Air, Coding
from secagg_bench.aggregators.carriers.codings import KeyedRadio
from secagg_bench.aggregators.carriers.pair_keys import PairKeys
from secagg_bench.aggregators.composed import Composed, Parts
from secagg_bench.aggregators.steps.base import Onward, Step, Uploads
from secagg_bench.aggregators.steps.compress import Compressing
from secagg_bench.aggregators.steps.shaping import Sparsify
from secagg_bench.base.arrays import Floats
from secagg_bench.linear.compression import Compression
from secagg_bench.linear.sparsify import sparsify
from secagg_bench.ota.air import Radio


@dataclass(frozen=True, kw_only=True)
class OverTheAir(Compressing, Radio, Coding, Composed):
    """Clients compress their largest entries with one shared matrix, W*, built to decode well.

    It is (11) of the paper, arXiv 2211.14115, and W* is a tight frame of low coherence.
    A new analogue scheme overrides any of a round's steps: `shape`, `modulate` and `precode` at the
    clients, and `receive` and `decode` at the server.
    """

    def compose(self) -> Parts:
        return Parts((_Modulate(self),), Air(self, self))

    def shape(self, updates: Floats) -> Floats:
        """What the clients mean to send, (clients, d): their sparsified updates."""
        return sparsify(updates, keep=self.keep, delta=self.delta)

    def modulate(self, sent: Floats, matrix: Compression, round: Round) -> tuple[Floats, Floats]:
        """Each client's symbols, (clients, s), and the variance of the noise in each row."""
        return matrix.apply(sent), np.zeros(len(sent))

    def power_bound(self, clients: int, dimension: int) -> float | None:
        """A public limit on the mean square of a client's symbols before its noise, if any.

        A private scheme needs one, or else the gains and noise levels follow the data.
        """
        return None


@dataclass(frozen=True, kw_only=True)
class KeyedOverTheAir(KeyedRadio, OverTheAir):
    """For schemes whose clients add masks from `pair_keys`, which cancel under equal gains."""

    def check_sum(self, clients: int) -> None:
        PairKeys.parameters(clients, self.threshold)

    def pair_keys(self, round: Round) -> PairKeys:
        return PairKeys(round, self.threshold)


@dataclass(frozen=True)
class _Modulate(Step):
    scheme: OverTheAir

    def disclose(self, told: Disclosure) -> Disclosure:
        return Sparsify(self.scheme.keep, self.scheme.delta).disclose(told)

    def run(self, uploads: Uploads, round: Round, onward: Onward) -> Outcome:
        sent = self.scheme.shape(uploads.sent)
        matrix, power = self.scheme.operator(sent.shape[1]), self.scheme.power_bound(*sent.shape)
        symbols, variances = self.scheme.modulate(sent, matrix, round)
        made = Uploads(sent, symbols, matrix, self.scheme.decode, noise=np.asarray(variances))
        if power is not None:
            return onward(replace(made, norm_bound=math.sqrt(power * matrix.rows)), round)
        return onward(replace(made, noise_ratio=self._noise_ratio(made, round)), round)

    def _noise_ratio(self, made: Uploads, round: Round) -> float | None:
        """Noise over signal power, as anyone finds it by running `modulate` on inputs of its own.

        It is 0 if the noise does not follow the data, and None if no one ratio describes it. An
        estimate by a wrong law would weaken the attacks, so receivers are then told the truth.
        """
        sent, matrix, variances = made.sent, made.matrix, made.noise
        if not np.any(variances):
            return 0.0
        probe = np.random.default_rng(0).standard_normal(sent.shape, np.float32)
        rehearsal = replace(round, updates=probe, seed=0, state={})
        found = self.scheme.modulate(probe, matrix, rehearsal)[1]
        if np.array_equal(found, variances):
            return 0.0
        per_square = float(np.mean(found / np.vecdot(probe, probe)))
        expected = per_square * np.einsum("md,md->m", sent, sent, dtype=float)
        fits = np.all((variances <= 2 * expected) & (expected <= 2 * variances))
        return per_square / matrix.entry_power if fits else None
