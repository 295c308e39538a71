import copy
import gzip
import struct

import numpy as np
import torch
from torch import nn


def literal_update(model, images, steps=1, learning_rate=0.1):
    """Backpropagate and step a copy of the model, and average the steps' gradients."""
    model = copy.deepcopy(model)
    pixels = torch.tensor(images.pixels, dtype=next(model.parameters()).dtype)
    gradients = []
    for _ in range(steps):
        model.zero_grad()
        nn.CrossEntropyLoss()(model(pixels), torch.tensor(images.labels)).backward()
        step = [torch.zeros_like(p) if p.grad is None else p.grad for p in model.parameters()]
        gradients.append(np.concatenate([part.numpy().ravel() for part in step]))
        for parameter, part in zip(model.parameters(), step, strict=True):
            parameter.data -= learning_rate * part
    return np.mean(gradients, axis=0)


class Net(nn.Module):
    """A user's MNIST model, with BatchNorm, a frozen bias, an unused layer and optional dropout."""

    def __init__(self, dropout=0.0, outputs=10):
        super().__init__()
        self.first = nn.Linear(784, 6)
        self.first.bias.requires_grad_(False)
        self.unused = nn.Linear(2, 2)
        self.rest = nn.Sequential(
            nn.BatchNorm1d(6), nn.Tanh(), nn.Dropout(dropout), nn.Linear(6, outputs)
        )

    def forward(self, pixels):
        return self.rest(self.first(pixels.flatten(1)))


def random_images(count=100, shape=(6, 5), classes=2, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 256, (count, *shape), np.uint8)
    return pixels, (np.arange(count) % classes).astype(np.uint8)


def write_idx(path, array):
    content = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def write_idx_folder(folder, pixels, labels, suffix=""):
    folder.mkdir(exist_ok=True)
    for split, part in (("t10k", slice(20)), ("train", slice(20, None))):
        write_idx(folder / f"{split}-images-idx3-ubyte{suffix}", pixels[part])
        write_idx(folder / f"{split}-labels-idx1-ubyte{suffix}", labels[part])
    return folder


def cut_off(path):
    path.write_bytes(path.read_bytes()[:-9])
