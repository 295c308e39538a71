"""What poisoners send, what they skip, and what holds them."""

from dataclasses import dataclass

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.attacks import poison
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.trial import attempt
from secagg_bench.federation.poisoner import NOT_ADMITTED
from secagg_bench.scoring.privacy import PASSED_ON
from tests.aggregators.test_composition import heard_groups
from tests.helpers import encounter, scores, trial

UPDATES = np.random.default_rng(0).normal(0.05, 0.1, (12, 60))


@dataclass(frozen=True, kw_only=True)
class Constant(sb.Poisoner):
    value: object = 20.0

    def forge(self, known):
        return np.ones(60) * self.value


def played(scheme, poisoner, attack="none", updates=UPDATES, **options):
    scheme = sb.load_scheme(scheme, **options) if isinstance(scheme, str) else scheme
    loop = encounter(scheme, attack, updates, poison=poisoner)
    loop.play()
    return loop


def result(*arguments, **options):
    return played(*arguments, **options).ledger.first[1]


def test_the_fixed_poisoners_send_their_formulas():
    updates = np.random.default_rng(1).normal(size=(25, 9))
    updates[7] += 10
    mean, deviation = updates[:20].mean(axis=0), updates[:20].std(axis=0, ddof=1)
    for kind, wanted in (
        (poison.SignFlip, -updates[20:]),
        (poison.InnerProduct, -2 * mean),
        (poison.Little, mean - 0.2533 * deviation),
        (poison.Mimic, updates[7]),
    ):
        sent = result("plain", kind(clients=5), updates=updates).sent
        assert sent[:20] == pytest.approx(updates[:20])
        assert np.abs(sent[20:] - wanted).max() < 1e-3


@pytest.mark.parametrize("rule", ["median", "krum", "geometric_median", "norm_bound"])
def test_tuning_moves_a_rule_further_than_any_fixed_poisoner(rule):
    def moved(kind):
        found = result("plain", kind(clients=3), rule=rule, tolerated_poisoners=3).mean
        return np.linalg.norm(found - UPDATES[:9].mean(axis=0))

    assert moved(poison.Tuned) > 0.99 * max(map(moved, (poison.InnerProduct, poison.Little)))


def test_one_tuned_poisoner_reverses_a_masked_mean():
    assert result("secagg", poison.Tuned()).mean @ UPDATES.mean(axis=0) < 0


def test_a_search_leaves_no_trace_in_the_rules_state():
    options = {"rule": {"_target_": "centred_clipping", "radius": 0.1}}
    found = result("plain", poison.Tuned(), **options)
    assert found.mean == pytest.approx(
        sb.load_scheme("plain", **options).aggregate(found.sent).mean
    )


@pytest.mark.parametrize(
    ("scheme", "options"),
    [("secagg", {}), ("central_dp", {}), ("secagg_dp", {}), ("local_dp", {"clip_quantile": 0.5})],
)
def test_a_poisoner_skips_clipping_and_the_range_of_an_entry(scheme, options):
    if scheme != "secagg":
        options = options | {"epsilon": None, "noise_multiplier": 0.01, "clip_norm": 0.1}
    value = 0.6 if scheme == "secagg_dp" else 20  # its words hold little more than the norm
    found = result(scheme, Constant(value=value), **options).mean
    assert found.mean() == pytest.approx(value / 12, abs=0.012 if value < 1 else 0.06)


def test_words_wrap_a_masked_sum_and_hide_nothing_from_the_server():
    loop = played("secagg", Constant(value=200), "curious_server")
    period = 2**26 * 8 / (2**21 - 1)  # twelve entries of 22 bits need 26
    total = UPDATES[:11].sum(axis=0) + 200 - period
    assert 12 * loop.ledger.first[1].mean == pytest.approx(total, abs=1e-3)
    heard = loop.evidence.views[0].linear()
    assert heard.values[0] == pytest.approx(UPDATES[:11].mean(axis=0), abs=1e-5)
    assert 11 not in loop.evidence.targets


@pytest.mark.parametrize("attack", ["curious_server", "curious_client"])
def test_epsilon_counts_the_noise_that_poisoners_leave_out(attack):
    def information(**poisoned):
        loop = encounter(sb.load_scheme("secagg_dp"), attack, UPDATES, **poisoned)
        return loop.play().information()

    more = information(poison=poison.SignFlip(clients=6)) / information()
    assert 1.9 < more < 2.3  # half of the shares are missing


def spent(scheme, attack, poisoner):
    return attempt(Leakage(), trial(scheme, attack, UPDATES, poison=poisoner)).row


@pytest.mark.parametrize("poisoner", [poison.SignFlip(scale=100), Constant()])
def test_a_poisoner_that_skips_clipping_costs_no_other_client_its_epsilon(poisoner):
    row = spent("local_dp", "curious_server", poisoner)
    assert row["epsilon"] == row["epsilon_target"] == pytest.approx(row["epsilon_analytic"])


def test_a_mimic_shows_the_server_an_honest_update_without_its_noise():
    heard = result("local_dp", poison.Mimic(), clip_norm=10.0).transcript.uploads
    assert np.abs(UPDATES[:11] - heard[11]).max(axis=1).min() < 1e-6


@pytest.mark.parametrize("kind", [poison.Mimic, poison.InnerProduct, poison.Little, poison.Tuned])
@pytest.mark.parametrize(
    ("scheme", "attack"),
    [
        ("local_dp", "eavesdropper"),
        ("secagg_dp", "curious_server"),
        ("central_dp", "curious_client"),
    ],
)
def test_no_epsilon_holds_for_uploads_made_from_the_honest_updates(scheme, attack, kind):
    row = spent(scheme, attack, kind())
    assert row["epsilon"] == np.inf
    assert PASSED_ON in row["warnings"]


def test_a_scheme_that_claims_no_epsilon_is_not_said_to_lose_it():
    assert PASSED_ON not in spent("secagg", "curious_server", poison.Mimic())["warnings"]


@pytest.mark.parametrize("power", [1, 100])
@pytest.mark.parametrize("scheme", ["ota_uncompressed", "ota_zero_forced"])
def test_in_the_air_a_poisoner_is_held_by_its_power(scheme, power):
    quiet = {"noise_std": 0} | ({"noise_ratio": 0} if scheme == "ota_zero_forced" else {})
    found = result(scheme, poison.Boost(power=power), power_budget=2.0, **quiet)
    honest = UPDATES[:11]
    mean = honest.mean(axis=0)
    weight = np.sqrt(power) * np.linalg.norm(honest, axis=1).max() / np.linalg.norm(mean)
    assert found.mean == pytest.approx((11 - weight) / 12 * mean, abs=1e-5)
    assert found.transcript.transmission.powers[-1] == pytest.approx(2 * power)


def test_a_jammer_adds_its_power_to_the_noise():
    found = result("ota_uncompressed", poison.Jammer(power=50), noise_std=0).mean
    noise = np.mean((12 * found - UPDATES[:11].sum(axis=0)) ** 2)
    assert noise == pytest.approx(50 * np.mean(UPDATES[:11] ** 2, axis=1).max(), rel=1e-3)


def test_poisoners_are_spread_and_colluders_surround_one_client():
    loop = played("secagg", Constant(clients=4, value=1), "curious_server", sum_size=3)
    assert [len(group) for group in heard_groups(loop.evidence.views[0], 12)] == [2] * 4
    attack = sb.load_attack("collusion", colluders=2)
    loop = played("secagg", Constant(clients=0), attack, sum_size=3)
    assert heard_groups(loop.evidence.views[0], 12) == [[0], [1, 2, 3], [4, 5, 6], [7, 8, 9]]


def test_a_plug_in_is_tuned_against_as_it_is():
    @dataclass(frozen=True)
    class Short(sb.Aggregator):
        def run_round(self, round):
            kept = np.flatnonzero(np.linalg.norm(round.updates, axis=1) < 3)
            uploads = sb.ClearUploads(tuple(kept), round.updates[kept])
            return sb.Outcome(round.updates[kept].mean(axis=0), uploads)

    loop = played(Short(), poison.Tuned())
    assert 2.3 < np.linalg.norm(loop.ledger.first[1].sent[-1]) < 3
    assert NOT_ADMITTED in loop.ledger.warnings


def test_the_servers_error_is_against_the_honest_mean():
    row = scores("plain", "none", UPDATES, poison=poison.InnerProduct(scale=11))
    assert row["mean_nmse_db"] == pytest.approx(0, abs=1e-4)  # the estimate is zero


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"name": "tuned", "clients": 12}, "leaves none of the 12 clients honest"),
        ("jammer", "signals that add up in the air"),
        ("tunde", "Did you mean 'tuned'"),
    ],
)
def test_bad_poisoners_are_refused(given, said):
    with pytest.raises(sb.InputError, match=said):
        sb.evaluate(["secagg"], ["none"], updates=UPDATES, poison=given)


@pytest.mark.parametrize("value", [np.nan, np.ones((3, 1))])
def test_a_bad_forgery_is_named(value):
    with pytest.raises(sb.InputError, match=r"Constant\.forge must return finite numbers"):
        played("plain", Constant(value=value))
