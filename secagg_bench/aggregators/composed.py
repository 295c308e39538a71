"""A scheme as its parts: updates -> client steps -> carrier -> server rule -> estimate."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Disclosure, Outcome, Round, Traits
from secagg_bench.aggregators.carriers.base import Carrier
from secagg_bench.aggregators.carriers.clear import Clear
from secagg_bench.aggregators.rules.base import Groups, ServerRule
from secagg_bench.aggregators.rules.builtin import RULES, NearestMixing
from secagg_bench.aggregators.steps.base import ClientStep, Onward, Step, Uploads
from secagg_bench.base.checks import check_choice, resolve
from secagg_bench.base.errors import InputError, NotApplicable, RoundAborted, describe
from secagg_bench.base.options import Options, configure, option
from secagg_bench.base.seeds import derive_seed
from secagg_bench.base.warnings import warn
from secagg_bench.ota.channels import Listener

ONE_SUM = "Under a sum of everyone the rule sees one vector, so it is the mean and no defence."


class RuleUnfit(InputError, NotApplicable):
    """The rule's condition fails. That refuses a run of one cell, and skips a cell of a sweep."""


@dataclass(frozen=True)
class Parts:
    steps: Sequence[Step]
    carrier: Carrier
    server_noise: Callable[[Outcome, Round], Outcome] | None = None  # added to the estimate


@dataclass(frozen=True, kw_only=True)
class Composed(Options, Aggregator):
    """Subclasses hold options, and name their steps and carrier in `compose`."""

    client_step: str | ClientStep | Mapping[str, Any] | None = option(
        None, "Your own step, which comes before the scheme's: a class, as my_file.MyStep."
    )
    rule: str | ServerRule | Mapping[str, Any] = option(
        "mean", f"The server's: {', '.join(RULES)}, or a class, as my_file.MyRule."
    )
    mixing: str = option(
        "none",
        "Before the rule, each sum becomes the mean of those nearest to it.",
        choices=("none", "nearest"),
    )
    sum_size: int | None = option(
        None,
        "Clients in each sum that the rule sees; null is 1 for clear uploads, and otherwise all.",
        label="Clients in a sum",
        at_least=1,
    )
    regroup: bool = option(False, "Draw new groups in every round, which leaks single updates.")
    tolerated_poisoners: int = option(
        1, "How many a robust rule must bear.", label="Poisoners tolerated", at_least=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _built("rule", self.rule, ServerRule, RULES)
        if self.client_step is not None:
            _built("client_step", self.client_step, ClientStep, {})

    @abstractmethod
    def compose(self) -> Parts:
        """The scheme's own steps, in order, and its carrier."""

    def parts(self) -> Parts:
        """The same, with the user's step first, so that clipping and noise cover what it does."""
        parts = self.compose()
        if self.client_step is None:
            return parts
        step = _built("client_step", self.client_step, ClientStep, {})
        return replace(parts, steps=(step, *parts.steps))

    @property
    def server_rule(self) -> ServerRule:
        return self._unmixed if self.mixing == "none" else NearestMixing(self._unmixed)

    @property
    def _unmixed(self) -> ServerRule:
        rule: ServerRule = _built("rule", self.rule, ServerRule, RULES)
        return rule

    def for_tuning(self, clients: int, dimension: int) -> Aggregator:
        """A cheaper scheme to tune on in its place, whose means are distributed alike."""
        return self

    def run_round(self, round: Round) -> Outcome:
        return self._play(self.parts(), round)

    def rehearse(self, round: Round) -> Outcome:
        return self._play(replace(self.parts(), carrier=Clear(), server_noise=None), round)

    def _play(self, parts: Parts, round: Round) -> Outcome:
        onward: Onward = functools.partial(self._serve, parts)
        for step in reversed(parts.steps):
            onward = functools.partial(step.run, onward=onward)
        return onward(Uploads.of(round.updates), round)

    def _serve(self, parts: Parts, uploads: Uploads, round: Round) -> Outcome:
        """Carry the uploads, and apply the rule to the groups that arrive."""
        uploads = uploads.forged(round)
        try:
            delivery = parts.carrier.carry(uploads, self.groups(round), round)
        except RoundAborted as abort:
            abort.sent = uploads.sent
            raise
        rule, count, poisoners = self.server_rule, len(delivery.means), self.tolerated_poisoners
        if count < (fewest := rule.fewest(poisoners)):
            reason = f"Only {count} sums arrived, and the server's rule needs {fewest}."
            raise RoundAborted(reason, delivery.transcript, uploads.sent)
        if count == 1 and not rule.averages:
            warn(ONE_SUM)
        state = round.state.setdefault("rule", {})
        mean = np.asarray(rule.combine(Groups(delivery.means, delivery.weights, poisoners, state)))
        if mean.shape != delivery.means.shape[1:]:
            raise InputError(
                f"{type(rule).__name__}.combine must return the shape {delivery.means.shape[1:]}, "
                f"not {mean.shape}."
            )
        outcome = Outcome(mean, delivery.transcript, uploads.sent)
        return outcome if parts.server_noise is None else parts.server_noise(outcome, round)

    def group_count(self, clients: int) -> int:
        """⌊n/s⌋. The clients left over are spread, so that nobody is summed alone."""
        size = self.sum_size or (clients if self.compose().carrier.sums else 1)
        if size > clients:
            raise InputError(f"sum_size={size} is more than the {clients} clients. Lower it.")
        return clients // size

    def smallest_sum(self, clients: int) -> int:
        return clients // self.group_count(clients)

    def groups(self, round: Round) -> list[list[int]]:
        """The rows of each sum. The same clients form the same groups, unless `regroup`.

        Adversaries are placed for the worst: poisoners apart, and colluders around one client.
        """
        order = list(range(len(round.updates)))
        if (count := self.group_count(len(order))) in (1, len(order)):
            return [order[first::count] for first in range(count)]
        drawn = int(round.rng("groups").integers(2**63))
        seed = drawn if self.regroup else round.state.setdefault("groups", drawn)
        order.sort(
            key=lambda row: (row not in round.poisoners, derive_seed(seed, round.identities[row]))
        )
        groups = [order[first::count] for first in range(count)]
        if round.colluders - round.poisoners:
            groups = _around_targets(groups, round)
        return [sorted(group) for group in groups]

    def check(self, clients: int, dimension: int) -> None:
        parts, rule, poisoners = self.compose(), self.server_rule, self.tolerated_poisoners
        count = self.group_count(clients)
        for size in {clients // count, -(-clients // count)}:
            parts.carrier.check(size, dimension)
        if parts.server_noise is not None and not rule.averages:
            raise RuleUnfit(
                "The server's noise is sized for one client's weight in a mean, and another rule "
                "lets a client move the estimate further. Use rule=mean, or let the clients add "
                "the noise, as local_dp and secagg_dp do."
            )
        if count < (fewest := rule.fewest(poisoners)):
            most = clients // fewest
            fix = f"Set sum_size={most} or less" if most > parts.carrier.sums else "Add clients"
            raise RuleUnfit(
                f"With tolerated_poisoners={poisoners} the rule {type(self._unmixed).__name__} "
                f"needs {fewest} sums, and the {clients} clients give {count}. "
                f"{ONE_SUM + ' ' if count == 1 else ''}{fix}, or lower tolerated_poisoners."
            )

    def check_listener(self, listener: Listener) -> None:
        self.compose().carrier.check_listener(listener)

    def memory(self, clients: int, dimension: int) -> float:
        sums = self.group_count(clients)
        return sums * self.compose().carrier.memory(-(-clients // sums), dimension)

    @property
    def disclosure(self) -> Disclosure:
        told = Disclosure(averaged=self.server_rule.averages)
        for step in self.parts().steps:
            told = step.disclose(told)
        return told

    @property
    def traits(self) -> Traits:
        parts, rule = self.parts(), self.server_rule
        exact = rule.averages and not (parts.steps or parts.carrier.analogue)
        return Traits(
            needs_extremes=parts.carrier.needs_extremes,
            sums_integers=exact and parts.carrier.sums,
            lean=exact and self.sum_size is None,
            admits_poisoners=True,
            analogue=parts.carrier.analogue,
            plug_ins=tuple(map(type, (self._unmixed, *parts.steps))),
        )


def _around_targets(groups: list[list[int]], round: Round) -> list[list[int]]:
    """The same sizes and poisoners, with the first honest clients alone among colluders."""
    allies = sorted(round.colluders - round.poisoners)
    honest = sorted(set(range(len(round.updates))) - round.colluders - round.poisoners)
    placed = []
    for group in groups:
        seated = [row for row in group if row in round.poisoners]
        for queue in (honest, *[allies] * len(group), *[honest] * len(group)):
            if queue and len(seated) < len(group):
                seated.append(queue.pop(0))
        placed.append(seated)
    return placed


def _built(name: str, given: Any, kind: type, known: Mapping[str, type]) -> Any:
    """From an object, a built-in name, a class's dotted name, or its `_target_` with options."""
    if isinstance(given, kind):
        return given
    options = dict(given) if isinstance(given, Mapping) else {"_target_": given}
    target = options.pop("_target_", None)
    if known and isinstance(target, str) and "." not in target:
        check_choice(name, target, known)
        return configure(known[target], options, name)
    wanted = f"{name} must name a subclass of sb.{kind.__name__}, as my_file.MyClass does"
    try:
        found = resolve(target) if isinstance(target, str) else None
    except Exception as error:  # noqa: BLE001  importing a user's file runs it
        raise InputError(f"{wanted}. Cannot import {target}: {describe(error)}.") from None
    if not (isinstance(found, type) and issubclass(found, kind)):
        raise InputError(f"{wanted}, not {given!r}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"{target} must implement {', '.join(missing)}.")
    return configure(found, options, name)
