"""The attacker is told nothing of the data beyond its samples, unless the warnings say so."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.aggregators.carriers.air import TOLD_VARIANCES
from secagg_bench.federation.adversary import ORACLE
from secagg_bench.ota import air
from secagg_bench.ota.channels import Channel
from secagg_bench.transcripts.waveforms import TOLD_LEVEL
from tests.helpers import OWN_SCHEMES, encounter, error_db, sparse_updates

UPDATES = sparse_updates(6, 2000)
OTHERS = sparse_updates(6, 2000, seed=1) * np.arange(2, 8)[:, None]
ROUGH = {"fading": "rician", "estimate_error": 0.1, "subcarriers": 3}


@dataclass(frozen=True, kw_only=True)
class Noisy(sb.OverTheAir):
    exponent: float = 1.0

    def modulate(self, sent, matrix, round):
        symbols = matrix.apply(sent)
        variances = 0.1 * np.mean(symbols**2, axis=1) ** self.exponent
        return round.rng("noise").normal(symbols, np.sqrt(variances)[:, None]), variances


FOLLOWING = {
    "perturbed": sb.load_scheme("ota_perturbed"),
    "kept": sb.load_scheme("ota_perturbed", perturbation="kept", signalling="iq", channel=ROUGH),
    "masked": sb.load_scheme("ota_masked", channel={"fading": "rayleigh"}, antennas=2),
    "rough gains": sb.load_scheme("ota_optimized", channel=ROUGH),
    "plug-in": Noisy(),
}


def declared(scheme, attack, updates):
    seen = encounter(scheme, attack, updates).play().views[0].linear()
    return seen.gains.tolist(), seen.disturbance.tolist()


def inferred(scheme, attack, updates=UPDATES):
    loop = encounter(scheme, attack, updates)
    return loop.adversary.infer(loop.play(), np.random.default_rng(0))


@pytest.fixture
def same_samples(monkeypatch):
    """Every antenna gets the same signal, whatever was sent."""
    mix = air.mix
    monkeypatch.setattr(
        air, "mix", lambda gains, sent: mix(gains, np.indices(sent.shape).sum(0).astype(sent.dtype))
    )


@pytest.mark.usefixtures("same_samples")
@pytest.mark.parametrize("attack", ["eavesdropper", "collusion"])
@pytest.mark.parametrize(  # the default bound of two_server_verified follows the data, and says so
    "name", [one for one in (*OWN_SCHEMES, *FOLLOWING) if one != "two_server_verified"]
)
def test_equal_samples_give_equal_models_whatever_the_data(name, attack):
    scheme = FOLLOWING.get(name, name)
    assert declared(scheme, attack, UPDATES[:, :200]) == declared(scheme, attack, OTHERS[:, :200])


@pytest.mark.usefixtures("same_samples")
@pytest.mark.parametrize("name", FOLLOWING)
def test_the_oracle_follows_the_data_and_the_honest_server_has_none(name):
    scheme, attack = FOLLOWING[name], sb.load_attack("collusion", oracle_noise=True)
    assert declared(scheme, attack, UPDATES) != declared(scheme, attack, OTHERS)
    means = [scheme.aggregate(one[:, :200], seed=0).mean for one in (UPDATES, OTHERS)]
    np.testing.assert_array_equal(*means)


def test_the_oracle_is_exact():
    loop = encounter("ota_perturbed", sb.load_attack("curious_server", oracle_noise=True), OTHERS)
    noise = loop.play().views[0].linear().noise.item()
    assert noise == pytest.approx(0.01**2 + 0.1**2 * np.sum(OTHERS**2))


@pytest.mark.parametrize("name", FOLLOWING)
def test_an_array_finds_the_levels_of_unequal_clients(name):
    channel = Channel(**ROUGH) if name == "rough gains" else Channel("rayleigh")
    transcript = FOLLOWING[name].aggregate(OTHERS, [3, 3, 2, 2, 1, 1], seed=0).transcript
    held, true = (
        transcript.at_eavesdropper(np.random.default_rng(0), channel, 8, 0, None, oracle)
        for oracle in (False, True)
    )
    assert error_db(np.abs(held.disturbance), np.abs(true.disturbance)) < -15


@pytest.mark.parametrize("attack", ["eavesdropper_array", "disaggregation"])
@pytest.mark.slow
def test_the_attacker_loses_little_without_the_oracle(attack):
    held, told = (
        inferred("ota_perturbed", sb.load_attack(attack, oracle_noise=oracle), OTHERS)
        for oracle in (False, True)
    )
    assert (held.warnings, told.warnings) == ((), (ORACLE,))
    assert error_db(held.clients, OTHERS) < error_db(told.clients, OTHERS) + 1 < -20


@pytest.mark.parametrize(
    "attack", [sb.load_attack("eavesdropper"), sb.load_attack("audit", canaries=6)]
)
def test_whatever_the_attacker_is_told_is_in_its_warnings(attack):
    assert inferred(Noisy(exponent=0.5), attack).warnings == (TOLD_VARIANCES,)
    assert inferred(Noisy(snr_db=10), attack).warnings == (TOLD_LEVEL,)
    assert inferred(Noisy(power_budget=1), attack).warnings == (TOLD_LEVEL,)
    assert inferred("plain", replace(attack, oracle_noise=True)).warnings == (ORACLE,)
    assert not inferred(sb.load_scheme("ota_dp", snr_db=10), attack).warnings


def test_a_constant_noise_is_known_exactly():
    assert declared(Noisy(exponent=0), "curious_server", UPDATES)[1] == [[[pytest.approx(0.6001)]]]
