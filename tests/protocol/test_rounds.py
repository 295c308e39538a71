import gc
from collections import Counter
from types import FunctionType, ModuleType

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from secagg_bench.base.errors import InputError
from secagg_bench.protocol import STAGES, agree_pair_seeds, masks, messages, run_round
from secagg_bench.protocol.rounds import make_clients
from secagg_bench.protocol.words import unpack
from tests.protocol.helpers import VARIANTS, heard, inputs_of, play, small, sum_of

every_variant = pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)


def dropouts_among(clients, most=None):
    return st.dictionaries(st.integers(0, clients - 1), st.sampled_from(STAGES), max_size=most)


def uploaders(clients, dropouts):
    return tuple(i for i in range(clients) if dropouts.get(i, "unmasking") == "unmasking")


@pytest.mark.slow
@settings(max_examples=120)
@given(st.integers(2, 9), st.integers(1, 64), st.booleans(), st.booleans(), st.data())
def test_masks_cancel_at_the_threshold_and_the_round_aborts_below(n, bits, double, active, data):
    threshold, dropouts = data.draw(st.integers(2, n)), data.draw(dropouts_among(n))
    parameters = small(n, threshold, modulus_bits=bits, self_mask=double, active=active)
    record = play(parameters, dropouts=dropouts)
    if n - len(dropouts) >= threshold:
        assert record.contributors == uploaders(n, dropouts)
        assert record.total.tolist() == sum_of(parameters, record.contributors)
        assert record.abort_reason is None
    else:
        assert (record.total, record.contributors) == (None, ())
        assert f"the threshold is {threshold}" in record.abort_reason


@pytest.mark.slow
@settings(max_examples=100)
@given(st.integers(2, 5), st.booleans(), dropouts_among(14, most=9))
def test_a_sparse_round_is_exact_or_aborts_for_want_of_neighbours(threshold, double, dropouts):
    parameters = small(14, threshold, neighbours=6, self_mask=double)
    record = play(parameters, dropouts=dropouts)
    if "split the graph" in (record.abort_reason or ""):
        return
    if all(len(parameters.group(i) - dropouts.keys()) >= threshold for i in range(14)):
        assert record.contributors == uploaders(14, dropouts)
    if record.abort_reason:
        assert f"the threshold is {threshold}" in record.abort_reason
    else:
        assert record.total.tolist() == sum_of(parameters, record.contributors)


def test_a_dropout_with_no_surviving_neighbour_needs_no_recovery():
    parameters = small(12, 2, neighbours=4)
    dropouts = dict.fromkeys(parameters.group(0), "masked_input")
    # The two beside client 0 keep one surviving neighbour each, too few to rebuild their keys.
    assert "Only 1 shares" in play(parameters, dropouts=dropouts).abort_reason
    dropouts = dict.fromkeys(parameters.group(0), "share_keys") | {0: "masked_input"}
    record = play(parameters, dropouts=dropouts)
    assert record.total.tolist() == sum_of(parameters, uploaders(12, dropouts))


def test_finite_field_keys_survive_a_dropout():
    parameters = small(3, 2, key_agreement="finite_field", active=True)
    record = play(parameters, dropouts={1: "masked_input"})
    assert record.total.tolist() == sum_of(parameters, (0, 2))


@every_variant
def test_a_seed_fixes_every_byte_and_none_fixes_no_key(variant):
    first, again, other, free, free_again = (
        play(small(**variant), seed).wire.messages for seed in (1, 1, 2, None, None)
    )
    assert first == again
    assert len({wire[0].data for wire in (first, other, free, free_again)}) == 4


def test_one_seed_gives_each_round_fresh_keys():
    adverts = [heard(play(small(round_index=index)), messages.Advert)[0] for index in (0, 1)]
    assert adverts[0].mask_key != adverts[1].mask_key


def test_inputs_are_fetched_once_and_left_unchanged():
    parameters, calls = small(), Counter()
    vectors = inputs_of(parameters).astype(np.uint32)

    def inputs(client):
        calls[client] += 1
        return vectors[client]

    record = run_round(parameters, inputs, dropouts={2: "masked_input"}, record=False)
    assert calls == dict.fromkeys(record.contributors, 1)
    assert record.wire is None
    np.testing.assert_array_equal(vectors, inputs_of(parameters))


def test_contexts_must_agree_among_contributors():
    parameters, contexts = small(), [b"other"] + [b"model"] * 6
    assert "different contexts" in play(parameters, contexts=contexts).abort_reason
    record = play(parameters, contexts=contexts, dropouts={0: "masked_input"})
    assert record.total.tolist() == sum_of(parameters, range(1, 7))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dropouts": {7: "unmasking"}}, "dropout's client"),
        ({"dropouts": {0: "unmask"}}, "Did you mean 'unmasking'"),
        ({"colluders": frozenset({-1})}, "colluder"),
        ({"contexts": [b"a"]}, "contexts"),
        ({"contexts": ["a"] * 7}, "contexts"),
    ],
)
def test_bad_arguments_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        play(small(), **options)


@pytest.mark.parametrize("vector", [[0] * 5, [0.0] * 6, [-1] * 6, [2**27] * 6])
def test_inputs_outside_the_ring_are_refused(vector):
    with pytest.raises(InputError, match="Client 0's input"):
        run_round(small(), lambda _: np.array(vector))


@every_variant
def test_costs_count_the_bytes_on_the_wire(variant):
    record = play(small(**variant), dropouts={0: "share_keys"})
    costs, packets = record.costs, record.wire.messages
    for row in costs.by_stage():
        now = [packet for packet in packets if packet.stage == row["stage"]]
        for key, end in ("uplink_bytes", "recipient"), ("downlink_bytes", "sender"):
            size = sum(len(packet.data) for packet in now if getattr(packet, end) is None)
            assert row[key] == pytest.approx(size / 7)
    for key in "uplink_bytes", "downlink_bytes", "client_seconds", "server_seconds":
        assert sum(row[key] for row in costs.by_stage()) == pytest.approx(getattr(costs, key))
    assert costs.sent.sum() == pytest.approx(7 * costs.uplink_bytes)


def test_bytes_are_near_the_papers_formula():
    # The paper's ratio of d to n, at a size that runs quickly.
    n, d, bits = 16, 2**14, 20
    costs = play(small(n, 11, d, bits), record=False).costs
    formula = ((7 * n - 4) * 256 + d * bits) / 8
    assert formula < costs.uplink_bytes + costs.downlink_bytes < 1.1 * formula


def test_pair_seeds_agree_between_peers_and_with_the_server():
    dropouts = {0: "share_keys", 1: "masked_input", 2: "unmasking"}
    agreed = agree_pair_seeds(small(), dropouts=dropouts, seed=0)
    assert set(agreed.seeds) == {2, 3, 4, 5, 6}
    for client, seeds in agreed.seeds.items():
        assert set(seeds) == set(range(1, 7)) - {client}
        assert all(seed == agreed.seeds[peer][client] for peer, seed in seeds.items() if peer != 1)
    assert agreed.recovered == {(client, 1): seeds[1] for client, seeds in agreed.seeds.items()}
    assert len({seed for seeds in agreed.seeds.values() for seed in seeds.values()}) == 15

    aborted = agree_pair_seeds(small(threshold=7), dropouts=dropouts, seed=0)
    assert aborted.record.abort_reason
    assert aborted.seeds == aborted.recovered == {}


def uniformity(bits, **variant):
    """The least chi-squared p-value over six-bit digits of an upload of zeros and of its steps."""
    parameters = small(length=4096, modulus_bits=bits, **variant)
    record = run_round(parameters, lambda _: np.zeros(4096, np.uint64), seed=0)
    upload = unpack(heard(record, messages.Upload)[0].vector, 4096, bits)
    return min(
        chisquare(np.bincount((vector >> shift & 63).astype(int), minlength=64)).pvalue
        for vector in (upload, np.diff(upload))
        for shift in range(bits - 5)
    )


@every_variant
@pytest.mark.parametrize("bits", [27, 40])
def test_uploads_are_uniform(bits, variant):
    assert uniformity(bits, **variant) > 1e-5


@pytest.mark.parametrize(
    "spoil",
    [lambda mask: mask >> 12, lambda mask: mask << 1, lambda mask: np.resize(mask[:64], 4096)],
    ids=["narrow", "even", "repeating"],
)
def test_the_uniformity_test_catches_a_broken_mask(spoil, monkeypatch):
    def apply_broken(words, each):
        mask = np.zeros_like(words)
        masks.apply_masks(mask, each)
        words += spoil(mask)

    monkeypatch.setattr("secagg_bench.protocol.client.apply_masks", apply_broken)
    assert uniformity(27) < 1e-20


def reachable(*roots):
    """Every object that the roots refer to, at any depth."""
    found, queue = {}, list(roots)
    while queue:
        item = queue.pop()
        if id(item) not in found and not isinstance(item, type | ModuleType | FunctionType):
            found[id(item)] = item
            queue += gc.get_referents(item)
    return list(found.values())


@every_variant
def test_wire_and_loot_hold_only_the_colluders_secrets(variant):
    parameters, seed = small(**variant), 987_654_321
    record = play(parameters, seed, colluders=frozenset({1}), dropouts={2: "masked_input"})
    found = reachable(record.wire, record.loot)
    everything = b"".join(item for item in found if isinstance(item, bytes))
    for client, secrets in enumerate(make_clients(parameters, seed)[1]):
        assert {secret in everything for secret in vars(secrets).values()} == {client == 1}
    assert seed not in [item for item in found if isinstance(item, int)]
    kinds = {type(item).__name__ for item in found} - {"Wire", "Loot", "Packet", "Parameters"}
    plain = {"bytes", "str", "int", "bool", "NoneType", "tuple", "list", "dict", "frozenset"}
    assert kinds - plain == {"Secrets"}
