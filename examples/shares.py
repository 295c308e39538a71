"""A protocol on the wire. Its config is scheme/shares.yaml."""

from dataclasses import dataclass

import secagg_bench as sb


@dataclass(frozen=True, kw_only=True)
class Shares(sb.WireScheme):
    """Each client splits its update into two random shares, for servers that do not collude."""

    def play(self, wire):
        ring, first, second = wire.ring, 0, 0
        for i in wire.senders:
            share = ring.random(wire.coins(i), wire.dimension)
            first = ring.add(first, wire.send(i, "server", ring.subtract(wire.input(i), share)))
            second = ring.add(second, wire.send(i, "helper", share))
        return ring.add(first, wire.send("helper", "server", second))
