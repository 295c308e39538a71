"""A digital scheme. Its config is scheme/quantised.yaml."""

from dataclasses import dataclass

import numpy as np

import secagg_bench as sb


@dataclass(frozen=True, kw_only=True)
class Quantised(sb.Aggregator):
    """Each client rounds its entries up or down at random to a few bits, and uploads them."""

    bits: int = 4

    def __post_init__(self):
        if not 2 <= self.bits <= 24:
            raise sb.InputError(f"bits must be from 2 to 24, not {self.bits}.")

    def run_round(self, round):
        senders = round.senders()  # without the dropouts
        updates = round.updates[senders]
        largest = np.abs(updates).max(axis=1, keepdims=True)
        step = np.where(largest > 0, largest, 1) / (2 ** (self.bits - 1) - 1)
        uploads = step * np.floor(updates / step + round.rng("rounding").random(updates.shape))
        # Attacks read the uploads in the update's units and allow for the noise; bits set the cost.
        noise = float(np.mean((uploads - updates) ** 2))
        transcript = sb.ClearUploads(tuple(senders), uploads, noise_variance=noise, bits=self.bits)
        return sb.Outcome(round.mean_of(uploads, senders), transcript)
