"""Parties that disagree on a parameter abort."""

from dataclasses import fields, replace

import numpy as np
import pytest

from secagg_bench.base.errors import RoundAborted
from secagg_bench.protocol import FixedPoint, MessageRejected, Parameters, Server, run_round
from secagg_bench.protocol.rounds import make_clients
from tests.protocol.helpers import Paused, small

OTHER_PARAMETERS = {
    "clients": 8,
    "length": 5,
    "modulus_bits": 26,
    "threshold": 2,
    "neighbours": 6,
    "self_mask": False,
    "active": True,
    "key_agreement": "finite_field",
    "ring_seed": 1,
    "max_dropouts": 1,
}
CODE = FixedPoint(3, 2, clip=7, bits=8, max_weight=5, integers=np.array([False, True]))
OTHER_ENCODINGS = {
    "clients": 2,
    "clip": 14,
    "max_weight": 4,
    "integers": np.array([True, False]),
    "saturate": True,
}


def test_every_parameter_is_tried():
    assert {field.name for field in fields(Parameters)} == {*OTHER_PARAMETERS, "round_index"}


@pytest.mark.parametrize(("name", "value"), OTHER_PARAMETERS.items())
def test_the_server_and_a_client_with_other_parameters_both_abort(name, value):
    paused = Paused(small(), "share_keys")
    odd = make_clients(replace(small(), **{name: value}), seed=0)[0][0]
    with pytest.raises(RoundAborted, match="disagree on the round's parameters"):
        Server(small()).receive(odd.advertise_keys())
    with pytest.raises(RoundAborted, match="disagree on the round's parameters"):
        odd.share_keys(paused.requests[0])
    assert odd.stage is None


def test_a_client_in_another_round_takes_no_part():
    odd = make_clients(small(round_index=1), seed=0)[0][0]
    with pytest.raises(MessageRejected, match="belongs to round 1"):
        Server(small()).receive(odd.advertise_keys())


def test_a_context_that_the_server_does_not_know_of_aborts():
    paused = Paused(small())
    paused.clients[0] = make_clients(small(), 0, [b"other"] * 7)[0][0]
    with pytest.raises(RoundAborted, match="another context"):
        paused.finish()


def round_of(codes, bits=CODE.modulus_bits):
    parameters = Parameters(3, codes[0].length, bits, 3)
    return run_round(parameters, lambda i: np.array(codes[i].encode(i, [1, 2])), seed=0)


@pytest.mark.parametrize(("name", "value"), OTHER_ENCODINGS.items())
@pytest.mark.parametrize("odd", [0, 2])
def test_a_client_with_another_encoding_aborts_the_round_before_shares_go_out(name, value, odd):
    record = round_of([replace(CODE, **{name: value}) if i == odd else CODE for i in range(3)])
    assert "disagree on the encoding" in record.abort_reason
    assert "unmasking" not in {packet.stage for packet in record.wire.messages}


def test_other_bits_abort_even_under_the_same_modulus():
    codes = [FixedPoint(3, 2, bits=8, max_weight=2)] * 2 + [FixedPoint(3, 2, bits=9)]
    assert {code.modulus_bits for code in codes} == {11}
    assert "disagree on the encoding" in round_of(codes, 11).abort_reason


def test_a_modulus_too_small_for_the_encoding_aborts():
    assert "modulus above 2^8" in round_of([CODE] * 3, 8).abort_reason


def test_the_server_decodes_with_the_clients_encoding_only():
    total = round_of([CODE, replace(CODE, clip=7.0), replace(CODE, bits=np.int64(8))]).total
    assert CODE.decode(total, 3)[0] == pytest.approx([1, 2], abs=CODE.step / 2)
    with pytest.raises(RoundAborted, match="disagree on the encoding"):
        replace(CODE, clip=14).decode(total, 3)
