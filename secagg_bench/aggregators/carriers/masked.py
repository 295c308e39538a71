"""A sum under the masks of the real protocol."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from secagg_bench.aggregators.base import Outcome, Round
from secagg_bench.aggregators.carriers.base import SummingCarrier
from secagg_bench.aggregators.carriers.encoding import Encoding, whole_weights
from secagg_bench.aggregators.steps.base import Uploads
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.base.options import Options, option
from secagg_bench.protocol import FixedPoint, Parameters, default_threshold, run_round
from secagg_bench.protocol.encoding import BeyondClip, clip_advice
from secagg_bench.protocol.graph import bearable_dropouts, graph_parameters, share_of
from secagg_bench.protocol.keys import KEY_AGREEMENTS
from secagg_bench.protocol.shortcut import add_directly
from secagg_bench.protocol.words import Words
from secagg_bench.transcripts.messages import Messages, Summed

LEAST_DROPOUT = 0.05  # the fraction that a sparse graph bears unless it is told another
BORNE = 0.999  # of the rounds have no more dropouts than the graph is sized for


@dataclass(frozen=True, kw_only=True)
class Keyed(Options):
    threshold: int | None = option(
        None, "Shares that rebuild a secret; null is just over two thirds of a sum.", at_least=2
    )


@dataclass(frozen=True, kw_only=True)
class Masking(Encoding, Keyed):
    active: bool = option(False, "Signatures and the consistency round, against a lying server.")
    key_agreement: str = option("x25519", "The group of Diffie-Hellman.", choices=KEY_AGREEMENTS)
    bind_model: bool = option(False, "Masks cancel only between clients sent the same model.")
    shortcut: bool = option(
        False, "Rounds with no dropout, colluder or lie skip the cryptography: same sum and bytes."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        FixedPoint(2, 1, self.clip_or(1), self.bits)


@dataclass(frozen=True, kw_only=True)
class SparseMasking(Masking):
    neighbours: int | None = option(
        None, "The graph's even degree; null sizes it and the threshold for the next two."
    )
    corrupt: float = option(
        0.05,
        "The fraction of corrupt clients to bear.",
        label="Corrupt clients sized for (fraction)",
        at_least=0,
        below=1,
    )
    dropout: float | None = option(
        None,
        "The fraction of dropouts to bear; null follows dropout.rate, and is at least 0.05.",
        label="Dropouts sized for (fraction)",
        at_least=0,
        below=1,
    )

    def thin(
        self, complete: Parameters, rate: float, colluders: int = 0, dropouts: int = 0
    ) -> Parameters:
        """The round on a sparse graph, if clients drop out at this `rate`.

        It also bears these numbers of `colluders` and `dropouts`.
        """
        clients = complete.clients
        corrupt = max(self.corrupt, colluders / clients)
        dropout = max(LEAST_DROPOUT if self.dropout is None else self.dropout, dropouts / clients)
        if self.neighbours is not None:
            degree, threshold = self.neighbours, default_threshold(self.neighbours)
        else:
            degree, threshold = _graph(clients, corrupt, dropout, self.active)
            if self.dropout is None and (likely := _likely(clients, rate)) > dropout:
                try:
                    degree, threshold = _graph(clients, corrupt, dropout := likely, self.active)
                except InputError:  # no sparse graph bears so many, so all are neighbours
                    private = max(2, share_of(clients, corrupt) + 1)
                    return replace(complete, threshold=self.threshold or private)
        sparse = replace(complete, neighbours=degree, threshold=self.threshold or threshold)
        limit = bearable_dropouts(clients, degree, sparse.threshold, corrupt)
        if self.neighbours is None:
            limit = min(limit, share_of(clients, dropout))
        return replace(sparse, max_dropouts=limit)


_graph = functools.cache(graph_parameters)


def _likely(clients: int, rate: float) -> float:
    """The fraction of dropouts that few rounds exceed."""
    from scipy.stats import binom

    return float(binom.ppf(BORNE, clients, rate)) / clients if rate else 0.0


@dataclass(frozen=True)
class MaskedSum(SummingCarrier):
    """The double masking of Bonawitz et al. (CCS 2017), on the complete graph unless `thin`."""

    options: Masking
    thin: Callable[[Parameters, float], Parameters] | None = None
    self_mask: bool = True
    bounded: bool = False  # whether the steps give the range, so that none need be found

    @property
    def needs_extremes(self) -> bool:
        return self.options.automatic and not self.bounded

    def check(self, clients: int, dimension: int) -> None:
        if clients < 2:
            raise InputError(
                "A masked sum needs at least 2 clients. For a server that sees each client's "
                "update, use scheme=plain."
            )
        self._parameters(FixedPoint(clients, dimension, self.options.clip_or(1), self.options.bits))

    def add(self, uploads: Uploads, round: Round) -> Outcome:
        options, vectors, matrix = self.options, uploads.vectors, uploads.matrix
        if not round.weights.any():
            raise RoundAborted("No client had a positive weight.")
        clip, weights = uploads.grid_range, whole_weights(round.weights)
        if clip is None and uploads.decoder is not None:
            # `clip` is in the units of the update, and a column of X has this norm.
            clip = options.widest(round) * math.sqrt(matrix.rows * matrix.entry_power)
        encoding = options.fixed_point(round, matrix.rows, clip, round.integers)

        def encode(client: int) -> Words:
            try:
                honest = client not in round.poisoners
                return encoding.encode(client, vectors[client], weights[client], honest)
            except BeyondClip:
                raise self._beyond_clip(round, uploads, encoding) from None

        parameters = self._parameters(encoding, round.dropout_rate)
        contexts = round.model_digests if options.bind_model else None
        disturbed = round.dropouts or round.colluders or round.stand_in
        if options.shortcut and not disturbed and len(set(contexts or ())) < 2:
            kind: type[Messages] = Summed
            record = add_directly(parameters, encode)
        else:
            kind, ring_seed = Messages, int(round.rng("ring").integers(2**63))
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
        senders = record.contributors
        saturated = sum(encoding.saturated(vectors[one]) for one in senders if options.saturate)
        # Poisoners add no noise, which a server that has them on its side takes out with them.
        hiding = [one for one in senders if one not in round.colluders] or slice(None)
        counted = round.weights[hiding] ** 2 + 1e-300  # as each one's noise is in the mean
        noise = float(np.average(np.full(len(vectors), uploads.noise)[hiding], weights=counted))
        if uploads.grid_range is None:
            noise += encoding.rounding_variance
        messages = kind(record, encoding, matrix, noise, saturated)
        if record.total is None:
            raise RoundAborted(record.abort_reason or "The server gave no sum.", messages)
        try:
            mean, _ = encoding.decode(record.total, len(senders))
        except InputError as error:  # no weight was left, or masks did not cancel
            raise RoundAborted(str(error), messages) from None
        return Outcome(uploads.decoded(mean, noise / len(senders), round), messages)

    def _parameters(self, encoding: FixedPoint, dropout_rate: float = 0.0) -> Parameters:
        complete = Parameters(
            clients=encoding.clients,
            length=encoding.length,
            modulus_bits=encoding.modulus_bits,
            threshold=self.options.threshold or default_threshold(encoding.clients),
            self_mask=self.self_mask,
            active=self.options.active,
            key_agreement=self.options.key_agreement,
        )
        return complete if self.thin is None else self.thin(complete, dropout_rate)

    def _beyond_clip(self, round: Round, uploads: Uploads, encoding: FixedPoint) -> InputError:
        """Names the largest entry of all, so that one change of `clip` is enough."""
        vectors, widest = uploads.vectors, self.options.widest(round)
        honest = (one for one in round.senders() if one not in round.poisoners)
        row = max(honest, key=lambda one: encoding.magnitudes(vectors[one]).max())
        entry = int(encoding.magnitudes(vectors[row]).argmax())
        excess = encoding.magnitudes(vectors[row])[entry] / encoding.clip
        value = float(vectors[row, entry]) * (widest / encoding.clip)
        place = f"at entry {entry}"
        if uploads.decoder is not None:
            place += " once compressed"
        else:
            for name, size in round.tensors:
                if 0 <= entry < size:
                    place = f"at entry {entry} of {name!r}"
                entry -= size
        if self.needs_extremes:
            margin = self.options.clip_margin
            advice = clip_advice(margin, margin * excess, "clip_margin")
        else:
            advice = clip_advice(widest, abs(value))
        client = round.identities[row]
        return InputError(f"Client {client}'s update has {value:g} {place}. {advice}")
