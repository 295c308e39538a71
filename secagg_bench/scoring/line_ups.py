"""Private records hidden among records that nobody held."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.errors import NotApplicable
from secagg_bench.scoring.score import Facts
from secagg_bench.workloads.records import MOST_RECORDS, Question, Records

LINE_UP = 100  # one record and its decoys


@dataclass(frozen=True)
class Pairs:
    """Entries of the attacker's scores."""

    clients: Integers  # positions in the question's clients
    places: Integers  # and in its candidates

    def among(self, clients: Flags) -> "Pairs":
        return Pairs(self.clients[clients[self.clients]], self.places[clients[self.clients]])


@dataclass(frozen=True)
class LineUps:
    """A line-up asks which of 100 records of one class a client holds.

    The attacker gets `question` only.
    """

    question: Question
    private: Pairs
    strangers: Pairs  # held by nobody, each in the place of a private record of its class
    decoys: Integers  # the places of 99 for each of those classes

    @classmethod
    def draw(cls, facts: Facts) -> Self:
        """The same whenever it is called with the same targets of a run."""
        truth, rng = facts.data()[0], facts.rng("line-ups")
        clients = np.sort(rng.permutation(list(facts.targets))[:MOST_RECORDS]).tolist()
        shares = []
        for client in clients:
            own = truth.private[client]
            shares.append(own.take(rng.permutation(len(own))[: MOST_RECORDS // len(clients)]))
        private = Records.joined(shares)
        owners = np.repeat(np.arange(len(clients)), [len(share) for share in shares])
        strangers, hosts, decoys = [], [], []
        for label in np.unique(private.labels):
            rivals = np.flatnonzero(truth.decoys.labels == label)
            if len(rivals) < LINE_UP - 1:
                raise NotApplicable(
                    f"No line-ups were scored: each needs {LINE_UP - 1} decoys of its class, and "
                    f"class {label} has {len(rivals)}. Decoys take a fifth of a class, so give "
                    f"{5 * (LINE_UP - 1)} distinct records of each."
                )
            decoys.append(rivals[: LINE_UP - 1])
            others = rng.permutation(np.flatnonzero(truth.test.labels == label))
            hosts.append(owners[private.labels == label][: len(others)])
            strangers.append(others[: len(hosts[-1])])
        parts = [
            private,
            truth.test.take(np.concatenate(strangers)),
            truth.decoys.take(np.concatenate(decoys)),
        ]
        order = rng.permutation(sum(map(len, parts)))
        places = np.split(np.argsort(order), np.cumsum([len(part) for part in parts[:2]]))
        question = Question(clients, Records.joined(parts).take(order))
        pairs = Pairs(owners, places[0]), Pairs(np.concatenate(hosts), places[1])
        return cls(question, *pairs, places[2])

    def rivals(self, scores: Floats, pairs: Pairs) -> Floats:
        """(pairs, 99) the scores of each one's decoys, for the same client."""
        labels = self.question.candidates.labels
        same = np.nonzero(labels[pairs.places, None] == labels[self.decoys])[1]
        return scores[pairs.clients[:, None], self.decoys[same].reshape(-1, LINE_UP - 1)]

    def won(self, scores: Floats, pairs: Pairs) -> Flags:
        """Which of them beat every decoy. A tie is no win."""
        rivals = self.rivals(scores, pairs).max(axis=1)
        return np.asarray(scores[pairs.clients, pairs.places] > rivals)
