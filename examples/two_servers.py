"""A scheme with a transcript of its own. Its config is scheme/two_servers.yaml."""

from dataclasses import dataclass

import numpy as np

import secagg_bench as sb

WORD = 2**64


@dataclass(frozen=True)
class Shares(sb.Transcript):
    """Each client sent one share to each server, and the second passed its total to the first."""

    contributors: tuple[int, ...]
    first: np.ndarray  # (contributors, d) words, which wrap round
    second: np.ndarray
    weights: np.ndarray  # (contributors,)
    step: float

    def mean(self, rows):
        total = (self.first[rows] + self.second[rows]).sum(axis=0)
        return total.view(np.int64) * self.step / self.weights[rows].sum()

    def cost(self, snr_db):
        return sb.Cost.of_bytes([2 * row.nbytes for row in self.first], snr_db)

    def view(self, access, rng):
        rounding = (self.step / self.weights.mean()) ** 2 / 12
        if isinstance(access, sb.Outsider):  # it hears both links
            rows = np.flatnonzero(self.weights)
            means = {(self.contributors[row],): self.mean([row]) for row in rows}
            return sb.Sums(np.stack([self.first, self.second]), means, noise_variance=rounding)
        held = np.vstack([self.first, self.second.sum(axis=0)])
        return sb.Sums(held, {self.contributors: self.mean(slice(None))}, noise_variance=rounding)


@dataclass(frozen=True, kw_only=True)
class TwoServers(sb.Aggregator):
    """Each client splits its update into two random shares, for servers that do not collude."""

    step: float = 1e-9

    def run_round(self, round):
        senders = round.senders()
        weights = round.weights[senders]
        levels = np.rint(round.updates[senders] * weights[:, None] / self.step)
        if np.abs(levels).sum(axis=0).max() >= WORD / 2:
            raise sb.InputError(f"The sum overflows at step={self.step:g}. Raise it.")
        first = round.rng("shares").integers(WORD, size=levels.shape, dtype=np.uint64)
        second = levels.astype(np.int64).view(np.uint64) - first
        shares = Shares(tuple(senders), first, second, weights, self.step)
        return sb.Outcome(shares.mean(slice(None)), shares)
