"""The fully connected layers of any model, whose gradients factor as errorsᵀ·features / n."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from secagg_bench.base.arrays import Floats, Integers
from secagg_bench.workloads.models import seeded
from secagg_bench.workloads.parameters import Fixed, places


@dataclass(frozen=True)
class Dense:
    """A linear layer. Its features end with the bias's input: 1, or 0 if it has no bias."""

    model: nn.Module
    module: nn.Linear

    @property
    def name(self) -> str:
        return next(str(name) for name, part in self.model.named_modules() if part is self.module)

    @property
    def biased(self) -> bool:
        """Whether an update holds the gradient of a bias."""
        return self.module.bias is not None and not isinstance(self.module.bias, Fixed)

    def gradient(self, updates: Floats) -> Floats:
        """This layer's part of the updates, (targets, units, features)."""
        units, inputs = self.module.weight.shape
        block = np.zeros((len(updates), units, inputs + 1), updates.dtype)
        weights = updates[:, places(self.model)[self.module.weight]]
        block[..., :-1] = weights.reshape(-1, units, inputs)
        if self.biased:
            block[..., -1] = updates[:, places(self.model)[self.module.bias]]
        return block

    def factors(
        self, pixels: Floats, labels: Integers, features: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Each image's features and errors, the loss's derivative by the layer's output.

        Given `features` take the place of those that the images produce.
        """
        seen: list[torch.Tensor] = []

        def tap(_: nn.Module, given: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
            if features is not None:
                inputs = torch.tensor(features[:, :-1], dtype=output.dtype)
                output = nn.functional.linear(inputs, self.module.weight, self.module.bias)
            seen[:] = given[0].detach(), output.detach().requires_grad_()
            return seen[1].clone()  # an in-place activation may follow

        with self.module.register_forward_hook(tap), torch.enable_grad(), seeded(0):
            logits = self.model(torch.tensor(pixels, dtype=torch.float32))
            if (wanted := torch.tensor(labels)).is_floating_point():
                loss = (logits[:, 0] - wanted).square().sum()
            else:
                loss = nn.functional.cross_entropy(logits, wanted.long(), reduction="sum")
            (errors,) = torch.autograd.grad(loss, seen[1])
        constant = torch.full((len(pixels), 1), float(self.biased))
        return torch.cat([seen[0], constant], dim=1).numpy(), errors.numpy()


def dense_layers(model: nn.Module, pixels: Floats) -> list[Dense]:
    """The trained linear layers that see one vector per image, in the order in which they run."""
    calls: list[tuple[nn.Linear, int]] = []
    hooks = [
        module.register_forward_pre_hook(lambda layer, given: calls.append((layer, given[0].ndim)))
        for module in model.modules()
        if isinstance(module, nn.Linear) and module.weight.requires_grad
    ]
    with torch.no_grad(), seeded(0):
        model(torch.tensor(pixels, dtype=torch.float32))
    for hook in hooks:
        hook.remove()
    return [Dense(model, layer) for layer, axes in calls if axes == 2]
