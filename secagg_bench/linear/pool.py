"""Many rounds as one observation, at a cost that is linear in their number."""

import math
from dataclasses import replace

import numpy as np

from secagg_bench.base.arrays import Floats, Numbers
from secagg_bench.base.errors import InputError
from secagg_bench.linear.combining import fit_mismatch, fit_prior
from secagg_bench.linear.groups import estimate_groups, inseparable
from secagg_bench.linear.message_passing import Recovered
from secagg_bench.linear.observation import Observation, flat, stack
from secagg_bench.linear.subcarriers import hermitian, mix, pair, precise, solve

# The least share of an update's power by which it is taken to stray from the client's mean update.
DRIFT = 0.02
# Rounds are decoded one by one for as long as each leaves at most this share of error.
LEGIBLE = 0.1


class Pool:
    """Rounds with independent noises, over one population. Each matrix keeps at most 2M rows.

    With `drifting`, updates change between rounds, and the unknown is each client's mean update.
    """

    def __init__(self, *, drifting: bool = False) -> None:
        self._parts: list[Observation] = []
        self._drifting = self._legible = drifting
        self._drift, self._least_drift = 1.0, 0.0  # variances per entry
        self._turns: Floats = np.zeros(())  # (M,) the rounds in which each client was heard
        self._decoded = Recovered(np.zeros(()), np.zeros(()))  # summed over those rounds
        self._sums: list[list[int]] = []  # the inseparable groups of the first round

    def add(self, round: Observation) -> None:
        if len({(one.clients, one.compression.columns) for one in (round, *self._parts[:1])}) > 1:
            raise InputError("Pooled rounds need the same clients and updates of the same length.")
        if self._drifting:
            self._turns = self._turns + round.heard
            if self._legible:
                self._decode(round)
            if not self._least_drift and (power := _entry_power(round)):
                self._least_drift = DRIFT * power
                self._scale_drift(0)
            # From here on the mismatch is the drift alone, so that it can be rescaled.
            round = replace(round, noise_covariance=flat(round.disturbance), mismatch=None)
            round = self._with_drift(round, np.ones(round.clients))
        for at, part in enumerate(self._parts):
            if part.compression.same_as(round.compression) and (both := _alike(part, round)):
                self._parts[at] = stack(both)
                if self._least_drift:  # too small a drift is blown up by a nearly singular H
                    self._scale_drift(fit_mismatch(self._parts[at]))
                if len(self._parts[at].values) > 2 * round.clients:
                    self._parts[at] = reduced(self._parts[at])
                return
        self._parts.append(round)

    def observation(self) -> Observation | None:
        """The rounds so far, led by those of the matrix that tells most."""
        parts, decoded = self._parts, None
        if not parts:
            return None
        if self._drifting:
            # The mean of a client's drifts is part of its mean update, and so is no error.
            turns = np.maximum(self._turns, 1)
            parts = [self._with_drift(part, -1 / turns) for part in parts]
            if self._legible:
                variance = np.where(self._turns, self._decoded.variance / turns, np.inf)
                decoded = Recovered(self._decoded.vectors / turns[:, None], variance)
        if len(parts) > 1:
            parts = sorted(parts, key=_capacity, reverse=True)
        return replace(parts[0], others=tuple(parts[1:]), decoded=decoded)

    def _decode(self, round: Observation) -> None:
        """The mean of changing sparse updates is less sparse than each, so harder to decode."""
        heard, matrix = round.heard, round.compression
        sums = [group for group in inseparable(round, round.clients) if len(group) > 1]
        if not self._parts:
            self._sums = sums
        self._legible = matrix.rows < matrix.columns and sums == self._sums
        if self._legible:
            found = estimate_groups(round)
            vectors, variance = found.clients * heard[:, None], found.noise * heard
            self._legible = variance.mean() <= LEGIBLE * np.mean(vectors**2)
            total = self._decoded
            self._decoded = Recovered(total.vectors + vectors, total.variance + variance)

    def _scale_drift(self, factor: float) -> None:
        factor = max(factor, self._least_drift / self._drift)
        self._drift *= factor
        self._parts = [
            replace(one, mismatch=flat(factor * (one.disturbance - one.noise)))
            for one in self._parts
        ]

    def _with_drift(self, part: Observation, shares: Floats) -> Observation:
        variances = shares * self._drift * part.compression.row_power
        drift = (part.gains * variances) @ hermitian(part.gains)
        return replace(part, mismatch=flat(part.disturbance - part.noise + drift))


def reduced(observation: Observation) -> Observation:
    """A sufficient statistic of at most M rows, whose H has the same singular values.

    Rotated to H's left singular vectors, all but the first rows hold noise alone. They are dropped
    once the first are rid of the noise that they predict.
    """
    axes, sizes, _ = np.linalg.svd(observation.gains)
    # Rounding must not pile up over the rounds into an equation of its own.
    real = sizes > 1e-13 * sizes.max()
    rank = max(1, real.sum(axis=1).max())
    kept, rest = np.split(hermitian(axes), [rank], axis=1)
    mixing = kept @ observation.gains * real[:, :rank, None]
    values = precise(observation.values)
    rounding = 1e-14 * np.mean(np.abs(values) ** 2) * np.eye(len(values))
    shared = rest @ (observation.disturbance + rounding)
    weights = kept - hermitian(solve(shared @ hermitian(rest), shared @ hermitian(kept))) @ rest

    def through(covariance: Numbers) -> Numbers:
        return flat(weights @ covariance @ hermitian(weights))

    mismatch = None if observation.mismatch is None else through(observation.mismatch)
    noise = through(observation.noise)
    return Observation(mix(weights, values), flat(mixing), observation.compression, noise, mismatch)


def _alike(*both: Observation) -> list[Observation]:
    """The two in one signalling, if there is one. Real rows on a flat channel can be paired."""
    if both[0].paired == both[1].paired:
        return list(both)
    if all(one.paired or one.subcarriers == 1 for one in both):
        return [one if one.paired else replace(one, values=pair(one.values.real)) for one in both]
    return []


def _entry_power(round: Observation) -> float:
    """A client's mean square, or the most that the noise could hide."""
    heard = np.sum(np.abs(round.values) ** 2) / round.compression.rows
    noise = np.einsum("bkk->b", round.noise).real.mean()
    reach = np.sum(np.abs(round.gains) ** 2) / round.subcarriers * round.compression.row_power
    return float(max(heard - noise, heard / math.sqrt(round.compression.rows)) / (reach or 1))


def _capacity(part: Observation) -> float:
    """Twice the nats that it holds on Gaussian updates, with each equation capped at 90 dB."""
    signal = fit_prior(part).times(part.gains) @ hermitian(part.gains)
    left = (1 + 1e-9) * np.eye(len(part.values)) - solve(signal + part.disturbance, signal)
    return float(-np.linalg.slogdet(left)[1].mean() * part.compression.rows)
