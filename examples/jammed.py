"""An over-the-air scheme. Its config is scheme/jammed.yaml."""

from dataclasses import dataclass, field

import numpy as np

import secagg_bench as sb


@dataclass(frozen=True, kw_only=True)
class Jammed(sb.OverTheAir):
    """Each client adds artificial noise, in proportion to the power of its own symbols."""

    jamming: float = field(default=0.1, metadata={"label": "Jamming power over the signal's"})

    def __post_init__(self):
        super().__post_init__()
        if self.jamming < 0:
            raise sb.InputError(f"jamming must be at least 0, not {self.jamming}.")

    def modulate(self, sent, matrix, round):
        symbols = matrix.apply(sent)  # (clients, s)
        variances = self.jamming * np.mean(symbols**2, axis=1)
        noise = round.rng("jamming").normal(0, np.sqrt(variances)[:, None], symbols.shape)
        # Receivers are not told these. They know the ratio, and fit the power to what they hear.
        return symbols + noise, variances
