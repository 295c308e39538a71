"""The field's baselines against their closed forms, and the hooks that they are written with."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import secagg_bench as sb
from secagg_bench.aggregators.carriers.codings import WRAPPED, Modulo, _through_wrap
from secagg_bench.aggregators.steps.compress import Uncompressed
from secagg_bench.attacks.membership.silence import ruled_out
from secagg_bench.experiment import contract
from secagg_bench.experiment.cell import Cell
from secagg_bench.experiment.measures.leakage import Leakage
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.signs import estimate_signs
from secagg_bench.scoring.catalogue import as_table
from secagg_bench.scoring.verdicts import Verdict, verdict
from secagg_bench.workloads.images import ImageWorkload
from tests.helpers import encounter, error_db, scores, trial

UPDATES = np.random.default_rng(0).normal(0, 0.05, (6, 20_000))
SHORT = UPDATES[:, :1001]
FADING = {"fading": "rayleigh"}


def residual(scheme, attack, updates=UPDATES):
    """What is left of its view once its model is subtracted, and the model."""
    seen = encounter(scheme, attack, updates).play().views[0].linear()
    return seen.values - seen.gains[0] @ updates, seen


def test_uncompressed_error_is_the_noise_over_gain_and_clients_squared():
    scheme = sb.load_scheme("ota_uncompressed", channel=FADING, power_budget=1, noise_std=0.3)
    result = scheme.aggregate(UPDATES, seed=0)
    air = result.transcript.transmission
    gain = abs(air.link.gains[0, 0, 0] * air.precoder[0, 0])
    error = np.mean((result.mean - UPDATES.mean(axis=0)) ** 2)
    assert error == pytest.approx(0.3**2 / (gain * 6) ** 2, rel=0.03)
    assert result.cost.channel_uses == 20_000 + 6


def test_a_vote_errs_by_the_gaussian_tail_and_is_scored_against_the_exact_vote():
    scheme, votes = sb.load_scheme("ota_sign", snr_db=-6), np.sign(UPDATES).sum(axis=0)
    wrong = np.sign(scheme.aggregate(UPDATES, seed=0).mean) != np.sign(votes)
    tail = stats.norm.sf(np.abs(votes[votes != 0]) / 10 ** (6 / 20)).mean()
    assert wrong[votes != 0].mean() == pytest.approx(tail, rel=0.06)
    error = scores(scheme, "none", UPDATES)["decode_nmse_db"]
    assert 10 ** (error / 10) == pytest.approx(4 * tail, rel=0.06)


def test_the_attackers_decoder_of_signs_is_near_the_exhaustive_one_and_far_beyond_a_linear_one():
    rng = np.random.default_rng(1)
    signs, gains = rng.integers(-1, 2, (6, 1500)), rng.normal(size=(5, 6))
    values = rng.normal(gains @ signs, 0.1)
    seen = sb.Observation(values, gains, Identity(1500), 0.01 * np.eye(5))
    every = np.array(list(itertools.product((-1, 0, 1), repeat=6))).T
    misfit = np.sum((values[:, :, None] - (gains @ every)[:, None]) ** 2, axis=0)
    ours, best, linear = (
        np.mean(np.rint(one).clip(-1, 1) != signs)
        for one in (
            estimate_signs(seen, 1.0, None).clients,
            every[:, misfit.argmin(axis=1)],
            np.linalg.pinv(gains) @ values,
        )
    )
    assert ours < best + 0.06
    assert ours < linear / 2


@pytest.mark.parametrize("signalling", ["real", "iq"])
def test_signs_are_not_called_private(signalling):
    scheme = sb.load_scheme("ota_sign", signalling=signalling)
    array = sb.load_attack("eavesdropper", antennas=6, channel={"subcarriers": 2})
    assert scores(scheme, array, SHORT)["client_sent_nmse_db"] < -15
    assert scores(scheme, "curious_server", SHORT / 100)["attacker_mean_nmse_db"] < -15


def test_a_vote_that_is_broadcast_and_canaries_that_become_signs_are_read_as_such():
    assert scores("ota_sign", "curious_client", SHORT)["attacker_mean_nmse_db"] < -2
    assert scores("ota_sign", sb.load_attack("audit", canaries=30), SHORT)["epsilon_lower"] > 1.5


def test_zeros_among_signs_rule_out_strangers_and_no_member():
    cohort = ImageWorkload(clients=2).draw(0, "cpu")
    task, truth, signs = cohort.task, cohort.truth, np.sign(cohort.updates([0]))
    assert not ruled_out(task, task.model, signs, truth.private[0]).any()
    assert (ruled_out(task, task.model, signs, truth.decoys.take(slice(50))) < 0).mean() > 0.7
    assert not ruled_out(task, task.model, signs / 2, truth.decoys.take(slice(50))).any()


def test_zero_forced_noise_is_white_in_the_null_space_of_the_servers_channel():
    scheme = sb.load_scheme("ota_zero_forced", channel={"fading": "positive"}, noise_std=0)
    result = scheme.aggregate(UPDATES, seed=0)
    air = result.transcript.transmission
    gains, signal = air.link.gains[0, 0], air.precoder.T * UPDATES
    radiated = np.cov(air.precoder.T * air.symbols - signal)
    projection = np.eye(6) - np.outer(gains, gains) / (gains @ gains)
    assert radiated / radiated.trace() == pytest.approx(projection / 5, abs=0.005)
    assert air.energy == pytest.approx(11 * np.sum(signal**2), rel=0.03)
    assert error_db(result.mean, UPDATES.mean(axis=0)) < -200


@pytest.mark.parametrize("name", ["ota_zero_forced", "ota_modulo"])
@pytest.mark.parametrize("signalling", ["real", "iq"])
def test_masks_cancel_with_weights_and_a_dropout_and_their_keys_are_paid_for(name, signalling):
    channel, weights = {"fading": "rician", "subcarriers": 3}, np.arange(1, 7)
    scheme = sb.load_scheme(name, channel=channel, signalling=signalling, noise_std=1e-6)
    result = scheme.aggregate(SHORT, weights, {5: "masked_input"}, seed=0)
    assert error_db(result.mean, np.average(SHORT[:5], 0, weights[:5])) < -80
    assert result.cost.uplink_bytes > 32


@dataclass(frozen=True, kw_only=True)
class Whole(Uncompressed, sb.OverTheAir):
    """Every entry is one symbol."""


@dataclass(frozen=True, kw_only=True)
class ZeroSum(Whole):
    """Noise in the null space of gains that nobody inverts."""

    declares: str = "covariance"

    def precode(self, symbols, state, round):
        gains = np.abs(state.gains[0] * state.precoder[0])
        projection = np.eye(len(gains)) - np.outer(gains, gains) / (gains @ gains)
        noise = projection @ round.rng("noise").normal(0, 0.2, symbols.shape)
        declared = {"covariance": projection, "variances": np.diag(projection.diagonal())}
        covariance = declared.get(self.declares)
        return sb.Signal(
            symbols + noise, covariance=None if covariance is None else 0.04 * covariance
        )


ARRAY = {"channel": sb.Channel("rayleigh"), "antennas": 3}
NOISES = {
    "pairs": sb.load_scheme("ota_zero_forced", **ARRAY),
    "covariance": ZeroSum(**ARRAY),
    "no power control": ZeroSum(channel=sb.Channel("positive"), power_control="none"),
}


@pytest.mark.parametrize("attack", ["eavesdropper_array", "collusion"])
@pytest.mark.parametrize("name", NOISES)
def test_the_attackers_covariance_is_that_of_its_samples(name, attack):
    rest, seen = residual(NOISES[name], attack)
    whitening = np.linalg.inv(np.linalg.cholesky(seen.noise[0]))
    assert np.linalg.eigvalsh(np.atleast_2d(np.cov(whitening @ rest))) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(
    ("declares", "failing"),
    [("covariance", None), ("nothing", "Declares"), ("variances", "Declares")],
)
def test_only_the_true_covariance_of_zero_sum_noise_keeps_the_contract(declares, failing):
    failed = [one for one in contract.run_contract(ZeroSum(declares=declares)) if one.why]
    assert (failed[-1].claim.split()[0] if failed else None) == failing


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda symbols: symbols, "Return an sb.Signal"),
        (lambda symbols: sb.Signal(symbols[1:]), "symbols of"),
        (lambda symbols: sb.Signal(symbols, precoder=np.ones(6)), "precoder of"),
        (lambda symbols: sb.Signal(symbols, covariance=-np.eye(6)), "negative eigenvalue"),
    ],
)
def test_a_wrong_signal_is_named(change, words):
    class Wrong(sb.OverTheAir):
        def precode(self, symbols, state, round):
            return change(symbols)

    with pytest.raises(sb.InputError, match=words):
        Wrong().aggregate(SHORT)


def test_a_scheme_may_do_its_own_power_control():
    class PhaseOnly(Whole):
        def precode(self, symbols, state, round):
            return sb.Signal(symbols, precoder=np.abs(state.gains) / state.gains)

    result = PhaseOnly(channel=sb.Channel("rayleigh"), noise_std=0).aggregate(SHORT, seed=0)
    sizes = np.abs(result.transcript.transmission.link.gains[0, 0])
    assert result.mean == pytest.approx(sizes @ SHORT / sizes.sum())


def test_all_but_one_modulo_symbols_are_uniform_whatever_the_data():
    updates = np.full((3, 20_000), 0.9)
    symbols = (
        sb.load_scheme("ota_modulo").aggregate(updates, seed=0).transcript.transmission.symbols
    )
    for pair in itertools.combinations(symbols, 2):
        counts = np.histogram2d(*pair, bins=8, range=[[-3, 3]] * 2)[0]
        assert stats.chisquare(counts.ravel()).pvalue > 1e-3
    assert (symbols.sum(axis=0) + 3) % 6 - 3 == pytest.approx(2.7)


def test_wrap_errors_follow_the_noises_tail_and_a_mean_out_of_range_is_named():
    scheme = sb.load_scheme("ota_modulo", noise_std=0.1)
    mean = scheme.aggregate(np.full((3, 20_000), 0.95), seed=0).mean
    assert np.mean(mean < 0) == pytest.approx(stats.norm.sf(3 * 0.05 / 0.1), rel=0.08)
    assert WRAPPED in scores(scheme, "none", np.full((3, 10), 1.1))["warnings"]


@pytest.mark.parametrize("spread", [0.01, 0.1, 0.25, 0.4])
def test_the_gain_and_noise_through_a_wrap_are_the_sampled_ones(spread):
    noise = spread * stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000)
    bare, shifted = (one - np.rint(one) for one in (noise, noise + 0.01))
    gain, share = _through_wrap(np.array([spread**2]))
    assert gain[0] == pytest.approx(shifted.mean() / 0.01, abs=0.005)
    assert share[0] == pytest.approx(bare.var() / spread**2, rel=0.005)


def test_modulo_gives_an_array_the_mean_one_antenna_nothing_and_colluders_the_rest():
    array = scores("ota_modulo", "eavesdropper_array", SHORT)
    assert array["attacker_rank"] == 1
    # A lucky channel nearly equalises the gains, which leaves one equation that is all but noise.
    singles = [scores("ota_modulo", "eavesdropper", SHORT, seed) for seed in range(5)]
    assert min(one["attacker_rank"] for one in singles) == 0
    assert min(one["attacker_mean_nmse_db"] for one in singles) > -1
    assert array["attacker_mean_nmse_db"] < -20
    last = scores("ota_modulo", sb.load_attack("collusion", colluders=5), SHORT)
    assert last["client_nmse_db"] < -12


@pytest.mark.slow
def test_a_receiver_step_cannot_hide_that_the_masks_are_missing():
    class Unmasked(Whole):
        def receive(self, samples):
            return Modulo(None, 1.0, self.operator).receive(samples)

        def precode(self, symbols, state, round):
            return sb.Signal(symbols, power=1)

    one = trial(Unmasked(), sb.load_attack("eavesdropper", antennas=6), SHORT)
    rows = as_table([each.row for each in Cell(one, Leakage(), 1).run("unmasked")])
    assert rows["attacker_rank"].item() == 1
    assert verdict(rows) is Verdict.MORE
