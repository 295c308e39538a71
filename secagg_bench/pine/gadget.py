"""The VDAF draft's fully linear proof (Boneh et al., CRYPTO 2019), for sums of products.

A circuit calls one gadget many times. Each input of the gadget is a polynomial through a random
seed and its values in the calls. The proof is the gadget of those polynomials, which gives each
call's output, and which the servers check at one random point. All that they compute is linear,
so each does it on its own shares.
"""

from dataclasses import dataclass

import numpy as np

from secagg_bench.pine import field
from secagg_bench.pine.field import Elements


@dataclass(frozen=True)
class Gadget:
    """The sum of `width` squares, or of `width` products of the first inputs with the last."""

    width: int
    calls: int
    squares: bool

    @property
    def arity(self) -> int:
        return self.width if self.squares else 2 * self.width

    @property
    def points(self) -> int:
        """The least power of two with room for the seed and the calls."""
        return 1 << self.calls.bit_length()

    @property
    def proof_length(self) -> int:
        return self.arity + 2 * self.points - 1

    def __call__(self, inputs: Elements) -> Elements:
        """(..., arity) in, and (..., 1) out."""
        return field.dot(inputs[..., : self.width], inputs[..., -self.width :])

    def prove(self, inputs: Elements, seeds: Elements) -> Elements:
        """For (calls, arity) inputs."""
        wires = field.interpolate(self._wires(inputs, seeds))
        values = field.evaluate(np.pad(wires, ((0, 0), (0, self.points))))
        return np.concatenate([seeds, field.interpolate(self(values.T)[:, 0])[:-1]])

    def outputs(self, proof: Elements) -> Elements:
        """What the proof claims for each call."""
        values = field.evaluate(np.pad(proof[self.arity :], (0, 1)))
        return values[2::2][: self.calls]

    def query(self, inputs: Elements, proof: Elements, point: int) -> Elements:
        """The inputs' polynomials at `point`, and then the proof's."""
        if pow(point, self.points, field.Q) == 1:
            raise ValueError("A query at a root of unity would show a call's inputs.")
        powers = field.powers(point, 2 * self.points - 1)
        basis = field.interpolate(powers[: self.points])
        wires = field.dot(self._wires(inputs, proof[: self.arity]), basis)[:, 0]
        return np.concatenate([wires, field.dot(proof[self.arity :], powers)])

    def accepts(self, answer: Elements) -> bool:
        """On the sum of the servers' queries."""
        return bool(self(answer[:-1])[0] == answer[-1])

    def _wires(self, inputs: Elements, seeds: Elements) -> Elements:
        """(arity, points)."""
        wires = np.zeros((self.arity, self.points), np.uint64)
        wires[:, 0], wires[:, 1 : self.calls + 1] = seeds, inputs.T
        return wires
