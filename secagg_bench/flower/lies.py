"""The built-in lying servers, acted out on Flower's messages."""

import numpy as np
from flwr.common.secure_aggregation.secaggplus_constants import Key, Stage
from flwr.supercore.primitives.asymmetric import private_key_to_bytes, public_key_to_bytes

from secagg_bench.aggregators.base import Lie
from secagg_bench.base.checks import check_count
from secagg_bench.base.errors import NotApplicable
from secagg_bench.flower.driver import FIRST_NODE, Fields, Tap, draw_key


class _Liar(Tap):
    def __init__(self, target: int, rng: np.random.Generator) -> None:
        self.target, self.node, self.rng = target, FIRST_NODE + target, rng


class _BothLists(_Liar):
    """Calls its target both alive and dropped. A client that obeys releases both of its shares."""

    def alter(self, client: int, stage: str, request: Fields) -> None:
        if stage == Stage.UNMASK and self.node in request[Key.ACTIVE_NODE_ID_LIST]:
            request[Key.DEAD_NODE_ID_LIST] = [*request[Key.DEAD_NODE_ID_LIST], self.node]


class _LateClient(_Liar):
    """Keeps its target's upload, and says that it never came."""

    def passes(self, client: int, stage: str) -> bool:
        return (client, stage) != (self.target, Stage.COLLECT_MASKED_VECTORS)


class _FakeKeys(_Liar):
    """Puts a mask key of its own between its target and each of its neighbours."""

    def alter(self, client: int, stage: str, request: Fields) -> None:
        if stage != Stage.SHARE_KEYS:
            return
        for peer in {int(name) - FIRST_NODE for name in request if name != Key.STAGE} - {client}:
            if self.target in (client, peer):
                key, name = draw_key(self.rng), str(FIRST_NODE + peer)
                self.keys = [*self.keys, private_key_to_bytes(key)]
                request[name] = [public_key_to_bytes(key.public_key()), request[name][1]]


LIARS = {"split_view": _BothLists, "late_client": _LateClient, "fake_keys": _FakeKeys}


def act_out(lie: object, clients: int, rng: np.random.Generator) -> Tap:
    if not (isinstance(lie, Lie) and lie.name in LIARS):
        raise NotApplicable("This lie has no form for Flower's messages.")
    check_count("target", lie.target, at_least=0, at_most=clients - 1)
    return LIARS[lie.name](lie.target, rng)
