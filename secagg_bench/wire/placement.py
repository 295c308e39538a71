"""Where colluders and dropouts may do most harm."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.wire.coins import Party

EXHAUSTIVE = 48  # with no more placements than this, all are tried
MOST_TARGETS, MOST_CUTS, RANDOM = 64, 8, 2

Groups = Sequence[frozenset[Party]]
Placement = tuple[frozenset[int], frozenset[int]]  # colluders and dropouts


def placements(groups: Groups, clients: int, colluders: int, dropouts: int) -> list[Placement]:
    """The likeliest first. Each of the `groups` shares coins or a message."""
    ties, count = _ties(groups, clients), colluders + dropouts
    orders = [*itertools.islice(_cuts(ties, count), MOST_CUTS)]
    orders += [order[::-1] for order in orders if colluders and dropouts]
    if math.comb(clients, count) * math.comb(count, dropouts) <= EXHAUSTIVE:
        for chosen in itertools.combinations(range(clients), count):
            for corrupt in itertools.combinations(chosen, colluders):
                orders.append([*corrupt, *(one for one in chosen if one not in corrupt)])
    else:
        rng = np.random.default_rng(0)
        uneven = [np.ptp(np.delete(row, at)) > 0 for at, row in enumerate(ties)]
        loneliest = [int(at) for at in np.argsort(ties.sum(axis=1), kind="stable") if uneven[at]]
        orders += [_closest(ties, [target])[:count] for target in loneliest[:MOST_TARGETS]]
        orders += [rng.permutation(clients)[:count].tolist() for _ in range(RANDOM)]
        # The protocol may give one client a part that ties do not show, so each has a turn.
        for first, last in ((0, colluders), (colluders, count)):
            for client in range(min(clients, MOST_TARGETS) if first < last else 0):
                if not any(client in order[first:last] for order in orders):
                    orders.append([(client + at - first) % clients for at in range(count)])
    return list(dict.fromkeys((frozenset(o[:colluders]), frozenset(o[colluders:])) for o in orders))


def _ties(groups: Groups, clients: int) -> Floats:
    """(clients, clients) how much two clients share: small groups' coins count most."""
    ties = np.zeros((clients, clients))
    for group in groups:
        members = [one for one in group if isinstance(one, int)]
        if 1 < len(members) < clients:
            ties[np.ix_(members, members)] += 1 / (len(members) - 1)
    np.fill_diagonal(ties, 0)
    return ties


def _closest(ties: Floats, group: list[int]) -> list[int]:
    """The others, by their ties to the group. Among equals, those that follow it come first."""
    others = [one for one in np.roll(np.arange(len(ties)), -group[0]).tolist() if one not in group]
    return sorted(others, key=lambda one: -ties[group, one].sum())


def _cuts(ties: Floats, count: int) -> Iterator[list[int]]:
    """Choices of `count` clients that cut a group off from the rest, the smallest group first."""
    clients, linked = len(ties), (ties > 0) | np.eye(len(ties), dtype=bool)
    groups = [[one] for one in range(clients)]
    while groups:
        growing = []
        for group in groups:
            reach = linked[group].any(axis=0)
            border = [one for one in np.flatnonzero(reach).tolist() if one not in group]
            if not border or len(group) + count >= clients:
                continue
            if len(border) <= count:
                yield _closest(ties, group)[:count]
            else:
                widths = (linked[border] | reach).sum(axis=1)
                growing.append([*group, border[int(widths.argmin())]])
        groups = growing
