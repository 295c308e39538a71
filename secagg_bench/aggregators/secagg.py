"""Pairwise-masked secure aggregation, and its variants."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Outcome, Round
from secagg_bench.base.arrays import Flags, Floats
from secagg_bench.base.checks import check_choice, check_count, check_number
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.linear.compression import Compression, Identity
from secagg_bench.protocol import (
    FixedPoint,
    Parameters,
    default_threshold,
    graph_parameters,
    run_round,
)
from secagg_bench.protocol.encoding import BeyondClip, clip_advice
from secagg_bench.protocol.graph import bearable_dropouts, share_of
from secagg_bench.protocol.keys import KEY_AGREEMENTS
from secagg_bench.protocol.shortcut import add_directly
from secagg_bench.protocol.words import Words
from secagg_bench.transcripts.messages import Messages, Summed


@dataclass(frozen=True, kw_only=True)
class SecAgg(Aggregator):
    """Secure aggregation: clients hide their updates under masks that come off only in the sum.

    It is the double masking of Bonawitz et al. (CCS 2017), on the complete graph.
    """

    threshold: int | None = None
    bits: int = 22
    clip: float | str = 8.0
    clip_margin: float = 8.0
    saturate: bool = False
    active: bool = False
    key_agreement: str = "x25519"
    bind_model: bool = False
    shortcut: bool = False

    self_mask: ClassVar[bool] = True
    sums_integers: ClassVar[bool] = True
    lean: ClassVar[bool] = True
    any_scale_defaults: ClassVar[Mapping[str, Any]] = {"clip": "auto"}

    def __post_init__(self) -> None:
        if self.threshold is not None:
            check_count("threshold", self.threshold, at_least=2)
        check_choice("key_agreement", self.key_agreement, KEY_AGREEMENTS)
        if isinstance(self.clip, str) and self.clip != "auto":
            raise InputError(f"clip must be a number or auto, not {self.clip!r}.")
        check_number("clip", self.clip_or(1), above=0, at_most=1e100)  # its square must be finite
        check_number("clip_margin", self.clip_margin, above=0, at_most=1e30)
        FixedPoint(2, 1, self.clip_or(1), self.bits)

    @property
    def needs_extremes(self) -> bool:
        return self.clip == "auto"

    def clip_or(self, automatic: float) -> float:
        return automatic if isinstance(self.clip, str) else self.clip

    def widest(self, round: Round) -> float:
        """The range of the tensor that needs the most."""
        return self.clip_or(self.clip_margin * max((peak for _, peak in round.extremes), default=1))

    def check(self, clients: int, dimension: int) -> None:
        self._parameters(FixedPoint(clients, dimension, self.clip_or(1), self.bits))

    def graph(self, clients: int) -> tuple[int | None, int]:
        """Each client's number of neighbours (None for everyone) and the threshold."""
        return None, self.threshold or default_threshold(clients)

    def cheap_twin(self, clients: int, dimension: int) -> Aggregator:
        return replace(self, shortcut=True)

    def run_round(self, round: Round) -> Outcome:
        encoding = self.encoding(round, round.updates.shape[1], self.widest(round), round.integers)
        if self.needs_extremes:
            ranges = tuple((size, self.clip_margin * peak) for size, peak in round.extremes)
            encoding = replace(encoding, ranges=ranges)
        identity = Identity(round.updates.shape[1])
        return self.secure_mean(round, round.updates, round.updates, encoding, identity)

    def encoding(
        self, round: Round, length: int, clip: float, integers: Flags | None = None
    ) -> FixedPoint:
        heaviest = max(whole_weights(round.weights))
        clients = len(round.updates)
        return FixedPoint(clients, length, clip, self.bits, heaviest, integers, self.saturate)

    def secure_mean(
        self,
        round: Round,
        sent: Floats,
        vectors: Floats,
        encoding: FixedPoint,
        compression: Compression,
        noise_variance: float | None = None,
    ) -> Outcome:
        """The mean of `vectors`, (clients, length), which were made from the updates `sent`.

        The noise defaults to the rounding's.
        """
        weights = whole_weights(round.weights)
        ring_seed = int(round.rng("ring").integers(2**63))

        def encode(client: int) -> Words:
            try:
                return encoding.encode(client, vectors[client], weights[client])
            except BeyondClip:
                raise self._beyond_clip(round, vectors, encoding, compression) from None

        parameters = self._parameters(encoding)
        contexts = round.model_digests if self.bind_model else None
        disturbed = round.dropouts or round.colluders or round.stand_in
        if self.shortcut and not disturbed and len(set(contexts or ())) < 2:
            kind: type[Messages] = Summed
            record = add_directly(parameters, encode)
        else:
            kind = Messages
            record = run_round(
                replace(parameters, round_index=round.index, ring_seed=ring_seed),
                encode,
                dropouts=round.dropouts,
                seed=round.seed_for("protocol"),
                record=round.record,
                contexts=contexts,
                colluders=round.colluders,
                stand_in=round.stand_in,
            )
        saturated = 0
        if self.saturate:
            saturated = sum(encoding.saturated(vectors[client]) for client in record.contributors)
        if noise_variance is None:
            noise_variance = encoding.rounding_variance
        messages = kind(record, encoding, compression, noise_variance, saturated)
        if record.total is None:
            raise RoundAborted(record.abort_reason or "The server gave no sum.", messages, sent)
        try:
            mean, _ = encoding.decode(record.total, len(record.contributors))
        except InputError as error:  # no weight was left, or masks did not cancel
            raise RoundAborted(str(error), messages, sent) from None
        return Outcome(mean, messages, sent)

    def _beyond_clip(
        self, round: Round, vectors: Floats, encoding: FixedPoint, compression: Compression
    ) -> InputError:
        """Names the largest entry of all, so that one change of `clip` is enough."""
        client = max(round.senders(), key=lambda one: encoding.magnitudes(vectors[one]).max())
        entry = int(encoding.magnitudes(vectors[client]).argmax())
        excess = encoding.magnitudes(vectors[client])[entry] / encoding.clip
        value = float(vectors[client, entry]) * (self.widest(round) / encoding.clip)
        place = f"at entry {entry}"
        if not isinstance(compression, Identity):
            place += " once compressed"
        else:
            for name, size in round.tensors:
                if 0 <= entry < size:
                    place = f"at entry {entry} of {name!r}"
                entry -= size
        if self.needs_extremes:
            advice = clip_advice(self.clip_margin, self.clip_margin * excess, "clip_margin")
        else:
            advice = clip_advice(self.widest(round), abs(value))
        return InputError(f"Client {client}'s update has {value:g} {place}. {advice}")

    def _parameters(self, encoding: FixedPoint) -> Parameters:
        neighbours, threshold = self.graph(encoding.clients)
        return Parameters(
            clients=encoding.clients,
            length=encoding.length,
            modulus_bits=encoding.modulus_bits,
            threshold=threshold,
            neighbours=neighbours,
            self_mask=self.self_mask,
            active=self.active,
            key_agreement=self.key_agreement,
        )


@dataclass(frozen=True, kw_only=True)
class SecAggSingleMask(SecAgg):
    """Secure aggregation with masks between pairs only, which fails a client that answers late."""

    self_mask: ClassVar[bool] = False


@dataclass(frozen=True, kw_only=True)
class SecAggPlus(SecAgg):
    """Secure aggregation in which a client masks with a few neighbours (Bell et al., CCS 2020)."""

    neighbours: int | None = None
    corrupt: float = 0.05
    dropout: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("corrupt", self.corrupt, at_least=0, below=1)
        check_number("dropout", self.dropout, at_least=0, below=1)

    def losses(self, clients: int) -> tuple[float, float]:
        """The fractions of corrupt clients and of dropouts that the graph is sized for."""
        return self.corrupt, self.dropout

    def graph(self, clients: int) -> tuple[int | None, int]:
        if self.neighbours is not None:
            return self.neighbours, self.threshold or default_threshold(self.neighbours)
        neighbours, threshold = graph_parameters(clients, *self.losses(clients), self.active)
        return neighbours, self.threshold or threshold

    def _parameters(self, encoding: FixedPoint) -> Parameters:
        parameters, clients = super()._parameters(encoding), encoding.clients
        degree = parameters.neighbours or clients - 1
        corrupt, dropout = self.losses(clients)
        limit = bearable_dropouts(clients, degree, parameters.threshold, corrupt)
        if self.neighbours is None:
            limit = min(limit, share_of(clients, dropout))
        return replace(parameters, max_dropouts=limit)


def whole_weights(weights: Floats) -> list[int]:
    """Sample counts as integers in lowest terms, which keeps the modulus small."""
    if not np.array_equal(weights, np.rint(weights)):
        raise InputError(
            "Masked schemes sum weights as whole numbers. Pass sample counts, not fractions."
        )
    whole = [int(weight) for weight in weights]
    divisor = math.gcd(*whole)
    return [weight // divisor for weight in whole]
