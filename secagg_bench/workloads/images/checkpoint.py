"""A model trained once on public data, with the paper's optimiser settings."""

import copy

import torch
from torch import nn

from secagg_bench.cache import Arrays, on_disk
from secagg_bench.workloads.base import Records
from secagg_bench.workloads.models import model_digest, seeded

TRAINING_IMAGES = 1000
BATCH = 200
LEARNING_RATE = 0.001


def trained(model: nn.Module, images: Records, epochs: int, device: str) -> nn.Module:
    """`train`, kept on disk."""

    # The model is in the key by its digest: pickled tensors differ from one process to the next.
    @on_disk
    def _checkpoint(*key: object) -> Arrays:
        state = train(model, images, epochs, device).state_dict()
        return {f"state.{name}": tensor.numpy(force=True) for name, tensor in state.items()}

    arrays = _checkpoint(model_digest(model), images.pixels, images.labels, epochs, device)
    result = copy.deepcopy(model)
    result.load_state_dict(
        {name.removeprefix("state."): torch.from_numpy(array) for name, array in arrays.items()}
    )
    return result


def train(model: nn.Module, images: Records, epochs: int, device: str) -> nn.Module:
    """A copy of `model`, on the CPU, after `epochs` of Adam."""
    model = copy.deepcopy(model).to(device)
    pixels = torch.from_numpy(images.pixels).to(next(model.parameters()))
    labels = torch.from_numpy(images.labels).to(device)
    optimiser = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE)
    # Equal batches, because BatchNorm cannot train on a last batch of one image.
    batches = -(-len(labels) // BATCH)
    with seeded(0, device), torch.enable_grad():
        for _ in range(epochs):
            for batch in torch.randperm(len(labels)).tensor_split(batches):
                optimiser.zero_grad()
                loss = nn.functional.cross_entropy(model(pixels[batch]), labels[batch])
                torch.autograd.backward(loss)
                optimiser.step()
    optimiser.zero_grad()
    return model.cpu()
