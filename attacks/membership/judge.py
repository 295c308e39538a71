"""One score from the statistics, weighed by how they do in line-ups of public records."""

import numpy as np
from scipy.optimize import minimize

from secagg_bench.base.arrays import Floats, Integers

# Ridge penalties. The two scores that theory favours come cheap; any other must earn its weight.
FAVOURED, OTHER = 1.0, 20.0
CLEAR_GAIN = 5.0  # in nats: what a mixture must save to replace it
LEAST_WEIGHT = 0.01  # a signal too faint to show in the rehearsal still has the right sign


def deviates(statistics: Floats) -> Floats:
    """The match in standard deviations needs no gain, which clipping and local steps blur."""
    match, energy, _ = statistics.sum(axis=0)
    return np.asarray(match / (np.sqrt(energy) + 1e-30))


def features(statistics: Floats) -> Floats:
    """From (layers, 3, ...), as in `ratio.statistics`, to (..., features)."""
    match, energy, echo = statistics.swapaxes(0, 1)
    size = np.sqrt(energy) + 1e-30
    ratio = np.sum(match - energy / 2, axis=0)
    # The ratio grows like a root far from zero, since no model's tails can be trusted.
    tamed = ratio / (1 + (ratio / 4) ** 2) ** 0.25
    by_layer = *(match / size), *size, *(echo / size)
    found: Floats = np.stack([tamed, deviates(statistics), *by_layer], axis=-1)
    return np.nan_to_num(found)


def weigh(rehearsed: Floats, holders: Integers, labels: Integers) -> tuple[Floats, float]:
    """The weights under which records most likely win in their class, and how often they do.

    `rehearsed[k, i]` are the features of record i when imitated client k is added to the view.
    """
    records = np.arange(len(holders))
    rivals = (labels[:, None] == labels) & (holders[:, None] != holders)
    places = np.argsort(~rivals, axis=1, kind="stable")[:, : rivals.sum(axis=1).max(initial=0)]
    rivals = np.take_along_axis(rivals, places, 1)
    own = rehearsed[holders, records][:, None]
    gaps = (rehearsed[holders[:, None], places] - own) * rivals[..., None]
    counts = np.maximum(rivals.sum(axis=1), 1)[:, None, None]
    scatter = (gaps - gaps.sum(axis=1, keepdims=True) / counts)[rivals]
    if not scatter.any():
        return np.eye(rehearsed.shape[-1])[0], 0.0
    scale = scatter.std(axis=0)
    scale[scale == 0] = np.inf
    gaps /= scale
    absent = np.where(rivals, 0, -np.inf)
    (alone, plain_loss), (fitted, loss) = _fit(gaps[..., :1], absent), _fit(gaps, absent)
    if loss > plain_loss - CLEAR_GAIN:
        fitted = np.eye(len(scale))[0] * max(alone[0], LEAST_WEIGHT)
    won = np.all(gaps @ fitted < 0, axis=1, where=rivals)
    return fitted / scale, float(won[rivals.any(axis=1)].mean())


def _fit(gaps: Floats, absent: Floats) -> tuple[Floats, float]:
    """A conditional logit. `gaps` (line-ups, rivals, features) are from the true record's."""
    penalties = np.where(np.arange(gaps.shape[2]) < 2, FAVOURED, OTHER)

    def loss(trial: Floats) -> tuple[float, Floats]:
        odds = gaps @ trial + absent
        totals = np.logaddexp.reduce(odds, axis=1, initial=0, keepdims=True)  # its own odds are 0
        slope = np.tensordot(np.exp(odds - totals), gaps, 2) + penalties * trial
        return totals.sum() + penalties @ trial**2 / 2, slope

    found = minimize(loss, np.zeros(len(penalties)), jac=True, method="L-BFGS-B")
    return found.x, found.fun
