"""What the senders of an analogue scheme put on the air, and what they declare of it."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from secagg_bench.aggregators.carriers.pair_keys import Masks
from secagg_bench.base.arrays import Floats, Numbers
from secagg_bench.base.errors import InputError
from secagg_bench.ota.noise import ClientNoise
from secagg_bench.ota.pilots import ChannelState
from secagg_bench.transcripts.clear import check_covariance


@dataclass(frozen=True)
class Signal:
    """What `precode` returns."""

    symbols: Floats  # (senders, s) before power control
    _: KW_ONLY
    gain: float = 1.0  # the public factor on the symbols that `precode` was given
    covariance: Floats | None = None  # (senders, senders) per symbol, of the noise that it added
    masks: Masks | None = None  # that it added, beside that noise
    # The signal's mean square, if the noise follows it. Covariance and masks are then for a level
    # of 1, and receivers must estimate the real one.
    level: float | None = None
    power: float | None = None  # the public mean square of each sender's symbols, if there is one
    precoder: Numbers | None = None  # (subcarriers, senders) in place of the power control's
    warning: str = ""  # for the row's warnings

    def check(self, given: Floats, state: ChannelState) -> None:
        for name, own, wanted in (
            ("symbols", self.symbols, given.shape),
            ("a precoder", self.precoder, state.precoder.shape),
        ):
            if own is not None and np.shape(own) != wanted:
                raise InputError(f"precode must return {name} of {wanted}, not {np.shape(own)}.")
        if self.covariance is not None:
            check_covariance("covariance", self.covariance, len(given))

    def noise(self, own: ClientNoise) -> ClientNoise:
        """All the noise in the symbols, given that which came with them."""
        pairwise = own.pairwise if self.masks is None else self.masks.variances
        shared = None if self.covariance is None else np.asarray(self.covariance, float)
        own = replace(own, variances=own.variances * self.gain**2)
        if self.level is None:
            return replace(own, pairwise=pairwise, shared=shared)
        own = replace(own, pairwise=pairwise * self.level, pair_ratio=pairwise)
        if shared is None:
            return own
        return replace(own, shared=shared * self.level, shared_ratio=shared)

    def known_noise(
        self, given: Floats, noise: ClientNoise
    ) -> Callable[[tuple[int, ...]], Floats] | None:
        """What colluders, by column, can work out of every sender's noise."""
        if self.masks is None and noise.shared is None:
            return None
        size = 1.0 if self.level is None else math.sqrt(self.level)

        def known(columns: tuple[int, ...]) -> Floats:
            found = np.zeros(given.shape)
            if self.masks is not None:
                found += size * self.masks.known(columns)
            if noise.shared is not None and columns:
                theirs = np.isin(np.arange(len(given)), columns)
                added = (self.symbols - self.gain * given - found)[theirs]
                found += noise.regression(theirs) @ added
            return found

        return known
