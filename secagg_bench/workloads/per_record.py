"""A client's records one at a time, for training that bounds what each of them can change."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from secagg_bench.base.arrays import Floats
from secagg_bench.workloads.local import Loss, loss_at
from secagg_bench.workloads.models import as_tensors, seeded
from secagg_bench.workloads.parameters import flat_parameters

if TYPE_CHECKING:
    from secagg_bench.workloads.records import Records

VALUES_AT_ONCE = 2**23


def record_gradients(
    loss: Loss, model: nn.Module, records: Records, moved: Floats | float = 0.0, seed: int = 0
) -> Iterator[Floats]:
    """Each record's gradient, in (some records, d) blocks, once the weights have `moved`."""
    start = flat_parameters(model)
    parameters, (inputs, labels) = start + torch.tensor(moved).to(start), as_tensors(records, model)

    def alone(one: Tensor, label: Tensor) -> Tensor:
        slope = torch.func.grad(lambda at: loss_at(loss, model, one[None], label[None], at))
        return slope(parameters)  # type: ignore[no-any-return]

    # A loss on tokens trims their padding, which vmap cannot follow.
    step = max(1, VALUES_AT_ONCE // len(start)) if inputs.is_floating_point() else 1
    for first in range(0, len(records), step):
        batch = inputs[first : first + step], labels[first : first + step]
        with seeded(seed + first, str(start.device)):
            if step > 1:
                found = torch.func.vmap(alone, randomness="different")(*batch)
            else:
                found = alone(batch[0][0], batch[1][0])[None]
        yield found.numpy(force=True)


def record_norms(loss: Loss, model: nn.Module, records: Records) -> Floats:
    blocks = record_gradients(loss, model, records)
    return np.concatenate([np.linalg.norm(block, axis=1) for block in blocks])
