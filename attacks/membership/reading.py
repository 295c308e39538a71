"""Any linear view, reduced to independent mixtures of whole updates under white noise."""

from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.attacks.membership.gradients import Layer
from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.linear.groups import inseparable, merged, outright
from secagg_bench.linear.observation import Observation
from secagg_bench.linear.subcarriers import hermitian, loads, mix, precise, solve, unpair

FAINT = 1e-7  # relative to the best-heard mixture, one that is left out
DOUBT = 0.02  # the least share of a decoded mixture's power that is taken for error


@dataclass(frozen=True)
class Reading:
    """values = rows·u + noise, where u_g is the sum of group g's updates, at one variance."""

    group_of: Integers  # (M,) clients that cannot be told apart share one; -1 if not heard
    rows: Floats  # (mixtures, groups), orthonormal
    spreads: Floats  # (groups,) of a member's update, relative to that of the largest client
    values: Floats  # (mixtures, d)
    noise: Floats  # (mixtures,) variances per entry
    unapplied: Floats | None = None  # (mixtures, K): large values are still the view's K rows

    def block(self, layer: Layer) -> Floats:
        """The values' part (mixtures, units, features) for one layer."""
        block = layer.block(self.values)
        return block if self.unapplied is None else np.tensordot(self.unapplied, block, 1)

    @property
    def gains(self) -> Floats:
        """(mixtures, groups) the factor on the update of each of a group's members."""
        sizes = np.bincount(self.group_of[self.group_of >= 0])
        return np.asarray(self.rows / (np.sqrt(sizes) * self.spreads))

    @property
    def shifts(self) -> Floats:
        """(groups, mixtures) the factor on a record, which weighs more in a smaller client."""
        return (self.gains * self.spreads**2).T

    @property
    def mixing(self) -> Floats:
        """(mixtures, M) the factor on each client's update."""
        return np.asarray(self.gains[:, self.group_of] * (self.group_of >= 0))


def read(
    observation: Observation, weights: Floats, power: float, estimates: Floats | None
) -> Reading:
    """`power` is a public update's mean square, and `estimates` (M, d) are a decoder's.

    Filtering for each group loses nothing on a flat real channel. On any other, what departs from
    the mean real mixture counts as noise.
    """
    lead, heard = observation.parts[0], observation.parts[0].heard
    groups = [group for group in inseparable(lead, lead.clients) if heard[group[0]]]
    group_of = np.full(lead.clients, -1)
    for at, group in enumerate(groups):
        group_of[group] = at
    spreads = np.sqrt([weights.max() / (weights[group].mean() or 1) for group in groups])
    sums, matrix = merged(lead, groups), lead.compression
    gains = sums.gains * spreads / np.sqrt([len(group) for group in groups])
    signal = power * matrix.row_power
    filters = hermitian(solve(signal * gains @ hermitian(gains) + sums.disturbance, gains))
    load = loads(sums.values.shape[1], sums.subcarriers)
    passed = filters @ gains
    steady = np.tensordot(load, passed.real, 1)
    strengths, rows = np.linalg.eigh(steady)
    kept = strengths > FAINT * strengths.max()
    undo = (rows[:, kept] / strengths[kept]).T
    filters, departure = undo @ filters, undo @ (passed - steady)
    spread = filters @ sums.disturbance @ hermitian(filters)
    spread = spread + signal * departure @ hermitian(departure)
    noise, turn = np.linalg.eigh(np.tensordot(load, spread.real, 1))
    if estimates is None and outright(lead):
        mixer = (turn.T @ filters)[0].astype(np.float32)
        return Reading(
            group_of, turn.T @ rows[:, kept].T, spreads, sums.values.real, noise.clip(0), mixer
        )
    symbols = unpair(mix(turn.T @ filters, precise(sums.values)), matrix.rows)
    reading = Reading(group_of, turn.T @ rows[:, kept].T, spreads, symbols, noise.clip(0))
    return _expanded(reading, lead, power, estimates)


def _expanded(
    compressed: Reading, lead: Observation, power: float, estimates: Floats | None
) -> Reading:
    """Undo the matrix for each mixture: by its adjoint, or by the decoder if that errs less."""
    matrix, noise = lead.compression, compressed.noise / lead.compression.row_power
    ratio = matrix.columns / matrix.rows
    held = np.mean(compressed.values**2, axis=1) / matrix.row_power - noise
    clear = held > noise
    held = np.where(clear, held, power)
    values = matrix.adjoint(compressed.values) * (ratio / matrix.row_power)
    noise = ratio * noise + (ratio - 1 if matrix.tight else ratio) * held
    if estimates is not None:
        decoded = compressed.mixing.astype(estimates.dtype) @ estimates
        # A posterior mean holds the same share of the truth as of its power.
        share = np.clip(np.mean(decoded**2, axis=1) / held, 1e-9, 1)
        errors = held * np.maximum(1 / share - 1, DOUBT)
        better = clear & (errors < noise)
        values = np.where(better[:, None], decoded / share[:, None], values)
        noise = np.where(better, errors, noise)
    return replace(compressed, values=values.astype(np.float32), noise=noise)
