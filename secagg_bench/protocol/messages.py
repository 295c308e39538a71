"""The messages of a round, and their bytes.

A message is the MessagePack array [round, kind, client, parameters' digest, fields...] and then a
checksum. `client` is its sender or its recipient; the other party is always the server. The
parameters fix every field's size, so a message that parses is safe to compute on.
"""

import zlib
from dataclasses import dataclass
from typing import Any, TypeAlias

import msgpack

from secagg_bench.base.errors import BenchError, RoundAborted
from secagg_bench.protocol.encoding import UNSTAMPED
from secagg_bench.protocol.keys import KEY_AGREEMENTS
from secagg_bench.protocol.parameters import Parameters
from secagg_bench.protocol.sealing import DIGEST_BYTES, SIGNATURE_BYTES, sealed_size
from secagg_bench.protocol.shamir import SHARE_BYTES
from secagg_bench.protocol.words import packed_size

Table: TypeAlias = dict[int, bytes]  # by client

CHECKSUM_BYTES = 4
_FRAMING_BYTES = 16  # more than MessagePack adds to any one value


class MessageRejected(BenchError):
    """A message is damaged, stale or out of turn. Its recipient goes on as if it had been lost."""


@dataclass(frozen=True)
class Advert:
    """advertise_keys, up: two public keys, signed in an active round."""

    encryption_key: bytes
    mask_key: bytes
    signature: bytes


@dataclass(frozen=True)
class Roster:
    """share_keys, down: the adverts of the recipient's group."""

    encryption_keys: Table
    mask_keys: Table
    signatures: Table


@dataclass(frozen=True)
class Outbox:
    """share_keys, up: sealed shares by recipient, and a commitment to the self-mask seed."""

    sealed: Table
    commitment: bytes


@dataclass(frozen=True)
class Inbox:
    """masked_input, down: sealed shares by sender."""

    sealed: Table


@dataclass(frozen=True)
class Upload:
    """masked_input, up: the packed, masked vector, a digest of what masked it, and its stamp."""

    vector: bytes
    view: bytes
    stamp: bytes = UNSTAMPED


@dataclass(frozen=True)
class Survivors:
    """unmasking (consistency in an active round), down: who uploaded and who did not."""

    alive: tuple[int, ...]
    dropped: tuple[int, ...]


@dataclass(frozen=True)
class Endorsement:
    """consistency, up: a signature on the list of survivors."""

    signature: bytes


@dataclass(frozen=True)
class Endorsements:
    """unmasking in an active round, down: the signatures that the server collected."""

    signatures: Table


@dataclass(frozen=True)
class Release:
    """unmasking, up: shares of the dropped clients' mask keys and of the survivors' seeds."""

    key_shares: Table
    seed_shares: Table


Request: TypeAlias = Roster | Inbox | Survivors | Endorsements
Answer: TypeAlias = Advert | Outbox | Upload | Endorsement | Release
Message: TypeAlias = Request | Answer

_KINDS: tuple[type[Message], ...] = (
    Advert, Roster, Outbox, Inbox, Upload, Survivors, Endorsement, Endorsements, Release,
)  # fmt: skip

# A field is bytes of a size, a dict of such bytes by client, or a tuple of clients.
_Field: TypeAlias = tuple[type[Any], int]


def _layouts(parameters: Parameters) -> dict[type[Message], list[_Field]]:
    key = KEY_AGREEMENTS[parameters.key_agreement].PUBLIC_BYTES
    signature = SIGNATURE_BYTES if parameters.active else 0
    sealed = sealed_size(parameters)
    vector = packed_size(parameters.length, parameters.modulus_bits)
    return {
        Advert: [(bytes, key), (bytes, key), (bytes, signature)],
        Roster: [(dict, key), (dict, key), (dict, signature)],
        Outbox: [(dict, sealed), (bytes, DIGEST_BYTES if parameters.self_mask else 0)],
        Inbox: [(dict, sealed)],
        Upload: [(bytes, vector), (bytes, DIGEST_BYTES), (bytes, len(UNSTAMPED))],
        Survivors: [(tuple, 0), (tuple, 0)],
        Endorsement: [(bytes, signature)],
        Endorsements: [(dict, signature)],
        Release: [(dict, SHARE_BYTES), (dict, SHARE_BYTES)],
    }


def checksum(body: bytes | memoryview) -> bytes:
    """CRC-32, which catches accidents. It has no key, so it stops no forger."""
    return zlib.crc32(body).to_bytes(CHECKSUM_BYTES, "little")


def serialise(parameters: Parameters, client: int, message: Message) -> bytes:
    """The bytes of a message from or to `client`."""
    header = (int(parameters.round_index), _KINDS.index(type(message)), client, parameters.digest)
    body: bytes = msgpack.packb((*header, *vars(message).values()))
    return body + checksum(body)


def parse(parameters: Parameters, data: bytes) -> tuple[int, Message]:
    """The client and the message in `data`, or MessageRejected. Other parameters abort."""
    layouts = _layouts(parameters)
    entries = len(parameters.group(0))
    if len(data) > max(_size_limit(layout, entries) for layout in layouts.values()):
        raise MessageRejected(f"A message of {len(data)} bytes is too long for this round.")
    body = memoryview(data)[:-CHECKSUM_BYTES]
    if checksum(body) != data[-CHECKSUM_BYTES:]:
        raise MessageRejected("A message fails its checksum.")
    try:
        values = msgpack.unpackb(
            body,
            use_list=False,
            strict_map_key=False,
            max_array_len=max(entries, 7),  # a header and three fields
            max_map_len=entries,
        )
    except (ValueError, TypeError, OverflowError) as error:
        raise MessageRejected("A message is not MessagePack within the size limits.") from error

    if type(values) is not tuple or [type(value) for value in values[:4]] != [int, int, int, bytes]:
        raise MessageRejected("A message has no header.")
    round_index, kind, client, digest, *fields = values
    if round_index != parameters.round_index:
        raise MessageRejected(f"A message belongs to round {round_index}.")
    if digest != parameters.digest:
        raise RoundAborted(f"Client {client} and the server disagree on the round's parameters.")
    if not (0 <= kind < len(_KINDS) and 0 <= client < parameters.clients):
        raise MessageRejected("A message names an unknown kind or client.")
    layout = layouts[_KINDS[kind]]
    if len(fields) != len(layout) or not all(
        _fits(value, field, parameters.clients) for value, field in zip(fields, layout, strict=True)
    ):
        raise MessageRejected(f"A message does not have the fields of {_KINDS[kind].__name__}.")
    return client, _KINDS[kind](*fields)


def _size_limit(layout: list[_Field], entries: int) -> int:
    fields = sum(
        (size + _FRAMING_BYTES) * (1 if shape is bytes else entries) for shape, size in layout
    )
    return 4 * _FRAMING_BYTES + fields + CHECKSUM_BYTES


def _fits(value: Any, field: _Field, clients: int) -> bool:
    shape, size = field
    if type(value) is not shape:
        return False
    if shape is bytes:
        return len(value) == size
    if not all(type(client) is int and 0 <= client < clients for client in value):
        return False
    if shape is tuple:
        return len(set(value)) == len(value)
    return all(type(entry) is bytes and len(entry) == size for entry in value.values())
