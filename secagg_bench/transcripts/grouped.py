"""A round in which each group of clients made a sum of its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.errors import NotApplicable
from secagg_bench.linear.observation import Observation, stack
from secagg_bench.ota.forward import ForwardModel
from secagg_bench.protocol import Costs
from secagg_bench.transcripts.base import Access, Heard, Insider, MeanNoise, Transcript, View
from secagg_bench.transcripts.cost import Cost

COUNTS = ("saturated", "refusals", "excess_dropouts")  # of other scores, the largest is given
LEFT_OUT = "Some groups gave no sum, and were left out of the estimate."


def channel_seeds(rng: np.random.Generator, groups: int) -> list[int]:
    """Of an outsider's channel to each group."""
    return [int(seed) for seed in rng.integers(2**63, size=groups)]


@dataclass(frozen=True)
class GroupSum:
    """Within `transcript`, a client is its position in `rows`."""

    rows: list[int]
    weights: Floats  # (rows,)
    transcript: Transcript | None  # None if nothing was sent
    mean: Floats | None  # None if the group gave no sum

    @property
    def inside(self) -> list[int]:
        return [] if self.transcript is None else list(self.transcript.contributors)

    @property
    def weight(self) -> float:
        return float(self.weights[self.inside].sum())


@dataclass(frozen=True)
class GroupSums(Transcript):
    sums: Sequence[GroupSum]
    contributors: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        rows = sorted(one.rows[at] for one in self.arrived for at in one.inside)
        object.__setattr__(self, "contributors", tuple(rows))

    @property
    def arrived(self) -> list[GroupSum]:
        return [one for one in self.sums if one.mean is not None]

    @property
    def analogue(self) -> bool:
        return any(sent.analogue for _, sent in self._sent)

    @property
    def _sent(self) -> list[tuple[list[int], Transcript]]:
        return [(one.rows, one.transcript) for one in self.sums if one.transcript is not None]

    def cost(self, snr_db: float) -> Cost:
        """Groups take turns on the channel."""
        costs = [(rows, sent.cost(snr_db)) for rows, sent in self._sent]
        clients = sum(len(one.rows) for one in self.sums)
        protocols = [(rows, cost.protocol) for rows, cost in costs if cost.protocol is not None]
        protocol = Costs.of_groups(protocols, clients) if protocols else None
        levels = [cost.snr_db for _, cost in costs if cost.snr_db is not None]
        return Cost(
            uplink_bytes=None if protocol is None else protocol.uplink_bytes,
            channel_uses=_total(cost.channel_uses for _, cost in costs),
            channel_uses_shared=_total(cost.channel_uses_shared for _, cost in costs),
            energy=_total(cost.energy for _, cost in costs),
            snr_db=float(np.mean(levels)) if levels else None,
            protocol=protocol,
            message_rounds=max((cost.message_rounds or 0 for _, cost in costs), default=0) or None,
        )

    def view(self, access: Access, rng: np.random.Generator) -> Heard | None:
        parts = []
        for one, seed in zip(self.sums, channel_seeds(rng, len(self.sums)), strict=True):
            own = access
            if isinstance(access, Insider):
                places = (at for at, row in enumerate(one.rows) if row in access.colluders)
                own = replace(access, colluders=frozenset(places))
            if one.transcript and (heard := one.transcript.view(own, np.random.default_rng(seed))):
                parts.append((one.rows, heard))
        return _HeardGroups(parts) if parts else None

    def shows_mean(self) -> bool:
        return all(sent.shows_mean() for _, sent in self._sent)

    def mean_noise(self, mean: Floats, shares: Floats) -> MeanNoise:
        """Whatever the rule, the estimate tells no more of a client than its group's sum does."""
        variance, total = 0.0, sum(one.weight for one in self.arrived)
        information, own = np.zeros((2, len(self.contributors)))
        for one in self.arrived:
            assert one.transcript is not None
            assert one.mean is not None
            noise = one.transcript.mean_noise(one.mean, one.weights[one.inside] / one.weight)
            variance += noise.variance * (one.weight / total) ** 2
            places = np.searchsorted(self.contributors, np.take(one.rows, one.inside))
            information[places] = np.nan if noise.information is None else noise.information
            own[places] = noise.known
        return MeanNoise(variance, None if np.isnan(information).any() else information, own)

    def speakers(self, present: Sequence[int]) -> Sequence[int]:
        there = set(present)
        return sorted(
            rows[at]
            for rows, sent in self._sent
            for at in sent.speakers([at for at, row in enumerate(rows) if row in there])
        )

    def forward_model(self, dimension: int) -> ForwardModel:
        raise NotApplicable("The paper's L is defined for one sum of all clients.")

    def scores(self, dimension: int) -> dict[str, Any]:
        each = [sent.scores(dimension) for _, sent in self._sent]
        return {
            name: (sum if name in COUNTS else max)(found)
            for name in dict.fromkeys(name for one in each for name in one)
            if (found := [one[name] for one in each if one.get(name) is not None])
        }

    def warnings(self) -> list[str]:
        said = [sentence for _, sent in self._sent for sentence in sent.warnings()]
        return said if len(self.arrived) == len(self.sums) else [*said, LEFT_OUT]


@dataclass(frozen=True)
class _HeardGroups(Heard):
    parts: Sequence[tuple[list[int], Heard]]

    @property
    def interactive(self) -> bool:
        return any(heard.interactive for _, heard in self.parts)

    @property
    def analogue(self) -> bool:
        return any(heard.analogue for _, heard in self.parts)

    def raw(self) -> Floats:
        return np.concatenate([heard.raw() for _, heard in self.parts])

    def linear(self, view: View) -> Observation | str:
        return self._stacked(view, lambda heard, own: heard.linear(own))

    def unprocessed(self, view: View) -> Observation | str:
        return self._stacked(view, lambda heard, own: heard.unprocessed(own))

    def warnings(self) -> Sequence[str]:
        return [sentence for _, heard in self.parts for sentence in heard.warnings()]

    def _stacked(
        self, view: View, model: Callable[[Heard, View], Observation | str]
    ) -> Observation | str:
        models, reason = [], ""
        for rows, heard in self.parts:
            own = replace(
                view,
                clients=tuple(view.clients[row] for row in rows),
                weights=view.weights[rows],
                heard=heard,
                own_updates=_by_place(view.own_updates, rows),
                own_sent=_by_place(view.own_sent, rows),
            )
            if isinstance(found := model(heard, own), str):
                reason = found
            else:
                models.append(found.embed(rows, len(view.clients)))
        return stack(models) if models else reason


def _by_place(known: Mapping[int, Floats], rows: list[int]) -> dict[int, Floats]:
    return {at: known[row] for at, row in enumerate(rows) if row in known}


def _total(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None
