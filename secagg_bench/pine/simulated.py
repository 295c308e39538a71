"""All that the proof tells a server if it is zero-knowledge, at a small part of its cost."""

import numpy as np

from secagg_bench.pine import field
from secagg_bench.pine.field import Elements, Q
from secagg_bench.pine.proof import Pine, Share


class Simulated(Pine):
    """The proof is one shared bit, which says that the vector is too long. It binds no cheater."""

    @property
    def lengths(self) -> tuple[int, int, int]:
        return 0, 1, 1

    def prove(
        self, vector: Elements, helper: Share, nonce: int, rng: np.random.Generator
    ) -> tuple[Share, Elements]:
        too_long = np.linalg.norm(np.minimum(vector, Q - vector).astype(float)) > self.bound
        claim = field.subtract(field.elements(too_long), helper.proofs)
        rest = field.subtract(vector, helper.vector)
        blind = rng.integers(Q, size=1, dtype=np.uint64)
        return Share(rest, helper.bits, claim, blind), field.hashed("", 1, blind, rest[:1])

    def query(
        self, share: Share, leads: bool, hashes: Elements, nonce: int, key: Elements
    ) -> Elements:
        return share.proofs

    def accepts(self, leader: Elements, helper: Elements, hashes: Elements) -> bool:
        return not field.add(leader, helper).any()
