from collections import Counter

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.aggregators.privacy.guarantee import Guarantee
from secagg_bench.federation.schedule import Schedule, Turns


@pytest.mark.parametrize("seed", range(30))
def test_a_schedule_keeps_its_limit_and_its_spacing_or_is_refused(seed):
    rng = np.random.default_rng(seed)
    size, groups, rounds = (int(rng.integers(1, top)) for top in (4, 12, 15))
    clients, count = size * groups, size * int(rng.integers(1, groups + 1))
    most = -(-rounds * count // clients)
    schedule = Schedule(clients, count, rounds, most, size, seed)
    turns = Turns(Guarantee(turns=most, spacing=schedule.spacing if most < schedule.rounds else 1))
    for index in range(rounds):
        cohort = schedule.cohort(index)
        assert len(set(cohort)) == count
        assert set(Counter(one // size for one in cohort).values()) == {size}
        assert all(turns.allows(one, index) for one in cohort)
        turns.take(cohort, index)
    with pytest.raises(sb.InputError, match=f"scheme.rounds={most},"):
        Schedule(clients, count, rounds, most - 1, size, seed)


def test_a_limit_that_cannot_bind_leaves_the_sampling_alone():
    cohorts = [[Schedule(9, 3, 5, most, 1, 0).cohort(at) for at in range(5)] for most in (5, None)]
    assert cohorts[0] == cohorts[1]


def test_a_client_waits_between_turns_and_stops_at_the_last():
    turns = Turns(Guarantee(turns=2, spacing=3))
    taken = []
    for index in range(10):
        if turns.allows(0, index):
            turns.take([0], index)
            taken.append(index)
    assert taken == [0, 3]
