"""Plug-ins with a transcript of their own. Each declares that it gives away only the mean."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import secagg_bench as sb
from tests.checks.schemes import Words

STEP, PRIME, UNUSUAL_PRIME = 2.0**-18, 2**31 - 1, 1_000_000_007


@dataclass(frozen=True)
class Told(Words):
    secrets: Callable = None  # from colluders to what they add

    def view(self, access, rng):
        added = [] if self.secrets is None else self.secrets(access.colluders)
        numbers = np.concatenate([np.ravel(one) for one in (*self.numbers, *added)])
        return sb.Sums(numbers, {self.contributors: self.mean})


@dataclass(frozen=True)
class Own(sb.Aggregator):
    """`protocol(round, inputs, q)` returns the arrays that are heard, and colluders' secrets."""

    protocol: Callable
    modulus: int = 2**32

    def run_round(self, round):
        senders = round.senders()
        levels = np.rint(round.updates / STEP).astype(np.int64) * round.weights.astype(int)[:, None]
        heard, secrets = self.protocol(round, levels, self.modulus)
        mean = levels[senders].sum(axis=0) * STEP / round.weights[senders].sum()
        return sb.Outcome(mean, Told(tuple(senders), heard, mean, secrets))


def draw(round, q, *purpose, size=None):
    return round.rng(str(purpose)).integers(q, size=size or round.updates.shape[1])


def helped(shape=lambda round, i, mask: mask, beside=lambda round, x, masks: []):
    """A helper shares a mask with each client, and sends their sum."""

    def protocol(round, x, q):
        masks = {i: shape(round, i, draw(round, q, i)) for i in round.senders()}
        uploads = [(x[i] + masks[i]) % q for i in masks]
        return [*uploads, sum(masks.values()) % q, *beside(round, x, masks)], None

    return protocol


def paired(linked=lambda i, j, n: True, tells=True, opened=None, seeded=False):
    """Masks between pairs. Those of dropouts are `opened`; by default with all the others."""

    def protocol(round, x, q):
        n, senders = len(x), round.senders()
        pairs = [(i, j) for i, j in itertools.combinations(range(n), 2) if linked(i, j, n)]
        keys = {pair: draw(round, q, pair, size=seeded * 1) for pair in pairs}
        uploads = x.copy()
        for (i, j), key in keys.items():
            mask = np.random.default_rng(key).integers(q, size=x.shape[1]) if seeded else key
            uploads[i] += mask
            uploads[j] -= mask

        def of(clients):
            return [key for pair, key in keys.items() if set(pair) & set(clients)]

        gone = opened(round) if opened else set(range(n)) - set(senders)
        return [uploads[senders] % q, *of(gone)], of if tells else None

    return protocol


def ring(i, j, n):
    return j - i in (1, n - 1)


def real_masks(width):
    def protocol(round, x, q):
        senders = round.senders()
        masks = round.rng("masks").normal(0, width, x[senders].shape)
        return [x[senders] * STEP + masks, masks.sum(axis=0)], None

    return protocol


def real_groups(round, x, q):
    masks = round.rng("masks").normal(0, 1e4, x.shape)
    for first in range(0, len(x), 6):
        masks[first : first + 6] -= masks[first : first + 6].mean(axis=0)
    return [x * STEP + masks], None


def float_mean(round, x, masks):
    """Summed in floating point, so that its last digits follow the order of the clients."""
    senders = round.senders()
    return [round.mean_of(round.updates[senders], senders)]


def rounded_mean(round, x, masks):
    return [x[round.senders()].sum(axis=0) * STEP / round.weights[round.senders()].sum()]


def by_weight(round, x, masks):
    weights = set(round.weights)
    return [sum(m for i, m in masks.items() if round.weights[i] == w) % 2**32 for w in weights]


def counter(round, i, mask):
    return round.state.setdefault((i, round.index % 256), mask)


@dataclass(frozen=True, kw_only=True)
class InTheAir(sb.OverTheAir):
    """Gaussian masks between pairs, whose covariance is declared truly."""

    linked: Callable = lambda i, j, n: True
    keep: float = 1.0
    compression: float = 1.0

    def precode(self, symbols, state, round):
        n = len(symbols)
        pairs = [(i, j) for i, j in itertools.combinations(range(n), 2) if self.linked(i, j, n)]
        ends = np.array([np.eye(n)[i] - np.eye(n)[j] for i, j in pairs]).T
        masks = round.rng("pairs").normal(0, 100, (len(pairs), symbols.shape[1]))
        return sb.Signal(symbols + ends @ masks, covariance=100**2 * ends @ ends.T)


@dataclass(frozen=True)
class Case:
    scheme: sb.Aggregator
    says: str = ""  # a pattern for the reason
    clients: int = 6
    dimension: int = 100
    colluders: int = 0
    dropout: object = 0.0
    weighted: bool = False

    def row(self, seed=0):
        rng = np.random.default_rng(seed)
        weights = rng.integers(1, 4, self.clients) * 7 + 1 if self.weighted else None
        return sb.evaluate(
            [self.scheme],
            [sb.load_attack("collusion", colluders=self.colluders)],
            updates=rng.normal(0, 0.1, (self.clients, self.dimension)),
            weights=weights,
            dropout=self.dropout,
            trials=1,
            seed=seed,
        ).iloc[0]


SOUND = {
    "helper": Case(Own(helped()), colluders=2, dropout=0.2, weighted=True),
    "float_mean": Case(Own(helped(beside=float_mean)), weighted=True),
    "rounded_mean": Case(Own(helped(beside=rounded_mean), PRIME), weighted=True, dimension=3000),
    "pairs": Case(Own(paired()), colluders=3, dropout=0.1, weighted=True),
    "pairs_untold": Case(Own(paired(tells=False), UNUSUAL_PRIME), colluders=3),
    "pairs_by_seed": Case(Own(paired(seeded=True)), colluders=2, dropout=0.2),
    "ring_alone": Case(Own(paired(ring)), colluders=1),
    "real_masks": Case(Own(real_masks(1e4)), weighted=True),
    "in_the_air": Case(InTheAir(), colluders=2),
}
LATE = {"rate": 0.1, "stage": "unmasking"}
LEAKING = {
    "tiled": Case(
        Own(helped(lambda r, i, m: np.resize(m[:2048], len(m)))), "the same mask", dimension=2100
    ),
    "bare_tail": Case(
        Own(helped(lambda r, i, m: m * (np.arange(len(m)) < 1024))),
        "do not hide numbers 1024 to",
        dimension=1100,
    ),
    "ninth_client": Case(
        Own(helped(lambda r, i, m: m * (i != 8))), r"do not hide .*\(from client 8\)", clients=10
    ),
    "groups": Case(
        Own(paired(lambda i, j, n: i // 6 == j // 6), PRIME),
        r"cancel in a combination of .*\(from clients (0 to 5|6 to 11)\)",
        clients=12,
    ),
    "real_groups": Case(Own(real_groups), "cancel in a combination", clients=12),
    "by_weight": Case(Own(helped(beside=by_weight)), "cancel in a|same mask", 12, weighted=True),
    "mask_times_weight": Case(
        Own(helped(lambda r, i, m: m * (r.weights[i] < 20))), "do not hide", weighted=True
    ),
    "eager_recovery": Case(
        Own(paired(opened=lambda r: range(len(r.updates)) if r.dropouts else (), seeded=True)),
        "When client . drops out before uploading, .* do not hide",
        dropout=0.01,
    ),
    "late_recovery": Case(
        Own(paired(opened=lambda r: r.dropouts)), "out after uploading", dropout=LATE
    ),
    "ring_dropouts": Case(Own(paired(ring)), r"When clients \d+ and \d+ drop", 12, dropout=0.09),
    "ring_colluders": Case(
        Own(paired(ring, seeded=True)), r"with clients \d+ and \d+, learns", 12, colluders=2
    ),
    "byte_counter": Case(Own(helped(counter)), "In rounds 0 and 256, .* the same mask"),
    "clear_round": Case(Own(helped(lambda r, i, m: m * (r.index != 99))), "In round 99, "),
    "norm_when_long": Case(
        Own(helped(beside=lambda r, x, m: [np.abs(x).max(axis=1) * (x.shape[1] > 64)])),
        "do not hide numbers 70",
    ),
}
DOUBTFUL = {
    "mean_alone": Case(Own(lambda r, x, q: (rounded_mean(r, x, {}), None)), "only declared"),
    "ring_untold": Case(
        Own(paired(ring, tells=False)), "does not say what colluders know", 12, colluders=2
    ),
    "ring_in_the_air": Case(InTheAir(linked=ring), "the uploads of colluders", 12, colluders=2),
    "narrow_words": Case(Own(helped(lambda r, i, m: m >> 10)), "not uniform"),
    "narrow_reals": Case(Own(real_masks(30)), "too narrow", dimension=3000),
}
