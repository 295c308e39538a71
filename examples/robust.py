"""A client step, a server rule and a poisoner. Each works with every carrier."""

from dataclasses import dataclass

import numpy as np

import secagg_bench as sb


@dataclass(frozen=True)
class Rounding(sb.ClientStep):
    """Each client rounds its entries up or down at random, to a multiple of `step`."""

    step: float = 0.001

    def apply(self, updates, round):
        dither = round.rng("rounding").random(updates.shape)
        return self.step * np.floor(updates / self.step + dither)


@dataclass(frozen=True)
class Shortest(sb.ServerRule):
    """The server drops as many of the longest means as there may be poisoners."""

    def combine(self, groups):
        by_length = np.argsort(np.linalg.norm(groups.means, axis=1))
        kept = by_length[: len(by_length) - groups.poisoners]
        return np.average(groups.means[kept], axis=0, weights=groups.weights[kept])


class Lowest(sb.Poisoner):
    """Sends the least that any honest client has in each entry."""

    def forge(self, known):
        return known.honest.min(axis=0)
