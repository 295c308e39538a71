from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from secagg_bench.protocol import Loot
from secagg_bench.protocol.unmask import unmask
from tests.attacks.wire.helpers import attack, singly
from tests.protocol.helpers import VARIANTS, play, small, sum_of


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_an_honest_round_gives_away_its_sum_alone(variant):
    parameters = small(threshold=2, modulus_bits=41, **variant)
    dropouts = {0: "share_keys", 1: "masked_input", 2: "unmasking"}
    (part,) = unmask(play(parameters, dropouts=dropouts).wire)
    assert part.clients == (2, 3, 4, 5, 6)
    assert part.total.tolist() == sum_of(parameters, part.clients)


@pytest.mark.parametrize("variant", ["double", "single", "signed", "signed_single"])
@pytest.mark.parametrize("threshold", [2, 4, 5])
def test_t_colluders_break_the_protocol_and_t_minus_one_do_not(variant, threshold):
    parameters = small(threshold=threshold, **VARIANTS[variant])
    few = range(threshold - 1)
    assert attack(parameters, colluders=few)[1] == [*singly(few), tuple(range(threshold - 1, 7))]
    assert attack(parameters, colluders=range(threshold))[1] == singly(range(7))


def test_the_last_honest_client_is_exposed():
    dropouts = {5: "masked_input", 6: "masked_input"}
    assert attack(small(threshold=5), colluders=range(4), dropouts=dropouts)[1] == singly(range(5))


def test_colluders_that_drop_out_keep_their_shares():
    dropouts = dict.fromkeys(range(3), "share_keys")
    assert attack(small(), colluders=range(3), dropouts=dropouts)[1] == singly(range(3, 7))


@pytest.mark.slow
@given(st.sets(st.integers(0, 13)), st.integers(2, 4))
def test_on_a_ring_it_learns_the_components_of_the_unbroken_clients(colluders, threshold):
    parameters = small(14, threshold, neighbours=4)
    groups = [parameters.group(client) for client in range(14)]
    safe = {i for i in range(14) if i not in colluders and len(groups[i] & colluders) < threshold}
    links = [[j in groups[i] and {i, j} <= safe for j in range(14)] for i in range(14)]
    _, labels = connected_components(np.array(links))
    expected = {tuple(i for i in range(14) if labels[i] == label) for label in labels}
    assert attack(parameters, colluders=colluders)[1] == sorted(expected)


def test_an_aborted_round_still_leaks_what_its_bytes_hold():
    dropouts = dict.fromkeys(range(5), "unmasking")
    assert attack(small(), dropouts=dropouts)[1] == []
    assert attack(small(self_mask=False), dropouts=dropouts)[1] == [tuple(range(7))]
    record, groups = attack(small(), colluders={0}, dropouts=dropouts)
    assert record.abort_reason
    assert groups == [(0,), tuple(range(1, 7))]


def test_a_round_without_uploads_leaks_nothing():
    assert attack(small(threshold=7), colluders={0}, dropouts={1: "share_keys"})[1] == []


@pytest.mark.parametrize("double", [False, True])
def test_masks_bound_to_different_contexts_hide_even_the_sum(double):
    parameters, contexts = small(self_mask=double), [b"trap"] + [b"dead"] * 6
    assert attack(parameters, contexts=contexts)[1] == []
    assert attack(parameters, colluders={0}, contexts=contexts)[1] == [(0,), tuple(range(1, 7))]
    assert attack(parameters, colluders={1, 2, 3}, contexts=contexts)[1] == singly(range(7))


def test_secrets_from_another_round_yield_no_false_sum():
    parameters = small(self_mask=False)
    stale = play(parameters, seed=1, colluders=frozenset(range(7))).loot
    for pair in combinations(range(7), 2):
        loot = Loot({client: stale.colluders[client] for client in pair})
        (part,) = unmask(play(parameters).wire, loot)
        assert part.total.tolist() == sum_of(parameters, range(7))
