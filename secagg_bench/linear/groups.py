"""Clients that an observation cannot tell apart."""

from collections import defaultdict

import numpy as np

from secagg_bench.base.arrays import Floats, is_large, mean_of_rows, rows_of
from secagg_bench.linear.compression import Identity
from secagg_bench.linear.estimation import Estimates, estimate_clients
from secagg_bench.linear.message_passing import Recovered
from secagg_bench.linear.observation import Observation

NEGLIGIBLE = 1e-3  # noise, relative to the signal's power, that no denoiser is spent on


def inseparable(
    observation: Observation | None, clients: int, weights: Floats | None = None
) -> list[list[int]]:
    """Groups of clients with the same column of H, of whom only the sum is known.

    With `weights`, columns that differ by those alone count as the same.
    """
    if observation is None:
        return [[client] for client in range(clients)]
    columns = observation.all_gains.reshape(-1, clients).T
    if weights is not None:
        columns = columns / np.where(weights > 0, weights, 1)[:, None]
    rounded = np.round(columns / (np.abs(columns).max() or 1), 7) + 0.0  # no negative zeros
    groups: dict[bytes | int, list[int]] = defaultdict(list)
    for client, column in enumerate(rounded):
        groups[column.tobytes() if column.any() else client].append(client)
    return list(groups.values())


def merged(observation: Observation, groups: list[list[int]]) -> Observation:
    return observation.remixed(
        lambda mixing: np.stack([mixing[..., group].sum(axis=-1) for group in groups], axis=-1)
    )


def evened(observation: Observation | None, weights: Floats) -> Observation | None:
    """The same with one column for all who differ by weight alone, if there are any such.

    Each of them then stands for their weighted mean.
    """
    if observation is None or not np.ptp(weights):
        return None
    groups = inseparable(observation, len(weights), weights)
    if groups == inseparable(observation, len(weights)):
        return None
    sharing = np.zeros((len(weights), len(weights)))
    for group in groups:
        sharing[np.ix_(group, group)] = 1 / len(group)
    return observation.remixed(lambda mixing: mixing @ sharing)


def is_direct(observation: Observation) -> bool:
    """Whether each row is one real mixture of whole, uncompressed updates."""
    simple = not (observation.paired or observation.subcarriers > 1 or observation.others)
    return simple and isinstance(observation.compression, Identity)


def outright(observation: Observation) -> bool:
    """Whether it holds large updates, or their sums, as they are, with nothing to solve."""
    if not is_direct(observation):
        return False
    if not is_large(observation.compression.columns) or observation.decoded is not None:
        return False
    mixing, noise = observation.gains[0], np.diagonal(observation.disturbance[0])
    return bool(
        np.count_nonzero(mixing, axis=0).max() == 1
        and np.allclose(mixing.sum(axis=1), 1)
        and (len(mixing) == 1 or all(not np.ptp(row[row != 0]) for row in mixing))
        and (not noise.any() or (noise <= NEGLIGIBLE * _powers(observation.values.real)).all())
    )


def _powers(rows: Floats) -> Floats:
    return np.asarray(np.vecdot(rows, rows) / rows.shape[1], float)


def _read_off(sums: Observation) -> Estimates:
    """`estimate_clients` for merged groups that are held `outright`, without its copies."""
    values, mixing, heard = sums.values.real, sums.gains[0], sums.heard
    rows, noise = np.abs(mixing).argmax(axis=0), np.diagonal(sums.disturbance[0])
    if heard.sum() > len(values):  # one sum, with unequal weights: each gets a multiple of it
        size = np.sqrt(_powers(values))[:, None]
        unit = estimate_clients(Observation(size, mixing, Identity(1), np.zeros((1, 1))))
        factors = (unit.clients / (size.item() or 1)).astype(np.float32)
        clients = factors * values.astype(np.float32)
        return Estimates(factors[heard].mean() * values[0], clients, unit.noise + noise)
    mean = values[0] if len(values) == 1 else mean_of_rows(values, np.ones(len(values)))
    clients, variances = rows_of(values, rows), noise[rows]
    if not heard.all():
        variances[~heard] = _powers(values).mean()
        if len(values) > 1:
            clients = np.require(clients, requirements="W")
            clients[~heard] = mean
    return Estimates(mean, clients, variances)


def estimate_groups(observation: Observation, profile: Floats | None = None) -> Estimates:
    """Estimate each inseparable group's mean, and give that to all its members."""
    groups = inseparable(observation, observation.clients)
    sums = merged(observation, groups)
    found = _read_off(sums) if outright(observation) else estimate_clients(sums, profile)
    group_of = np.empty(observation.clients, int)
    for at, group in enumerate(groups):
        group_of[group] = at
    each = Recovered(rows_of(found.clients, group_of), found.noise[group_of])
    heard = observation.heard
    if observation.decoded is not None:
        each = each.blended(observation.decoded)
    alike = not heard.any() or not each.vectors.strides[0]
    mean = found.mean if alike else mean_of_rows(each.vectors, heard.astype(float))
    return Estimates(mean, each.vectors, each.variance)
