import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.workloads.synthetic import Synthetic


def test_a_clients_update_depends_on_the_seed_and_not_on_who_else_takes_part():
    workload = Synthetic(clients=5, dimension=20_000, scale=0.5)
    everyone = workload.draw(1).updates(range(5))
    assert np.array_equal(workload.draw(1).updates([3, 1], round_index=2), everyone[[3, 1]])
    assert not np.array_equal(workload.draw(2).updates(range(5)), everyone)
    assert np.allclose(np.cov(everyone), 0.25 * np.eye(5), atol=0.015)


@pytest.mark.parametrize(("clients", "dimension"), [(2, 1), (300, 77)])
def test_costs_follow_its_size(clients, dimension):
    workload = {"name": "synthetic", "clients": clients, "dimension": dimension}
    row = sb.evaluate(["plain"], ["none"], workload=workload, trials=1).iloc[0]
    assert (row["contributors"], row["uplink_bytes"]) == (clients, 4 * dimension)
