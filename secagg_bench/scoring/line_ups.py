"""Private records hidden among records that nobody held."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.errors import NotApplicable
from secagg_bench.scoring.score import Facts
from secagg_bench.workloads.base import Truth
from secagg_bench.workloads.records import MOST_RECORDS, Question, Records

LINE_UP = 100  # one record and its decoys, where the data allows
FEWEST_STRANGERS = 20


@dataclass(frozen=True)
class Pairs:
    """Entries of the attacker's scores, and those that each must beat."""

    clients: Integers  # positions in the question's clients
    places: Integers  # and in its candidates, like the next two
    rivals: Integers  # (pairs, 99) its decoys; -1 beyond those that its class has
    variants: Integers  # (pairs, values - 1) itself with each other value of the hidden column
    priors: Floats  # likewise: their log odds against it, from public records

    def take(self, rows: Integers) -> "Pairs":
        return Pairs(*(one[rows] for one in vars(self).values()))

    def among(self, clients: Flags) -> "Pairs":
        return self.take(np.flatnonzero(clients[self.clients]))

    def of_rivals(self, scores: Floats) -> Floats:
        return np.where(self.rivals < 0, -np.inf, scores[self.clients[:, None], self.rivals])

    def won(self, scores: Floats) -> Flags:
        """Which of them beat every decoy. A tie is no win."""
        return np.asarray(scores[self.clients, self.places] > self.of_rivals(scores).max(axis=1))

    def inferred(self, scores: Floats) -> Flags:
        """Which of them are more likely than with any other value of the hidden column."""
        others = scores[self.clients[:, None], self.variants] + self.priors
        return np.asarray(scores[self.clients, self.places] > others.max(axis=1))


@dataclass(frozen=True)
class LineUps:
    """A line-up asks which of up to 100 records of one class a client holds.

    The attacker gets `question` only.
    """

    question: Question
    private: Pairs
    strangers: Pairs  # held by nobody, each in the place of a private record

    @classmethod
    def draw(cls, facts: Facts) -> Self:
        """The same whenever it is called with the same targets of a run."""
        (truth, task), rng = facts.data(), facts.rng("line-ups")
        if len(truth.test) < FEWEST_STRANGERS:
            raise NotApplicable(
                f"No line-ups were scored: they need {FEWEST_STRANGERS} records that nobody held, "
                f"and {len(truth.test)} are set aside. Give more {task.noun}."
            )
        clients = np.sort(rng.permutation(list(facts.targets))[:MOST_RECORDS]).tolist()
        shared = truth.decoys is truth.test
        offered = np.bincount(truth.decoys.strata, minlength=task.classes) - shared
        shares = []
        for client, count in zip(clients, _quotas(truth, clients), strict=True):
            own = truth.private[client]
            rows = rng.permutation(len(own))
            shares.append(own.take(rows[offered[own.strata[rows]] > 0][:count]))
        private = Records.joined(shares)
        if not len(private):
            raise NotApplicable("No line-ups were scored: the targets' classes have no decoys.")
        owners = np.repeat(np.arange(len(clients)), [len(share) for share in shares])
        strangers, hosts, decoys = [], [], []
        for label in np.unique(private.strata):
            others = rng.permutation(np.flatnonzero(truth.test.strata == label))
            held = owners[private.strata == label]
            hosts.append(np.resize(held, len(others)) if shared else held[: len(others)])
            strangers.append(others[: len(hosts[-1])])
            decoys.append(np.flatnonzero(truth.decoys.strata == label)[: LINE_UP - 1])
        chosen, host = np.concatenate(strangers), np.concatenate(hosts)
        if truth.homes is not None:
            # Being like a client's records then earns a stranger what it earns a member.
            at_home = truth.homes[chosen, None] == clients
            host = np.where(at_home.any(axis=1), at_home.argmax(axis=1), -1)
        tested = Records.joined([private, truth.test.take(chosen)])
        variants, priors = task.alternatives(tested)
        parts = [
            tested,
            truth.decoys.take(np.concatenate(decoys)[: 0 if shared else None]),
            variants,
        ]
        order = rng.permutation(sum(map(len, parts)))
        places = np.split(np.argsort(order), np.cumsum([len(part) for part in parts[:2]]))
        question = Question(clients, Records.joined(parts).take(order))
        pool = places[0][len(private) :] if shared else places[1]
        rivals = _rivals(question.candidates.strata, places[0], pool, shared)
        host, count = np.append(owners, host), len(private)
        pairs = Pairs(host, places[0], rivals, places[2].reshape(priors.shape), priors)
        hosted = count + np.flatnonzero(host[count:] >= 0)
        return cls(question, pairs.take(np.arange(count)), pairs.take(hosted))

    @property
    def size(self) -> float:
        """One over the chance of a guess, which is a harmonic mean if the classes' differ."""
        return round(float(1 / np.mean(1 / (1 + np.sum(self.private.rivals >= 0, axis=1)))), 9)


def are_full(truth: Truth) -> bool:
    """Whether every class has all its decoys, apart from the test records."""
    counts = np.unique(truth.decoys.strata, return_counts=True)[1]
    return truth.decoys is not truth.test and bool(counts.min() >= LINE_UP - 1)


def _quotas(truth: Truth, clients: list[int]) -> list[int]:
    """Members to score. Chance is measured on the strangers, so more would overstate a lead."""
    if truth.homes is not None:
        return [max(1, int(np.sum(truth.homes == client))) for client in clients]
    most = MOST_RECORDS if are_full(truth) else min(MOST_RECORDS, len(truth.test))
    return [max(1, most // len(clients))] * len(clients)


def _rivals(strata: Integers, places: Integers, decoys: Integers, shared: bool) -> Integers:
    """The next decoys of its class, in a ring. If they are `shared`, it may be one of them."""
    rivals = np.full((len(places), LINE_UP - 1), -1)
    for label in np.unique(strata[places]):
        ring, rows = decoys[strata[decoys] == label], np.flatnonzero(strata[places] == label)
        itself = places[rows, None] == ring
        starts = np.where(itself.any(axis=1), itself.argmax(axis=1), np.arange(len(rows))) + 1
        width = min(LINE_UP - 1, len(ring) - shared)
        rivals[rows, :width] = ring[(starts[:, None] + np.arange(width)) % len(ring)]
    return rivals
