"""Homomorphic encryption under one key that all clients share, as NVFlare deploys it."""

import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Outcome, Round, Traits
from secagg_bench.aggregators.carriers.base import SummingCarrier
from secagg_bench.aggregators.composed import Composed, Parts, RuleUnfit
from secagg_bench.aggregators.plain import Plain
from secagg_bench.aggregators.privacy.guarantee import Guarantee
from secagg_bench.aggregators.steps.base import Uploads
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import InputError, NotApplicable, missing_extra
from secagg_bench.protocol import Costs
from secagg_bench.transcripts.base import Access, Heard, Insider, Transcript
from secagg_bench.transcripts.clear import ClearUploads
from secagg_bench.transcripts.cost import Cost
from secagg_bench.transcripts.sums import Sums

DEGREE, MODULI, SCALE = 8192, (60, 40, 40), 2**40
SLOTS = DEGREE // 2  # entries in a ciphertext
LARGEST = 2**18  # a mean of twice this can wrap
ENCODABLE = 2**50  # what a poisoner is held to: the library refuses much more
EXCERPT = 256  # bytes of each upload on which the same-sum game is played
ASSUMED = "Assumed: that CKKS hides what it encrypts from whoever lacks the clients' key."


class NoLibrary(InputError, NotApplicable):
    """It refuses a run of one cell, and skips a cell of a sweep."""


@dataclass(frozen=True, kw_only=True)
class Ckks(Composed):
    """Clients encrypt under one shared CKKS key, and the server averages the ciphertexts."""

    packages: ClassVar[tuple[str, ...]] = ("tenseal",)
    slow: ClassVar[bool] = True

    def compose(self) -> Parts:
        return Parts((), EncryptedSum())

    def check(self, clients: int, dimension: int) -> None:
        _tenseal()
        if self.group_count(clients) > 1 or not self.server_rule.averages:
            raise RuleUnfit(
                "The server holds only ciphertexts, so it can do nothing but average them all. "
                "Use rule=mean and sum_size=null."
            )

    def guarantee(self, clients: int, dimension: int) -> Guarantee:
        return Guarantee(hides_from=("outsider", "server"))

    def for_tuning(self, clients: int, dimension: int) -> Aggregator:
        return Plain(client_step=self.client_step)

    def rehearse(self, round: Round) -> Outcome:
        return Plain(client_step=self.client_step).run_round(round)

    @property
    def traits(self) -> Traits:
        return replace(super().traits, sums_integers=False, lean=False)


class EncryptedSum(SummingCarrier):
    def memory(self, clients: int, dimension: int) -> float:
        return 58.0 * clients * (dimension + SLOTS)

    def add(self, uploads: Uploads, round: Round) -> Outcome:
        library = _tenseal()
        if Ckks not in round.state:
            round.state[Ckks] = _deal()
        secret, _ = round.state[Ckks]
        key, public = map(_context, round.state[Ckks])
        senders = [one for one in round.senders() if round.weights[one]]
        weights = round.weights / round.weights[senders].mean()
        sent, received = np.zeros((2, 1, len(weights)), int)
        seconds, ciphertexts = np.zeros(sent.shape), {}

        for client in senders:
            started = time.process_time()
            vector = weights[client] * _in_range(uploads.vectors[client], client, round)
            ciphertexts[client] = [
                library.ckks_vector(key, vector[at : at + SLOTS].tolist()).serialize()
                for at in range(0, len(vector), SLOTS)
            ]
            seconds[0, client] = time.process_time() - started
            sent[0, client] = sum(map(len, ciphertexts[client]))

        started, averaged = time.process_time(), []
        for column in zip(*ciphertexts.values(), strict=True):
            first, *others = (library.ckks_vector_from(public, one) for one in column)
            averaged.append((sum(others, first) * (1 / len(senders))).serialize())
        served = time.process_time()

        mean = _decrypted(secret, averaged)  # as every client does
        seconds[0, senders] += time.process_time() - served
        received[0, senders] = sum(map(len, averaged))
        costs = Costs(("round",), sent, received, seconds, np.array([served - started]))
        # A server that hands out models, as in training, gets each new one, and so the mean.
        shown = {} if round.model_digests is None else {tuple(senders): mean}
        transcript = Ciphertexts(tuple(senders), ciphertexts, weights, secret, shown, costs)
        return Outcome(mean, transcript)


@dataclass(frozen=True)
class Ciphertexts(Transcript):
    contributors: tuple[int, ...]
    uploads: dict[int, list[bytes]]  # of each contributor's update, times its weight
    weights: Floats  # (clients,)
    key: bytes
    shown: dict[tuple[int, ...], Floats]  # the mean, if the server gets it
    costs: Costs

    def cost(self, snr_db: float) -> Cost:
        return Cost.of_protocol(self.costs, snr_db)

    def view(self, access: Access, rng: np.random.Generator) -> Heard:
        excerpts = b"".join(own[0][-EXCERPT:] for own in self.uploads.values())
        sealed = Sums(np.frombuffer(excerpts, np.uint8).astype(float), {})
        if not isinstance(access, Insider):
            return sealed
        if access.helpers - {"dealer"}:
            raise NotApplicable("The only helper of ckks is named dealer. It deals the key.")
        if not (access.colluders or access.shared_key or access.helpers):
            return replace(sealed, means=self.shown)
        opened = [_decrypted(self.key, own) / self.weights[at] for at, own in self.uploads.items()]
        return ClearUploads(self.contributors, np.array(opened))

    def scores(self, dimension: int) -> dict[str, Any]:
        return super().scores(dimension) | {"protocol_check": "holds", "protocol_reason": ASSUMED}


def _tenseal() -> Any:
    try:
        import tenseal
    except ImportError as error:
        raise NoLibrary(str(missing_extra("scheme=ckks", "he"))) from error
    return tenseal


def _deal() -> tuple[bytes, ...]:
    """The clients' context, and the server's, which lacks the key. Neither can be seeded."""
    library = _tenseal()
    key = library.context(
        library.SCHEME_TYPE.CKKS,
        DEGREE,
        coeff_mod_bit_sizes=list(MODULI),
        encryption_type=library.ENCRYPTION_TYPE.SYMMETRIC,
        n_threads=1,
    )
    key.global_scale = SCALE
    return tuple(key.serialize(save_secret_key=own, save_relin_keys=False) for own in (True, False))


@functools.lru_cache(maxsize=4)
def _context(dealt: bytes) -> Any:
    return _tenseal().context_from(dealt, n_threads=1)


def _in_range(vector: Floats, client: int, round: Round) -> Floats:
    if client not in round.poisoners and not (largest := np.abs(vector).max()) <= LARGEST:
        raise InputError(
            f"Client {round.identities[client]}'s update has an entry of size {largest:g}, and "
            f"beyond {LARGEST:,} the encrypted mean can wrap. Scale the updates down."
        )
    return vector.astype(float).clip(-ENCODABLE, ENCODABLE)


def _decrypted(key: bytes, ciphertexts: Sequence[bytes]) -> Floats:
    vectors = (_tenseal().ckks_vector_from(_context(key), one) for one in ciphertexts)
    return np.concatenate([one.decrypt() for one in vectors])
