"""The class that plug-ins subclass."""

from dataclasses import dataclass

from secagg_bench.attacks.analyst import Analyst
from secagg_bench.base.options import option
from secagg_bench.federation.adversary import Adversary


@dataclass(frozen=True, kw_only=True)
class Attack(Adversary, Analyst):
    """A server that follows the protocol and keeps all that it sees.

    `Adversary` has the hooks for what it does, and `Analyst` those for what it concludes.
    """

    oracle_noise: bool = option(
        False, "Tell the attacker the noise levels that follow the clients' data."
    )
