"""What the server relays but must not read or alter: sealed shares, commitments, signatures."""

import hashlib
import struct
from collections.abc import Iterable, Mapping

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from secagg_bench.base.errors import RoundAborted
from secagg_bench.protocol.keys import KeyPair, derive_key
from secagg_bench.protocol.parameters import Parameters
from secagg_bench.protocol.shamir import SHARE_BYTES

DIGEST_BYTES = 32
SIGNATURE_BYTES = 64
_TAG_BYTES = 16
_IDS = struct.Struct(">II")


def sealed_size(parameters: Parameters) -> int:
    """The bytes of one ciphertext: both ids, one or two shares, and the tag."""
    return _IDS.size + SHARE_BYTES * (2 if parameters.self_mask else 1) + _TAG_BYTES


def channel_key(parameters: Parameters, key: KeyPair, public: bytes) -> bytes:
    """The key under which two clients send each other shares."""
    return derive_key(key.exchange(public), parameters.label("shares"))


def seal(key: bytes, sender: int, recipient: int, key_share: bytes, seed_share: bytes) -> bytes:
    """Both ids and the shares under AES-GCM. `seed_share` is empty without a self mask."""
    plain = _IDS.pack(sender, recipient) + key_share + seed_share
    return AESGCM(key).encrypt(_nonce(sender, recipient), plain, None)


def unseal(key: bytes, sender: int, recipient: int, sealed: bytes) -> tuple[bytes, bytes]:
    """The key share and the seed share."""
    try:
        plain = AESGCM(key).decrypt(_nonce(sender, recipient), sealed, None)
    except InvalidTag as error:
        raise RoundAborted(f"The shares from client {sender} fail authentication.") from error
    if _IDS.unpack_from(plain) != (sender, recipient):
        raise RoundAborted(f"The shares from client {sender} carry the wrong ids.")
    shares = plain[_IDS.size :]
    return shares[:SHARE_BYTES], shares[SHARE_BYTES:]


def _nonce(sender: int, recipient: int) -> bytes:
    # A channel key lasts one round and seals one message each way, so the direction is unique.
    return _IDS.pack(sender, recipient).ljust(12, b"\0")


def commit(parameters: Parameters, seed: bytes) -> bytes:
    """A commitment to a self-mask seed, against which the rebuilt seed is checked."""
    return hashlib.sha256(parameters.label("commitment") + seed).digest()


def view_digest(
    parameters: Parameters,
    mask_keys: Mapping[int, bytes],
    used: Iterable[int],
    context: bytes = b"",
) -> bytes:
    """A digest of the round, the (id, mask key) pairs and the context behind one upload."""
    pairs = b"".join(client.to_bytes(4) + mask_keys[client] for client in sorted(used))
    return hashlib.sha256(
        parameters.label("view") + pairs + hashlib.sha256(context).digest()
    ).digest()


def keys_statement(
    parameters: Parameters, client: int, encryption_key: bytes, mask_key: bytes
) -> bytes:
    """What a client signs to claim its public keys."""
    return parameters.label("keys") + client.to_bytes(4) + encryption_key + mask_key


def survivors_statement(parameters: Parameters, survivors: Iterable[int]) -> bytes:
    """What a client signs to say which list of survivors it was told."""
    return parameters.label("survivors") + b"".join(i.to_bytes(4) for i in sorted(survivors))


def verify(key: Ed25519PublicKey, signature: bytes, statement: bytes, complaint: str) -> None:
    """Abort with `complaint` unless the owner of `key` signed `statement`."""
    try:
        key.verify(signature, statement)
    except InvalidSignature as error:
        raise RoundAborted(complaint) from error
