"""Does the record hold the whole protocol? Each party may use only what it has or was sent."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secagg_bench.wire.coins import SERVER, Party, Seed
from secagg_bench.wire.findings import Finding, Status, doubt, name_message, name_party, worst
from secagg_bench.wire.ring import Signed
from secagg_bench.wire.scene import Coalition, Scene
from secagg_bench.wire.wire import Message, Record, Tampering

ADVICE = "Pass whatever it needs through wire.send or wire.reveal, and use what wire.send returns"


def repeatable(scene: Scene) -> Finding:
    """Nothing else can be tested without it."""
    first, second = (
        ([*map(_contents, _messages(records))], _results(records))
        for records in (scene.play(), scene.play())
    )
    if first == second:
        return Finding(Status.HOLDS)
    why = "two plays with the same coins differ"
    return doubt(scene, f"{why}. Draw from wire.coins alone, and keep state in wire.state")


def fair_play(scene: Scene) -> Finding:
    records = scene.play()
    messages = _messages(records)
    parties = dict.fromkeys([*(one.sender for one in messages), SERVER])
    checks = (_party(scene, records, party) for party in parties)
    return worst(itertools.chain(_reveals(scene, messages), checks, _sums(scene, records)))


def _contents(message: Message) -> tuple[Any, ...]:
    return message.envelope, message.values.tobytes()


def _results(records: Sequence[Record]) -> list[bytes | None]:
    return [None if one.total is None else one.total.tobytes() for one in records]


def _messages(records: Sequence[Record]) -> list[Message]:
    return [one for record in records for one in record.messages]


def _sums(scene: Scene, records: Sequence[Record]) -> Iterator[Finding]:
    """Under a claimed ε, the result may also hold what the same coins add to inputs of zero."""
    ring, zeros = scene.ring, -np.broadcast_to(scene.inputs, scene.shape)
    noises = [one.total for one in scene.play(zeros)] if scene.setting.noise else [0] * len(records)
    for record, noise in zip(records, noises, strict=True):
        inputs = scene.words(0)[list(record.contributors(scene.clients))]
        wanted = ring.sum([*inputs, 0 if noise is None else noise])
        if record.total is not None and (record.total != wanted).any():
            yield doubt(
                scene,
                "the result is not the sum of the senders' inputs. Wrong is not private: mend it, "
                "or raise sb.RoundAborted",
            )


def _reveals(scene: Scene, messages: Sequence[Message]) -> Iterator[Finding]:
    told: dict[Party, set[Seed | None]] = {}
    for one in messages:
        if one.seed is None:
            continue
        if not Coalition(frozenset([one.sender])).knows(one.seed, told.get(one.sender, set())):
            yield doubt(scene, f"{name_message(one, messages, scene)} reveals coins that it lacks")
        told.setdefault(one.receiver, set()).add(one.seed)


def _party(scene: Scene, records: Sequence[Record], party: Party) -> Finding:
    """Vary all that it lacks, and pin what it is sent.

    That may derail the others, as when they verify something. Then all messages are pinned, and
    if need be only the clients' secrets are varied.
    """
    secrets = set(Coalition(frozenset([party])).secrets(records))
    of_clients = {seed for seed in secrets if any(isinstance(one, int) for one in seed.parties)}
    messages = _messages(records)
    by_index = {record.turnout.index: record.messages for record in records}
    for pin_all, varied in ((False, secrets), (True, secrets), (True, of_clients)):

        def deliver(at: int, message: Message, pin_all: bool = pin_all) -> NDArray[Any] | None:
            first = by_index[message.round][at : at + 1]
            pinned = first and first[0].envelope == message.envelope
            return first[0].values if pinned and (pin_all or party in message[:2]) else None

        tampering = Tampering(varied.__contains__, deliver=deliver)
        try:
            again = scene.play(_others(scene, party), tampering)
        except Exception:  # noqa: BLE001  a protocol can raise anything at messages that disagree
            continue
        if _course(again) != _course(records):
            continue
        for one, other in zip(messages, _messages(again), strict=True):
            if one.sender == party and _contents(one) != _contents(other):
                return _unfair(scene, name_message(one, messages, scene), party)
        if party == SERVER and _results(again) != _results(records):
            return _unfair(scene, "the result", party)
        return Finding(Status.HOLDS)
    return _unfair(scene, "which messages are sent, or who is rejected,", party)


def _unfair(scene: Scene, what: str, party: Party) -> Finding:
    return doubt(
        scene,
        f"{what} depends on an input, coins or a message that {name_party(party)} does not have, "
        f"so part of the protocol goes unrecorded. {ADVICE}",
    )


def _course(records: Sequence[Record]) -> list[Any]:
    return [
        ([one.envelope for one in record.messages], record.rejected, record.abort)
        for record in records
    ]


def _others(scene: Scene, party: Party) -> Signed:
    """A change to inputs from all over their range, for everyone else."""
    rng, top = np.random.default_rng(0), scene.setting.top
    weights = np.array(scene.setting.weights)[:, None]
    change: Signed = rng.integers(-top, top + 1, scene.shape) * weights - scene.inputs
    if isinstance(party, int):
        change[:, party] = 0
    return change
