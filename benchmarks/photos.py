"""One photo from a pretrained ResNet-18's gradient, beside `breaching`'s inverting gradients.

Give a folder of at least two photos; the workload is random crops of them at 64 pixels. The peer
gets the true label, and at least our CPU time. Target: at least its PSNR. It needs
`pip install --no-deps breaching==0.1.2`.
"""

import argparse
import copy
import importlib
import importlib.util
import sys
import tempfile
import time
import types
from pathlib import Path

import numpy as np
import torch
from omegaconf import OmegaConf
from PIL import Image

from secagg_bench.attacks.recovery.base import Targets
from secagg_bench.attacks.recovery.dispatch import recover
from secagg_bench.workloads.images import ImageWorkload
from secagg_bench.workloads.images.scores import psnr_db

SIDE, CROPS = 64, 80
TIMED_STEPS = 6


def crops(folder, file, rng):
    """Each photo is a class."""
    images, labels = [], []
    for label, path in enumerate(sorted(folder.iterdir())):
        photo = Image.open(path).convert("RGB")
        for _ in range(CROPS):
            side = int(min(photo.size) * rng.uniform(0.4, 1))
            left, top = (rng.integers(length - side + 1) for length in photo.size)
            images.append(photo.crop((left, top, left + side, top + side)).resize((SIDE, SIDE)))
            labels.append(label)
    np.savez(file, images=images, labels=labels)


def load_peer():
    """Its attack and settings, without the packages' own imports, which need torchvision."""
    root = Path(importlib.util.find_spec("breaching").origin).parent
    for name in ("", ".attacks", ".cases", ".cases.models"):
        sys.modules[f"breaching{name}"] = package = types.ModuleType(f"breaching{name}")
        package.__path__ = [str(root.joinpath(*name.split(".")))]
    names = "_default_optimization_attack", "invertinggradients"
    config = OmegaConf.merge(*(OmegaConf.load(root / f"config/attack/{one}.yaml") for one in names))
    module = importlib.import_module("breaching.attacks.optimization_based_attack")
    return module.OptimizationBasedAttacker, config


class Logits(torch.nn.Module):
    """The network without its normalisation, which the peer does by itself."""

    def __init__(self, net):
        super().__init__()
        self.net = copy.deepcopy(net)

    def forward(self, pixels):
        return self.net(pixel_values=pixels).logits


def theirs(peer, model, update, label, steps, start=None):
    """Its image or, from a `start`, its misfit there."""
    attacker, config = peer
    config.optim.max_iterations = steps
    network = Logits(model.net)
    parameters = [one.detach() for one in network.parameters()]
    parts = torch.tensor(update).split([one.numel() for one in parameters])
    about = types.SimpleNamespace(
        shape=(3, SIDE, SIDE), mean=model.mean.ravel(), std=model.std.ravel(), modality="vision"
    )
    payload = {"parameters": parameters, "buffers": None, "metadata": about}
    shared = {
        "gradients": [part.view_as(one) for part, one in zip(parts, parameters, strict=True)],
        "buffers": None,
        "metadata": {"num_data_points": 1, "labels": label, "local_hyperparams": None},
    }
    built = attacker(network, torch.nn.CrossEntropyLoss(), config)
    found, record = built.reconstruct([payload], [shared], {}, start)
    if start is not None:
        return record["Trial_0_Val"][0] - built.regularizers[0](start).item()
    return (found["data"] * model.std + model.mean).clamp(0, 1).numpy()


def ours(task, update, iterations, rng):
    targets = Targets(update[None], 1, np.zeros(1))
    return recover(task, targets, "matching", iterations, rng).pixels


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=6)
    parser.add_argument("--iterations", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1001)
    parser.add_argument("--longer", type=float, default=1, help="the peer's time over ours")
    parser.add_argument("--variation", type=float, help="the peer's weight of total variation")
    parser.add_argument("--picture", type=Path, help="a PNG of the private, ours and theirs")
    given = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(given.seed)
    rng, peer = np.random.default_rng(given.seed), load_peer()
    if given.variation is not None:
        peer[1].regularization.total_variation.scale = given.variation
    with tempfile.TemporaryDirectory() as scratch:
        crops(given.folder, path := Path(scratch, "crops.npz"), rng)
        options = {"model": "microsoft/resnet-18", "samples": 1, "clients": given.photos}
        cohort = ImageWorkload(dataset="npz", path=path, **options).draw(given.seed)
    task, rows, columns, pace = cohort.task, [], [], None
    for client, private in enumerate(cohort.truth.private):
        update = cohort.updates([client])[0]
        problem = peer, task.model, update, torch.tensor(private.labels)
        if pace is None:
            truth = (torch.tensor(private.pixels) - task.model.mean) / task.model.std
            assert theirs(*problem, 1, truth) < 0.01, "The peer was given another problem."
            seconds = [timed(theirs, *problem, steps)[1] for steps in (1, 1 + TIMED_STEPS)]
            pace = (seconds[1] - seconds[0]) / TIMED_STEPS
        found, seconds = timed(ours, task, update, given.iterations, rng)
        rival, rival_seconds = timed(theirs, *problem, int(1.1 * given.longer * seconds / pace))
        guesses = found, rival, task.auxiliary.pixels.mean(axis=0)
        quality = [psnr_db(np.mean((one - private.pixels) ** 2)) for one in guesses]
        rows.append([*quality, seconds, rival_seconds])
        columns.append(np.concatenate([private.pixels[0], found[0], rival[0]], axis=1))
        print(np.round(rows[-1], 1), flush=True)
    own, other, blind, seconds, rival_seconds = np.mean(rows, axis=0)
    print(f"ours {own:.1f} dB in {seconds:.1f} CPU-s a photo; the mean public photo {blind:.1f} dB")
    print(f"breaching {other:.1f} dB in {rival_seconds:.1f} CPU-s")
    if given.picture:
        pixels = np.moveaxis(np.concatenate(columns, axis=2), 0, 2)
        Image.fromarray(np.rint(255 * pixels).astype(np.uint8)).save(given.picture)
    raise SystemExit(bool(own < other or rival_seconds < seconds))


if __name__ == "__main__":
    main()
