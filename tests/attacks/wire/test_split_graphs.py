"""However clients drop out of a sparse graph, its bytes give the whole sum or nothing."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from secagg_bench.protocol import STAGES, Server, agree_pair_seeds
from tests.attacks.wire.helpers import attack
from tests.protocol.helpers import small


def ring(self_mask):
    return small(12, 2, neighbours=4, self_mask=self_mask)


def two_gaps(parameters):
    """Two pairs of clients that are side by side on the ring, and leave two arcs of four."""
    order = [0]
    while len(order) < 12:
        last = parameters.group(order[-1])
        order.append(min(i for i in last - set(order) if len(last & parameters.group(i)) == 4))
    return order[:2] + order[6:8]


@pytest.mark.parametrize("self_mask", [False, True])
@pytest.mark.parametrize("stage", STAGES[:3])
def test_a_split_aborts_before_it_shows_the_sums_of_its_pieces(self_mask, stage, monkeypatch):
    parameters = ring(self_mask)
    dropouts = dict.fromkeys(two_gaps(parameters), stage)
    record, groups = attack(parameters, dropouts=dropouts)
    assert "split the graph" in record.abort_reason
    assert "unmasking" not in {packet.stage for packet in record.wire.messages}
    assert groups == []

    agreed = agree_pair_seeds(parameters, dropouts=dropouts, seed=0)
    assert "split the graph" in agreed.record.abort_reason
    assert agreed.seeds == agreed.recovered == {}

    monkeypatch.setattr(Server, "require_quorum", lambda _: None)
    assert [len(group) for group in attack(parameters, dropouts=dropouts)[1]] == [4, 4]


@pytest.mark.slow
@pytest.mark.parametrize("self_mask", [False, True])
def test_random_dropouts_never_give_a_partial_sum(self_mask):
    parameters, rng, splits = ring(self_mask), np.random.default_rng(0), 0
    links = np.array([[j in parameters.group(i) for j in range(12)] for i in range(12)])
    for _ in range(120):
        dropouts = {int(i): str(rng.choice(STAGES)) for i in rng.permutation(12)[:6]}
        record, groups = attack(parameters, dropouts=dropouts)
        sent = record.costs.sent > 0
        assert groups in ([], [tuple(np.flatnonzero(sent[2]))])
        if "split the graph" in (record.abort_reason or ""):
            last, splits = sent[sent.any(axis=1)][-1], splits + 1
            assert connected_components(links[np.ix_(last, last)])[0] > 1
    assert splits >= 5


def test_colluders_in_a_gap_split_the_graph_unseen():
    parameters = ring(self_mask=True)
    colluder, *dropped = two_gaps(parameters)
    record, groups = attack(
        parameters, colluders={colluder}, dropouts=dict.fromkeys(dropped, "masked_input")
    )
    assert record.abort_reason is None
    assert sorted(map(len, groups)) == [1, 4, 4]
