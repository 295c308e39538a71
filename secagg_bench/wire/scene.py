"""Rounds of a protocol that can be played again, and who listens to them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secagg_bench.wire.coins import SERVER, Party, Seed
from secagg_bench.wire.ring import Ring, Signed, Words
from secagg_bench.wire.wire import Message, Record, Setting, Tampering, Turnout, play

UNTOUCHED = Tampering()


@dataclass(frozen=True, eq=False)
class Scene:
    """Every round has the same inputs, and the first starts without state."""

    setting: Setting
    inputs: Signed  # (clients, d) weighted levels
    rounds: tuple[Turnout, ...]

    @property
    def ring(self) -> Ring:
        return self.setting.ring

    @property
    def clients(self) -> int:
        return len(self.inputs)

    @property
    def dimension(self) -> int:
        return int(self.inputs.shape[1])

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.rounds), self.clients, self.dimension

    def over(self, *rounds: Turnout) -> "Scene":
        return replace(self, rounds=rounds)

    def shortened(self, dimension: int) -> "Scene":
        """With only the entries that are largest."""
        order = np.argsort(-np.abs(self.inputs).sum(axis=0, dtype=float), kind="stable")
        return replace(self, inputs=self.inputs[:, np.sort(order[:dimension])])

    def play(
        self, change: NDArray[Any] | None = None, tampering: Tampering = UNTOUCHED
    ) -> list[Record]:
        """`change`, (rounds, clients, d) integers, is added to the inputs."""
        state: dict[Any, Any] = {}
        return [
            play(self.setting, self.words(at, change), state, Record(turnout), tampering)
            for at, turnout in enumerate(self.rounds)
        ]

    def words(self, at: int, change: NDArray[Any] | None = None) -> Words:
        """The inputs of the round at this place."""
        words = self.ring.of(self.inputs)
        return words if change is None else self.ring.add(words, self.ring.of(change[at]))


@dataclass(frozen=True)
class Coalition:
    members: frozenset[Party] = frozenset()
    taps: bool = False  # whether it reads the links between clients and server

    @property
    def clients(self) -> frozenset[int]:
        return frozenset(one for one in self.members if isinstance(one, int))

    def with_clients(self, clients: Iterable[int]) -> "Coalition":
        return replace(self, members=(self.members - self.clients).union(clients))

    def hears(self, message: Message) -> bool:
        """Whether it is news to the coalition."""
        sender, receiver = message.sender, message.receiver
        if self.taps and message.via is None and SERVER in (sender, receiver):
            return isinstance(sender, int) or isinstance(receiver, int)
        return receiver in self.members and sender not in self.members

    def heard(self, records: Sequence[Record]) -> list[Message]:
        return [one for record in records for one in record.messages if self.hears(one)]

    def traffic(self, records: Sequence[Record]) -> list[Hashable]:
        """The envelopes and widths of what it hears, and of what passes it under a seal."""
        return [
            (one.envelope if self.hears(one) else one.envelope[:-1], one.values.itemsize)
            for record in records
            for one in record.messages
            if self.hears(one) or one.via in self.members or (self.taps and one.via == SERVER)
        ]

    def secrets(self, records: Sequence[Record]) -> list[Seed]:
        """The coins that were used and that it lacks, even after the last round."""
        told = {one.seed for one in self.heard(records)}
        used = dict.fromkeys(seed for record in records for seed in record.draws)
        return [seed for seed in used if not self.knows(seed, told)]

    def knows(self, seed: Seed, told: set[Seed | None]) -> bool:
        held = not seed.parties or not self.members.isdisjoint(seed.parties)
        return held or seed in told or seed.key in told


def outline(record: Record) -> Hashable:
    """Who sends how much to whom, and who shares coins, whatever the round's number."""
    messages = tuple(
        (one.sender, one.receiver, one.via, one.values.shape, one.seed and one.seed.parties)
        for one in record.messages
    )
    return messages, tuple(seed.parties for seed in record.draws), record.total is None
