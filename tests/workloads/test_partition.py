import numpy as np
import pytest

from secagg_bench.workloads.partition import own_shares, set_aside

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(1200, 3)).astype("f")


def kept(data):
    return np.concatenate([data.decoys, data.auxiliary, data.test, data.pool])


def sites(count):
    return set_aside(ROWS, np.arange(1200) // count % 2, np.arange(1200) % count)


def test_one_copy_of_each_record_is_kept_and_another_label_is_another_record():
    inputs, labels = RNG.integers(3, size=(900, 2, 2), dtype=np.uint8), RNG.integers(2, size=900)
    last = {(row.tobytes(), labels[at]): at for at, row in enumerate(inputs)}
    assert len(last) > 3**4
    assert sorted(kept(set_aside(inputs, labels))) == sorted(last.values())


def test_the_order_of_rows_does_not_decide_which_owner_keeps_a_shared_one():
    inputs, owners = np.tile(ROWS[:200], (2, 1)), np.arange(400) // 200
    held = []
    for order in (np.arange(400), np.arange(400)[::-1]):
        data = set_aside(inputs[order], order % 2, owners[order])
        held.append(sorted(order[kept(data)]))
    assert held[0] == held[1]
    assert np.bincount(owners[held[0]]) == pytest.approx([100, 100], abs=25)


@pytest.mark.parametrize(("owners", "clients", "public"), [(6, 4, 202), (6, 2, 240), (60, 5, 240)])
def test_public_records_and_decoys_come_from_owners_that_are_never_clients(owners, clients, public):
    data = sites(owners).for_clients(clients)
    assert len({*kept(data)}) == len(kept(data)) == 1200 - data.unused
    assert (len(data.auxiliary), len(data.test), data.warnings) == (public, 240, ())
    assert np.bincount(data.labels[data.decoys]).tolist() == [99, 99]
    assert not {*data.owners[data.pool]} & {*data.owners[[*data.auxiliary, *data.decoys]]}
    assert len(own_shares(data, clients, 4, seed=0)) == clients


@pytest.mark.parametrize(
    ("clients", "said"),
    [(6, "240 of the 240 public records and 198 of the 198 decoys"), (5, "0 of the 100 public")],
)
def test_what_the_clients_must_give_is_warned_of(clients, said):
    data = sites(6).for_clients(clients)
    assert sorted(kept(data)) == list(range(1200))
    assert len(data.decoys) == 198
    assert data.warnings[0].startswith(said)
