"""What really happened in a run. Only scoring reads it."""

from dataclasses import dataclass, field

from secagg_bench.aggregators.base import Result, Round
from secagg_bench.base.arrays import Floats


@dataclass
class Ledger:
    first: tuple[Round, Result] | None = None  # the first round that gave a mean
    aborts: list[str] = field(default_factory=list)
    warnings: dict[str, None] = field(default_factory=dict)  # of the transcripts, in order
    sizes: set[tuple[int, int]] = field(default_factory=set)  # each round's clients and entries
    heard: bool = False  # whether anything reached the adversary
    passed_on: bool = False  # whether poisoners made their uploads from the honest updates
    coins: list[bool] = field(default_factory=list)  # for each canary, whether it was there
    turns: dict[int, int] = field(default_factory=dict)  # how often each client sent an update
    raw: dict[int, Floats] = field(default_factory=dict)  # each client's mean update
    sent: dict[int, Floats] = field(default_factory=dict)  # the same, as the scheme sent it
    unsent: set[int] = field(default_factory=set)  # clients with none but void rounds so far

    @property
    def analogue(self) -> int | None:
        """The column of that name, if some round gave a mean."""
        return None if self.first is None else int(self.first[1].transcript.analogue)

    def record(self, client: int, raw: Floats, sent: Floats, void: bool = False) -> None:
        """A `void` round ended with nothing to hear, and counts only for want of any other.

        A round on a model of another size starts the client's mean afresh.
        """
        if void and client in self.turns:
            return
        if client in self.unsent or len(self.raw.get(client, raw)) != len(raw):
            self.unsent.discard(client)
            del self.turns[client]
        if void:
            self.unsent.add(client)
        turns = self.turns[client] = self.turns.get(client, 0) + 1
        for means, update in ((self.raw, raw), (self.sent, sent)):
            means[client] = (
                update if turns == 1 else means[client] + (update - means[client]) / turns
            )
