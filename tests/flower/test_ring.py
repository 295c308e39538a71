"""The chances on Flower's ring, against every arrangement of a small one and against simulation."""

import itertools

import numpy as np
import pytest

from secagg_bench.flower.ring import Ring, cheapest, outcomes, searched
from secagg_bench.flower.settings import Graph


def literal(graph, corrupt, dropped):
    """Whether this arrangement fails, and whether it exposes or splits."""
    n, reach = graph.clients, graph.shares // 2
    groups = [{(one + step) % n for step in range(-reach, reach + 1)} for one in range(n)]
    honest = set(range(n)) - corrupt - dropped
    linked = set(sorted(honest)[:1])
    for _ in honest:
        linked = set().union(*(groups[one] for one in linked)) & honest
    rebuilt = any(len(groups[one] & corrupt) >= graph.threshold for one in honest)
    failed = any(len(group - dropped) < graph.threshold for group in groups)
    few = any(len(groups[one] & honest - {one}) <= 2 for one in honest)
    return failed, rebuilt or few or linked != honest or len(honest) < 2


@pytest.mark.parametrize("clients", [6, 9])
@pytest.mark.parametrize(("corrupt", "dropped"), [(0, 0), (0, 3), (3, 0), (2, 2), (4, 1)])
def test_the_bounds_hold_over_every_arrangement(clients, corrupt, dropped):
    places = range(clients)
    cases = [
        (set(bad), set(gone))
        for bad in itertools.combinations(places, corrupt)
        for gone in itertools.combinations(set(places) - set(bad), dropped)
    ]
    flags = np.array([[[one in part for one in places] for part in case] for case in cases])
    for shares, threshold in (3, 2), (5, 2), (5, 4), (5, 5), (clients, 3), (clients, clients - 2):
        graph = Graph(clients, shares, threshold)
        truth = np.array([literal(graph, *case) for case in cases])
        failed, exposed = outcomes(graph, flags[:, 0], flags[:, 1])
        assert (np.c_[failed, exposed | searched(graph, ~flags.any(axis=1))] == truth).all()
        ring = Ring(graph, corrupt, dropped)
        for bound, chance in zip((ring.failure(), ring.exposure()), truth.mean(0), strict=True):
            assert bound >= chance - 1e-12
            if shares == clients or not chance:
                assert bound == chance


@pytest.mark.parametrize(
    ("ring", "event"),
    [
        (Ring(Graph(100, 7, 4), 0, 7), 0),
        (Ring(Graph(100, 21, 14), 0, 13), 0),
        (Ring(Graph(100, 11, 4), 5, 0), 1),  # rebuilt keys
        (Ring(Graph(100, 7, 6), 3, 4), 1),  # searched seeds
    ],
)
def test_small_bounds_are_close_to_the_simulated_chance(ring, event):
    bound, chance = (ring.failure(), ring.exposure())[event], ring.simulate()[event]
    assert 0.003 < chance < 0.06
    assert 0.85 * chance < bound < 2 * chance


def test_three_shares_fail_if_the_lost_clients_are_close_and_always_expose():
    assert Ring(Graph(50, 3, 2), 0, 2).simulate() == pytest.approx((4 / 49, 1), abs=0.01)


@pytest.mark.parametrize(
    ("clients", "corrupt", "dropped"),
    [(4, 0, 0), (10, 0, 0), (12, 4, 4), (61, 3, 6), (99, 20, 9)],
)
def test_the_search_finds_what_trying_everything_does(clients, corrupt, dropped):
    rings = (
        Ring(Graph(clients, shares, threshold), corrupt, dropped)
        for shares in range(min(3, clients), clients + 1)
        for threshold in range(2, shares + 1)
    )
    first = next(ring for ring in rings if ring.failure() <= 1e-3 and ring.exposure() <= 1e-9)
    assert cheapest(first, 1e-3, 1e-9) == first.graph
