"""Evidence on who holds which record, gathered round by round in constant memory.

    tally = Tally(public, question)
    for past in history:
        tally.follow(past)
        scores = tally.membership().scores  # at any time

Rounds on a changing model are followed one by one. Rounds on one model repeat the same updates, so
they tell most if they are first joined in a `linear.pool.Pool`, and given to `add` as one.

The attacker rehearses in the same rounds: it adds imitated clients, which hold spare public
records, to its own view. `judge` weighs the statistics by those records' line-ups, and never sees
a candidate.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from torch import nn

from secagg_bench.attacks.estimation import groups_heard
from secagg_bench.attacks.history import PastRound
from secagg_bench.attacks.membership import judge
from secagg_bench.attacks.membership.background import background_for
from secagg_bench.attacks.membership.ratio import measure
from secagg_bench.attacks.membership.reading import read
from secagg_bench.attacks.profile import power_profile
from secagg_bench.base.arrays import Flags, Floats, Integers
from secagg_bench.base.errors import NotApplicable
from secagg_bench.federation.adversary import Public
from secagg_bench.linear.groups import estimate_groups
from secagg_bench.linear.observation import Observation
from secagg_bench.workloads.base import count_parameters
from secagg_bench.workloads.records import Membership, Question

FEWEST_PUBLIC = 20
BLINDED = (
    "The membership test is weak here, so a low share is no sign of privacy: under BatchNorm a "
    "record's gradient depends on its whole batch, and the trained layers are too narrow to show "
    "their inputs."
)


class Tally:
    def __init__(self, public: Public, question: Question, unscaled: bool = False) -> None:
        """`unscaled` is for saved runs, whose server may have rescaled the mean or added noise."""
        self._unscaled = unscaled
        self._public, self._question = public, question
        self._task = replace(public.require_task(), record_clip=public.disclosure.record_clip)
        if len(self._task.auxiliary) < FEWEST_PUBLIC:
            raise NotApplicable(
                f"The membership test needs {FEWEST_PUBLIC} public records, and there are "
                f"{len(self._task.auxiliary)}. Use a larger data set."
            )
        self._found: dict[str, Floats] = {}  # by layer: (statistics, clients, candidates)
        self._rehearsed: dict[str, Floats] = {}  # by layer: (statistics, imitated, spare records)
        self._holders: Integers = np.zeros(0, int)  # the imitated client of each spare record
        self._hosts: Integers = np.zeros(0, int)  # the client that each imitated one joins
        self._company = np.zeros((len(question.clients), public.clients))  # see `_repeats`
        self._failures: dict[str, None] = {}

    def follow(self, past: PastRound) -> None:
        """Take one round of a training run."""
        asked = list(self._question.clients)
        for part in () if past.observation is None else past.observation.parts:
            heard, estimates = _touching(part, asked), None
            if self._public.disclosure.sparsifies and not _worth_decoding(heard):
                estimates = np.zeros((heard.clients, heard.compression.columns), np.float32)
            for model, clients in past.trained_on(asked).items():
                self.add(heard, model, clients, estimates, past.clip_norm)

    def add(
        self,
        observation: Observation | None,
        model: nn.Module,
        clients: Collection[int] | None = None,
        estimates: Floats | None = None,
        clip_norm: float | None = None,
    ) -> None:
        """Take what was heard while `clients`, by default all, trained on `model`.

        `estimates` (M, d) of the clients' updates save decoding a sparsified view again, and
        `clip_norm` is the round's own, if the scheme adapts it.
        """
        if observation is None:
            return
        if observation.others and not self._public.disclosure.sparsifies:
            # A part that shows only some entries would blur one that shows them all.
            observation = max(observation.parts, key=lambda part: part.compression.rows)
        asked, told = np.array(self._question.clients), self._public.disclosure
        told = replace(told, clip_norm=clip_norm or told.clip_norm)
        heard = observation.heard[asked] & np.isin(asked, list(clients or asked))
        if not heard.any():
            return
        if observation.compression.columns != count_parameters(model):
            self._failures["The membership test skipped updates that do not fit the model."] = None
            return
        background = background_for(self._task, model)
        if not background.layers:
            self._failures["The membership test found no layer of the model to read."] = None
            return
        if background.blinded:
            self._failures[BLINDED] = None
        crowd = background.crowd(told)
        if estimates is None and told.sparsifies:
            own = observation.compression.columns == self._public.dimension
            profile = power_profile(self._task, told) if own else None
            estimates = estimate_groups(observation, profile).clients
        reading = read(observation, self._public.weights, crowd.power, estimates)
        group_of = reading.group_of[asked]
        heard &= group_of >= 0
        if not heard.any():
            return
        groups, places = np.unique(group_of[heard], return_inverse=True)
        if not self._found:
            self._holders = background.holders
            self._hosts = np.resize(np.flatnonzero(heard), self._holders.max() + 1)
        place_of = np.full(len(asked), -1)
        place_of[heard] = places
        suspects = background.suspects(self._question.candidates)
        repeats = self._repeats(heard, (reading.shifts[groups] @ reading.mixing)[places])
        hosts = place_of[self._hosts]
        new = measure(background, crowd, reading, groups, suspects, hosts, repeats, self._unscaled)
        for layer, found, rehearsed in zip(
            background.layers, new.found, new.rehearsed, strict=True
        ):
            shape = len(found), len(asked), found.shape[2]
            self._found.setdefault(layer.name, np.zeros(shape))[:, heard] += found[:, places]
            self._rehearsed[layer.name] = self._rehearsed.get(layer.name, 0) + rehearsed

    def membership(self) -> Membership:
        """Log odds from the rounds so far; zeros for a client that was not heard."""
        if not self._found:
            return Membership(self.deviates(), tuple(self._failures))
        labels = self._task.auxiliary.strata[: len(self._holders)]
        found, rehearsed = (judge.features(_stacked(x)) for x in (self._found, self._rehearsed))
        weights, won = judge.weigh(rehearsed, self._holders, labels)
        return Membership(found @ weights, tuple(self._failures), won)

    def deviates(self) -> Floats:
        """(clients, candidates) how well each matches, whatever the scale of what was heard."""
        if not self._found:
            return np.zeros((len(self._question.clients), len(self._question.candidates)))
        return judge.deviates(_stacked(self._found))

    def _repeats(self, heard: Flags, company: Floats) -> float:
        """The variance that this (heard, M) mix adds to the sums, over that of a new mix."""
        company = company / np.linalg.norm(company, axis=1, keepdims=True)
        shared = float(np.vecdot(self._company[heard], company).mean())
        self._company[heard] += company
        return 1 + 2 * max(shared, 0)


def _stacked(by_layer: dict[str, Floats]) -> Floats:
    return np.stack(list(by_layer.values()))


def _worth_decoding(observation: Observation) -> bool:
    """With fewer equations than groups of clients, each mixture is too dense to gain by it."""
    matrix = observation.compression
    return matrix.rows < matrix.columns and groups_heard(observation) <= len(observation.values)


def _touching(observation: Observation, clients: list[int]) -> Observation:
    """Where no two rows share a client, only those that hold these clients tell of them."""
    held = np.asarray(observation.gains.any(axis=0))
    rows = held[:, clients].any(axis=1)
    noise = observation.disturbance
    if held.sum(axis=0).max() > 1 or not rows.any() or noise[:, rows][:, :, ~rows].any():
        return observation
    mixing, noise = observation.gains[:, rows], noise[:, rows][:, :, rows]
    return Observation(observation.values[rows], mixing, observation.compression, noise)
