"""The interface that every scheme shares."""

import copy
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from secagg_bench.aggregators.privacy.guarantee import Guarantee
from secagg_bench.base.arrays import Extremes, Flags, Floats, Tensors
from secagg_bench.base.checks import check_choice, check_count
from secagg_bench.base.errors import InputError, RoundAborted
from secagg_bench.base.holding import Holding
from secagg_bench.base.seeds import derive_rng, derive_seed
from secagg_bench.base.updates import check_weights, stack_updates
from secagg_bench.base.warnings import collected
from secagg_bench.ota.channels import Listener
from secagg_bench.ota.pilots import Deception
from secagg_bench.protocol import STAGES, Server, StandIn
from secagg_bench.transcripts.base import Transcript
from secagg_bench.transcripts.cost import DEFAULT_SNR_DB, Cost

NO_EXTREMES = (
    "clip=auto takes its ranges from a workload's public data or from workload.base, and these "
    "updates come with neither. Set clip to a number."
)
LOSSLESS = 0.01  # a relative error of the mean that leaves error feedback nothing to do
NOTHING_TO_CARRY = (
    "Error feedback had no effect: the mean is inexact, but the scheme reports no loss before "
    "sending."
)
CLIPPED_FOR_GOOD = "Error feedback does not carry over what clipping cuts off."


@dataclass(frozen=True)
class Disclosure:
    """What everyone knows about how a scheme alters an update before sending it."""

    keep: float | None = None  # fraction of entries kept
    delta: float | None = None  # entries smaller than this are dropped
    clip_norm: float | None = None
    signs: float | None = None  # each entry that is kept becomes its sign times this
    majority: bool = False  # the server returns the sign of their mean, at the same size
    averaged: bool = True  # whether the server's rule is the mean
    record_clip: float | None = None  # the norm to which each record's gradient is clipped

    @property
    def sparsifies(self) -> bool:
        return self.keep is not None or self.delta is not None

    def signed(self, updates: Floats) -> Floats:
        """The updates as signs, if that is how they are sent."""
        return updates if self.signs is None else self.signs * np.sign(updates)


@dataclass(frozen=True)
class Lie:
    """A lying server. It plays the built-in protocol's, and another protocol acts out its name."""

    name: str  # of the built-in attack
    target: int
    aimed: Callable[[int], StandIn]  # the server, given its target

    def __call__(self, *arguments: Any) -> Server:
        return self.aimed(self.target)(*arguments)


@dataclass(frozen=True, kw_only=True)
class Round:
    """One round's inputs. Clients are numbered by their row in `updates`."""

    updates: Floats  # (clients, d)
    weights: Floats  # (clients,)
    dropouts: Mapping[int, str] = field(default_factory=dict)
    integers: Flags | None = None  # (d,) entries that come from integer buffers
    tensors: Tensors = ()
    extremes: Extremes = ()  # how large entries get on public data, if the scheme `needs_extremes`
    identities: Sequence[int] = ()  # who each row is across rounds
    model_digests: Sequence[bytes] | None = None  # of the model that each client was sent
    false_models: bool = False  # whether the server sent models of its own making
    base: Floats | None = None  # (d,) the public model, if clients really send it plus their update
    colluders: frozenset[int] = frozenset()
    holdings: Sequence[Holding] = ()  # each row's records, if the updates come with them
    poisoners: frozenset[int] = frozenset()  # their updates are forged, and skip the client's steps
    poison_power: float = 1.0  # over the air, a poisoner's limit over the honest clients'
    stand_in: StandIn | None = None  # plays the protocol's server in place of the honest one
    deception: Deception | None = None  # what misleads the clients about their radio channels
    dropout_rate: float = 0.0  # that everyone expects
    record: bool = True  # keep the protocol's messages
    decode: bool = True  # False when nobody reads the mean, so that a rough one will do
    # Set by the `Run`:
    seed: int | None = None
    index: int = 0
    state: dict[Any, Any] = field(default_factory=dict)  # outlives the round

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator that depends only on the seed, the round's number and `purpose`."""
        return derive_rng(self.seed, self.index, purpose)

    def seed_for(self, purpose: str) -> int | None:
        return None if self.seed is None else derive_seed(self.seed, self.index, purpose)

    def present(self) -> list[int]:
        """The clients that are still there when inputs are sent."""
        return [
            client
            for client in range(len(self.updates))
            if self.dropouts.get(client, "unmasking") == "unmasking"
        ]

    def senders(self) -> list[int]:
        """The same, but it aborts if none of them counts."""
        present = self.present()
        if not self.weights[present].any():
            raise RoundAborted("No client with a positive weight was left to send an update.")
        return present

    def mean_of(self, vectors: Floats, clients: Sequence[int]) -> Floats:
        """The weighted mean of `vectors`, which has one row for each of `clients`."""
        shares = self.weights[list(clients)] / self.weights[list(clients)].sum()
        mean: Floats = np.einsum("m,md->d", shares, vectors)  # in float64, without a copy
        return mean


@dataclass(frozen=True)
class Outcome:
    """What `Aggregator.run_round` returns."""

    mean: Floats  # (d,) the server's estimate
    transcript: Transcript
    sent: Floats | None = None  # (clients, d) after sparsifying or clipping, before any noise


@dataclass(frozen=True)
class Result:
    """A finished round. `mean` has the form of one of the updates."""

    mean: Any
    contributors: tuple[int, ...]
    cost: Cost
    transcript: Transcript
    sent: Floats  # (clients, d)


@dataclass(frozen=True)
class Traits:
    """What the toolkit must know of a scheme to feed it. The defaults are safe for any."""

    needs_extremes: bool = False  # whether it reads `round.extremes`
    sums_integers: bool = False  # exactly; if not, it gets zeros in place of `round.integers`
    lean: bool = False  # it never copies large updates, and hands over exact sums or uploads
    admits_poisoners: bool = False  # it neither clips nor checks `round.poisoners` at the client
    analogue: bool = False  # its signals add up in the air, where a poisoner's power is limited
    plug_ins: tuple[type, ...] = ()  # classes that its options name, whose code results rest on


class Aggregator(ABC):
    """A scheme. Subclasses hold options only, and implement `run_round`."""

    any_scale_defaults: ClassVar[Mapping[str, Any]] = {}  # for updates that may be of any scale
    packages: ClassVar[tuple[str, ...]] = ()  # that it runs; a new version runs its cells again
    slow: ClassVar[bool] = False  # even when tiny, so that the same-sum game is the smallest

    @abstractmethod
    def run_round(self, round: Round) -> Outcome:
        """Play clients and server. Raise `RoundAborted` if there is no mean."""

    def rehearse(self, round: Round) -> Outcome:
        """The mean and `sent` of `run_round`, as cheaply as may be, for a poisoner's search."""
        return self.run_round(round)

    @property
    def disclosure(self) -> Disclosure:
        return Disclosure()

    def guarantee(self, clients: int, dimension: int) -> Guarantee:
        return Guarantee()

    def check(self, clients: int, dimension: int) -> None:  # noqa: B027
        """Refuse, cheaply, options that cannot work at this size."""

    def check_listener(self, listener: Listener) -> None:  # noqa: B027
        """Refuse an outsider whose place the scheme's channel gives no meaning."""

    def prepare(self, clients: int, dimension: int) -> None:  # noqa: B027
        """Do the set-up that rounds share, so that it is not billed to one of them."""

    def memory(self, clients: int, dimension: int) -> float:
        """The bytes that a round needs beyond a few copies of the updates."""
        return 0.0

    def miniature(self, weights: Floats) -> "Aggregator":
        """Itself for the same-sum game, where a few clients of weight 1 stand for `weights`."""
        return self

    @property
    def traits(self) -> Traits:
        return Traits()

    def start(self, seed: int | None = None, error_feedback: bool = False) -> "Run":
        """Begin a sequence of rounds."""
        return Run(self, seed, error_feedback)

    def aggregate(
        self,
        updates: Any,
        weights: Any = None,
        dropouts: Mapping[int, str] | None = None,
        seed: int | None = None,
        record: bool = True,
    ) -> Result:
        """One round, as `Run.aggregate` plays it. A seed reproduces it, keys included."""
        return self.start(seed).aggregate(updates, weights, dropouts, record)


class Run:
    """Rounds of one scheme, with the state that outlives a round.

    With `error_feedback`, a client adds what it has not yet sent to its next update: its update
    less the outcome's `sent`. What clipping cuts off is not carried over, and `warnings` says so.
    """

    def __init__(self, scheme: Aggregator, seed: int | None, error_feedback: bool) -> None:
        if seed is not None:
            check_count("seed", seed, at_least=0)
        self._scheme = scheme
        self._seed = seed
        self.index = 0  # of the next round
        self.warnings: dict[str, None] = {}
        self._state: dict[Any, Any] = {}
        self._feedback = error_feedback
        self._unsent: dict[tuple[int, int], Floats] = {}  # by client and length

    def aggregate(
        self,
        updates: Any,
        weights: Any = None,
        dropouts: Mapping[int, str] | None = None,
        record: bool = True,
    ) -> Result:
        """The next round, on a (clients, d) array, or each client's state dict or list of layers.

        `weights` are sample counts. `dropouts` maps a client's index to the stage from which it
        is silent. `record=False` saves the memory of the protocol's messages.
        """
        stacked = stack_updates(updates)
        clients = len(stacked.matrix)
        round = Round(
            updates=stacked.matrix,
            weights=check_weights(weights, clients),
            dropouts=_checked_dropouts({} if dropouts is None else dropouts, clients),
            integers=stacked.integers,
            tensors=stacked.tensors,
            record=record,
        )
        if stacked.integers is None or self._scheme.traits.sums_integers:
            result = self.play(round)
            return replace(result, mean=stacked.restore(result.mean))
        # A counter would swamp clipping and compression, so it goes beside the scheme.
        floats = np.where(stacked.integers, 0, stacked.matrix)
        result = self.play(replace(round, updates=floats, integers=None))
        members, mean = list(result.contributors), np.array(result.mean, float)
        mean[stacked.integers] = round.mean_of(
            stacked.matrix[:, stacked.integers][members], members
        )
        return replace(result, mean=stacked.restore(mean))

    def play(self, round: Round, snr_db: float = DEFAULT_SNR_DB) -> Result:
        """The next round, on checked inputs, with digital links at `snr_db`. The mean is (d,)."""
        round = self._next(round)
        updates = round.updates
        if self._scheme.traits.needs_extremes and not round.extremes:
            raise InputError(NO_EXTREMES)
        self.index += 1
        self._scheme.check(*updates.shape)
        self._scheme.prepare(*updates.shape)
        started = time.process_time()
        outcome = self._scheme.run_round(round)
        seconds = time.process_time() - started
        if not isinstance(outcome.transcript, Transcript):
            raise InputError(
                f"Attacks cannot read a transcript of type {type(outcome.transcript).__name__}. "
                "Use sb.ClearUploads, or subclass sb.Transcript."
            )

        sent = updates if outcome.sent is None else outcome.sent
        contributors = tuple(outcome.transcript.contributors)
        if self._feedback:
            self._carry_over(round, outcome, list(contributors))
        cost = replace(outcome.transcript.cost(snr_db), seconds=seconds)
        return Result(outcome.mean, contributors, cost, outcome.transcript, sent)

    def rehearse(self, round: Round) -> Outcome:
        """What the next round would give. It leaves no trace in the run."""
        state = copy.deepcopy(self._state)
        round = replace(self._next(round), record=False, decode=False, state=state)
        with collected():
            return self._scheme.rehearse(round)

    def _next(self, round: Round) -> Round:
        identities = round.identities or range(len(round.updates))
        updates = round.updates
        if self._unsent:
            updates = np.stack(
                [
                    row + self._unsent.get((who, len(row)), 0)
                    for who, row in zip(identities, updates, strict=True)
                ]
            )
        return replace(
            round,
            updates=updates,
            identities=identities,
            seed=self._seed,
            index=self.index,
            state=self._state,
        )

    def _carry_over(self, round: Round, outcome: Outcome, rows: list[int]) -> None:
        updates, sent, told = round.updates, outcome.sent, self._scheme.disclosure
        if sent is None:
            exact = round.mean_of(updates[rows], rows)
            if np.linalg.norm(outcome.mean - exact) > LOSSLESS * np.linalg.norm(exact):
                self.warnings[NOTHING_TO_CARRY] = None
            return
        for row in set(rows) - round.poisoners if sent is not updates else ():
            left = updates[row] - sent[row]
            if told.clip_norm is not None:
                if left[sent[row] != 0].any():
                    self.warnings[CLIPPED_FOR_GOOD] = None
                left = np.where(sent[row] == 0, updates[row], 0)
            key = round.identities[row], len(left)
            if left.any() or key in self._unsent:
                self._unsent[key] = left


def _checked_dropouts(dropouts: Mapping[int, str], clients: int) -> dict[int, str]:
    if not isinstance(dropouts, Mapping):
        raise InputError(
            "dropouts must map a client's index to a stage, as in {3: 'masked_input'}."
        )
    for client, stage in dropouts.items():
        check_count("The index of a dropout", client, at_least=0, at_most=clients - 1)
        check_choice("dropout stage", stage, STAGES)
    return {int(client): stage for client, stage in dropouts.items()}
