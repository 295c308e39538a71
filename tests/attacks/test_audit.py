import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.experiment.measures.leakage import score_attack
from tests.attacks.test_views import reachable
from tests.helpers import encounter, sparse_updates, trial

UPDATES = sparse_updates(10, 100)


def audit(scheme, canaries=3000, updates=UPDATES, seed=0, **options):
    """Without the controls, which cost twice as much."""
    one = trial(scheme, sb.load_attack("audit", canaries=canaries, **options), updates, seed)
    loop = one.loop(one.draw_cohort())
    loop.play()
    return score_attack(one, loop).row


@pytest.mark.parametrize("scheme", ["plain", "ota_optimized", "ota_perturbed", "secagg_compressed"])
def test_canaries_survive_a_scheme_without_noise(scheme):
    row = audit(scheme, 240, sparse_updates(8, 2000))
    assert row["epsilon_lower"] == row["epsilon_ceiling"] > 3.5
    assert row["tpr_at_1pct_fpr"] == 1


@pytest.mark.slow
def test_a_gaussian_mechanism_of_epsilon_four_is_shown_to_have_over_a_third_of_it():
    rows = [audit("local_dp", seed=seed) for seed in range(4)]
    assert sum(row["epsilon_lower"] for row in rows) / 4 >= 0.35 * 4
    assert 0.8 * 4 < sum(row["epsilon_lower_gaussian"] for row in rows) / 4 < 4


def test_the_attacker_keeps_no_whole_vector_of_any_round():
    attack = sb.load_attack("audit", canaries=40, colluders=1)
    evidence = encounter("local_dp", attack, sparse_updates(5, 2000)).play()
    assert max(one.size for one in reachable(evidence) if isinstance(one, np.ndarray)) <= 64


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheme", "colluders"), [("local_dp", 0), ("secagg_dp", 2), ("ota_dp", 0), ("ota_dp", 2)]
)
def test_no_audit_beats_the_analytic_epsilon(scheme, colluders):
    tolerance = {"tolerated_colluders": colluders} if colluders else {}
    row = audit(sb.load_scheme(scheme, epsilon=3, **tolerance), 1200, colluders=colluders)
    assert 0.3 < row["epsilon_lower"] <= row["epsilon_analytic"] <= 3.001


def test_the_audit_catches_a_scheme_with_too_little_noise():
    class Careless(type(sb.load_scheme("local_dp"))):
        def multiplier(self):
            return super().multiplier() / 10

    assert audit(Careless(epsilon=1))["epsilon_lower"] > 2


@pytest.mark.slow
def test_an_array_breaks_the_promise_that_ota_dp_makes_to_the_server():
    scheme = sb.load_scheme("ota_dp", epsilon=1)
    assert audit(scheme)["epsilon_lower"] < 1 < audit(scheme, view="eavesdropper")["epsilon_lower"]
