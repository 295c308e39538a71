"""The masked schemes through the public interface, on inputs that break other implementations."""

import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import secagg_bench as sb
from secagg_bench.attacks.wire.unmask import unmask
from secagg_bench.protocol import STAGES
from tests.helpers import error_db, sparse_updates

STEP = 8 / (2**21 - 1)
VARIANTS = [
    ("secagg", {}),
    ("secagg", {"active": True}),
    ("secagg_single_mask", {}),
    ("secagg_plus", {"neighbours": 6, "threshold": 3}),
]


@pytest.mark.parametrize(("name", "options"), VARIANTS)
@pytest.mark.parametrize("weights", [None, [60_000] * 7 + [59_999], [1, 10, 100, 0, 1, 1, 1, 1]])
def test_the_weighted_mean_is_exact_to_a_step(name, options, weights):
    updates = np.random.default_rng(0).uniform(-8, 8, (8, 30))
    result = sb.load_scheme(name, **options).aggregate(updates, weights, {7: "masked_input"})
    expected = np.average(updates[:7], axis=0, weights=weights and weights[:7])
    assert result.contributors == tuple(range(7))
    assert np.abs(result.mean - expected).max() <= STEP / 2


@pytest.mark.slow
@given(st.integers(2, 7), st.data())
def test_masks_cancel_at_the_threshold_and_the_round_aborts_below_it(clients, data):
    threshold = data.draw(st.integers(2, clients))
    dropouts = data.draw(st.dictionaries(st.integers(0, clients - 1), st.sampled_from(STAGES)))
    updates = np.random.default_rng(data.draw(st.integers(0, 99))).uniform(-8, 8, (clients, 5))
    scheme = sb.load_scheme("secagg", threshold=threshold)
    if clients - len(dropouts) < threshold:
        with pytest.raises(sb.RoundAborted):
            scheme.aggregate(updates, dropouts=dropouts, seed=0)
        return
    result = scheme.aggregate(updates, dropouts=dropouts, seed=0)
    uploaded = [one for one in range(clients) if dropouts.get(one, "unmasking") == "unmasking"]
    assert list(result.contributors) == uploaded
    assert np.abs(result.mean - updates[uploaded].mean(axis=0)).max() <= STEP / 2


def test_half_precision_inputs_keep_their_value():
    mean = sb.load_scheme("secagg").aggregate(np.full((3, 4), 0.5, np.float16)).mean
    assert mean.tolist() == pytest.approx([0.5] * 4, abs=STEP)


@pytest.mark.parametrize("name", ["plain", "secagg"])
def test_a_state_dict_keeps_its_shapes_types_and_counters(name):
    states = [{"w": torch.full((2, 3), value), "steps": torch.tensor(100)} for value in (1.0, 2.0)]
    mean = sb.load_scheme(name).aggregate(states).mean
    assert (mean["steps"].item(), mean["steps"].dtype, mean["steps"].ndim) == (100, torch.int64, 0)
    assert torch.allclose(mean["w"], torch.full((2, 3), 1.5), atol=STEP)


def test_a_value_beyond_the_clip_is_refused_or_counted():
    updates = np.array([[1.0, 20.0], [1.0, 2.0]])
    with pytest.raises(sb.InputError, match=r"[Cc]lient 0.*20"):
        sb.load_scheme("secagg").aggregate(updates)
    result = sb.load_scheme("secagg", saturate=True).aggregate(updates)
    assert result.transcript.saturated == 1
    assert result.mean == pytest.approx([1, 5], abs=STEP)


def test_the_largest_entry_names_its_tensor_and_a_clip_that_does():
    states = [
        {"a": np.array([9.0, 0]), "steps": np.array(500), "b": np.array([0, 0, value])}
        for value in (1.0, -23.41, 99.0)
    ]
    dropouts = {2: "masked_input"}
    with pytest.raises(sb.InputError, match=r"Client 1.* -23.41 at entry 2 of 'b'.*set clip=24 "):
        sb.load_scheme("secagg", threshold=2).aggregate(states, dropouts=dropouts)
    result = sb.load_scheme("secagg", threshold=2, clip=24).aggregate(states, dropouts=dropouts)
    assert result.mean["b"][2] == pytest.approx(-11.205, abs=3 * STEP)


def test_the_clip_offered_for_a_compressed_update_is_in_the_options_units():
    updates = 1000 * sparse_updates()
    with pytest.raises(sb.InputError, match="once compressed") as error:
        sb.load_scheme("secagg_compressed").aggregate(updates, seed=0)
    clip = float(re.search(r"set clip=(\S+)", str(error.value))[1])
    result = sb.load_scheme("secagg_compressed", clip=clip).aggregate(updates, seed=0)
    assert error_db(result.mean, updates.mean(axis=0)) < -40
    with pytest.raises(sb.InputError, match="beyond clip"):
        sb.load_scheme("secagg_compressed", clip=0.9 * clip).aggregate(updates, seed=0)


@pytest.mark.parametrize("name", ["secagg_dp", "local_dp", "ota_dp"])
@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("rounds", value) for value in (1e300, 10**300, 10**400, 1e-300)),
        *(("clip_norm", value) for value in (1e300, 1e-300)),
    ],
    ids=lambda value: str(value)[:9],
)
def test_an_absurd_privacy_option_is_named(name, option, value):
    with pytest.raises(sb.InputError, match=f": {option} must be"):
        sb.load_scheme(name, **{option: value})


def test_a_target_that_skellam_accounting_cannot_reach_is_refused():
    with pytest.raises(sb.InputError, match="dp_delta=1e-300"):
        sb.load_scheme("secagg_dp", epsilon=0.01, dp_delta=1e-300).aggregate(sparse_updates())


@pytest.mark.parametrize(
    ("options", "dropped", "excess"),
    [
        ({}, 1, 0),
        ({}, 2, 1),
        ({"dropout": 0.2}, 4, 0),
        ({"dropout": 0.2}, 5, 1),
        # Of 8 neighbours, 6 must stay.
        ({"neighbours": 8}, 2, 0),
        ({"neighbours": 8}, 3, 1),
        # One corrupt client and 7 dropouts can make two gaps of 4 in the ring.
        ({"neighbours": 8, "threshold": 2}, 6, 0),
        ({"neighbours": 8, "threshold": 2}, 7, 1),
    ],
)
def test_a_round_says_when_its_graph_was_sized_for_fewer_dropouts(options, dropped, excess):
    dropouts = {client: STAGES[client % 4] for client in range(dropped)}
    result = sb.load_scheme("secagg_plus", **options).aggregate(np.eye(20), None, dropouts, seed=1)
    record = result.transcript.record
    assert record.excess_dropouts == len(record.warnings) == excess


@pytest.mark.slow
def test_no_sparse_round_gives_a_partial_sum_at_30_percent_dropouts():
    scheme, splits = sb.load_scheme("secagg_plus"), 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        dropouts = dict.fromkeys(rng.permutation(20)[:6].tolist(), "masked_input")
        weights = rng.integers(3, size=20)  # a client without data still ties its neighbours
        try:
            record = scheme.aggregate(np.eye(20), weights, dropouts, seed).transcript.record
        except sb.RoundAborted as abort:
            record, splits = abort.transcript.record, splits + ("split" in str(abort))
        learnt = [part.clients for part in unmask(record.wire)]
        assert learnt == ([record.contributors] if record.contributors else [])
        assert record.excess_dropouts == 5
    assert splits >= 3


@pytest.mark.parametrize(
    ("name", "options", "arguments", "cause"),
    [
        ("secagg", {"clip": 0}, {}, "clip"),
        ("secagg_dp", {"clip": 1e300}, {}, "clip"),
        ("secagg", {"threshold": 1}, {}, "threshold"),
        ("secagg", {"threshold": 9}, {}, "threshold"),
        ("secagg_plus", {"neighbours": 3}, {}, "even"),
        ("secagg_plus", {"neighbours": 8}, {}, "neighbours"),
        ("secagg_plus", {"neighbours": 4, "active": True}, {}, "complete graph"),
        ("secagg_plus", {"corrupt": 0.5, "dropout": 0.5}, {}, "corrupt"),
        ("secagg", {}, {"weights": [0] * 8}, "weight"),
        ("secagg", {}, {"weights": [-1] + [1] * 7}, "weight"),
        ("secagg", {}, {"weights": [0.5] * 8}, "whole numbers"),
        ("secagg", {}, {"dropouts": {8: "unmasking"}}, "index"),
        ("secagg", {}, {"dropouts": {1: "masked"}}, "masked_input"),
        ("secagg", {"treshold": 3}, {}, "threshold"),
    ],
)
def test_bad_input_names_its_cause(name, options, arguments, cause):
    with pytest.raises(sb.InputError, match=cause):
        sb.load_scheme(name, **options).aggregate(sparse_updates(), **arguments)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_names_its_client_and_entry(value):
    updates = sparse_updates()
    updates[2, 17] = value
    with pytest.raises(sb.InputError, match=r"2.*17|17.*2"):
        sb.load_scheme("secagg").aggregate(updates)


def test_a_seed_fixes_the_bytes_and_no_seed_does_not():
    def wire(seed):
        result = sb.load_scheme("secagg").aggregate(sparse_updates(3), seed=seed)
        return [packet.data for packet in result.transcript.record.wire.messages]

    assert wire(0) == wire(0)
    assert wire(None) != wire(None)


def test_each_seed_has_its_own_ring():
    def peers(seed):
        result = sb.load_scheme("secagg_plus").aggregate(sparse_updates(20), seed=seed)
        return result.transcript.record.wire.parameters.group(0)

    assert peers(0) == peers(0) != peers(1)


def test_compressed_masking_decodes_as_the_air_does_for_half_the_bytes():
    updates = sparse_updates(dimension=4000)
    compressed, full = (
        sb.load_scheme(name).aggregate(updates, seed=0) for name in ("secagg_compressed", "secagg")
    )
    assert error_db(compressed.mean, updates.mean(axis=0)) < -60
    assert 0.5 < compressed.cost.uplink_bytes / full.cost.uplink_bytes < 0.6
