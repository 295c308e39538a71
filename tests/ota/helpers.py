import numpy as np
from hypothesis import strategies as st

from secagg_bench.ota.matrices import build_matrix

KINDS = ("gaussian", "harmonic", "dense")
seeds = st.integers(0, 2**32).map(np.random.default_rng)
gain_lists = st.lists(st.floats(0.01, 100), min_size=1, max_size=6)


@st.composite
def matrices(draw, kinds=KINDS):
    columns = draw(st.integers(1, 16))
    return build_matrix(draw(st.sampled_from(kinds)), draw(st.integers(1, columns)), columns)


def error_db(estimate, truth):
    return 10 * np.log10(np.sum((estimate - truth) ** 2, axis=-1) / np.sum(truth**2, axis=-1))


def sparse_updates(clients, d, support, seed=0, *, common=True):
    """Standard normal entries, in the same places for all clients or in each one's own."""
    rng = np.random.default_rng(seed)
    updates, places = np.zeros((clients, d)), rng.permutation(d)[:support]
    for row in updates:
        row[places if common else rng.permutation(d)[:support]] = rng.standard_normal(support)
    return updates
