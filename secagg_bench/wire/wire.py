"""What a protocol's author sees of a round, and the record that it leaves."""

import functools
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.wire.coins import SERVER, Coins, Draw, Party, Seed, Shift
from secagg_bench.wire.ring import Ring, Words

Payload = TypeVar("Payload")
NO_NUMBERS: Words = np.zeros(0, np.uint64)


class Message(NamedTuple):
    sender: Party
    receiver: Party
    values: NDArray[Any]
    round: int
    via: Party | None = None  # who relays it, sealed
    assumed: str = ""
    setup: bool = False
    seed: Seed | None = None  # if it hands over coins

    @property
    def envelope(self) -> tuple[Any, ...]:
        """All of it but its numbers."""
        return self.sender, self.receiver, self.round, self.values.shape, self.seed


@dataclass(frozen=True)
class Turnout:
    """Who takes part in the round with this index."""

    index: int
    absent: frozenset[int] = frozenset()  # drop out before uploading
    leaving: frozenset[int] = frozenset()  # drop out after it


@dataclass(frozen=True, eq=False)
class Setting:
    """What stays the same from round to round, and from replay to replay."""

    protocol: Callable[["Wire"], Any]
    ring: Ring
    weights: tuple[int, ...]
    identities: tuple[int, ...]
    top: int  # the largest level of an unweighted entry
    step: float
    seed: int
    noise: float = 0.0  # the variance in the total, in levels, that a claimed ε promises


@dataclass(frozen=True)
class Tampering:
    """How a replay differs from the real round."""

    salt: Callable[[Seed], int] | None = None  # other than 0, it redraws that stream
    shift: Shift | None = None
    # What arrives in place of the message with this number, if anything.
    deliver: Callable[[int, Message], NDArray[Any] | None] | None = None


@dataclass
class Record:
    """One round, with all its secrets."""

    turnout: Turnout
    messages: list[Message] = field(default_factory=list)
    draws: dict[Seed, set[Draw]] = field(default_factory=dict)
    rejected: set[int] = field(default_factory=set)
    total: Words | None = None  # None if it aborted
    abort: str = ""
    stateful: bool = False  # whether it left anything for later rounds
    # Of CPU time: that before a message is its sender's, and that after the last is the server's.
    seconds: dict[Party, float] = field(default_factory=lambda: defaultdict(float))
    clock: float = field(default_factory=time.process_time)

    def bill(self, party: Party) -> None:
        before, self.clock = self.clock, time.process_time()
        self.seconds[party] += self.clock - before

    def contributors(self, clients: int) -> tuple[int, ...]:
        left_out = self.turnout.absent | self.rejected
        return tuple(client for client in range(clients) if client not in left_out)


class Wire:
    """One round of a protocol. A party is a client's number, "server", or any other name."""

    def __init__(
        self,
        setting: Setting,
        inputs: Words,
        state: dict[Any, Any],
        record: Record,
        tampering: Tampering,
    ) -> None:
        turnout = record.turnout
        self.clients = list(range(len(inputs)))
        self.senders = [one for one in self.clients if one not in turnout.absent]
        self.survivors = [one for one in self.senders if one not in turnout.leaving]
        self.index = turnout.index
        self.dimension: int = inputs.shape[1]
        self.ring = setting.ring
        self.weights = setting.weights
        self.identities = setting.identities  # who each client is across rounds
        self.step = setting.step  # what 1 stands for in an unweighted input
        self.top = setting.top  # the largest size of an entry of one
        self.state = state  # outlives the round
        self._setting, self._inputs = setting, inputs
        self._record, self._tampering = record, tampering
        self._numbers = frozenset(self.clients)

    def input(self, client: int) -> Words:
        """Its update in fixed point, times its weight: (dimension,) words."""
        return np.array(self._inputs[self._sender(client, "wire.input")])

    def coins(self, *parties: Party, label: str = "", lasting: bool = False) -> np.random.Generator:
        """A generator that only these parties know, or everyone if none is named.

        The same arguments start the same stream. It is new in each round, unless `lasting`.
        """
        seed, tampering = self._seed(parties, label, lasting), self._tampering
        salt = int(tampering.salt(seed)) if tampering.salt else 0
        holders = _names(seed.parties, self.identities)
        entropy = f"{self._setting.seed} {salt} {seed.round} {holders} {seed.label}"
        draws = self._record.draws.setdefault(seed, set())
        return Coins(entropy, seed, self.ring, draws, tampering.shift)

    def send(
        self,
        sender: Party,
        receiver: Party,
        array: Payload,
        *,
        via: Party | None = None,
        assumed: str = "",
        setup: bool = False,
    ) -> Payload:
        """One message. It returns what the receiver gets.

        `via` relays it and cannot read it. `assumed` says why a message that is not linear, such
        as a proof, hides what it should. A `setup` message serves all rounds, and is billed apart.
        """
        relay = None if via is None else self._party(via)
        ends = self._party(sender), self._party(receiver)
        message = Message(*ends, _numbers(array), self.index, relay, assumed, setup)
        self._record.messages.append(message)
        self._record.bill(message.sender)
        deliver = self._tampering.deliver
        other = deliver(len(self._record.messages) - 1, message) if deliver else None
        return array if other is None else _like(array, other)

    def reveal(
        self,
        sender: Party,
        receiver: Party,
        *parties: Party,
        label: str = "",
        lasting: bool = False,
        via: Party | None = None,
        setup: bool = False,
    ) -> None:
        """A message that hands over the seed of those coins.

        A lasting seed without a label is the key to the same parties' lasting coins of any label.
        """
        relay = None if via is None else self._party(via)
        ends = self._party(sender), self._party(receiver)
        seed = self._seed(parties, label, lasting)
        self._record.messages.append(Message(*ends, NO_NUMBERS, self.index, relay, "", setup, seed))
        self._record.bill(ends[0])

    def reject(self, client: int) -> None:
        """The server leaves this sender out of the sum, as when its proof fails."""
        self._record.rejected.add(self._sender(client, "wire.reject"))

    def _sender(self, client: int, caller: str) -> int:
        if client not in self._numbers or client in self._record.turnout.absent:
            raise InputError(f"{caller} takes one of wire.senders, and {client!r} is none.")
        return int(client)

    def _party(self, party: Party) -> Party:
        if isinstance(party, str):
            return party
        if party not in self._numbers:
            raise InputError(f"A party is one of wire.clients or a name, not {party!r}.")
        return int(party)

    def _seed(self, parties: Sequence[Party], label: str, lasting: bool) -> Seed:
        holders = frozenset(map(self._party, parties))
        return Seed(holders, str(label), None if lasting else self.index)


def play(
    setting: Setting, inputs: Words, state: dict[Any, Any], record: Record, tampering: Tampering
) -> Record:
    """Fill in `record` with one round on (clients, d) inputs."""
    try:
        total = np.asarray(setting.protocol(Wire(setting, inputs, state, record, tampering)))
    except RoundAborted as abort:
        record.abort = str(abort) or "The protocol aborted."
    else:
        if total.shape != inputs.shape[1:] or total.dtype.kind not in "iuO":
            raise InputError(
                f"play must return the sum as {inputs.shape[1]} whole numbers, not {total.dtype} "
                f"of shape {total.shape}. NumPy makes floats of uint64 mixed with int64."
            )
        record.total = setting.ring.of(total)
    record.bill(SERVER)
    record.stateful = bool(state)
    return record


@functools.lru_cache(maxsize=2**14)
def _names(parties: frozenset[Party], identities: tuple[int, ...]) -> str:
    return str(sorted(repr(one if isinstance(one, str) else identities[one]) for one in parties))


def _numbers(payload: Any) -> NDArray[Any]:
    """A copy, which the protocol cannot change later."""
    if isinstance(payload, bytes):
        return np.frombuffer(payload, np.uint8)
    values = np.array(payload)
    if not isinstance(payload, np.ndarray) or values.dtype == object:
        exact = np.array(payload, object)  # NumPy would round a list of large ints
        if all(isinstance(one, int) and 0 <= one < 2**64 for one in exact.flat):
            return exact.astype(np.uint64)
    if values.dtype.kind not in "biuf":
        raise InputError(
            f"wire.send takes bytes, or real numbers of up to 64 bits, not {values.dtype}. Send "
            "larger numbers as bytes."
        )
    return values


def _like(payload: Any, values: NDArray[Any]) -> Any:
    """`values` in the form of `payload`."""
    if isinstance(payload, bytes):
        return values.tobytes()
    if isinstance(payload, np.ndarray | np.generic):
        return values.astype(payload.dtype)[()]
    return values.tolist()
