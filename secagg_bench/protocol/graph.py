"""The sparse graph of Bell et al. 2020: its ring, and the degree and threshold that it needs."""

import bisect
import functools
import math

import numpy as np

from secagg_bench.base.arrays import Flags, Integers
from secagg_bench.base.checks import check_count, check_number
from secagg_bench.base.errors import InputError
from secagg_bench.base.seeds import derive_seed

SECURITY_BITS = 40  # σ: privacy fails with probability under 2^−σ
CORRECTNESS_BITS = 20  # η: the round fails with probability under 2^−η
_LEAK = 2.0 ** -(SECURITY_BITS + 1)  # half for a split ring, half for a rebuilt secret


def ring_groups(clients: int, neighbours: int, *, ring_seed: int) -> list[frozenset[int]]:
    """Each client with the neighbours/2 on either side of it, on a ring in random order."""
    ring = sorted(range(clients), key=lambda client: derive_seed(ring_seed, "ring", client))
    reach = range(-(neighbours // 2), neighbours // 2 + 1)
    groups = {
        client: frozenset(ring[(place + offset) % clients] for offset in reach)
        for place, client in enumerate(ring)
    }
    return [groups[client] for client in range(clients)]


def graph_parameters(
    clients: int, corrupt: float, dropout: float, active: bool = False
) -> tuple[int, int]:
    """The least even degree k, then the least threshold t, that are private and correct.

    `corrupt` (γ) and `dropout` (δ) are fractions of the n clients. X and Y count the corrupt and
    the surviving among a client's k neighbours, and are hypergeometric.
    """
    from scipy.stats import hypergeom  # slow to import, and only sparse graphs need it

    check_count("clients", clients, at_least=3)
    check_number("corrupt", corrupt, at_least=0, below=1)
    check_number("dropout", dropout, at_least=0, below=1)
    corrupted, dropped = share_of(clients, corrupt), share_of(clients, dropout)
    others = clients - 1
    refusal = f"No sparse graph on {clients} clients bears {corrupted} corrupt, {dropped} dropped"
    # Even with everyone as a neighbour, t must exceed the corrupt and not exceed the survivors.
    least = max(2, (others + corrupted) // 2 + 1 if active else corrupted + 1)
    if least > others - dropped:
        raise InputError(
            f"{refusal}: privacy needs a threshold of {least}, and only {others - dropped} "
            "neighbours are sure to answer. Lower corrupt or dropout."
        )

    for degree in range(2, clients, 2):
        if _may_split(clients, degree, corrupted + dropped):
            continue
        thresholds = np.arange(2, degree + 1)
        enough_to_break = 2 * thresholds - degree if active else thresholds
        private = hypergeom.sf(enough_to_break - 1, others, corrupted, degree) <= _LEAK / clients
        feasible = thresholds[private & _finishes(clients, degree, thresholds, dropped)]
        if feasible.size:
            return degree, int(feasible[0])
    raise InputError(
        f"{refusal}: no even degree is both private and correct. Lower corrupt or dropout, or use "
        "the complete graph."
    )


@functools.cache
def bearable_dropouts(clients: int, degree: int, threshold: int, corrupt: float) -> int:
    """The most dropouts at which a given graph meets the bounds on splitting and finishing."""

    def too_many(dropped: int) -> bool:
        splits = _may_split(clients, degree, share_of(clients, corrupt) + dropped)
        return splits or not _finishes(clients, degree, np.array(threshold), dropped)

    return bisect.bisect_left(range(1, clients), True, key=too_many)


def share_of(clients: int, rate: float) -> int:
    """⌊rate·n⌋. Rounding first keeps 0.29 · 100 from counting as 28."""
    return math.floor(round(rate * clients, 9))


def _may_split(clients: int, degree: int, lost: int) -> bool:
    # The ring splits only where two separate runs of k/2 clients are all corrupt or dropped.
    runs = clients * (clients - 1 - degree) // 2
    return runs * math.comb(min(lost, clients), degree) / math.comb(clients, degree) >= _LEAK


def _finishes(clients: int, degree: int, thresholds: Integers, dropped: int) -> Flags:
    from scipy.stats import hypergeom

    failure = hypergeom.cdf(thresholds - 1, clients - 1, clients - 1 - dropped, degree)
    return np.asarray(failure < 2.0**-CORRECTNESS_BITS / clients)
