from math import comb

import pytest

from secagg_bench.base.errors import InputError
from secagg_bench.protocol import default_threshold, graph_parameters
from tests.protocol.helpers import small


@pytest.mark.parametrize(
    ("clients", "active", "expected"),
    [
        (100, False, (12, 6)),
        (1000, False, (30, 17)),
        (10_000, False, (34, 20)),
        (1000, True, (52, 37)),
    ],
)
def test_graph_parameters_match_federated_compute(clients, active, expected):
    assert graph_parameters(clients, 0.05, 0.05, active) == expected


def search_in_integers(n, corrupt, dropped, active):
    def ways(marked, k, counts):
        return sum(comb(marked, x) * comb(n - 1 - marked, k - x) for x in counts)

    for k in range(2, n, 2):
        for t in range(2, k + 1):
            breaking = range(max(2 * t - k if active else t, 0), k + 1)
            if (
                n * (n - k - 1) * comb(corrupt + dropped, k) * 2**40 < comb(n, k)
                and ways(corrupt, k, breaking) * n * 2**41 <= comb(n - 1, k)
                and ways(n - 1 - dropped, k, range(t)) * n * 2**20 < comb(n - 1, k)
            ):
                return k, t
    return None


@pytest.mark.parametrize("active", [False, True])
@pytest.mark.parametrize("clients", [3, 4, 9, 20, 100])
@pytest.mark.parametrize(("corrupt", "dropout"), [(0, 0), (29, 10), (5, 35), (50, 45), (50, 50)])
def test_graph_parameters_match_an_exact_search(clients, corrupt, dropout, active):
    expected = search_in_integers(
        clients, clients * corrupt // 100, clients * dropout // 100, active
    )
    if expected:
        assert graph_parameters(clients, corrupt / 100, dropout / 100, active) == expected
    else:
        with pytest.raises(InputError, match=r"No sparse graph.*Lower corrupt or dropout"):
            graph_parameters(clients, corrupt / 100, dropout / 100, active)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((2, 0, 0), "clients"), ((9, 1, 0), "corrupt"), ((9, 0, -1), "dropout")],
)
def test_bad_rates_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        graph_parameters(*arguments)


def test_the_ring_is_regular_symmetric_and_fixed_by_public_values():
    def groups(**options):
        parameters = small(30, neighbours=6, **options)
        return [parameters.group(client) for client in range(30)]

    ring = groups()
    assert all(len(group) == 7 and client in group for client, group in enumerate(ring))
    assert all(client in ring[peer] for client, group in enumerate(ring) for peer in group)
    assert groups(round_index=1) != ring == groups() != groups(ring_seed=1)


def test_default_threshold():
    assert [default_threshold(n) for n in (2, 3, 4, 20, 50)] == [2, 3, 3, 14, 34]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"clients": 1}, "clients"),
        ({"threshold": 1}, "threshold"),
        ({"threshold": 8}, "threshold"),
        ({"threshold": 5, "neighbours": 4}, "threshold"),
        ({"neighbours": 3}, "even"),
        ({"neighbours": 8}, "neighbours"),
        ({"neighbours": 0}, "neighbours"),
        ({"neighbours": 4, "active": True}, "complete graph"),
        ({"modulus_bits": 65}, "modulus_bits"),
        ({"length": -1}, "length"),
        ({"round_index": -1}, "round_index"),
        ({"key_agreement": "x2551"}, "Did you mean 'x25519'"),
    ],
)
def test_bad_parameters_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        small(**options)
