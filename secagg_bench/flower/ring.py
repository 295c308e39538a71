"""How likely a round on Flower's shuffled ring is to fail, or to expose a client.

Given numbers of clients are corrupt, or drop out once they have shared their keys. The corrupt
stay. A round fails if some group keeps fewer survivors than the threshold. A client is exposed if
it is honest, survives and has a threshold of corrupt neighbours. The graph splits if the honest
survivors are not connected, or fewer than two: the server then has a sum over only some of them.
Flower's masks have seeds of 32 bits, so an honest survivor with at most two honest survivors among
its neighbours is exposed too, to a search over seeds.
"""

import bisect
import math
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.base.arrays import Flags, Integers
from secagg_bench.flower.settings import Graph

SEARCHABLE = 2  # masks: meeting in the middle finds two seeds in about the time of one
MOST_SHARES = 2001  # that the search tries before the complete graph
SIMULATED_CLIENTS, MOST_RINGS, FEWEST_RINGS = 2_000_000, 20_000, 200


@dataclass(frozen=True)
class Ring:
    graph: Graph
    corrupt: int
    dropped: int

    @property
    def honest(self) -> int:
        return self.graph.clients - self.corrupt - self.dropped

    def failure(self) -> float:
        """An upper bound, which is exact on the complete graph."""
        graph = self.graph
        if graph.fault:
            return 1.0
        return _crowded(graph, self.dropped, graph.group - graph.threshold + 1)

    def exposure(self) -> float:
        """An upper bound, which is exact on the complete graph."""
        if self.graph.fault:
            return 0.0  # nobody gets as far as an upload
        return min(self._split() + self._rebuilt() + self.searchable(), 1.0)

    def searchable(self) -> float:
        """The expected number of honest survivors that are left with too few masks."""
        others, peers, allies = self.graph.clients - 1, self.graph.group - 1, self.honest - 1
        return self.honest * sum(
            math.exp(
                _log_comb(allies, masks)
                + _log_comb(others - allies, peers - masks)
                - _log_comb(others, peers)
            )
            for masks in range(SEARCHABLE + 1)
        )

    def simulate(self) -> tuple[float, float] | None:
        """The two chances over seeded shuffles, or None if the ring is too large for enough."""
        clients = self.graph.clients
        rings = min(SIMULATED_CLIENTS // clients, MOST_RINGS)
        if rings < FEWEST_RINGS or self.graph.fault:
            return None
        ranks = np.random.default_rng(0).permuted(np.tile(np.arange(clients), (rings, 1)), axis=1)
        corrupt, dropped = ranks < self.corrupt, ranks >= clients - self.dropped
        failed, exposed = outcomes(self.graph, corrupt, dropped)
        exposed |= searched(self.graph, ~(corrupt | dropped))
        return float(failed.mean()), float(exposed.mean())

    def _split(self) -> float:
        """The expected number of pairs of gaps, between honest survivors, that no link spans."""
        clients, reach, honest = self.graph.clients, self.graph.group // 2, self.honest
        if honest < 2:
            return 1.0
        ways = _log_comb(clients - 1 - 2 * reach, honest - 1) - _log_comb(clients - 1, honest - 1)
        return math.comb(honest, 2) * math.exp(ways)

    def _rebuilt(self) -> float:
        """The less of a union bound over clients, and of the bound on any group."""
        others, peers = self.graph.clients - 1, self.graph.group - 1
        tail = 0.0
        fewest = max(self.graph.threshold, peers + self.corrupt - others)
        for count in range(fewest, min(peers, self.corrupt) + 1):
            ways = _log_comb(self.corrupt, count) + _log_comb(others - self.corrupt, peers - count)
            term = math.exp(ways - _log_comb(others, peers))
            tail += term
            if term <= 1e-16 * tail and count * others > peers * self.corrupt:  # past the mean
                break
        return min(self.honest * tail, _crowded(self.graph, self.corrupt, self.graph.threshold))


def outcomes(graph: Graph, corrupt: Flags, dropped: Flags) -> tuple[Flags, Flags]:
    """Whether each of (rings, clients), in ring order, fails; and whether it exposes or splits."""
    honest, reach = ~(corrupt | dropped), graph.group // 2
    failed = _window(~dropped, -reach, graph.group).min(axis=1) < graph.threshold
    rebuilt = honest & (_window(corrupt, -reach, graph.group) >= graph.threshold)
    cuts = honest & (_window(honest, 1, reach) == 0)
    return failed, rebuilt.any(axis=1) | (cuts.sum(axis=1) > 1) | (honest.sum(axis=1) < 2)


def searched(graph: Graph, honest: Flags) -> Flags:
    """Whether each ring leaves some honest survivor with masks that a search would find."""
    masks = _window(honest, -(graph.group // 2), graph.group) - 1
    return np.asarray((honest & (masks <= SEARCHABLE)).any(axis=1))


def cheapest(ring: Ring, max_failure: float, max_exposure: float) -> Graph | None:
    """The fewest shares, and then the least threshold, that keep both bounds within the limits."""
    clients = ring.graph.clients
    for shares in (*range(3, min(clients, MOST_SHARES + 1), 2), clients):

        def at(threshold: int, shares: int = shares) -> Ring:
            return replace(ring, graph=Graph(clients, shares, threshold))

        thresholds = range(2, shares + 1)
        finishing = thresholds[
            : bisect.bisect_left(thresholds, True, key=lambda t: at(t).failure() > max_failure)
        ]
        if finishing and at(finishing[-1]).exposure() <= max_exposure:
            least = bisect.bisect_left(
                finishing, True, key=lambda t: at(t).exposure() <= max_exposure
            )
            return Graph(clients, shares, finishing[least])
    return None


def _crowded(graph: Graph, marked: int, count: int) -> float:
    """A bound on the chance that some group holds `count` of the `marked` clients.

    It is certain if the average group does. If not, some group holds fewer, so going round the
    ring the number must rise to `count` somewhere. This is the expected number of such rises.
    """
    clients, group = graph.clients, graph.group
    if marked * group > (count - 1) * clients:
        return 1.0
    ways = _log_comb(group - 1, count - 1) + _log_comb(clients - group - 1, marked - count)
    return min(clients * math.exp(ways - _log_comb(clients, marked)), 1.0)


def _log_comb(total: int, chosen: int) -> float:
    if not 0 <= chosen <= total:
        return -math.inf
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def _window(flags: Flags, start: int, width: int) -> Integers:
    """For each place on the rings, the flags among `width` places from `start` places on."""
    turned = np.roll(flags, -start, axis=1)
    padded = np.hstack([np.zeros_like(turned[:, :1]), turned, turned[:, : width - 1]])
    sums = np.cumsum(padded, axis=1, dtype=np.int32)
    return np.asarray(sums[:, width:] - sums[:, :-width])
