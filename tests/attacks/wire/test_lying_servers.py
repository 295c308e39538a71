import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from secagg_bench.attacks.wire.fake_keys import fake_keys
from secagg_bench.attacks.wire.late_client import late_client
from secagg_bench.attacks.wire.split_view import split_view, split_view_colluders
from secagg_bench.base.errors import InputError
from secagg_bench.protocol import STAGES
from secagg_bench.protocol.rounds import make_clients
from secagg_bench.protocol.unmask import unmask
from tests.attacks.wire.helpers import attack
from tests.protocol.helpers import VARIANTS, play, small

ATTACKS = [late_client, split_view, fake_keys]
OTHERS = tuple(range(1, 7))
every_variant = pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)


def splits(parameters, colluders, **options):
    """Whether the split view exposes client 0 with this many colluders."""
    last = range(parameters.clients - colluders, parameters.clients)
    return (0,) in attack(parameters, split_view(0), last, **options)[1]


@every_variant
def test_the_late_client_falls_to_a_single_mask_only(variant):
    parameters = small(**variant)
    record, groups = attack(parameters, late_client(0))
    assert groups == ([OTHERS] if parameters.self_mask else [(0,), OTHERS])
    assert record.contributors[-6:] == OTHERS


def test_the_late_client_needs_t_colluders_against_two_masks():
    assert (0,) not in attack(small(), late_client(0), {1, 2})[1]
    assert (0,) in attack(small(), late_client(0), {1, 2, 3})[1]


def test_no_client_can_be_called_late_when_all_are_needed():
    record, groups = attack(small(threshold=7, self_mask=False), late_client(0))
    assert groups == [(0, *OTHERS)]
    assert "Only 6 clients are listed" in record.refusals[1]


@every_variant
@pytest.mark.parametrize("colluders", [(), (1, 2)])
def test_fake_keys_work_unless_keys_are_signed(variant, colluders):
    parameters = small(**variant)
    record, groups = attack(parameters, fake_keys(0), colluders)
    if parameters.active:
        assert "did not sign" in record.refusals[0]
        assert record.contributors == OTHERS
    else:
        assert (0,) in groups
        assert record.contributors == (0, *OTHERS)
        assert not record.refusals


@pytest.mark.parametrize("key_agreement", ["x25519", "finite_field"])
def test_fake_keys_work_even_when_all_shares_are_needed(key_agreement):
    assert attack(small(3, 3, key_agreement=key_agreement), fake_keys(0))[1] == [(0,)]


def test_the_thresholds_at_twenty_clients():
    assert [split_view_colluders(20, t, False) for t in (12, 13, 14, 20)] == [0, 2, 4, 19]
    assert [split_view_colluders(20, t, True) for t in (10, 11, 14, 20)] == [0, 2, 8, 19]
    assert splits(small(20, 12), 0)
    assert not splits(small(20, 13), 0)


@pytest.mark.parametrize("active", [False, True])
@pytest.mark.parametrize(
    ("clients", "threshold"),
    [(n, t) for n in (2, 3, 4, 5, 8, 11) for t in range(2, n + 1)] + [(20, 14)],
)
def test_the_split_view_needs_exactly_the_colluders_of_theory(clients, threshold, active):
    parameters = small(clients, threshold, active=active)
    needed = split_view_colluders(clients, threshold, active)
    assert splits(parameters, needed)
    assert needed == 0 or not splits(parameters, needed - 1)


@pytest.mark.parametrize("active", [False, True])
@pytest.mark.parametrize("double", [False, True])
def test_more_colluders_never_hurt_the_split_view(active, double):
    parameters = small(8, 6, active=active, self_mask=double)
    needed = split_view_colluders(8, 6, active)
    assert [splits(parameters, c) for c in range(8)] == [c >= needed for c in range(8)]


@pytest.mark.parametrize("stage", STAGES)
def test_the_split_view_bears_dropouts(stage):
    assert splits(small(12, 5), 0, dropouts={1: stage, 11: stage})


@pytest.mark.slow
@pytest.mark.parametrize("double", [False, True])
def test_on_a_ring_the_split_view_fails_as_t_nears_k(double):
    # At t = k a peer's key needs the target's share, which it will not give. At t = k − 1 it
    # needs all the others', and some client holds three victims' shares but may release two.
    results = [splits(small(24, t, neighbours=6, self_mask=double), 0) for t in range(2, 7)]
    assert results == [True, True, True, False, False]


def test_a_ring_falls_to_colluders_beside_the_target():
    parameters = small(24, 6, neighbours=6)
    beside = sorted(parameters.group(0) - {0})[:5]
    assert (0,) not in attack(parameters, None, beside)[1]
    assert (0,) in attack(parameters, split_view(0), beside)[1]


@pytest.mark.slow
@settings(max_examples=150)
@given(
    st.sampled_from(ATTACKS),
    st.sampled_from(list(VARIANTS.values())),
    st.integers(2, 4),
    st.sets(st.integers(0, 6)),
    st.dictionaries(st.integers(0, 6), st.sampled_from(STAGES), max_size=4),
)
def test_any_attack_yields_true_sums_of_disjoint_groups(lie, variant, threshold, bad, dropouts):
    record, groups = attack(small(threshold=threshold, **variant), lie(0), bad, dropouts=dropouts)
    clients = sorted(client for group in groups for client in group)
    assert len(clients) == len(set(clients))
    assert record.abort_reason or list(record.contributors) == clients


def test_the_loot_holds_its_own_keys_and_no_honest_secret():
    parameters = small()
    record = play(parameters, stand_in=fake_keys(0))
    honest = {each for secrets in make_clients(parameters, 0)[1] for each in vars(secrets).values()}
    assert len(set(record.loot.keys) - honest) == len(record.loot.keys) == 12
    assert [part.clients for part in unmask(record.wire)] == [OTHERS]
    assert record.wire == play(parameters, stand_in=fake_keys(0)).wire


@pytest.mark.parametrize("lie", ATTACKS)
def test_the_target_must_be_a_client(lie):
    with pytest.raises(InputError, match="target"):
        play(small(), stand_in=lie(7))
