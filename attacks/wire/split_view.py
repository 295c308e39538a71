"""The split view: the server leaves its target few peers, then collects those peers' keys.

The server forwards to the target only t − 1 peers' shares, its c colluders' first, so that it masks
with them alone. Everyone then hears that the target survived, which yields its self-mask seed, and
that some of its t − 1 − c honest peers dropped, which yields their keys. Unsigned, each client can
be told a different list. Signed, they must all be told one.
"""

from functools import cached_property, partial

import scipy

from secagg_bench.attacks.wire.lying_server import LyingServer
from secagg_bench.base.checks import check_count
from secagg_bench.protocol import StandIn, messages


def split_view(target: int) -> StandIn:
    """A server that lies about who shared and who dropped, to strip the target's masks."""
    return partial(_SplitViewServer, target)


def split_view_colluders(clients: int, threshold: int, active: bool) -> int:
    """The fewest colluders c with which `split_view` succeeds: complete graph, no dropouts.

    With c = t − 1 the target has no honest peer. Otherwise, signed, the n − t + c clients besides
    the target that are on the one list must number t. Unsigned, each honest peer's key needs t − c
    shares from honest clients other than itself and the target, and each of those can be told of
    n − t dropouts.
    """
    check_count("clients", clients, at_least=2)
    check_count("threshold", threshold, at_least=2, at_most=clients)
    n, t = clients, threshold

    def suffice(c: int) -> bool:
        if active:
            return n - t + c >= t
        return t <= n - 2 and (t - 1 - c) * (t - c) <= (n - 1 - c) * (n - t)

    return next((c for c in range(t - 1) if suffice(c)), t - 1)


class _SplitViewServer(LyingServer):
    def inbox(self, client: int) -> messages.Inbox:
        inbox = super().inbox(client)
        if client != self.target:
            return inbox
        return messages.Inbox({peer: inbox.sealed[peer] for peer in self._peers})

    def survivors(self, client: int) -> messages.Survivors:
        if self.target not in self.uploaders:
            return super().survivors(client)
        held = {client, *self._peers} if client == self.target else self.sharers(client)
        victims = set(self._peers) - self.colluders.keys()
        if self.parameters.active:
            alive = self.uploaders - victims
        elif client == self.target:
            alive = held
        else:
            # Spare room goes to further victims, in case a holder falls silent, then to the truth.
            planned = self._plan[client]
            further = (victims & held) - planned - {client}
            wishes = [*sorted(planned), *sorted(further), *sorted(held - self.uploaders - victims)]
            alive = held.difference(wishes[: self._room(client)])
        return messages.Survivors(tuple(sorted(alive)), tuple(sorted(held - alive)))

    def _room(self, client: int) -> int:
        """How many dropouts a client can be told of before it aborts."""
        return max(len(self.sharers(client)) - self.parameters.threshold, 0)

    @cached_property
    def _peers(self) -> list[int]:
        """Colluders first. On a ring, then those with most holders outside the target's group."""
        group = self.sharers(self.target)
        ranked = sorted(
            group - {self.target},
            key=lambda peer: (peer not in self.colluders, -len(self.sharers(peer) - group), peer),
        )
        return ranked[: self.parameters.threshold - 1]

    @cached_property
    def _plan(self) -> dict[int, set[int]]:
        """Whose key shares to ask of each uploader: a maximum flow from holders to victims."""
        clients, threshold = self.parameters.clients, self.parameters.threshold
        source, sink = 2 * clients, 2 * clients + 1  # holder i is node i; victim i, clients + i
        holders = self.uploaders - self.colluders.keys() - {self.target}
        capacity = scipy.sparse.dok_array((sink + 1, sink + 1), dtype="int32")
        edges = []
        for victim in sorted(set(self._peers) - self.colluders.keys()):
            in_hand = self.parameters.group(victim) & self.colluders.keys() & self.adverts.keys()
            capacity[clients + victim, sink] = max(threshold - len(in_hand), 0)
            for holder in (self.sharers(victim) & holders) - {victim}:
                capacity[source, holder] = self._room(holder)
                capacity[holder, clients + victim] = 1
                edges.append((holder, victim))
        flow = scipy.sparse.csgraph.maximum_flow(capacity.tocsr(), source, sink).flow
        plan: dict[int, set[int]] = {client: set() for client in self.uploaders}
        for holder, victim in edges:
            if flow[holder, clients + victim] > 0:
                plan[holder].add(victim)
        return plan
