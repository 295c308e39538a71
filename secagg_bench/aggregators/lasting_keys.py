"""Pair masks from keys that are agreed once, as Fed-BioMed deploys them."""

from dataclasses import dataclass

from secagg_bench.aggregators.privacy.guarantee import ADVERSARIES, Guarantee
from secagg_bench.aggregators.wire import WireScheme
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.base.options import option
from secagg_bench.wire.ring import Words
from secagg_bench.wire.wire import Wire

KEY_BYTES = 32


@dataclass(frozen=True, kw_only=True)
class LastingKeys(WireScheme):
    """Pair keys are agreed once, and a counter gives each round's masks. A dropout loses the round.

    A client sends one message a round: y = x + Σ±PRG(PRF(pair key, counter)).
    """

    modulus: int = option(2**64, "Of the words: a power of two or a prime, up to 2^64.")
    restart_every: int | None = option(
        None, "Rounds after which the server's counter starts again; null is never.", at_least=1
    )
    check_counter: bool = option(True, "Clients refuse a counter that is not above their last.")

    def check(self, clients: int, dimension: int) -> None:
        if clients < 2:
            raise InputError("Pair masks need at least 2 clients.")

    def guarantee(self, clients: int, dimension: int) -> Guarantee:
        return Guarantee(hides_from=ADVERSARIES)

    def play(self, wire: Wire) -> Words:
        ring, last, uploads = wire.ring, wire.state, []
        counter = wire.index % self.restart_every if self.restart_every else wire.index
        for i in wire.senders:
            if (who := wire.identities[i]) not in last:  # the server passes its public key on
                wire.send(i, "server", wire.coins(i, lasting=True).bytes(KEY_BYTES), setup=True)
            elif self.check_counter and counter <= last[who]:
                raise RoundAborted(f"Client {who} refused the counter {counter}: it is not new.")
            last[who] = counter

            masked = wire.input(i)
            for j in wire.clients:
                if j != i:
                    coins = wire.coins(i, j, label=str(counter), lasting=True)
                    apply = ring.add if i < j else ring.subtract
                    masked = apply(masked, ring.random(coins, wire.dimension))
            uploads.append(wire.send(i, "server", masked))
        if len(uploads) < len(wire.clients):
            raise RoundAborted("A client dropped out, and nobody may reveal its lasting keys.")
        return ring.sum(uploads)
