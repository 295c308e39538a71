"""A client: one method per stage, from the server's bytes to its answer.

It trusts nothing that the server says. A damaged or untimely message raises MessageRejected and
changes nothing; a failed check raises RoundAborted, and the client never speaks again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Self, TypeVar

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.protocol import messages, sealing, shamir
from secagg_bench.protocol.encoding import stamp_of
from secagg_bench.protocol.keys import SECRET_BYTES
from secagg_bench.protocol.masks import Entropy, Mask, apply_masks, pair_seed, pair_sign
from secagg_bench.protocol.parameters import Parameters
from secagg_bench.protocol.words import Words, pack, word_type

_Request = TypeVar("_Request", bound=messages.Request)


@dataclass(frozen=True)
class Secrets:
    """All that a client keeps to itself, bar its input: 32 bytes each."""

    encryption_key: bytes = field(repr=False)  # c^SK: never shared
    mask_key: bytes = field(repr=False)  # s^SK: rebuilt if the client drops out
    self_seed: bytes = field(repr=False)  # b: rebuilt if it does not
    signing_key: bytes = field(repr=False)  # d^SK

    @classmethod
    def draw(cls, entropy: Entropy) -> Self:
        """Fresh secrets."""
        return cls(*(entropy(SECRET_BYTES) for _ in fields(cls)))

    def signer(self) -> Ed25519PrivateKey:
        """The signing key, whose public half the others know before an active round."""
        return Ed25519PrivateKey.from_private_bytes(self.signing_key)


class Client:
    """Client `index` in one round.

    `directory` holds every client's verification key in an active round. `context` goes into
    each pair mask, so that a mask cancels only between clients who were given the same one.
    """

    def __init__(
        self,
        parameters: Parameters,
        index: int,
        secrets: Secrets,
        entropy: Entropy,
        directory: Sequence[Ed25519PublicKey] = (),
        context: bytes = b"",
    ) -> None:
        self.parameters = parameters
        self.index = index
        self.stage: str | None = "advertise_keys"  # the next to run; None once done or aborted
        self.pair_seeds: dict[int, bytes] = {}
        self._secrets = secrets
        self._entropy = entropy
        self._directory = directory
        self._context = context

    def advertise_keys(self) -> bytes:
        """Send two public keys. They are two so that a rebuilt mask key opens no shares."""
        self._begin("advertise_keys")
        self._encryption_key = self.parameters.key_pair(self._secrets.encryption_key)
        self._mask_key = self.parameters.key_pair(self._secrets.mask_key)
        keys = self._encryption_key.public, self._mask_key.public
        signature = self._sign(sealing.keys_statement(self.parameters, self.index, *keys))
        return self._answer(messages.Advert(*keys, signature), then="share_keys")

    def share_keys(self, data: bytes) -> bytes:
        """Split the mask key and the self-mask seed among the roster, and seal each peer's part."""
        roster = self._accept("share_keys", messages.Roster, data)
        self._check_roster(roster)
        self._mask_keys = roster.mask_keys
        self._agree_keys(roster)

        threshold, holders = self.parameters.threshold, roster.mask_keys
        key_shares = shamir.split(self._secrets.mask_key, threshold, holders, self._entropy)
        seed_shares, commitment = dict.fromkeys(holders, b""), b""
        if self.parameters.self_mask:
            seed_shares = shamir.split(self._secrets.self_seed, threshold, holders, self._entropy)
            commitment = sealing.commit(self.parameters, self._secrets.self_seed)
        self._own_shares = key_shares[self.index], seed_shares[self.index]
        sealed = {
            peer: sealing.seal(key, self.index, peer, key_shares[peer], seed_shares[peer])
            for peer, key in self._channels.items()
        }
        return self._answer(messages.Outbox(sealed, commitment), then="masked_input")

    def masked_input(self, data: bytes, vector: Words) -> bytes:
        """Send y = x + PRG(b) + Σ ±PRG(s_uv) mod R, over the peers whose shares arrived."""
        stamp, masked = stamp_of(vector), self._copy_input(vector)
        self._inbox = self._accept("masked_input", messages.Inbox, data).sealed
        _check(self._inbox.keys() <= self._channels.keys(), "Shares came from outside the roster.")
        self._sharers = {self.index, *self._inbox}
        self._check_enough(len(self._sharers), "clients shared their keys")
        bits = self.parameters.modulus_bits
        _check(stamp[0] <= bits, f"The input was encoded for a modulus above 2^{bits}.")

        self.pair_seeds = {peer: self._seeds[peer] for peer in self._inbox}
        masks = [Mask(seed, pair_sign(self.index, peer)) for peer, seed in self.pair_seeds.items()]
        if self.parameters.self_mask:
            masks.append(Mask(self._secrets.self_seed, 1))
        apply_masks(masked, masks)

        view = sealing.view_digest(self.parameters, self._mask_keys, self._sharers, self._context)
        upload = messages.Upload(pack(masked, bits), view, stamp)
        return self._answer(upload, then="consistency" if self.parameters.active else "unmasking")

    def consistency(self, data: bytes) -> bytes:
        """Sign the list of survivors, so that the server cannot tell others a different one."""
        self._adopt_survivors(self._accept("consistency", messages.Survivors, data))
        statement = sealing.survivors_statement(self.parameters, self._survivors.alive)
        return self._answer(messages.Endorsement(self._sign(statement)), then="unmasking")

    def unmasking(self, data: bytes) -> bytes:
        """Release a key share for each dropped peer and a seed share for each survivor."""
        if self.parameters.active:
            self._check_endorsements(self._accept("unmasking", messages.Endorsements, data))
        else:
            self._adopt_survivors(self._accept("unmasking", messages.Survivors, data))

        key_shares = {peer: self._shares_of(peer)[0] for peer in self._survivors.dropped}
        alive = self._survivors.alive if self.parameters.self_mask else ()
        seed_shares = {peer: self._shares_of(peer)[1] for peer in alive}
        return self._answer(messages.Release(key_shares, seed_shares), then=None)

    def _check_roster(self, roster: messages.Roster) -> None:
        members = roster.mask_keys.keys()
        _check(members == roster.encryption_keys.keys(), "The roster lacks one of a peer's keys.")
        _check(members <= self.parameters.group(self.index), "The roster names a non-neighbour.")
        _check(
            roster.encryption_keys.get(self.index) == self._encryption_key.public
            and roster.mask_keys[self.index] == self._mask_key.public,
            "The roster does not hold this client's own keys.",
        )
        self._check_enough(len(members), "clients are on the roster")
        keys = {*roster.encryption_keys.values(), *roster.mask_keys.values()}
        _check(len(keys) == 2 * len(members), "The roster repeats a public key.")
        _check(all(map(self._mask_key.is_canonical, keys)), "A public key is not canonical.")
        for peer in members if self.parameters.active else ():
            claim = sealing.keys_statement(
                self.parameters, peer, roster.encryption_keys[peer], roster.mask_keys[peer]
            )
            complaint = f"Client {peer} did not sign the keys on the roster."
            sealing.verify(
                self._directory[peer], roster.signatures.get(peer, b""), claim, complaint
            )

    def _agree_keys(self, roster: messages.Roster) -> None:
        self._channels = {
            peer: sealing.channel_key(self.parameters, self._encryption_key, public)
            for peer, public in roster.encryption_keys.items()
        }
        self._seeds = {
            peer: pair_seed(self.parameters, self._mask_key, public, self._context)
            for peer, public in roster.mask_keys.items()
        }
        # Keys that differ by a point of small order have other bytes, but give the same secret.
        for agreed in self._channels, self._seeds:
            _check(len(set(agreed.values())) == len(agreed), "The roster repeats a public key.")
            del agreed[self.index]

    def _adopt_survivors(self, survivors: messages.Survivors) -> None:
        alive, dropped = set(survivors.alive), set(survivors.dropped)
        # Both shares of one client would help to strip both of its masks.
        _check(not alive & dropped, "A client is listed as both alive and dropped.")
        _check(self.index in alive, "This client is not listed as a survivor.")
        _check(alive | dropped <= self._sharers, "A listed client never shared its keys.")
        self._check_enough(len(alive), "clients are listed as survivors")
        self._survivors = survivors

    def _check_endorsements(self, endorsements: messages.Endorsements) -> None:
        signatures, alive = endorsements.signatures, self._survivors.alive
        _check(signatures.keys() <= set(alive), "A client signed that is not a survivor.")
        self._check_enough(len(signatures), "clients signed the list of survivors")
        statement = sealing.survivors_statement(self.parameters, alive)
        for peer, signature in signatures.items():
            complaint = f"Client {peer} did not sign the same list of survivors."
            sealing.verify(self._directory[peer], signature, statement, complaint)

    def _check_enough(self, count: int, what: str) -> None:
        threshold = self.parameters.threshold
        _check(count >= threshold, f"Only {count} {what}; the threshold is {threshold}.")

    def _shares_of(self, peer: int) -> tuple[bytes, bytes]:
        if peer == self.index:
            return self._own_shares
        return sealing.unseal(self._channels[peer], peer, self.index, self._inbox[peer])

    def _copy_input(self, vector: Words) -> Words:
        length, bits = self.parameters.length, self.parameters.modulus_bits
        vector = np.asarray(vector)
        if (
            vector.shape != (length,)
            or vector.dtype.kind not in "iu"
            or vector.min(initial=0) < 0
            or int(vector.max(initial=0)).bit_length() > bits
        ):
            raise InputError(
                f"Client {self.index}'s input must be {length} integers from 0 to 2^{bits} − 1. "
                "FixedPoint.encode makes such a vector."
            )
        return vector.astype(word_type(bits))

    def _sign(self, statement: bytes) -> bytes:
        return self._secrets.signer().sign(statement) if self.parameters.active else b""

    def _accept(self, stage: str, kind: type[_Request], data: bytes) -> _Request:
        try:
            recipient, message = messages.parse(self.parameters, data)
        except RoundAborted:
            self.stage = None
            raise
        if recipient != self.index or not isinstance(message, kind):
            raise messages.MessageRejected(f"Client {self.index} expected its {kind.__name__}.")
        self._begin(stage)
        return message

    def _begin(self, stage: str) -> None:
        if self.stage != stage:
            raise messages.MessageRejected(f"Client {self.index} is not at {stage}.")
        # Only an answer sets the next stage, so no stage runs twice and an abort is final.
        self.stage = None

    def _answer(self, message: messages.Answer, then: str | None) -> bytes:
        self.stage = then
        return messages.serialise(self.parameters, self.index, message)


def _check(holds: bool, complaint: str) -> None:
    if not holds:
        raise RoundAborted(complaint)
