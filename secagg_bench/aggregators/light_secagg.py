"""LightSecAgg (So et al., MLSys 2022): masks are shared by coding, and decoded only in sum."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from secagg_bench.aggregators.privacy.guarantee import ADVERSARIES, Guarantee
from secagg_bench.aggregators.wire import WireScheme
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.base.options import option
from secagg_bench.protocol import default_threshold
from secagg_bench.wire.ring import Ring, Words
from secagg_bench.wire.wire import Wire


@dataclass(frozen=True, kw_only=True)
class LightSecAgg(WireScheme):
    """Clients share their masks by coding, so that dropouts cost nothing to recover from.

    A mask is cut into U − T pieces, and T random ones are added: a polynomial's values at the
    points 0 to U − 1. Client j's share is its value at U + j.
    """

    modulus: int = option(2**32 - 5, "Of the field: a prime, up to 2^64.")
    private_against: int | None = option(
        None, "T, the colluders who learn nothing; null is half of the clients.", at_least=0
    )
    threshold: int | None = option(
        None, "U, the answers that decode the masks; null is just over two thirds.", at_least=2
    )

    def sizes(self, clients: int) -> tuple[int, int]:
        """T and U."""
        private = clients // 2 if self.private_against is None else self.private_against
        return private, self.threshold or default_threshold(clients)

    def check(self, clients: int, dimension: int) -> None:
        private, needed = self.sizes(clients)
        if not max(private, 1) < needed <= clients:
            raise InputError(
                f"threshold={needed} must be at least 2, above private_against={private}, and at "
                f"most the {clients} clients."
            )
        if Ring(self.modulus).binary or self.modulus < needed + clients:
            raise InputError(f"modulus must be a prime of at least {needed + clients}.")

    def guarantee(self, clients: int, dimension: int) -> Guarantee:
        return Guarantee(hides_from=ADVERSARIES)

    def memory(self, clients: int, dimension: int) -> float:
        private, needed = self.sizes(clients)
        return 16.0 * clients**2 * dimension / (needed - private)

    def play(self, wire: Wire) -> Words:
        ring, clients = wire.ring, len(wire.clients)
        private, needed = self.sizes(clients)
        pieces = needed - private
        shape = needed, math.ceil(wire.dimension / pieces)

        # The upload needs no share of another's, so it leaves together with the client's own.
        values, uploads = {}, []
        for i in wire.clients:
            values[i] = ring.random(wire.coins(i), shape)
            if i in wire.senders:
                masked = ring.add(wire.input(i), values[i].ravel()[: wire.dimension])
                uploads.append(wire.send(i, "server", masked))
        encode = _lagrange(ring, range(needed), range(needed, needed + clients))
        shares = {
            (i, j): share if i == j else wire.send(i, j, share, via="server")
            for i in wire.clients
            for j, share in enumerate(ring.combine(encode, values[i]))
        }

        uploaded, answers = np.isin(wire.clients, wire.senders), {}
        for j, listed in [(j, wire.send("server", j, uploaded)) for j in wire.survivors]:
            if listed.sum() >= needed:  # or else the sum would be of too few
                held = (shares[i, j] for i in np.flatnonzero(listed).tolist())
                answers[needed + j] = wire.send(j, "server", ring.sum(held))
        if len(answers) < needed:
            raise RoundAborted(f"Only {len(wire.survivors)} clients stayed, of {needed} needed.")
        points = tuple(answers)[:needed]
        decode = _lagrange(ring, points, range(pieces))
        masks = ring.combine(decode, np.stack([answers[point] for point in points]))
        return ring.subtract(ring.sum(uploads), masks.ravel()[: wire.dimension])


@functools.lru_cache(maxsize=64)
def _lagrange(ring: Ring, known: Sequence[int], wanted: Sequence[int]) -> Words:
    """From a polynomial's values at the `known` points to those at the `wanted` ones."""

    def product(at: int, without: int) -> int:
        return math.prod(at - point for point in known if point != without)

    inverses = {point: pow(product(point, point), -1, ring.modulus) for point in known}
    return ring.of([[product(at, point) * inverses[point] for point in known] for at in wanted])
