from contextlib import suppress

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from secagg_bench.protocol import MessageRejected
from secagg_bench.protocol.messages import checksum, parse, serialise
from tests.protocol.helpers import VARIANTS, flip, play, small

KEY, SEALED, DIGEST = bytes(32), bytes(90), small().digest


def framed(body):
    """With a sound checksum, so that the parser itself is reached."""
    body = body if isinstance(body, bytes) else msgpack.packb(body)
    return body + checksum(body)


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_every_message_survives_a_round_trip(variant):
    parameters = small(round_index=2**64 - 1, **variant)
    for packet in play(parameters, dropouts={0: "masked_input"}).wire.messages:
        client, message = parse(parameters, packet.data)
        assert {client, None} == {packet.sender, packet.recipient}
        assert serialise(parameters, client, message) == packet.data


def test_any_flipped_byte_or_cut_is_caught():
    parameters = small(2, 2, active=True)
    for packet in play(parameters).wire.messages:
        for index in range(len(packet.data)):
            for damaged in flip(packet.data, index), packet.data[:index]:
                with pytest.raises(MessageRejected, match="checksum"):
                    parse(parameters, damaged)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (bytes(10_000), "too long"),
        (b"", "not MessagePack"),
        (b"\xdd\xff\xff\xff\xff", "not MessagePack"),  # an array of 2^32 − 1 items
        (b"\xc6\xff\xff\xff\xff", "not MessagePack"),  # as many bytes
        (b"\x81\x80\x00", "not MessagePack"),  # a map as a key
        (b"\xa1\xff", "not MessagePack"),  # bad UTF-8
        (b"\x00\x00", "not MessagePack"),  # trailing data
        ([0, 3, 0, DIGEST, dict.fromkeys(range(8), SEALED)], "not MessagePack"),
        (7, "no header"),
        ([0, 0], "no header"),
        ([0, 0, True, DIGEST, KEY, KEY, b""], "no header"),
        ([1, 0, 0, DIGEST, KEY, KEY, b""], "belongs to round 1"),
        ([0, -1, 0, DIGEST, {}, {}], "unknown kind"),
        ([0, 9, 0, DIGEST], "unknown kind"),
        ([0, 0, 7, DIGEST, KEY, KEY, b""], "unknown kind or client"),
        ([0, 0, 0, DIGEST, KEY, KEY], "fields of Advert"),
        ([0, 0, 0, DIGEST, KEY, KEY[1:], b""], "fields of Advert"),
        ([0, 0, 0, DIGEST, KEY, KEY, ""], "fields of Advert"),
        ([0, 3, 0, DIGEST, {7: SEALED}], "fields of Inbox"),
        ([0, 3, 0, DIGEST, {1.0: SEALED}], "fields of Inbox"),
        ([0, 3, 0, DIGEST, {1: SEALED[1:]}], "fields of Inbox"),
        ([0, 5, 0, DIGEST, [0, 1, 1], []], "fields of Survivors"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_messages_are_rejected(body, complaint):
    with pytest.raises(MessageRejected, match=complaint):
        parse(small(), framed(body))


def test_deep_nesting_is_rejected():
    with pytest.raises(MessageRejected, match="not MessagePack"):
        parse(small(length=10_000), framed(b"\x91" * 10_000 + b"\x00"))


ids = st.integers(-1, 8)
blobs = st.sampled_from([0, 32, 33, 90]).map(bytes)
fields = blobs | ids | st.lists(ids | blobs, max_size=3) | st.dictionaries(ids, blobs, max_size=3)


@settings(max_examples=200)
@given(ids, ids, st.lists(fields, max_size=3))
def test_whatever_parses_is_a_well_formed_message(kind, client, values):
    data = framed([0, kind, client, DIGEST, *values])
    with suppress(MessageRejected):
        assert serialise(small(), *parse(small(), data)) == data
