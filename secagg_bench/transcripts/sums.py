"""A digital view: some numbers, and the sums over groups of clients that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from secagg_bench.base.arrays import Floats, rows_of
from secagg_bench.linear.compression import Compression, Identity
from secagg_bench.linear.observation import Observation
from secagg_bench.transcripts.base import Heard, View

NO_SUM = "The attacker can unmask no sum that holds an honest client."


@dataclass(frozen=True)
class Sums(Heard):
    """`means` maps each group of clients, or single client, to its weighted mean."""

    numbers: Floats  # all that it holds, in any shape
    means: Mapping[tuple[int, ...], Floats]  # each (s,), in the units of the update
    compression: Compression | None = None  # the matrix applied first, if any
    noise_variance: float = 0.0  # of what each client added to each entry

    def raw(self) -> Floats:
        return np.asarray(self.numbers).ravel()  # whole words keep all their bits

    def linear(self, view: View) -> Observation | str:
        """One row per group with an honest member, less what the colluders sent.

        Their noise is still in it. They know it, so it counts as a mismatch and gives no privacy.
        """
        matrix = self.compression or Identity(view.dimension)
        values, mixing, left = [], [], []
        for group, mean in self.means.items():
            shares = np.zeros(len(view.clients))
            shares[list(group)] = view.weights[list(group)] if len(group) > 1 else 1
            known = [client for client in group if client in view.own_sent]
            total, own = shares.sum(), shares[known]
            shares[known] = 0
            if not shares.any():
                continue
            if known:
                theirs = own @ matrix.apply(np.stack([view.own_sent[client] for client in known]))
                mean = (mean * total - theirs) / shares.sum()
            values.append(mean)
            mixing.append(shares / shares.sum())
            left.append(np.bincount(np.array(known, int), own, len(shares)) / shares.sum())
        if not values:
            return NO_SUM
        rows = np.stack(mixing)
        stacked = np.stack(values) if len(values) > 1 else rows_of(np.asarray(values[0])[None], [0])
        noise, theirs = (self.noise_variance * one @ one.T for one in (rows, np.stack(left)))
        return Observation(stacked, rows, matrix, noise, theirs if theirs.any() else None)

    def information(self, model: Observation) -> Floats:
        return model.information()
