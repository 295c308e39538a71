"""A model trained once on public data, with the paper's optimiser settings."""

import torch
from torch import nn

from secagg_bench.base.cache import Arrays, on_disk
from secagg_bench.workloads.base import Task
from secagg_bench.workloads.models import as_tensors, seeded
from secagg_bench.workloads.parameters import clone, model_digest, sent_parameters

TRAINING_RECORDS = 1000
BATCH = 200
LEARNING_RATE = 0.001


def trained(task: Task, epochs: int) -> nn.Module:
    """`train`, kept on disk."""

    # The model is in the key by its digest: pickled tensors differ from one process to the next.
    @on_disk
    def _checkpoint(*key: object) -> Arrays:
        model = train(task, epochs)
        state = sent_parameters(model) | dict(model.named_buffers())
        return {f"state.{name}": tensor.numpy(force=True) for name, tensor in state.items()}

    records = task.auxiliary.take(slice(TRAINING_RECORDS))
    data = records.inputs, records.labels, type(task).__qualname__
    arrays = _checkpoint(model_digest(task.model), *data, epochs, task.device)
    result = clone(task.model)
    state = {name.removeprefix("state."): torch.from_numpy(one) for name, one in arrays.items()}
    result.load_state_dict(state, strict=False)
    return result


def train(task: Task, epochs: int) -> nn.Module:
    """A copy of the task's model, on the CPU, after `epochs` of Adam."""
    model = clone(task.model).to(task.device)
    inputs, labels = as_tensors(task.auxiliary.take(slice(TRAINING_RECORDS)), model)
    optimiser = torch.optim.Adam(sent_parameters(model).values(), lr=LEARNING_RATE)
    # Equal batches, because BatchNorm cannot train on a last batch of one record.
    batches = -(-len(labels) // BATCH)
    with seeded(0, task.device), torch.enable_grad():
        for _ in range(epochs):
            for batch in torch.randperm(len(labels)).tensor_split(batches):
                optimiser.zero_grad()
                torch.autograd.backward(task.loss(model, inputs[batch], labels[batch]))
                optimiser.step()
    optimiser.zero_grad()
    return model.cpu()
