"""The schemes that promise differential privacy."""

import math
from dataclasses import dataclass, fields

from secagg_bench.aggregators.base import Aggregator
from secagg_bench.aggregators.carriers.air import Air
from secagg_bench.aggregators.carriers.clear import Clear
from secagg_bench.aggregators.carriers.masked import MaskedSum, SparseMasking
from secagg_bench.aggregators.composed import Composed, Parts
from secagg_bench.aggregators.privacy.budget import SharedBudget
from secagg_bench.aggregators.privacy.central import CentralBudget
from secagg_bench.aggregators.privacy.guarantee import ADVERSARIES, Guarantee
from secagg_bench.aggregators.privacy.skellam import SkellamGuarantee, skellam_share
from secagg_bench.aggregators.secagg import Masked
from secagg_bench.aggregators.steps.adaptive import Clipping
from secagg_bench.aggregators.steps.compress import Compressing
from secagg_bench.aggregators.steps.noise import GaussianNoise, SkellamNoise
from secagg_bench.aggregators.steps.shaping import Clip
from secagg_bench.base.options import option
from secagg_bench.ota.air import Radio
from secagg_bench.ota.channels import Channel
from secagg_bench.protocol import FixedPoint, Parameters


@dataclass(frozen=True, kw_only=True)
class LocalDP(Clipping, Composed):
    """Each client clips its update, adds all the Gaussian noise itself and uploads in the clear."""

    def compose(self) -> Parts:
        return Parts((*self.clipping(), GaussianNoise(self._variance)), Clear())

    def guarantee(self, clients: int, dimension: int) -> Guarantee:
        accountant = Guarantee(sensitivity=self.clip_norm, trusts="nobody")
        return self.promise(accountant, self.multiplier())

    def _variance(self, clients: int, dimension: int) -> float:
        return (self.multiplier() * self.clip_norm) ** 2


@dataclass(frozen=True, kw_only=True)
class CentralDP(CentralBudget, Clipping, Composed):
    """Clients upload clipped updates in the clear, and a trusted server adds noise to their sum.

    The guarantee holds against those who see the models. The server itself sees every update.
    """

    def compose(self) -> Parts:
        return Parts(self.clipping(), Clear(), self.add_noise)

    def guarantee(self, clients: int, dimension: int) -> Guarantee:
        accountant = Guarantee(sensitivity=self.clip_norm, spacing=self.rest, trusts="the server")
        return self.promise(accountant, self.multiplier())


@dataclass(frozen=True, kw_only=True)
class SecAggDP(SharedBudget, Clipping, SparseMasking, Masked):
    """Secure aggregation in which each client clips its update and adds a share of the noise.

    The noise is Skellam, and so are its sums, so the accounting holds for any honest clients.
    """

    sparse: bool = option(False, "Mask with a few neighbours, as secagg_plus does.")

    def compose(self) -> Parts:
        thin = self._thin if self.sparse or self.neighbours is not None else None
        steps = *self.clipping(), SkellamNoise(self._share)
        return Parts(steps, MaskedSum(self, thin, bounded=True))

    def guarantee(self, clients: int, dimension: int) -> Guarantee:
        grid, share = self._share(clients, self.entries(dimension))
        accountant = SkellamGuarantee(
            hides_from=ADVERSARIES,
            sensitivity=self.clip_norm,
            trusts=self.trusted() + ("" if self.active else ", and the server to tell no lies"),
            levels=self.clip_norm / grid.step,
            entries=self.entries(dimension),
        )
        counted = share * self.shares(self.smallest_sum(clients))
        return self.promise(accountant, math.sqrt(counted) / accountant.levels)

    def check(self, clients: int, dimension: int) -> None:
        super().check(clients, dimension)
        self._share(clients, self.entries(dimension))

    def for_tuning(self, clients: int, dimension: int) -> Aggregator:
        """One Gaussian draw in place of every client's share, where the server takes the mean."""
        if not self.server_rule.averages:
            return super().for_tuning(clients, dimension)
        grid, share = self._share(clients, self.entries(dimension))
        options = {one.name: getattr(self, one.name) for one in fields(Clipping)}
        multiplier = math.sqrt(share * clients) * grid.step / self.clip_norm
        options.update(epsilon=None, noise_multiplier=multiplier, client_step=self.client_step)
        return CentralDP(**options)

    def _share(self, clients: int, entries: int) -> tuple[FixedPoint, float]:
        return skellam_share(self, self.smallest_sum(clients), entries, self.clip_or(0), self.bits)

    def _thin(self, complete: Parameters, rate: float) -> Parameters:
        """The masks must bear whatever the noise is sized for."""
        if complete.clients == 2 and self.neighbours is None:
            return complete
        return self.thin(complete, rate, self.tolerated_colluders, self.tolerated_dropouts)


@dataclass(frozen=True, kw_only=True)
class OtaDP(SharedBudget, Compressing, Radio, Composed):
    """Each client clips its compressed update and adds its share of Gaussian noise.

    The target holds for a server that receives the equal-gain sum. Any other receiver has its own
    ε, from its own gains and noise.
    """

    def compose(self) -> Parts:
        noise = GaussianNoise(self._variance, shared=True)
        return Parts((*self.compressing(), Clip(self.clip_norm), noise), Air(self))

    def guarantee(self, clients: int, dimension: int) -> Guarantee:
        trusts = f"{self.trusted()}, and any receiver to hear only their equal-gain sum"
        accountant = Guarantee(sensitivity=self._sensitivity(dimension), trusts=trusts)
        return self.promise(accountant, self.multiplier())

    def check(self, clients: int, dimension: int) -> None:
        super().check(clients, dimension)
        self.shares(self.smallest_sum(clients))

    def _sensitivity(self, dimension: int) -> float:
        return Clip(self.clip_norm).limit(self.operator(dimension))

    def _variance(self, clients: int, dimension: int) -> float:
        """The server's own noise counts where it is known before the round."""
        fixed = self.snr_db is None and self.power_budget is None and self.antennas == 1
        credit = self.noise_std**2 if fixed and self.channel == Channel() else 0.0
        missing = (self.multiplier() * self._sensitivity(dimension)) ** 2 - credit
        return max(missing, 0) / self.shares(self.smallest_sum(clients))
