"""Costs, and what outlives a round."""

import math

import numpy as np
import pytest

import secagg_bench as sb
from tests.helpers import OWN_SCHEMES, error_db, sparse_updates

UPDATES = sparse_updates()
BITS_PER_USE = math.log2(1 + 100) / 2  # at 20 dB


def test_clear_uploads_cost_their_bits_at_capacity_and_a_pilot_each():
    cost = sb.load_scheme("plain").aggregate(UPDATES).cost
    assert cost.uplink_bytes == 800
    assert cost.channel_uses == pytest.approx(8 * 6400 / BITS_PER_USE + 8)
    assert cost.channel_uses_shared == pytest.approx(8 * 6400 / (math.log2(801) / 2) + 8)
    assert cost.energy == pytest.approx(100 * cost.channel_uses)


def test_the_air_costs_one_use_per_symbol_and_energy_per_client():
    cost = sb.load_scheme("ota_optimized", snr_db=20).aggregate(UPDATES, seed=0).cost
    assert (cost.uplink_bytes, cost.channel_uses) == (None, 100 + 8)
    assert cost.energy == pytest.approx(100 * (8 * 100 + 8))


@pytest.mark.parametrize(("name", "analogue"), [("secagg", 0), ("ota_masked", 108)])
def test_key_exchange_and_recovery_are_counted_from_the_real_bytes(name, analogue):
    scheme = sb.load_scheme(name, **({"snr_db": 20} if analogue else {}))
    result = scheme.aggregate(UPDATES, dropouts={0: "unmasking"}, seed=0)
    sent = result.cost.protocol.sent.sum()
    assert result.cost.channel_uses == pytest.approx(8 * sent / BITS_PER_USE + 8 + analogue)
    if not analogue:
        packets = result.transcript.record.wire.messages
        assert sent == sum(len(one.data) for one in packets if one.sender is not None)


def test_error_feedback_sends_in_the_end_what_sparsifying_held_back():
    updates = np.random.default_rng(0).normal(size=(3, 40))
    scheme = sb.load_scheme("ota_optimized", compression=1, noise_std=0)

    def error(feedback):
        run = scheme.start(seed=0, error_feedback=feedback)
        return error_db(
            np.mean([run.aggregate(updates).mean for _ in range(200)], 0), updates.mean(0)
        )

    assert error(False) > -5
    assert error(True) < -25


@pytest.mark.parametrize(("perturbation", "repeats"), [("kept", True), ("fresh", False)])
def test_a_kept_perturbation_outlives_the_round(perturbation, repeats):
    run = sb.load_scheme("ota_perturbed", perturbation=perturbation, noise_std=0).start(seed=0)
    first, second = (run.aggregate(UPDATES).transcript.transmission.symbols for _ in range(2))
    assert np.allclose(first, second) == repeats


@pytest.mark.parametrize("name", OWN_SCHEMES)
def test_a_counter_keeps_its_value_and_leaves_the_weights_alone(name):
    scheme = sb.load_scheme(name)
    states = [{"w": row, "steps": np.array(500)} for row in UPDATES]
    mean = scheme.aggregate(states, seed=0).mean
    padded = scheme.aggregate(np.pad(UPDATES, ((0, 0), (0, 1))), seed=0).mean
    assert mean["steps"] == 500
    assert mean["w"] == pytest.approx(padded[:-1])
