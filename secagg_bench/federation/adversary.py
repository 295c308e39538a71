"""What an adversary does: where it stands, and the fixed points at which it acts in the loop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from secagg_bench.aggregators.base import Aggregator, Disclosure
from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import NotApplicable
from secagg_bench.linear.observation import Observation
from secagg_bench.protocol import StandIn
from secagg_bench.transcripts.base import Access, Insider, View
from secagg_bench.workloads.base import Size, Task

if TYPE_CHECKING:
    from torch import nn

ORACLE = "With attack.oracle_noise=true the attacker is told noise levels that follow the data."


@dataclass(frozen=True)
class Public:
    """What is known to all before the first round."""

    clients: int
    dimension: int
    weights: Floats  # (clients,)
    disclosure: Disclosure
    task: Task | None  # None when the updates come without their data
    group_size: int = 1  # clients take part in fixed groups of this size
    drifting: bool = False  # a client's update changes from round to round

    def require_task(self) -> Task:
        if self.task is None:
            raise NotApplicable("The workload holds updates only, without their model or data.")
        return self.task


@dataclass(frozen=True)
class Plan:
    """What an adversary arranges for one round. The default arranges nothing."""

    participants: tuple[int, ...] | None = None  # None for everyone
    models: Mapping[int, nn.Module] = field(default_factory=dict)  # sent in place of the true one
    canaries: Mapping[int, Floats] = field(default_factory=dict)  # a coin picks this or zeros
    stand_in: StandIn | None = None  # plays the protocol's server
    same_coins: bool = False  # the canaries keep the previous round's coins
    discarded: bool = False  # the server leaves the model as it is, as it does after its own models
    # Over the air:
    feedback: Mapping[int, float] = field(default_factory=dict)  # reported gains over true ones
    pilot_power: float = 0.0  # of an outsider's copy of the server's pilot, over the server's

    @property
    def deceives(self) -> bool:
        return bool(self.models or self.stand_in or self.feedback or self.pilot_power)

    @property
    def interferes(self) -> bool:
        return bool(self.participants) or self.deceives


@dataclass(frozen=True)
class Evidence:
    """All that an attack may use."""

    public: Public
    plans: Sequence[Plan]
    views: Sequence[View]  # one per plan
    targets: Sequence[int]  # those of its targets that sent an update
    oracle: bool = False  # whether the views declare the true noise levels
    pooled: Observation | None = None  # a training run's equations; `views` then has its last round

    def information(self) -> float | None:
        """The largest hᵀN⁻¹h on one honest client, added over the rounds, for the accountant.

        It is None if a round bounds nothing: its gains are rough, or it has no linear model.
        """
        total = np.zeros(self.public.clients)
        for view in self.views:
            if view.heard is None or len(view.own_updates) == len(view.clients):
                continue
            model = view.among(len(total))
            if model is None and view.heard.interactive:  # its bytes unmask nothing
                continue
            if model is None or (gained := view.information(model, len(total))) is None:
                return None
            total += gained
        return float(total.max())

    def warnings(self) -> list[str]:
        """What it was told that a real adversary might not know, in sentences."""
        told = [
            one for view in self.views if view.heard is not None for one in view.heard.warnings()
        ]
        return [ORACLE, *told] if self.oracle else told


class Adversary:
    """The default is a server that follows the protocol for one round."""

    oracle_noise: bool = False  # tell it the noise levels that follow the clients' data

    def access(self, clients: int) -> Access:
        """Where it stands. Raise `InputError` if the options do not fit this many clients."""
        return Insider()

    def targets(self, clients: int) -> Sequence[int]:
        """The clients on which it is scored."""
        colluders = self.access(clients).colluders
        return [client for client in range(clients) if client not in colluders]

    def aim(self, public: Public) -> Sequence[int]:
        """Its targets that hold data."""
        return [client for client in self.targets(public.clients) if public.weights[client]]

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        """One entry for each round."""
        return [Plan()]

    def revise(self, plan: Plan, earlier: Evidence, rng: np.random.Generator) -> Plan:
        """Its last word on a round, once it has seen the earlier ones."""
        return plan

    def retain(self, view: View, plan: Plan, public: Public) -> View:
        """What it keeps of a round. A summary saves memory over many rounds."""
        return view

    def check_applies(self, view: View) -> None:
        """Raise `NotApplicable` if the attack means nothing on this view."""

    def check(self, scheme: Aggregator, size: Size) -> None:
        """Refuse, cheaply, options that cannot work with this scheme and workload."""

    @property
    def lean(self) -> bool:
        """Whether it is known to watch one round only, and so never to copy large updates."""
        return False

    def memory(self, size: Size) -> float:
        """The bytes that it needs beyond a few copies of one round's updates."""
        return 0.0
