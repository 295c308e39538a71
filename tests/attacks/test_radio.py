"""Where the outsider stands, and adversaries who falsify channel gains."""

import numpy as np
import pytest

import secagg_bench as sb
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.experiment.trial import attempt
from secagg_bench.transcripts.waveforms import TOLD_LEVEL
from tests.helpers import encounter, error_db, sparse_updates, trial

UPDATES = sparse_updates(8, 1000)
FADING = {"fading": "rayleigh"}


def view(scheme, attack, **options):
    return encounter(scheme, sb.load_attack(attack, **options), UPDATES).play().views[0]


def inferred(scheme, attack, **options):
    loop = encounter(scheme, sb.load_attack(attack, **options), UPDATES)
    return loop.adversary.infer(loop.play(), np.random.default_rng(0))


@pytest.mark.parametrize(("servers", "own", "exponent"), [(3, 0, 3), (3, 2, 2), (0, 4, 4)])
def test_gains_fall_with_distance_by_its_exponent_or_the_schemes(servers, own, exponent):
    scheme = sb.load_scheme("ota_optimized", channel={"path_loss_exponent": servers})
    near, far = (
        view(scheme, "eavesdropper", distance=at, channel={"path_loss_exponent": own}).linear()
        for at in (1, 4)
    )
    assert far.gains == pytest.approx(near.gains * 4 ** (-exponent / 2))
    assert far.noise == pytest.approx(near.noise)


def test_a_distance_without_path_loss_is_refused_over_the_air_only():
    far = sb.load_attack("eavesdropper", distance=2)
    Leakage().check(trial("plain", far))
    with pytest.raises(sb.InputError, match="path_loss_exponent"):
        Leakage().check(trial("ota_optimized", far))
    with pytest.raises(sb.InputError, match="distance"):
        sb.load_attack("eavesdropper", distance=0)


def test_the_attackers_snr_sets_its_noise_from_the_clients_power():
    scheme = sb.load_scheme("ota_optimized")
    seen = view(scheme, "eavesdropper", snr_db=7, antennas=4)
    model, symbols = seen.linear(), scheme.operator(1000).apply(UPDATES)
    noise = np.var(model.values - model.gains[0] @ symbols)
    assert 10 * np.log10(np.mean(symbols**2) / noise) == pytest.approx(7, abs=0.3)
    assert seen.heard.warnings() == (TOLD_LEVEL,)


@pytest.mark.parametrize(("signalling", "antennas"), [("real", 3), ("real", 6), ("iq", 9)])
def test_an_imposed_condition_number_keeps_its_rank_and_power(signalling, antennas):
    scheme = sb.load_scheme("ota_optimized", signalling=signalling, noise_std=0)
    free, *shaped = (
        view(scheme, "eavesdropper", antennas=antennas, condition=one).linear()
        for one in (None, 1, 300)
    )
    assert [one.condition() for one in shaped] == pytest.approx([1, 300])
    for one in shaped:
        assert one.rank() == free.rank()
        assert np.linalg.norm(one.gains) == pytest.approx(np.linalg.norm(free.gains))


def test_a_whisper_leaves_one_client_unless_clients_measure_their_own_gains():
    lied_to, careful = (
        inferred(sb.load_scheme("ota_optimized", channel=FADING, secret_pilot=one), "channel_lie")
        for one in (False, True)
    )
    assert error_db(lied_to.clients, UPDATES[:1]) < -35
    assert error_db(careful.clients, UPDATES[:1]) > -3


def test_false_signs_turn_rounds_into_independent_equations():
    found = inferred("ota_optimized", "channel_lie", lie="mixtures", rounds=12)
    assert found.observation.rank() == 8
    assert error_db(found.clients, UPDATES) < -35


def test_a_whisper_strips_the_other_clients_shares_of_private_noise():
    scheme = sb.load_scheme("ota_dp", noise_std=0)
    honest, lying = (inferred(scheme, name) for name in ("curious_server", "channel_lie"))
    assert lying.information == pytest.approx(8 * honest.information, rel=1e-3)


def test_a_spoofer_with_no_power_is_the_eavesdropper():
    silent, passive = (
        view("ota_masked", "pilot_spoofing", power=0),
        view("ota_masked", "eavesdropper"),
    )
    np.testing.assert_array_equal(silent.raw(), passive.raw())


@pytest.mark.parametrize("name", ["ota_optimized", "ota_masked"])
def test_a_strong_spoofer_takes_the_servers_place_unless_the_pilot_is_secret(name):
    def errors(secret):
        scheme = sb.load_scheme(name, channel=FADING, secret_pilot=secret)
        row = (
            Leakage().run(trial(scheme, sb.load_attack("pilot_spoofing", power=1e10), UPDATES)).row
        )
        return row["attacker_mean_nmse_db"], row["mean_nmse_db"]

    (attackers, servers), (foiled, served) = errors(False), errors(True)
    assert max(attackers, served) < -25
    assert min(servers, foiled) > -6


@pytest.mark.parametrize("attack", ["channel_lie", "pilot_spoofing"])
def test_digital_links_have_no_gains_to_falsify(attack):
    assert attempt(Leakage(), trial("secagg", attack)).row["status"] == "not_applicable"
