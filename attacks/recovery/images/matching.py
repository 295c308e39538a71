"""Gradient and feature matching for many targets at once, started from the analytic inversion.

Nothing is chosen with the truth. A rehearsal on public images picks the prior's weight, or finds
that matching would not help; each target's start is picked by its own misfit.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.images.analytic import Inversion, estimate
from secagg_bench.attacks.recovery.images.descent import ImagePrior, descend
from secagg_bench.attacks.recovery.images.misfit import FeatureMisfit, GradientMisfit
from secagg_bench.attacks.recovery.images.prior import Prior
from secagg_bench.attacks.recovery.simulation import simulate
from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.warnings import warn
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.models import seeded

PRIOR_WEIGHTS = (1 / 16, 1 / 4, 1.0)  # per image: large batches leave more to the prior
START_SPREADS = (0.1, 0.6)  # how much of a public image's deviation each start adds
TRIAL_SHARE = 0.2  # of the iterations, for a rehearsal or for trying a start
REHEARSAL_IMAGES = 16
REHEARSAL_STEPS = 50  # at least: in fewer, matching has not yet overtaken the analytic images
# Matched images can identify if the rehearsal beats the analytic ones by this much, and if the
# noise is below this share of the power: more is other clients, whom the rehearsal leaves out.
CLEAR_GAIN_DB = 1.0
CLEAN = 0.25
LATE_GAIN_DB = 1.0  # clean targets keep improving after the short rehearsal has ended
UNFITTED = 5.0  # squared error per entry, in variances, that no finished gradient search leaves
BATCH_PIXELS = {"cpu": 2**15}  # keeps a batch in the processor's cache
DEVICE_BATCH_PIXELS = 2**21


def match(
    task: Task,
    prior: Prior,
    targets: Targets,
    inversion: Inversion,
    iterations: int,
    rng: np.random.Generator,
) -> tuple[Floats, Flags]:
    """The (targets, samples, channels, height, width) images that best explain the targets.

    The (targets,) flags say where gradient matching is expected to have told the images apart.
    """
    apart = np.zeros(len(targets.updates), bool)
    pixels = prior.decode(inversion.features)
    known, unknown = np.flatnonzero(inversion.exact), np.flatnonzero(~inversion.exact)
    with seeded(int(rng.integers(2**63)), task.device):
        matcher = Matcher(task, prior, ImagePrior(prior, task.device), rng)
        if len(known) and prior.decoder is not None:
            pixels[known] = matcher.match_features(inversion.take(known), iterations)
        if len(unknown):
            rest, rough = targets.take(unknown), inversion.take(unknown)
            steps = max(math.ceil(TRIAL_SHARE * iterations), min(iterations, REHEARSAL_STEPS))
            weight, gain_db = matcher.rehearse(rest, rough, steps)
            clean = rest.noise < CLEAN * np.mean(rest.updates**2, axis=1)
            if gain_db + LATE_GAIN_DB * clean.mean() > 0:
                pixels[unknown] = matcher.match_gradients(rest, rough, weight, iterations)
            else:
                warn("Gradient matching was skipped, since it did not help in a rehearsal.")
            apart[unknown] = clean & (gain_db > CLEAR_GAIN_DB)
    return pixels, apart


@dataclass(frozen=True)
class Matcher:
    task: Task
    prior: Prior
    images: ImagePrior
    rng: np.random.Generator

    def match_features(self, inversion: Inversion, iterations: int) -> Floats:
        """Images for exactly known inputs of the first linear layer."""
        results, misfits = [], []
        start = self._start(inversion, spread=0)
        for rows in self._batches(start):
            misfit = FeatureMisfit(self.task, self.prior, inversion.take(rows))
            weights, labels = torch.ones(len(rows)), inversion.labels[rows]
            results.append(descend(misfit, self.images, weights, start[rows], labels, iterations))
            misfits.append(misfit(results[-1])[0])
        _check_fit(torch.cat(misfits), inversion.features[0].size)
        return torch.cat(results).numpy(force=True)

    def match_gradients(
        self, targets: Targets, inversion: Inversion, weight: float, iterations: int
    ) -> Floats:
        """Try each start briefly, then spend the remaining iterations on each target's best."""
        count, trial = len(inversion.labels), math.ceil(TRIAL_SHARE * iterations)
        starts = torch.cat([self._start(inversion, spread) for spread in START_SPREADS])
        rows = np.tile(np.arange(count), len(START_SPREADS))
        weights = torch.full((len(rows),), weight)
        tried, misfits = self.run(targets.take(rows), inversion.take(rows), weights, starts, trial)
        best = misfits.view(-1, count).argmin(dim=0).cpu() * count + torch.arange(count)
        rest = iterations - trial
        pixels, misfits = self.run(targets, inversion, weights[:count], tried[best], rest)
        _check_fit(misfits, UNFITTED * targets.updates.shape[1])
        return pixels.numpy(force=True)

    def rehearse(
        self, targets: Targets, inversion: Inversion, iterations: int
    ) -> tuple[float, float]:
        """The best prior weight on look-alike targets, and its gain in dB over the analytic."""
        count = math.ceil(REHEARSAL_IMAGES / targets.samples)
        clients = max(1, targets.samples // self.task.samples)
        simulation = simulate(self.task, self.prior.spare, targets, count * clients, self.rng)
        truth = simulation.inputs.reshape(count, -1, *simulation.inputs.shape[2:])
        like = np.arange(count) % len(inversion.labels)
        sent = simulation.sent.reshape(count, clients, -1).mean(axis=1)
        noise = np.sqrt(targets.noise[like, None]) * self.rng.standard_normal(sent.shape)
        updates = inversion.gains[like, None] * sent + noise
        mock = replace(targets.take(like), updates=updates, samples=truth.shape[1])
        rough = estimate(self.prior, mock)

        rows = np.tile(np.arange(count), len(PRIOR_WEIGHTS))
        choices = [weight * max(targets.samples, 4) for weight in PRIOR_WEIGHTS]
        weights = torch.tensor(choices).repeat_interleave(count)
        start = self._start(rough, START_SPREADS[0])[rows]
        pixels, _ = self.run(mock.take(rows), rough.take(rows), weights, start, iterations)
        outcomes = np.split(pixels.numpy(force=True), len(PRIOR_WEIGHTS))
        analytic, *matched = [
            np.mean(list(map(_psnr_db, outcome, truth)))
            for outcome in (self.prior.decode(rough.features), *outcomes)
        ]
        return choices[int(np.argmax(matched))], float(max(matched) - analytic)

    def _start(self, inversion: Inversion, spread: float) -> Tensor:
        """The analytic images, nudged so that those of one class can move apart."""
        picks = self.rng.integers(len(self.images.deviations), size=inversion.labels.shape)
        pixels = torch.tensor(self.prior.decode(inversion.features))
        return (pixels + spread * self.images.deviations[picks]).clamp(0, 1).to(self.task.device)

    def _batches(self, start: Tensor) -> list[Integers]:
        limit = BATCH_PIXELS.get(self.task.device, DEVICE_BATCH_PIXELS)
        count = min(len(start), math.ceil(start.numel() / limit))
        return np.array_split(np.arange(len(start)), count)

    def run(
        self, targets: Targets, inversion: Inversion, weights: Tensor, start: Tensor, steps: int
    ) -> tuple[Tensor, Tensor]:
        """The images that gradient matching reaches, and their misfits."""
        results, misfits = [], []
        for rows in self._batches(start):
            labels = inversion.labels[rows]
            misfit = GradientMisfit(self.task, self.prior, targets.take(rows), inversion.take(rows))
            results.append(descend(misfit, self.images, weights[rows], start[rows], labels, steps))
            misfits.append(misfit(results[-1])[0])
        return torch.cat(results), torch.cat(misfits)


def _check_fit(misfits: Tensor, allowed: float) -> None:
    """Judge by the squared error left: every search comes to rest, as its steps decay to zero."""
    if not 2 * float(misfits.median()) <= allowed:
        warn("Gradient matching had not converged for most targets. Raise attack.iterations.")


def _psnr_db(pixels: Floats, truth: Floats) -> float:
    """The mean over one target's images, matched one to one."""
    errors = cdist(pixels.reshape(len(pixels), -1), truth.reshape(len(truth), -1), "sqeuclidean")
    quality = -10 * np.log10(errors / truth[0].size + 1e-8)
    return float(quality[linear_sum_assignment(quality, maximize=True)].mean())
