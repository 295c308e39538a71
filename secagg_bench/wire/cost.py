"""What a recorded round costs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from secagg_bench.base.memo import remembered
from secagg_bench.protocol import Costs
from secagg_bench.transcripts.cost import Cost
from secagg_bench.wire.coins import SERVER, Party
from secagg_bench.wire.judge import shortest
from secagg_bench.wire.ring import Ring
from secagg_bench.wire.scene import Scene, outline
from secagg_bench.wire.wire import Message, Record, Tampering

SEED_BYTES = 32

_CHAINS: dict[Hashable, int] = {}


def cost_of(scene: Scene, record: Record, snr_db: float) -> Cost:
    sent, setup = (bytes_sent(scene.ring, record, setup) for setup in (False, True))
    clients = range(scene.clients)
    key = scene.setting.protocol, outline(record)
    received = bytes_sent(scene.ring, record, back=True)
    up, down, cpu = (
        np.array([[own[one] for one in clients]]) for own in (sent, received, record.seconds)
    )
    costs = Costs(("round",), up, down, cpu, np.array([record.seconds[SERVER]]))
    return replace(
        Cost.of_protocol(costs, snr_db),
        message_rounds=remembered(_CHAINS, key, lambda: _longest_chain(shortest(scene)), most=64),
        helper_bytes=of_helpers(sent),
        setup_bytes=float(np.mean([setup[one] for one in clients])),
    )


def of_helpers(amounts: Mapping[Party, float]) -> float:
    return sum(amounts[one] for one in amounts if isinstance(one, str) and one != SERVER)


def bytes_sent(
    ring: Ring, record: Record, setup: bool = False, back: bool = False
) -> Counter[Party]:
    """By each party or, with `back`, to it. Whoever relays a message gets it and sends it."""
    sent: Counter[Party] = Counter()
    for message in record.messages:
        if message.setup == setup:
            ends = message.receiver if back else message.sender, message.via
            sent.update({one: _size(ring, message) for one in ends if one is not None})
    return sent


def _size(ring: Ring, message: Message) -> int:
    values = message.values
    if message.seed is not None:
        return SEED_BYTES
    bits = 8 * values.itemsize
    if values.dtype.kind in "iu":
        least, most = int(values.min(initial=0)), int(values.max(initial=0))
        if most - least < ring.modulus:
            bits = min(bits, ring.bits)
    return -(-values.size * bits // 8)


def _longest_chain(scene: Scene) -> int:
    """A message waits for all that its sender was sent before.

    Messages of one kind, such as the shares that clients swap, go out together, unless one is
    made from another.
    """
    messages = scene.play()[-1].messages
    arrived: dict[Party, dict[Hashable, int]] = defaultdict(dict)
    for message, derived in zip(messages, _derived(scene, messages), strict=True):
        if message.setup:
            continue
        ends = (one if isinstance(one, str) else None for one in message[:2])
        kind = *ends, message.via, message.values.shape
        before = arrived[message.sender].items()
        depth = 1 + max((at for other, at in before if derived or other != kind), default=0)
        arrived[message.receiver][kind] = max(depth, arrived[message.receiver].get(kind, 0))
    return max((depth for own in arrived.values() for depth in own.values()), default=0)


def _derived(scene: Scene, messages: Sequence[Message]) -> list[bool]:
    """Whether each message changes when clients get other numbers from clients."""

    def deliver(at: int, message: Message) -> Any:
        among_clients = isinstance(message.sender, int) and isinstance(message.receiver, int)
        return np.zeros_like(message.values) if among_clients else None

    try:
        again = scene.play(tampering=Tampering(deliver=deliver))[-1]
    except Exception:  # noqa: BLE001  a protocol can raise anything at false messages
        return [False] * len(messages)
    pairs = zip(messages, again.messages, strict=False)
    changed = [not np.array_equal(one.values, other.values) for one, other in pairs]
    return changed + [False] * (len(messages) - len(changed))
