"""Quality and speed of matching on MNIST, with untrained networks and labels inferred.

Targets: 35 dB at batch 8 on `conv`; 20 dB at batch 1 on `conv_pooled` within a CPU-minute an
image; twice the target-iterations per CPU-second of a plain autograd loop.
"""

import argparse
import statistics
import time

import numpy as np
import torch
from torch import nn

from secagg_bench import evaluate
from secagg_bench.attacks.passive import Eavesdropper
from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.images.analytic import estimate
from secagg_bench.attacks.recovery.images.descent import ImagePrior
from secagg_bench.attacks.recovery.images.matching import Matcher
from secagg_bench.attacks.recovery.images.prior import prior_for
from secagg_bench.attacks.recovery.images.recover import recover
from secagg_bench.base.options import load
from secagg_bench.experiment.schemes import SCHEMES
from secagg_bench.linear.sparsify import sparsify
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.images.scores import score_images
from secagg_bench.workloads.records import Reconstruction

SEEDS = (1001, 1002, 1003)  # no constant was tuned on these
ITERATIONS = 500
TIMED_ITERATIONS = 40
PLAIN_TARGETS = 3
REPEATS = 3
CELLS = (  # scheme, its options, and the eavesdropper's antennas or 0 for the server
    ("secagg", {}, 0),
    ("local_dp", {"epsilon": 100.0}, 0),
    ("ota_masked", {}, 1),
    ("ota_optimized", {}, 1),
    ("ota_optimized", {}, 2),
    ("ota_optimized", {}, 4),
    ("ota_perturbed", {"sigma": 1.5}, 20),
    ("ota_perturbed", {"sigma": 3.0}, 20),
)


def draw(model, samples, clients, seed):
    cohort = ImageWorkload(model=model, samples=samples, clients=clients).draw(seed)
    return cohort, Targets(cohort.updates(range(clients)), samples, np.zeros(clients))


def degraded(targets, rng):
    """The top 10% of each update, with noise 20 dB below it."""
    sent = sparsify(targets.updates, keep=0.1)
    noise = np.mean(sent**2, axis=1) / 100
    updates = sent + np.sqrt(noise[:, None]) * rng.standard_normal(sent.shape)
    return Targets(updates, targets.samples, noise, keep=0.1)


def gradients_only(task, targets, rng):
    """Gradient matching alone, without the shortcut that exact updates allow."""
    prior = prior_for(task)
    matcher = Matcher(task, prior, ImagePrior(prior, task.device), rng)
    rough = estimate(prior, targets)
    weight, _ = matcher.rehearse(targets, rough, ITERATIONS // 5)
    pixels = np.concatenate(matcher.match_gradients(targets, rough, weight, ITERATIONS))
    owners = np.repeat(np.arange(len(rough.labels)), targets.samples)
    return Reconstruction(pixels, rough.labels.ravel(), owners)


def report(model, samples, clients, method, noisy=False):
    scores, seconds = [], []
    for seed in SEEDS:
        cohort, targets = draw(model, samples, clients, seed)
        task, truth, rng = cohort.task, cohort.truth, np.random.default_rng(seed)
        targets = degraded(targets, rng) if noisy else targets
        start = time.process_time()
        if method == "gradients only":
            found = gradients_only(task, targets, rng)
        else:
            found = recover(task, targets, method, ITERATIONS, rng)
        seconds.append(time.process_time() - start)
        scores.append(score_images(found, truth.private, truth.decoys, task.auxiliary))
    print(
        f"{model:12} {clients:2} x {samples} {'degraded' if noisy else 'exact':9} {method:15}"
        f"{statistics.mean(score.psnr_db for score in scores):5.1f} dB"
        f"{statistics.mean(score.identified for score in scores):6.0%} identified"
        f"{statistics.median(seconds):7.2f} CPU-s",
        flush=True,
    )
    return statistics.mean(score.psnr_db for score in scores), max(seconds) / (clients * samples)


def plain_loop(task, targets, labels, linear_only):
    """The textbook attack: one target at a time, cosine loss, total variation and signed Adam."""
    layers = [layer for layer in task.model if isinstance(layer, nn.Linear) or not linear_only]
    parameters = [parameter for layer in layers for parameter in layer.parameters()]
    entries = sum(parameter.numel() for parameter in parameters)
    for update, batch_labels in zip(targets.updates, torch.tensor(labels), strict=True):
        observed = torch.tensor(update[-entries:])
        pixels = torch.rand(targets.samples, *task.auxiliary.pixels.shape[1:], requires_grad=True)
        optimiser = torch.optim.Adam([pixels], lr=0.1)
        for _ in range(TIMED_ITERATIONS):
            loss = nn.functional.cross_entropy(task.model(pixels), batch_labels)
            parts = torch.autograd.grad(loss, parameters, create_graph=True)
            gradient = torch.cat([part.flatten() for part in parts])
            cosine = gradient @ observed / (gradient.norm() * observed.norm())
            variation = pixels.diff(dim=-1).abs().mean() + pixels.diff(dim=-2).abs().mean()
            pixels.grad = torch.autograd.grad(1e-3 * variation - cosine, pixels)[0].sign()
            optimiser.step()
            with torch.no_grad():
                pixels.clamp_(0, 1)


def speed(model, samples, clients=16):
    cohort, targets = draw(model, samples, clients, SEEDS[0])
    task, prior = cohort.task, prior_for(cohort.task)
    matcher = Matcher(task, prior, ImagePrior(prior, "cpu"), np.random.default_rng(0))
    rough = estimate(prior, targets)
    start = torch.tensor(prior.decode(rough.features))
    few = targets.take(np.arange(PLAIN_TARGETS)), rough.labels[:PLAIN_TARGETS]
    contenders = (
        lambda: matcher.run(targets, rough, torch.ones(clients), start, TIMED_ITERATIONS),
        lambda: plain_loop(task, *few, linear_only=False),
        lambda: plain_loop(task, *few, linear_only=True),
    )
    seconds = np.empty((REPEATS, len(contenders)))
    for repeat, contender in np.ndindex(seconds.shape):
        begun = time.process_time()
        contenders[contender]()
        seconds[repeat, contender] = time.process_time() - begun
    done = TIMED_ITERATIONS * np.array([clients, PLAIN_TARGETS, PLAIN_TARGETS])
    batched, plain, same_entries = done / np.median(seconds, axis=0)
    print(
        f"{model:12} batch {samples}: {batched:5.0f} target-iterations per CPU-second, "
        f"{batched / plain:.1f} times the plain loop, "
        f"{batched / same_entries:.1f} times that loop on the linear layers alone",
        flush=True,
    )
    return batched / plain


def identification():
    """Whole cells of the default workload, from the scheme to the score."""
    for scheme, options, antennas in CELLS:
        attack = Eavesdropper(antennas=antennas) if antennas else "curious_server"
        table = evaluate([load("scheme", SCHEMES, scheme, options)], [attack], seed=SEEDS[0])
        print(
            f"{scheme:14}{options!s:20}{antennas:3} antennas"
            f"{table['images_identified'].mean():6.0%} identified"
            f"{table['images_identified_chance'].mean():6.1%} chance"
            f"{table['psnr_db'].mean():6.1f} dB",
            flush=True,
        )


def require(name, value, target):
    print(f"{name}: {value:.1f}, target {target}: {'met' if value >= target else 'MISSED'}")
    return value >= target


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=("quality", "speed", "cost", "identification"))
    case = parser.parse_args().case
    torch.set_num_threads(1)
    met = []
    if case == "quality":
        met.append(require("conv, dB", report("conv", 8, 4, "matching")[0], 35))
        report("conv", 8, 4, "gradients only")
        quality, seconds = report("conv_pooled", 1, 8, "matching")
        met.append(require("conv_pooled, dB", quality, 20))
        met.append(require("conv_pooled, images per CPU-minute", 60 / seconds, 1))
    elif case == "speed":
        ratios = [speed(model, size) for model in ("conv", "conv_pooled") for size in (1, 4, 8)]
        met.append(require("least ratio to the plain loop", min(ratios), 2))
    elif case == "identification":
        identification()
    else:
        for model in ("linear", "mlp", "conv", "conv_pooled"):
            report(model, 4, 4, "analytic", noisy=True)
            report(model, 4, 4, "matching", noisy=True)
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
