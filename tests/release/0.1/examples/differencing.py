"""An attack. Its config is attack/differencing.yaml."""

from dataclasses import dataclass

import secagg_bench as sb


@dataclass(frozen=True, kw_only=True)
class Differencing(sb.Attack):
    """A server that repeats a round without one client, whose update is the difference."""

    victim: int = 0

    def targets(self, clients):
        if not 0 <= self.victim < clients:
            raise sb.InputError(f"victim must be from 0 to {clients - 1}, not {self.victim}.")
        return [self.victim]

    def plan(self, public, rng):
        others = tuple(client for client in range(public.clients) if client != self.victim)
        # The base class stacks both rounds' equations, solves them and recovers the images.
        return [sb.Plan(), sb.Plan(participants=others)]
