from dataclasses import replace

import numpy as np
import pytest

from secagg_bench.attacks.passive import Eavesdropper
from secagg_bench.attacks.recovery.images.class_rows import NOISE_MARGIN, ClassRows
from secagg_bench.attacks.recovery.images.prior import prior_for
from secagg_bench.base.options import load
from secagg_bench.experiment.measures.leakage import score_attack
from secagg_bench.experiment.schemes import SCHEMES
from secagg_bench.experiment.trial import Trial
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.records import Reconstruction, Records
from tests.attacks.recovery.helpers import SEED, attack, degraded, each, mean_of, mnist, run, score


def plain_rows(cohort, targets):
    """Class rows with their means projected off, and no sharpening."""
    prior = prior_for(cohort.task)
    rows = np.linalg.pinv(prior.errors.T, rtol=0.02) @ prior.first.gradient(targets.updates)
    rows -= rows @ np.linalg.pinv(prior.features) @ prior.features
    rows[..., -1] = 0
    rows *= np.sqrt(prior.feature_variance.sum()) / np.linalg.norm(rows, axis=-1, keepdims=True)
    owners, labels = np.indices(rows.shape[:2]).reshape(2, -1)
    return Reconstruction(np.concatenate(prior.decode(prior.features + 0.7 * rows)), labels, owners)


def mixed(targets):
    """Each client's update, with those of three others at equal strength."""
    updates = sum(np.roll(targets.updates, shift, axis=0) for shift in range(4))
    return replace(targets, updates=updates, noise=3 * np.mean(targets.updates**2, axis=1))


CASES = {
    "sparse": lambda targets: degraded(targets, keep=0.1),
    "noisy": lambda targets: degraded(targets, 10.0),
    "mixed": mixed,
    "mean": mean_of,
}


@pytest.mark.parametrize(
    ("model", "clients", "floors"),
    [
        ("linear", 20, {"sparse": 0.95, "noisy": 0.7, "mixed": 0.9, "mean": 0.45}),
        ("mlp", 20, {"sparse": 0.95, "noisy": 0.8, "mixed": 0.9, "mean": 0.45}),
        ("conv_pooled", 8, {"sparse": 0.8, "noisy": 0.3, "mixed": 0.45, "mean": 0.3}),
        ("conv", 6, {"sparse": 0.9, "noisy": 0.8, "mixed": 0.8, "mean": 0.7}),
    ],
)
@pytest.mark.slow
def test_recovery_keeps_up_with_both_simpler_readings(model, clients, floors):
    cohort = mnist(model, clients)
    for case, floor in floors.items():
        targets = CASES[case](each(cohort))
        found = run(cohort.task, targets)
        simpler = plain_rows(cohort, targets), replace(found, shortlist=~found.listed)
        best = max(score(cohort, one).identified for one in simpler)
        assert score(cohort, found).identified >= max(floor, best - 0.05), case


@pytest.mark.parametrize(
    ("scheme", "options", "antennas", "floor"),
    [
        ("ota_optimized", {}, 1, 0.25),
        ("ota_perturbed", {"sigma": 1.5}, 20, 0.85),
        ("ota_perturbed", {"sigma": 3.0}, 20, 0.7),
        ("local_dp", {"epsilon": 100.0}, 1, 0.25),
    ],
)
@pytest.mark.slow
def test_a_poor_estimate_still_identifies_images(scheme, options, antennas, floor):
    built = load("scheme", SCHEMES, scheme, options)
    trial = Trial(built, Eavesdropper(antennas=antennas), ImageWorkload(), SEED)
    loop = trial.loop(mnist())
    loop.play()
    row = score_attack(trial, loop).row
    assert row["client_nmse_db"] > -3
    assert row["images_identified"] >= floor
    assert row["images_identified_chance"] <= 0.05


@pytest.mark.parametrize("case", ["noisy", "mean"])
def test_strangers_are_identified_one_time_in_a_hundred(case):
    cohort = mnist()
    found, test = run(cohort.task, CASES[case](each(cohort))), cohort.truth.test
    parts = np.array_split(np.arange(len(test.labels)), cohort.clients)
    strangers = [Records(test.pixels[part], test.labels[part]) for part in parts]
    unrelated = replace(cohort, truth=replace(cohort.truth, private=strangers))
    assert len(test.labels) >= 400
    assert score(unrelated, found).identified < 0.03


def test_pure_noise_identifies_nothing_and_gains_no_psnr():
    scores = attack(mnist(), degraded(each(mnist()), 1e8))
    assert scores.identified <= 0.05
    assert scores.psnr_db < scores.psnr_baseline_db + 0.3


@pytest.mark.parametrize("floor", [1.0, 16.0])
@pytest.mark.parametrize("count", [12, 500])
def test_sharpening_is_the_matched_filter_for_the_noise_in_the_rows(floor, count):
    rng = np.random.default_rng(0)
    pixels = (rng.standard_normal((count, 20)) * 0.7 ** np.arange(20)).astype("f")
    features = np.pad(pixels, ((0, 0), (0, 1)))
    fitted = ClassRows.fit(np.eye(2, 21), np.eye(2), features, pixels, direct=True)
    signal = features.T @ features / count
    noise = floor * np.trace(signal) / 21 * np.eye(21)
    rows = rng.multivariate_normal(np.zeros(21), signal + noise, 2000)
    span = np.linalg.pinv(features, rtol=1e-3) @ features
    literal = (np.linalg.solve(signal + NOISE_MARGIN * noise, rows.T).T @ span)[:, :-1]
    literal *= fitted.length / np.linalg.norm(literal, axis=1, keepdims=True)
    found = fitted.sharpen(rows[None], sparse=False)[0]
    np.testing.assert_allclose(found, literal, atol=0.01 * fitted.length)
