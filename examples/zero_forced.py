"""An over-the-air scheme whose masks come from a key exchange, and cancel at the server."""

import numpy as np

import secagg_bench as sb


class ZeroForced(sb.KeyedOverTheAir):
    """Pairs of clients add opposite noise, and those with stronger channels add more."""

    def precode(self, symbols, state, round):
        strengths = 1 / np.mean(np.abs(state.precoder) ** 2, axis=0)  # |h|²
        radiated = 10 * np.sum(1 / strengths) / (len(strengths) - 1)
        variances = radiated * np.outer(strengths, strengths) / strengths.sum()  # of each pair
        masks = self.pair_keys(round).normal(symbols.shape[1], variances)
        level = float(np.mean(symbols**2))
        return sb.Signal(symbols + level**0.5 * masks.total, masks=masks, level=level)


scheme = ZeroForced(channel=sb.Channel("rayleigh"), keep=1, compression=1, noise_std=0)
mean = scheme.aggregate(np.eye(4), seed=0).mean
print(mean)
