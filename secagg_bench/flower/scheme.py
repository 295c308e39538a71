"""The scheme. Like a plug-in, it needs nothing of the loop but `sb.Round` and `sb.Outcome`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Outcome, Round
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.flower import library
from secagg_bench.flower.ring import Ring
from secagg_bench.flower.settings import COPIES, Losses, Settings, are_copies

if TYPE_CHECKING:
    from secagg_bench.flower.driver import Exchange

COARSE = 0.01  # rounding noise, over the energy of the mean
RISKY = 0.001  # a chance of exposure that a few trials would miss
OUTSIDE = "This server {}, which is outside the semi-honest threat model that Flower assumes."


@dataclass(frozen=True, kw_only=True)
class Flower(Settings, Aggregator):
    """Flower's own SecAggPlusWorkflow and secaggplus_mod, which assume a semi-honest server."""

    packages: ClassVar[tuple[str, ...]] = ("flwr",)
    slow: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        # Stored runs and results.csv could not tell it from the integer.
        if isinstance(shares := self.num_shares, float) and shares > 1 and shares.is_integer():
            raise InputError(
                f"Flower reads the float num_shares={shares} as {shares:g} times the clients. "
                f"Write {shares:.0f} for a number of shares, or 1.0 for all clients."
            )

    def check(self, clients: int, dimension: int) -> None:
        library.load()
        if clients < 2:
            raise InputError("Flower needs at least 2 clients in a round.")

    def memory(self, clients: int, dimension: int) -> float:
        """Uploads are int64, and each is held as bytes, as a message and parsed."""
        return 32.0 * clients * dimension

    def miniature(self, weights: Floats) -> Flower:
        """The game tests the masks, at the real precision. The ring is judged at its real size."""
        return replace(
            self,
            num_shares=1.0,
            reconstruction_threshold=1.0,
            max_weight=self.max_weight / float(weights.mean()),
        )

    def run_round(self, round: Round) -> Outcome:
        version = library.load()
        from secagg_bench.flower import driver, lies
        from secagg_bench.flower.transcript import FlowerIntercept, FlowerMessages

        if not np.array_equal(round.weights, np.rint(round.weights)):
            raise InputError("Flower weighs clients by whole numbers. Pass sample counts.")
        cuts = np.cumsum([size for _, size in round.tensors][:-1], dtype=int)

        def layers(client: int) -> list[Floats]:
            update = round.updates[client]
            sent = update if round.base is None else update + round.base.astype(update.dtype)
            return np.split(sent, cuts)

        tap = driver.Tap()
        if round.stand_in:
            tap = lies.act_out(round.stand_in, len(round.updates), round.rng("lie"))
        exchange = driver.play(
            self,
            layers,
            [int(count) for count in round.weights],
            round.dropouts,
            round.rng("flower"),
            round.colluders,
            tap,
            record=round.record or round.stand_in is not None,
        )
        senders, mean = exchange.uploaders, exchange.mean
        if round.stand_in:  # its lies may have spoilt Flower's sum, so it makes its own
            means = FlowerIntercept(exchange.packets, None, exchange.secrets, tap.keys).means
            senders = sorted(client for group in means for client in group)
            weights = [round.weights[list(group)].sum() for group in means]
            mean = np.average([*means.values()], axis=0, weights=weights) if means else None

        counts = round.weights[senders]
        weight = self.levels(counts).sum() / self.quantization_range
        notes, columns = [*self._scope(round, version)], {"refusals": len(exchange.refusals)}
        if weight:
            losses = self.losses(round.updates[senders], round.base, counts)
            notes = [*self._errors(losses, round.weights), *notes]
            step = self.step * len(senders) / weight
            columns |= {"saturated": losses.clipped, "quantisation_step": step}
        noise = self.variance() * len(senders) / weight**2 if weight else 0.0
        messages = FlowerMessages(
            tuple(senders), exchange, round.base, tap.keys, columns, notes, noise
        )
        if mean is None or not np.isfinite(mean).all():
            cause = self._cause(round, exchange)
            raise RoundAborted(cause, replace(messages, notes=[cause, *notes]))
        return Outcome(mean if round.base is None else mean - round.base, messages)

    def _scope(self, round: Round, version: str) -> Iterator[str]:
        """What a verdict on this round does and does not say of Flower."""
        from secagg_bench.flower.unmask import folds_seeds

        if not library.is_tested(version):
            yield f"Flower {version} is untested here; {' and '.join(library.TESTED)} are tested."
        if are_copies(round.updates):
            yield COPIES
        if round.stand_in:
            yield OUTSIDE.format("lies to its clients")
        if round.false_models:
            yield OUTSIDE.format("sends models of its own making")
        if folds_seeds() and round.record:
            yield (
                f"Flower {version} draws each mask from a Mersenne Twister with a seed of 32 bits. "
                "No attack here searches those seeds."
            )
        clients, dropped = len(round.updates), len(round.updates) - len(round.present())
        ring = Ring(self.graph(clients), len(round.colluders), dropped)
        if round.record and ring.graph.group < clients and ring.exposure() > RISKY:
            yield (
                "With these colluders and dropouts, some orders of Flower's ring expose a client. "
                "A few trials may miss them: check-parameters gives the chance."
            )

    def _errors(self, losses: Losses, counts: Floats) -> Iterator[str]:
        if losses.wrapped:
            yield (
                "Flower's mean is wrong, because its integers wrapped round. Lower "
                "quantization_range, and keep sample counts within max_weight."
            )
        if losses.clipped:
            yield (
                "Flower's mean is wrong where it cut values to clipping_range, which it does "
                "silently. Raise that or max_weight."
            )
        if losses.rounding > COARSE * losses.signal:
            yield (
                "Flower's rounding spoils over 1% of the mean's energy. Lower max_weight to the "
                "largest sample count, or lower clipping_range."
            )
        if (counts == 1).all() and self.max_weight > 1:
            yield (
                "Each client told Flower that it has one sample, which coarsens the rounding and "
                "may blunt attacks. Give sample counts, or set scheme.max_weight=1."
            )

    def _cause(self, round: Round, exchange: Exchange) -> str:
        if exchange.mean is not None:
            return (
                "Flower's mean is not finite, because the sum of the weights rounded or wrapped to "
                "zero. check-parameters says which."
            )
        graph = self.graph(len(round.updates))
        if graph.fault:
            why = graph.fault
        elif {"advertise_keys", "share_keys"} & set(round.dropouts.values()):
            why = "It cannot recover from a client that drops out before it has shared its keys."
        elif round.dropouts or round.stand_in:
            why = f"Some group of {graph.group} had fewer than {graph.threshold} clients left."
        else:
            why = ""
        said = dict.fromkeys(filter(None, [*exchange.refusals.values(), exchange.complaint]))
        return f"Flower halted at its stage {exchange.stage} ({'; '.join(said)}). {why}".strip()
