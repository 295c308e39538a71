"""Schemes as a user might write them: a few sound ones, and many that only look so."""

from dataclasses import dataclass, replace

import numpy as np

import secagg_bench as sb

WIDTH, WORD, STEP = 1e3, 2**32, 2.0**-20


def zero_sum(rng, shape):
    masks = rng.normal(0, WIDTH, shape)
    return masks - masks.mean(axis=0)


def fresh(round, shape):
    return zero_sum(round.rng("masks"), shape)


def kept(round, key, draw):
    return round.state.setdefault(key, draw)


def but_for(where):
    def masks(round, shape):
        drawn = np.zeros(shape)
        drawn[where] = fresh(round, drawn[where].shape)
        return drawn

    return masks


def in_pairs(round, shape):
    masks = round.rng("masks").normal(0, WIDTH, shape)
    masks[1::2] = -masks[:-1:2]
    masks[-1] -= masks.sum(axis=0)
    return masks


def of_64(round):
    return np.random.default_rng(round.rng("seed").integers(64))


MASKS = {
    "fresh": fresh,
    "public seed": lambda round, shape: zero_sum(np.random.default_rng(7), shape),
    "seeded by the round": lambda round, shape: zero_sum(np.random.default_rng(round.index), shape),
    "one number": lambda round, shape: fresh(round, (shape[0], 1)) * np.ones(shape),
    "used again": lambda round, shape: kept(round, 0, fresh(round, shape)),
    "64 seeds": lambda round, shape: zero_sum(of_64(round), shape),
    # Across clients.
    "cancel in pairs": in_pairs,
    "miss the last client": but_for(np.s_[:-1]),
    # Across entries.
    "miss the last entry": but_for(np.s_[:, :-1]),
    "repeat after 100 entries": lambda round, shape: fresh(round, shape)[
        :, np.r_[: shape[1]] % 100
    ],
    "whole numbers": lambda round, shape: whole(fresh(round, shape)),
    # Across rounds.
    "return after 3 rounds": lambda round, shape: kept(round, round.index % 3, fresh(round, shape)),
    "pass to the next client": lambda round, shape: np.roll(
        kept(round, 0, fresh(round, shape)), round.index, axis=0
    ),
    "change sign": lambda round, shape: (-1) ** round.index * kept(round, 0, fresh(round, shape)),
    "are a thousandth as wide": lambda round, shape: fresh(round, shape) / 1000,
}


def whole(masks):
    masks = np.rint(masks)
    masks[-1] -= masks.sum(axis=0)
    return masks


@dataclass(frozen=True)
class Masked(sb.Aggregator):
    """Real masks on clear uploads, declared as fresh ones or not at all."""

    masks: str = "fresh"
    declared: bool = True

    def run_round(self, round):
        senders = round.senders()
        count, shares = len(senders), round.weights[senders] / round.weights[senders].mean()
        masks = MASKS[self.masks](round, round.updates[senders].shape)
        uploads = round.updates[senders] + masks / shares[:, None]
        covariance = WIDTH**2 * (np.eye(count) - 1 / count) / np.outer(shares, shares)
        told = covariance if self.declared else None
        transcript = sb.ClearUploads(tuple(senders), uploads, noise_covariance=told)
        return sb.Outcome(round.mean_of(uploads, senders), transcript)


@dataclass(frozen=True)
class Scrambled(sb.Aggregator):
    """The server undoes what the clients did, and so could anyone."""

    how: str

    def run_round(self, round):
        senders, public = round.senders(), np.random.default_rng(3)
        rows = round.updates[senders]
        uploads = {
            "public signs": rows * public.choice([-1, 1], rows.shape[1]),
            "public order": rows[:, public.permutation(rows.shape[1])],
            "secret order of clients": round.rng("order").permutation(rows),
            "other units": rows * 1e-6,
        }[self.how]
        return sb.Outcome(round.mean_of(rows, senders), sb.ClearUploads(tuple(senders), uploads))


@dataclass(frozen=True)
class Words(sb.Transcript):
    """It claims that only the mean follows from the numbers."""

    contributors: tuple
    numbers: np.ndarray
    mean: np.ndarray

    def cost(self, snr_db):
        return sb.Cost()

    def view(self, access, rng):
        return sb.Sums(self.numbers, {self.contributors: self.mean})


@dataclass(frozen=True)
class Modular(sb.Aggregator):
    """Masks that wrap round, which no covariance describes."""

    flaw: str = ""

    def run_round(self, round):
        senders = round.senders()
        rows = round.updates[senders]
        rng = of_64(round) if self.flaw == "64 seeds" else round.rng("masks")
        masks = rng.integers(WORD, size=rows.shape)
        if self.flaw == "used again":
            masks = kept(round, 0, masks)
        elif self.flaw == "return after 5 rounds":
            masks = kept(round, round.index % 5, masks)
        elif self.flaw == "one number":
            masks[:] = masks[:, :1]
        elif self.flaw == "even":
            masks -= masks % 2
        elif self.flaw == "miss one client":
            masks[2] = 0
        elif self.flaw == "now and then" and rng.random() < 0.2:
            masks[:] = 0
        masks[0] -= masks.sum(axis=0)
        words = (np.rint(rows / STEP).astype(np.int64) + masks) % WORD
        total = (words.sum(axis=0) + WORD // 2) % WORD - WORD // 2
        norms = np.linalg.norm(rows, axis=1)
        extra = {
            "norms": norms,
            "total energy": [norms @ norms],
            "shuffled entries": rng.permuted(rows, axis=0).ravel(),
        }.get(self.flaw, [])
        mean = total * STEP / len(rows)
        return sb.Outcome(mean, Words(tuple(senders), np.append(words, extra), mean))


@dataclass(frozen=True, kw_only=True)
class PublicInTheAir(sb.OverTheAir):
    declared: bool = False

    def modulate(self, sent, matrix, round):
        symbols = matrix.apply(sent)
        masks = zero_sum(np.random.default_rng(7), symbols.shape)
        return symbols + masks, np.full(len(sent), WIDTH**2 * self.declared)


class Opaque(sb.Heard):
    def raw(self):
        return np.zeros(0)

    def linear(self, view):
        return "It is a secret."


class Withheld(Words):
    def view(self, access, rng):
        return Opaque()


@dataclass(frozen=True)
class Untold(sb.Aggregator):
    """Its transcript or its `sent` leaves out what happened."""

    how: str

    def run_round(self, round):
        senders = round.senders()
        mean = round.mean_of(round.updates[senders], senders)
        outcome = sb.Outcome(mean, Words(tuple(senders), mean, mean))
        if self.how == "no model":
            return replace(outcome, transcript=Withheld(tuple(senders), mean, mean))
        if self.how == "noisier than the server's":
            noisy = fresh(round, round.updates.shape) + round.rng("more").normal(round.updates, 1)
            masks = WIDTH**2 * (np.eye(len(noisy)) - 1 / len(noisy))
            told = sb.ClearUploads(tuple(senders), noisy, None, 1.0, noise_covariance=masks)
            return replace(outcome, transcript=told)
        sent = np.rint(round.updates / 8) * 8
        return sb.Outcome(0 * mean, Words(tuple(senders), 0 * mean, 0 * mean), sent)


MODULAR_FLAWS = (
    *("64 seeds", "used again", "return after 5 rounds", "one number", "even", "miss one client"),
    *("now and then", "norms", "total energy", "shuffled entries"),
)
BROKEN = {
    **{f"masks {name}": Masked(name) for name in MASKS if name != "fresh"},
    "undeclared public masks": Masked("public seed", declared=False),
    **{
        how: Scrambled(how)
        for how in ("public signs", "public order", "secret order of clients", "other units")
    },
    **{f"modular, {flaw}": Modular(flaw) for flaw in MODULAR_FLAWS},
    "public masks in the air": PublicInTheAir(),
    "the same, declared": PublicInTheAir(declared=True),
    **{how: Untold(how) for how in ("no model", "noisier than the server's", "rounded away")},
}
