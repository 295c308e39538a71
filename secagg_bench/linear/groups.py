"""Clients that an observation cannot tell apart."""

from collections import defaultdict

import numpy as np

from secagg_bench.arrays import Floats
from secagg_bench.linear.estimation import Estimates, estimate_clients
from secagg_bench.linear.message_passing import Recovered
from secagg_bench.linear.observation import Observation


def inseparable(observation: Observation | None, clients: int) -> list[list[int]]:
    """Groups of clients with the same column of H, of whom she holds only the sum."""
    if observation is None:
        return [[client] for client in range(clients)]
    columns = observation.all_gains.reshape(-1, clients).T
    rounded = np.round(columns / (np.abs(columns).max() or 1), 7) + 0.0  # no negative zeros
    groups: dict[bytes | int, list[int]] = defaultdict(list)
    for client, column in enumerate(rounded):
        groups[column.tobytes() if column.any() else client].append(client)
    return list(groups.values())


def merged(observation: Observation, groups: list[list[int]]) -> Observation:
    return observation.remixed(
        lambda mixing: np.stack([mixing[..., group].sum(axis=-1) for group in groups], axis=-1)
    )


def estimate_groups(observation: Observation, profile: Floats | None = None) -> Estimates:
    """Estimate each inseparable group's mean, and give that to all its members."""
    groups = inseparable(observation, observation.clients)
    found = estimate_clients(merged(observation, groups), profile)
    group_of = np.empty(observation.clients, int)
    for at, group in enumerate(groups):
        group_of[group] = at
    each, heard = Recovered(found.clients[group_of], found.noise[group_of]), observation.heard
    if observation.decoded is not None:
        each = each.blended(observation.decoded)
    mean = each.vectors[heard].mean(axis=0) if heard.any() else found.mean
    return Estimates(mean, each.vectors, each.variance)
