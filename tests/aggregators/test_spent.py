"""`epsilon` is never under what a run spent against its adversary."""

import math
from dataclasses import dataclass

import dp_accounting
import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.experiment.measures.breaking_point import BreakingPoint
from secagg_bench.experiment.measures.distortion import Distortion
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.measures.training import Training
from secagg_bench.experiment.trial import Trial, attempt
from secagg_bench.federation.settings import Dropout
from secagg_bench.scoring.privacy import UNCLIPPED
from secagg_bench.scoring.spent import spent_epsilon, with_spent_epsilon
from secagg_bench.workloads.images import ImageWorkload
from tests.helpers import trial

UPDATES = np.random.default_rng(0).normal(0, 0.05, (20, 50))
SIGMA = dp_accounting.get_sigma_gaussian(4, 1e-5)


def gaussian(information):
    """The ε of this many times the information that ε = 4 allows."""
    return dp_accounting.get_epsilon_gaussian(SIGMA / math.sqrt(information), 1e-5)


def row(scheme, attack, clients=20, measure=None, **rest):
    found = attempt(measure or Leakage(), trial(scheme, attack, UPDATES[:clients], **rest)).row
    assert found["status"] == "ok", found["reason"]
    return found


@pytest.mark.parametrize(("colluders", "spent"), [(0, 4), (10, 5.98), (19, 25.0)])
def test_colluders_take_their_shares_of_the_noise_with_them(colluders, spent):
    found = row("secagg_dp", sb.load_attack("collusion", colluders=colluders))
    assert found["epsilon_target"] == 4
    assert found["epsilon"] == (pytest.approx(spent, rel=0.002) if colluders else 4)


def test_dropouts_extra_rounds_and_arrays_spend_more_than_the_target():
    dropped = row("ota_dp", "curious_server", dropout=Dropout(0.4))
    assert dropped["epsilon"] == pytest.approx(gaussian(20 / dropped["contributors"]), rel=1e-3)
    rounds = row("local_dp", sb.load_attack("eavesdropper", rounds=3))
    assert rounds["epsilon"] == pytest.approx(gaussian(3))
    for measure in (Leakage(), Distortion()):
        array = row("ota_dp", "eavesdropper_array", 5, measure)
        assert array["epsilon"] == pytest.approx(gaussian(5), rel=1e-3)


def test_the_breaking_point_states_the_epsilon_of_its_adversary():
    found = row("ota_dp", "collusion", 8, BreakingPoint(resource="colluders", limit=4))
    assert found["epsilon"] == pytest.approx(gaussian(2), rel=1e-3)


def test_epsilon_is_infinite_where_nothing_bounds_it_and_the_target_without_an_adversary():
    rough = sb.load_scheme("ota_dp", channel={"fading": "rician", "estimate_error": 0.3})
    assert row(rough, "curious_server")["epsilon"] == math.inf
    assert row("central_dp", "curious_server")["epsilon"] == math.inf
    assert row("central_dp", "none")["epsilon"] == 4
    assert "epsilon" not in row("secagg", "collusion")


def test_an_attack_that_keeps_no_accounts_is_accounted_for():
    class Guess(sb.Attack):
        def access(self, clients):
            return sb.Insider(frozenset(range(10)))

        def infer(self, evidence, rng):
            return sb.Inference(mean=np.zeros(50))

    assert row("ota_dp", Guess())["epsilon"] == pytest.approx(gaussian(2), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "options", "spent"),
    [("secagg_dp", {}, 9.23), ("secagg_dp", {"clip_quantile": 0.5}, 9.23), ("ota_dp", {}, 9.17)],
)
def test_a_client_knows_its_own_noise_as_one_colluder_does(name, options, spent):
    scheme = sb.load_scheme(name, epsilon=8, **options)
    auditor = sb.load_attack("audit", view="client", canaries=5)
    colluder = row(scheme, sb.load_attack("collusion", colluders=1), 5)["epsilon"]
    assert colluder == pytest.approx(spent, abs=0.01)
    for attack in ("curious_client", auditor):
        found = row(scheme, attack, 5)
        assert found["epsilon"] == found["epsilon_analytic"] == pytest.approx(colluder)


def test_a_client_knows_none_of_the_servers_noise_and_a_tolerated_one_costs_nothing():
    assert row("central_dp", "curious_client", 5)["epsilon"] == 4
    scheme = sb.load_scheme("secagg_dp", tolerated_colluders=1)
    assert row(scheme, "curious_client", 5)["epsilon"] == 4


@pytest.mark.parametrize(("rounds", "spacing", "needed"), [(8, None, 8), (2, 2, 3)])
def test_turns_that_do_not_fit_the_horizon_of_correlated_noise_are_refused(rounds, spacing, needed):
    with pytest.raises(sb.InputError, match=f"Raise horizon to {needed}"):
        sb.load_scheme("central_dp", noise="correlated", rounds=rounds, spacing=spacing, horizon=2)


def test_rounds_past_the_horizon_are_all_counted():
    scheme = sb.load_scheme("central_dp", noise="correlated", rounds=2, horizon=2)
    found = row(scheme, sb.load_attack("audit", view="client", rounds=8, canaries=4), 4)
    assert found["epsilon"] == pytest.approx(gaussian(4))
    assert found["epsilon"] == pytest.approx(9.08, abs=0.01)


@pytest.mark.slow
def test_an_audit_of_one_turn_beside_training_counts_every_turn():
    audit = sb.load_attack("audit", colluders=2, canaries=2)
    scheme = sb.load_scheme("ota_dp", rounds=None, decoder="linear")
    found = attempt(Training(rounds=3), Trial(scheme, audit, ImageWorkload(clients=4), 0)).row
    assert found["epsilon_analytic"] < 4
    assert found["epsilon"] == pytest.approx(gaussian(2), rel=1e-3)


@dataclass(frozen=True)
class Claiming(sb.Aggregator):
    """It claims ε = 4, and clips nothing."""

    deviation: float
    sensitivity: float | None

    def guarantee(self, clients, dimension):
        return sb.Guarantee(epsilon=4, sensitivity=self.sensitivity, turns=1)

    def run_round(self, round):
        senders = round.senders()
        uploads = round.rng("noise").normal(round.updates[senders], self.deviation)
        transcript = sb.ClearUploads(tuple(senders), uploads, noise_variance=self.deviation**2)
        return sb.Outcome(round.mean_of(uploads, senders), transcript)


def test_a_plug_ins_epsilon_is_a_claim_that_its_noise_and_its_updates_must_bear_out():
    assert row(Claiming(SIGMA, 1), "curious_server")["epsilon"] == 4
    assert row(Claiming(SIGMA / 2, 1), "curious_server")["epsilon"] == pytest.approx(gaussian(4))
    assert row(Claiming(SIGMA, None), "curious_server")["epsilon"] == math.inf
    unclipped = row(Claiming(SIGMA, 0.1), "curious_server")
    assert (unclipped["epsilon"], unclipped["epsilon_target"]) == (math.inf, 4)
    assert UNCLIPPED in unclipped["warnings"]


@pytest.mark.parametrize(("delta", "spent"), [(1e-5, 6), (1e-7, 4)])
def test_an_audit_that_shows_more_than_the_accountant_counts_at_the_schemes_delta(delta, spent):
    found = {"epsilon_target": 4, "epsilon_analytic": 3, "epsilon_lower": 6, "dp_delta": 1e-5}
    assert spent_epsilon(found | {"audit_delta": delta}) == spent


def stored(attack, **columns):
    scheme = {"epsilon": 8.0, "dp_delta": 1e-5, "tolerated_colluders": 0}
    config = {"scheme": scheme, "attack": {"_target_": f"attacks.passive.{attack}"}}
    return with_spent_epsilon({"status": "ok", "contributors": 5} | columns, config)


def test_a_stored_row_gets_the_epsilon_that_it_spent():
    assert stored("NoAttack", epsilon=8)["epsilon"] == 8
    colluded = stored("Collusion", epsilon_analytic=12.5, client_nmse_db=0)  # format 1 had no ε
    assert (colluded["epsilon"], colluded["epsilon_target"]) == (12.5, 8)
    unbounded = stored("Eavesdropper", epsilon=8, epsilon_analytic=math.nan, client_nmse_db=0)
    assert unbounded["epsilon"] == math.inf
    assert stored("CuriousClient", **colluded) == colluded


@pytest.mark.parametrize("name", ["secagg_dp", "ota_dp"])
def test_a_stored_clients_row_is_raised_to_at_least_what_a_new_run_gives(name):
    guarantee = sb.load_scheme(name, epsilon=8).guarantee(5, 50)
    information = (guarantee.noise_multiplier * guarantee.sensitivity) ** -2
    old, true = (guarantee.success_bound(0.01, information * gain) for gain in (1, 5 / 4))
    found = stored("CuriousClient", epsilon=8, epsilon_analytic=8, records_identified_bound=old)
    assert guarantee.epsilon_for(information * 5 / 4) < found["epsilon"] == 10
    assert true < found["records_identified_bound"] < 2 * true
