from functools import partial

import numpy as np
import pytest

import secagg_bench as sb
from tests.wire import sound
from tests.wire.broken import LEAKING, changed, in_groups, masked, ring_peers
from tests.wire.helpers import FIELD64, PRIME, Scheme

N, D = 6, 40
UPDATES = np.random.default_rng(0).normal(0, 0.1, (N, D))
WEIGHTS = np.arange(1.0, N + 1)
LIGHT = Scheme(protocol=sound.light_secagg, modulus=PRIME)
BARE_TAIL = masked(lambda w, i, draw: changed(draw(), slice(30, None), 0))


def equations(scheme, access, weights=WEIGHTS):
    transcript = scheme.aggregate(UPDATES, weights, seed=0).transcript
    heard = transcript.view(access, np.random.default_rng(0))
    seen = sb.View(tuple(range(N)), weights, D, heard, {}).linear()
    for part in () if isinstance(seen, str) else seen.parts:
        assert np.allclose(part.values, part.mixing @ part.compression.apply(UPDATES), atol=1e-4)
    return seen


@pytest.mark.parametrize("modulus", [2**32, 2**64, PRIME, FIELD64])
def test_the_mean_is_weighted_and_leaves_dropouts_out(modulus):
    scheme = Scheme(protocol=sound.pair_masks, modulus=modulus)
    result = scheme.aggregate(UPDATES, WEIGHTS, {5: "masked_input", 0: "unmasking"})
    assert result.contributors == (0, 1, 2, 3, 4)
    assert np.allclose(result.mean, np.average(UPDATES[:5], 0, WEIGHTS[:5]), atol=2e-6)


def test_a_rejected_client_is_left_out():
    result = Scheme(protocol=sound.verified, modulus=FIELD64).aggregate(UPDATES, WEIGHTS)
    assert result.contributors == (0, 1, 2, 3, 4)
    assert np.allclose(result.mean, np.average(UPDATES[:5], 0, WEIGHTS[:5]), atol=2e-6)


def test_forged_words_reach_the_sum_or_are_rejected():
    round, words = sb.Round(updates=0 * UPDATES, weights=np.ones(N)), np.full(D, 2**30, np.uint64)
    plain = Scheme(protocol=sound.two_servers).record(round, {1: words})
    assert (plain.record.total == words).all()
    checked = Scheme(protocol=sound.verified, modulus=FIELD64).record(round, {1: words})
    assert checked.contributors == (0, 2, 3, 4)
    assert not checked.record.total.any()


def test_bits_make_room_for_the_largest_sum():
    scheme, weights = Scheme(protocol=sound.two_servers), WEIGHTS * 1000 + 1
    result = scheme.aggregate(np.full((N, D), -8.0), weights)
    assert np.allclose(result.mean, -8)
    assert "lowered to 17" in result.transcript.warnings()[0]
    with pytest.raises(sb.InputError, match="Raise modulus"):
        Scheme(protocol=sound.two_servers, modulus=251).aggregate(UPDATES)


@pytest.mark.parametrize(
    ("scheme", "uplink", "helper", "chain"),
    [
        (Scheme(protocol=sound.two_servers), 8 * D, 4 * D, 2),
        (Scheme(protocol=sound.chain), 4 * D * (N + 1) / N, 0, N + 1),
        (Scheme(protocol=sound.all_to_all, modulus=2**16), 2 * D * N, 0, 2),
        (LIGHT, 155 + N * 78, 0, 2),  # d + nL words of 31 bits
    ],
)
def test_costs_are_the_closed_forms(scheme, uplink, helper, chain):
    cost = scheme.aggregate(UPDATES).cost
    assert cost.uplink_bytes == pytest.approx(uplink)
    assert (cost.helper_bytes, cost.message_rounds) == (helper, chain)


def test_a_set_up_is_billed_once():
    run = Scheme(protocol=sound.lasting_keys).start()
    costs = [run.aggregate(UPDATES).cost for _ in range(3)]
    assert [one.setup_bytes for one in costs] == [32, 0, 0]
    assert {(one.uplink_bytes, one.message_rounds) for one in costs} == {(4 * D, 1)}


def test_lasting_coins_follow_a_client_to_another_row():
    drawn = []

    def protocol(wire):
        coins = {who: wire.coins(i, lasting=True) for i, who in enumerate(wire.identities)}
        drawn.append((coins[7].random(), wire.coins(wire.identities.index(7)).random()))
        return sound.two_servers(wire)

    for index, identities in enumerate([(7, 8), (9, 7)]):
        round = sb.Round(
            updates=UPDATES[:2], weights=np.ones(2), identities=identities, index=index, seed=1
        )
        Scheme(protocol=protocol).run_round(round)
    assert drawn[0][0] == drawn[1][0]
    assert drawn[0][1] != drawn[1][1]


@pytest.mark.parametrize(
    ("protocol", "says"),
    [
        (lambda wire: wire.input(0), "takes one of wire.senders"),
        (lambda wire: wire.send(1, 17, [1]), "A party is one of wire.clients"),
        (lambda wire: wire.send(1, 2, "text"), "takes bytes, or real numbers"),
        (lambda wire: wire.input(1) + np.zeros(D, int), "must return the sum as 40 whole"),
    ],
)
def test_a_mistake_is_explained(protocol, says):
    with pytest.raises(sb.InputError, match=says):
        Scheme(protocol=protocol).aggregate(UPDATES, dropouts={0: "masked_input"})


def test_a_view_has_the_equations_that_its_messages_give():
    shares = Scheme(protocol=sound.two_servers)
    assert np.allclose(equations(shares, sb.Insider()).mixing, [WEIGHTS / WEIGHTS.sum()])
    assert isinstance(equations(shares, sb.Outsider()), str)
    assert equations(shares, sb.Insider(helpers=frozenset(["helper"]))).rank() == N
    assert equations(Scheme(protocol=sound.pair_masks), sb.Outsider()).rank() == 1
    with pytest.raises(sb.NotApplicable, match="Its helpers: helper"):
        equations(shares, sb.Insider(helpers=frozenset(["dealer"])))


def test_groups_and_bare_entries_become_equations():
    groups = Scheme(protocol=partial(sound.pair_masks, peers=partial(in_groups, size=3)))
    mixing = equations(groups, sb.Insider()).mixing
    assert sorted((mixing != 0).tolist()) == [[False] * 3 + [True] * 3, [True] * 3 + [False] * 3]
    total, tail = equations(Scheme(protocol=BARE_TAIL), sb.Insider()).parts
    assert (total.rank(), tail.rank(), tail.compression.rows) == (1, N, 10)


@pytest.mark.slow
def test_no_equation_claims_more_than_leaks():
    assert equations(Scheme(protocol=LEAKING["scalar_mask"].protocol), sb.Insider()).rank() == 1
    colluding = [sb.Insider(frozenset(range(count))) for count in (2, 3, 4)]
    assert [equations(LIGHT, access).rank() for access in colluding] == [1, 1, 2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "colluders", "verdict", "says"),
    [
        (sound.two_servers, 3, "only the mean", "depends on the sum alone"),
        (partial(sound.pair_masks, peers=ring_peers), 2, "a client's update", "clients 1 and 5"),
        (LEAKING["lasting_mask"].protocol, 0, "more than the mean", "in round 0 minus"),
        (BARE_TAIL, 0, "more than the mean", "entries 30 to 39"),
        (masked(lambda w, i, draw: draw() ^ 1), 0, "inconclusive", "not linear"),
    ],
)
def test_a_cell_gets_the_judges_verdict(protocol, colluders, verdict, says):
    attack = sb.load_attack("collusion", colluders=colluders)
    row = sb.evaluate([Scheme(protocol=protocol)], [attack], updates=UPDATES, trials=1).iloc[0]
    assert row["verdict"] == verdict, (row["reason"], row["verdict_reason"])
    assert says in row["verdict_reason"]


@pytest.mark.slow
def test_the_judge_counts_poisoners_among_the_servers_colluders():
    scheme = Scheme(protocol=partial(sound.pair_masks, peers=ring_peers))

    def check(poison):
        options = {"updates": UPDATES, "poison": poison, "trials": 1}
        return sb.evaluate([scheme], ["curious_server"], **options)["protocol_check"][0]

    assert check("none") == "holds"
    assert check({"name": "sign_flip", "clients": 2}) == "leaks"
