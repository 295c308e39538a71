"""A dense layer's gradient is Σ input·errorᵀ over all tokens, so its columns span their inputs."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

FULL = 0.97  # a rank that is this share of the most possible leaves nothing to tell inputs by
EXACT = 1e-6  # distances under this are rounding in single precision
SPARE = 16  # directions sketched beyond the most that inputs can fill


@dataclass(frozen=True)
class Span:
    """The directions of a gradient that stand out from its noise."""

    factor: Tensor  # (width, columns), double: left singular vectors times their values
    beyond: float  # the gradient's energy outside those columns
    basis: Tensor  # (width, rank), orthonormal
    full: bool

    @classmethod
    def of(cls, gradient: Tensor, most: int) -> Self:
        """From a gradient (width, outputs) that at most `most` inputs made."""
        gradient, shorter = gradient.double(), min(gradient.shape)
        factor = _factor(gradient, most + SPARE)
        powers = factor.square().sum(0)
        beyond = max(float(gradient.square().sum() - powers.sum()), 0)
        rank = max(1, min(most, signal_rank(powers, beyond, *sorted(gradient.shape))))
        basis = torch.nn.functional.normalize(factor[:, :rank], dim=0, eps=1e-300).float()
        return cls(factor, beyond, basis, rank >= FULL * shorter)

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    def distance(self, inputs: Tensor) -> Tensor:
        """The share of each input's (count, width) energy that lies outside the span."""
        sizes = torch.linalg.vector_norm(inputs, dim=1).clamp(min=1e-15)
        inside: Tensor = torch.linalg.vector_norm(inputs @ self.basis, dim=1) / sizes
        return (1 - inside.square()).clamp(min=EXACT)

    def necessity(self, inputs: Tensor) -> Tensor:
        """For each input, the F ratio of a regression of the gradient on all of them.

        It is near 1 or less for an input without which the others explain the gradient as well.
        """
        inputs = torch.nn.functional.normalize(inputs.double(), dim=1)
        gram = inputs @ inputs.T
        inverse = torch.linalg.inv(gram + 1e-12 * torch.eye(len(gram)))
        errors = inverse @ (inputs @ self.factor)
        unexplained = (self.factor - inputs.T @ errors).square().sum() + self.beyond
        floor = unexplained / (inputs.shape[1] - len(inputs))
        floor = floor + 1e-13 * self.factor.square().sum() / inputs.shape[1] + 1e-300
        ratio: Tensor = errors.square().sum(1) / inverse.diagonal() / floor
        return ratio


def _factor(gradient: Tensor, wanted: int) -> Tensor:
    """UΣ, largest first: all of it, or from a sketch if few columns are wanted."""
    if 4 * wanted < min(gradient.shape):
        generator = torch.Generator().manual_seed(0)
        sketch = torch.randn(len(gradient), wanted, generator=generator, dtype=gradient.dtype)
        left = torch.linalg.qr(gradient @ torch.linalg.qr(gradient.T @ sketch)[0])[0]
        gradient = gradient @ torch.linalg.qr(gradient.T @ left)[0]
    factor: Tensor
    if len(gradient) <= gradient.shape[1]:
        powers, axes = torch.linalg.eigh(gradient @ gradient.T)
        factor = axes * powers.clamp(min=0).sqrt()
    else:
        factor = gradient @ torch.linalg.eigh(gradient.T @ gradient)[1]
    return factor.flip(1)


def signal_rank(powers: Tensor, beyond: float, shorter: int, longer: int) -> int:
    """How many squared singular values, largest first, stand above those of noise alone.

    The least number whose removal leaves the next under the edge of Marchenko and Pastur's law,
    with the noise's variance read from what is left. `beyond` is the sum of those not given.
    """
    removed = torch.arange(len(powers), dtype=powers.dtype)
    rows, columns = shorter - removed, longer - removed
    variance = (powers.flip(0).cumsum(0).flip(0) + beyond) / (rows * columns)
    edge = variance * (rows.sqrt() + columns.sqrt()) ** 2
    above = powers > 1.1 * edge + 1e-14 * powers[0]
    return int(above.cumprod(0).sum())
