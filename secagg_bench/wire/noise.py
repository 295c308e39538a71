"""The noise that a protocol adds for privacy, as far as a coalition cannot reproduce it."""

import math
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from secagg_bench.base.arrays import Floats
from secagg_bench.base.memo import remembered
from secagg_bench.wire.coins import SERVER, Seed
from secagg_bench.wire.elimination import relations
from secagg_bench.wire.judge import shortest
from secagg_bench.wire.replays import Replays, numbers_of
from secagg_bench.wire.ring import Signed, Words
from secagg_bench.wire.scene import Coalition, Scene, outline
from secagg_bench.wire.wire import Message, Record, Tampering

SAMPLES, MOST_REPLAYS = 100_000, 128
SIGMAS = 5
SPARE = 24  # entries beyond the rank that the masks can have

_VARIANCES: dict[Hashable, float] = {}


def replays_for(entries: int) -> int:
    return min(-(-SAMPLES // entries), MOST_REPLAYS) + 1


def margin(samples: int) -> float:
    """The relative error of a variance, which is exceeded once in millions of times."""
    return SIGMAS * math.sqrt(2 / samples)


def noise_in_sum(scene: Scene, coalition: Coalition) -> tuple[Floats, float]:
    """A (d,) draw of it in the last round's total, and its variance, both in levels.

    A variance that cannot be told from the promised one is taken to be that.
    """
    setting, ring, records = scene.setting, scene.ring, scene.play()
    secrets, first = set(coalition.secrets(records)), records[-1].total

    def moved(salt: int) -> Floats:
        total = scene.play(tampering=Tampering(lambda seed: salt * (seed in secrets)))[-1].total
        if total is None or first is None:
            return np.zeros(scene.dimension)
        return ring.signed(ring.subtract(total, first)).astype(float)

    def variance() -> float:
        draws = np.array([moved(salt) for salt in range(replays_for(scene.dimension))])
        found = float(draws.var(axis=0, ddof=1).mean())
        close = abs(found / setting.noise - 1) < margin(draws[1:].size)
        return setting.noise if close else found

    key = setting.protocol, setting.weights, scene.shape, coalition, outline(records[-1])
    return moved(1) / math.sqrt(2), remembered(_VARIANCES, key, variance, most=64)


class Unmasked:
    """The total, and the combinations of whole vectors in a view that no secret word masks."""

    def __init__(self, scene: Scene, coalition: Coalition) -> None:
        self._replays = replays = Replays(scene, coalition, [*_told(scene, coalition)])
        self._first = self._vectors(replays.records)
        count = len(self._first) + SPARE
        plays = (
            scene.play(tampering=Tampering(shift=replays.noise()))
            for _ in range(-(-count // scene.dimension))
        )
        moves = np.hstack([self._moved(records) for records in plays])
        self.masked = bool(moves.any())
        self._rows = relations(scene.ring, moves[:, :count])

    def __call__(self, inputs: Signed, salt: int) -> tuple[Words, Floats]:
        """All that is heard on (rounds, clients, d) inputs, and how far each row has moved."""
        replays, scene, ring = self._replays, self._replays.scene, self._replays.ring
        secrets = Tampering(lambda seed: salt * (seed in replays.secrets))
        records = scene.play(inputs - scene.inputs, secrets)
        heard = replays.coalition.heard(records)
        rows = [ring.signed(ring.combine(self._rows, self._moved(records)))]
        rows += [one.values.reshape(-1, scene.dimension) for one in heard if self._is(one, "f")]
        return numbers_of(ring, heard), np.vstack(rows, dtype=float)

    def _is(self, message: Message, kinds: str) -> bool:
        values, dimension = message.values, self._replays.scene.dimension
        fits = values.shape[-1:] == (dimension,) and values.dtype.kind in kinds
        return fits and not message.assumed

    def _vectors(self, records: Sequence[Record]) -> Words:
        scene, coalition = self._replays.scene, self._replays.coalition
        found = [one.values for one in coalition.heard(records) if self._is(one, "iu")]
        if SERVER in coalition.members:
            found += [one.total for one in records if one.total is not None]
        none = np.zeros((0, scene.dimension), np.uint64)
        return np.vstack([none, *map(scene.ring.of, found)])

    def _moved(self, records: Sequence[Record]) -> Words:
        return self._replays.ring.subtract(self._vectors(records), self._first)


def _told(scene: Scene, coalition: Coalition) -> Iterator[Seed]:
    """The coins of the noise that also move a short, unmasked message, which may be their seed."""
    short = Replays(shortest(scene), coalition)
    brief = short.spread([one.values.size < short.scene.dimension for one in short.messages])
    brief &= ~short.spread([bool(one.assumed) for one in short.messages])
    brief &= short.moved(shift=short.noise()) == 0
    for seed in short.secrets if brief.any() else ():
        records = short.scene.play(tampering=Tampering(seed.__eq__))
        totals = zip(records, short.records, strict=True)
        noisy = any(np.any(one.total != first.total) for one, first in totals)
        heard = numbers_of(scene.ring, coalition.heard(records))
        if noisy and (heard != short.numbers)[brief].any():
            yield seed
