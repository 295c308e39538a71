import numpy as np

import secagg_bench as sb

N, D = 6, 40
UPDATES = np.random.default_rng(0).normal(0, 0.1, (N, D))
WEIGHTS = np.arange(1.0, N + 1)


def cell(scheme, attack, weights=None, **options):
    attacks = [sb.load_attack(attack, **options)]
    return sb.evaluate([scheme], attacks, updates=UPDATES, weights=weights, trials=1).iloc[0]


def equations(result, access):
    """What this adversary can compute, checked against the truth; None if it is nothing."""
    heard = result.transcript.view(access, np.random.default_rng(0))
    seen = sb.View(tuple(range(N)), WEIGHTS, D, heard, {}).linear()
    if isinstance(seen, str):
        return None
    assert np.allclose(seen.values, seen.mixing @ UPDATES, atol=1e-5)
    return seen
