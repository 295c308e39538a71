"""Servers that break the masking protocol to expose one client. `wire/` holds their lies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from secagg_bench.aggregators.base import Lie
from secagg_bench.attacks.passive import Collusion, SingleTarget
from secagg_bench.attacks.wire.fake_keys import fake_keys
from secagg_bench.attacks.wire.late_client import late_client
from secagg_bench.attacks.wire.split_view import split_view
from secagg_bench.base.errors import NotApplicable
from secagg_bench.base.options import option
from secagg_bench.federation.adversary import Plan, Public
from secagg_bench.protocol import Parameters, Server, StandIn
from secagg_bench.transcripts.base import View


@dataclass(frozen=True, kw_only=True)
class ProtocolAttack(SingleTarget, Collusion):
    colluders: int | None = option(0, "Clients on the server's side; null is half.", at_least=0)

    lie: ClassVar[Callable[[int], StandIn]]
    lie_name: ClassVar[str] = ""

    def plan(self, public: Public, rng: np.random.Generator) -> Sequence[Plan]:
        target = self.aim(public)[0]
        return [Plan(stand_in=Lie(self.lie_name, target, type(self).lie))]

    def check_applies(self, view: View) -> None:
        if view.heard is None or not view.heard.interactive:
            raise NotApplicable("The scheme sends no masked uploads for this lie to open.")


class LateClient(ProtocolAttack):
    """A server that calls a client dropped, rebuilds its key, and then reads its upload."""

    lie, lie_name = late_client, "late_client"


def _false_survivors(target: int) -> StandIn:
    """Under a single mask the target's key is enough, and one list that omits it yields that."""

    def server(parameters: Parameters, *rest: Any) -> Server:
        return (split_view if parameters.self_mask else late_client)(target)(parameters, *rest)

    return server


class SplitView(ProtocolAttack):
    """A server that tells each client a different list of survivors, to gather both its secrets."""

    lie, lie_name = _false_survivors, "split_view"


class FakeKeys(ProtocolAttack):
    """A server that hands a client its own public keys in place of the peers'."""

    lie, lie_name = fake_keys, "fake_keys"
