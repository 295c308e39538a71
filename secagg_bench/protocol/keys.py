"""Diffie-Hellman key agreement, on Curve25519 or in a finite field, and key derivation."""

from abc import ABC, abstractmethod
from typing import ClassVar

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from secagg_bench.base.errors import RoundAborted

SECRET_BYTES = 32


def derive_key(material: bytes, label: bytes) -> bytes:
    """32 uniform bytes for the purpose that `label` names: HKDF-SHA256 (RFC 5869)."""
    return HKDF(SHA256(), SECRET_BYTES, salt=None, info=label).derive(material)


class KeyPair(ABC):
    """A private key of 32 bytes, which one Shamir share can carry, and its public key."""

    PUBLIC_BYTES: ClassVar[int]
    public: bytes

    @abstractmethod
    def __init__(self, secret: bytes) -> None: ...

    @abstractmethod
    def exchange(self, public: bytes) -> bytes:
        """g^ab, which the owner of `public` computes too. Aborts if anyone else could."""

    @classmethod
    @abstractmethod
    def is_canonical(cls, public: bytes) -> bool:
        """Whether `public` is written as an honest client would write it."""


class X25519(KeyPair):
    """RFC 7748."""

    PUBLIC_BYTES = 32

    def __init__(self, secret: bytes) -> None:
        self._key = X25519PrivateKey.from_private_bytes(secret)
        self.public = self._key.public_key().public_bytes_raw()

    def exchange(self, public: bytes) -> bytes:
        try:
            return self._key.exchange(X25519PublicKey.from_public_bytes(public))
        except ValueError as error:
            raise RoundAborted("A peer's public key has small order.") from error

    @classmethod
    def is_canonical(cls, public: bytes) -> bool:
        # The exchange ignores the top bit, and reduces the rest modulo this prime.
        return int.from_bytes(public, "little") < 2**255 - 19


class FiniteField(KeyPair):
    """Powers of 2 modulo the safe prime of the group ffdhe2048 (RFC 7919).

    `cryptography` has deprecated its version. Python's `pow` does not run in constant time.
    """

    PUBLIC_BYTES = 256
    PRIME = int(
        "FFFFFFFFFFFFFFFFADF85458A2BB4A9AAFDC5620273D3CF1D8B9C583CE2D3695"
        "A9E13641146433FBCC939DCE249B3EF97D2FE363630C75D8F681B202AEC4617A"
        "D3DF1ED5D5FD65612433F51F5F066ED0856365553DED1AF3B557135E7F57C935"
        "984F0C70E0E68B77E2A689DAF3EFE8721DF158A136ADE73530ACCA4F483A797A"
        "BC0AB182B324FB61D108A94BB2C8E3FBB96ADAB760D7F4681D4F42A3DE394DF4"
        "AE56EDE76372BB190B07A7C8EE0A6D709E02FCE1CDF7E2ECC03404CD28342F61"
        "9172FE9CE98583FF8E4F1232EEF28183C3FE3B1B4C6FAD733BB5FCBC2EC22005"
        "C58EF1837D1683B2C6F34A26C1B2EFFA886B423861285C97FFFFFFFFFFFFFFFF",
        16,
    )

    def __init__(self, secret: bytes) -> None:
        self._exponent = int.from_bytes(secret)
        self.public = self._power(2)

    def exchange(self, public: bytes) -> bytes:
        base = int.from_bytes(public)
        # Modulo a safe prime, only ±1 have small order.
        if not 1 < base < self.PRIME - 1:
            raise RoundAborted("A peer's public key has small order or lies outside the field.")
        return self._power(base)

    @classmethod
    def is_canonical(cls, public: bytes) -> bool:
        # Powers of 2 are the squares. Jacobi's symbol finds them far faster than Euler's criterion.
        top, bottom, square = int.from_bytes(public), cls.PRIME, True
        while 0 < top < bottom:
            twos = (top & -top).bit_length() - 1
            top >>= twos
            square ^= (twos % 2 == 1 and bottom % 8 in (3, 5)) != (top % 4 == bottom % 4 == 3)
            top, bottom = bottom % top, top
        return square and bottom == 1

    def _power(self, base: int) -> bytes:
        return pow(base, self._exponent, self.PRIME).to_bytes(self.PUBLIC_BYTES)


KEY_AGREEMENTS: dict[str, type[KeyPair]] = {"x25519": X25519, "finite_field": FiniteField}
